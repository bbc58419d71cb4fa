package limits

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// draft is the resources of a spec on their way through admission.
type draft struct {
	*rangeSet
	release release.Release
	// spec is as it was written, and is only read.
	spec *corev1.PodSpec
	// holders has the containers, then the init containers, then the pod level, which may be empty.
	holders []holder
}

// workspace is the memory of a draft. Admit reuses it, as it would cost a third as much as the pod's copy.
type workspace struct {
	holders []holder
	entries []entry
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// release ends the use of the workspace's draft, and keeps nothing of its pod.
func (w *workspace) release() {
	clear(w.holders)
	clear(w.entries)
	workspaces.Put(w)
}

// newDraft reads the spec and applies all defaults.
func newDraft(spec *corev1.PodSpec, ranges *rangeSet, rel release.Release) draft {
	return new(workspace).newDraft(spec, ranges, rel)
}

func (w *workspace) newDraft(spec *corev1.PodSpec, ranges *rangeSet, rel release.Release) draft {
	d := w.read(spec, ranges, rel)
	d.applyDefaults()
	return d
}

func (w *workspace) read(spec *corev1.PodSpec, ranges *rangeSet, rel release.Release) draft {
	count, width := len(spec.Containers)+len(spec.InitContainers), len(ranges.defaults.entries)
	w.holders, w.entries = slices.Grow(w.holders[:0], count+1)[:count+1], slices.Grow(w.entries[:0], count*width)[:count*width]
	d, entries := draft{ranges, rel, spec, w.holders[:0]}, w.entries
	for c, role := range resources.Containers(spec) {
		h := holder{role: role, index: len(d.holders), name: c.Name, entries: entries[:width:width]}
		if role != resources.App {
			h.index -= len(spec.Containers)
		}
		for i := range h.entries {
			h.entries[i].name = ranges.defaults.entries[i].name
		}
		h.read(&c.Resources)
		d.holders, entries = append(d.holders, h), entries[width:]
	}
	d.holders = append(d.holders, holder{podLevel: true})
	if resources.PodLevel(spec, rel) != nil {
		d.pod().read(spec.Resources)
	}
	return d
}

// again makes the draft of another spec under the same rules.
func (d *draft) again(spec *corev1.PodSpec) *draft {
	next := newDraft(spec, d.rangeSet, d.release)
	return &next
}

func (d *draft) containers() []holder { return d.holders[:len(d.holders)-1] }

func (d *draft) pod() *holder { return &d.holders[len(d.holders)-1] }

// total returns the containers' total of a resource.
func (d *draft) total(side Side, name corev1.ResourceName) value {
	var sum resources.Sum
	for i := range d.containers() {
		if v := d.holders[i].entry(name).on(side); v.present() {
			sum.Add(d.holders[i].role, &v.quantity)
		}
	}
	if q := sum.Total(); q != nil {
		return valueOf(*q)
	}
	return value{}
}

// writeTo gives a copy of the spec the draft's values, and the server's other defaults that bear on
// placement.
func (d *draft) writeTo(spec *corev1.PodSpec) *corev1.PodSpec {
	spec.Resources = resources.PodLevel(spec, d.release)
	for i := range d.holders {
		d.holders[i].writeTo(d.holders[i].in(spec))
	}
	resources.Round(spec.Overhead)
	if spec.HostNetwork {
		for c := range resources.Containers(spec) {
			for i := range c.Ports {
				c.Ports[i].HostPort = hostport.Stored(spec, &c.Ports[i])
			}
		}
	}
	return spec
}

// class returns the QoS class that the draft's values earn.
func (d *draft) class() corev1.PodQOSClass {
	return resources.ComputeQOS(d.writeTo(d.spec.DeepCopy()), d.release)
}

// verdict returns the server's refusal, if it has one.
func (d *draft) verdict(podName string) error {
	if err := d.validate().refusal("Pod", podName); err != nil || d.withinBounds() {
		return err
	}
	return d.checkBounds().refusal(corev1.ResourcePods, podName)
}

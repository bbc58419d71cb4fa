package limits

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// origin is where a default came from.
type origin struct {
	Source
	// rank counts the ranges from 1, and is 0 for the server's own defaults.
	rank int
}

var (
	fromOwnLimit   = &origin{Source: Source{Origin: FromOwnLimit}}
	fromContainers = &origin{Source: Source{Origin: FromContainers}}
)

// applyDefaults takes the server's own defaults first, which is why a container with only a limit
// never gets a range's defaultRequest.
func (d *draft) applyDefaults() {
	containers, podLevelLast := d.containers(), d.release.Enabled(release.PodLevelResourcesFixDefaulting)
	for i := range containers {
		for j := range containers[i].entries {
			e := &containers[i].entries[j]
			e.request.fill(&e.limit, fromOwnLimit)
		}
	}
	if !podLevelLast {
		d.defaultPodLevel()
	}
	d.round()
	for i := range containers {
		for j := range d.defaults.entries {
			given := &d.defaults.entries[j]
			e := containers[i].entry(given.name) // Each container was read with these entries.
			e.request.fill(&given.request, given.request.origin)
			e.limit.fill(&given.limit, given.limit.origin)
		}
	}
	if podLevelLast {
		d.defaultPodLevel()
	}
}

func (d *draft) round() {
	for i := range d.holders {
		d.holders[i].round()
	}
}

func (h *holder) round() {
	for i := range h.entries {
		for _, v := range [...]*value{&h.entries[i].request, &h.entries[i].limit} {
			if v.changed {
				v.quantity.RoundUp(resource.Milli)
			}
		}
	}
}

// store applies what the server's defaults add when it reads the pod back from storage, after every
// check: pod-level values for what the containers have gained from ranges. From 1.37 nothing is left.
func (d *draft) store() *draft {
	if !d.release.Enabled(release.PodLevelResourcesFixDefaulting) {
		d.defaultPodLevel()
	}
	return d
}

func (d *draft) defaultPodLevel() {
	if len(d.pod().entries) == 0 {
		return
	}
	spec := d.writeTo(d.spec.DeepCopy())
	resources.DefaultPodLevel(spec, d.release)
	for _, side := range bothSides {
		list := side.of(spec.Resources)
		for _, name := range resources.Names(list) {
			from := fromContainers
			if side == Request && (!resources.IsCompute(name) || !d.anyRequests(name)) {
				from = fromOwnLimit
			}
			d.pod().fill(side, name, valueOf(list[name]), from)
		}
	}
}

func (d *draft) anyRequests(name corev1.ResourceName) bool {
	return slices.ContainsFunc(d.containers(), func(c holder) bool { return c.entry(name).request.present() })
}

// annotation is what the last range that set anything has to say about it, or "".
func (d *draft) annotation() string {
	last := 0
	for _, c := range d.containers() {
		for i := range c.entries {
			last = max(last, c.entries[i].request.rank(), c.entries[i].limit.rank())
		}
	}
	if last == 0 {
		return ""
	}
	text := append(make([]byte, 0, 512), "LimitRanger plugin set: "...)
	for i := range d.containers() {
		for _, side := range bothSides {
			text = d.holders[i].appendDefaults(text, side, last)
		}
	}
	return string(text[:len(text)-len("; ")])
}

// appendDefaults appends a note such as "cpu, memory limit for container app; ".
func (h *holder) appendDefaults(text []byte, side Side, rank int) []byte {
	start := len(text)
	for i := range h.entries {
		if e := &h.entries[i]; e.on(side).rank() == rank {
			text = append(append(text, e.name...), ", "...)
		}
	}
	if len(text) == start {
		return text
	}
	text = text[:len(text)-len(", ")]
	for _, part := range [...]string{" ", string(side), " for ", h.kind(), h.name, "; "} {
		text = append(text, part...)
	}
	return text
}

func (v *value) rank() int {
	if v.origin == nil {
		return 0
	}
	return v.origin.rank
}

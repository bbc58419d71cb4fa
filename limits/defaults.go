package limits

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// draft is a spec on its way through admission.
type draft struct {
	spec       *corev1.PodSpec
	containers []holder
	ranges     []preparedRange
	// sources holds the values that the author did not write.
	sources map[slot]Source
	// annotation is what the last range that set anything has to say about it.
	annotation string
}

// newDraft applies all defaults to the spec, in place. The server's own come first, which is why a
// container with only a limit never gets a range's defaultRequest.
func newDraft(spec *corev1.PodSpec, ranges []preparedRange) *draft {
	d := &draft{spec: spec, containers: containersOf(spec), ranges: ranges, sources: map[slot]Source{}}
	for _, c := range d.containers {
		d.requestOwnLimits(c, func(corev1.ResourceName) bool { return true })
	}
	d.defaultPodLevel()
	for _, h := range holdersOf(spec) {
		roundAll(h.list(Request), h.list(Limit))
	}
	roundAll(spec.Overhead)
	if spec.HostNetwork {
		exposePorts(spec.Containers)
		exposePorts(spec.InitContainers)
	}
	for i := range ranges {
		d.applyDefaultsOf(&ranges[i])
	}
	return d
}

// store applies what the server's defaults add when it reads the pod back from storage, after every
// check: pod-level values for what the containers have gained from ranges.
func (d *draft) store() *draft {
	d.defaultPodLevel()
	return d
}

// fill sets a value unless there is one already, and reports whether it did.
func (d *draft) fill(h holder, side Side, name corev1.ResourceName, q resource.Quantity, from Source) bool {
	if has(h.list(side), name) {
		return false
	}
	put(side.in(h.resources), name, q)
	d.sources[slot{h.resources, side, name}] = from
	return true
}

func (d *draft) requestOwnLimits(h holder, applies func(corev1.ResourceName) bool) {
	for name, limit := range h.list(Limit) {
		if applies(name) {
			d.fill(h, Request, name, limit, Source{Origin: FromOwnLimit})
		}
	}
}

func (d *draft) defaultPodLevel() {
	pod := podLevelOf(d.spec)
	if len(pod.list(Request))+len(pod.list(Limit)) == 0 {
		return
	}
	for name, total := range containersTotal(d.spec, Limit) {
		if isHugePages(name) && !has(pod.list(Request), name) {
			d.fill(pod, Limit, name, total, Source{Origin: FromContainers})
		}
	}
	if len(pod.list(Limit)) == 0 {
		return
	}
	for name, total := range containersTotal(d.spec, Request) {
		if isCompute(name) {
			d.fill(pod, Request, name, total, Source{Origin: FromContainers})
		}
	}
	d.requestOwnLimits(pod, isPodLevel)
}

func exposePorts(containers []corev1.Container) {
	for i := range containers {
		for j := range containers[i].Ports {
			if port := &containers[i].Ports[j]; port.HostPort == 0 {
				port.HostPort = port.ContainerPort
			}
		}
	}
}

func (d *draft) applyDefaultsOf(r *preparedRange) {
	var notes []string
	for _, c := range d.containers {
		for _, side := range bothSides() {
			var set []string
			for _, v := range r.defaults {
				if v.side == side && d.fill(c, side, v.name, v.amount, v.source) {
					set = append(set, string(v.name))
				}
			}
			if len(set) > 0 {
				notes = append(notes, strings.Join(set, ", ")+" "+string(side)+" for "+c.String())
			}
		}
	}
	if len(notes) > 0 {
		d.annotation = "LimitRanger plugin set: " + strings.Join(notes, "; ")
	}
}

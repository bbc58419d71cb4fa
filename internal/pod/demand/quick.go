package demand

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// mostContainers keeps the quick path's sums from overflowing, and its search for a status short.
const mostContainers = 64

// vector holds the standard resources, then the two scored ones.
type vector [StandardCount + 2]int64

// absent marks a resource that a list does not name.
const absent = -1

// quick totals a pod that requests only standard resources, in whole units, container by container,
// and whose containers hold no more than they request.
func quick(spec *corev1.PodSpec, status *corev1.PodStatus, level newer.PodLevelStatus) (d Demand, ok bool) {
	if spec.Resources != nil || len(spec.Containers)+len(spec.InitContainers) > mostContainers || resizePending(status) {
		return Demand{}, false
	}
	var total, sidecars, peak vector
	for c, role := range resources.Containers(spec) {
		own, ok := read(c.Resources.Requests)
		if !ok || !own.covers(statusOf(c.Name, status)) {
			return Demand{}, false
		}
		own.fill(resources.NominalMillicores, resources.NominalBytes)
		switch role {
		case resources.App:
			total.add(&own)
		case resources.Sidecar:
			total.add(&own)
			sidecars.add(&own)
		case resources.Init:
			own.add(&sidecars)
			peak.raise(&own)
		}
	}
	total.raise(&peak)
	if actuated := resources.Request.Of(level.Resources); actuated != nil && level.AllocatedResources != nil {
		for _, list := range [...]corev1.ResourceList{actuated, level.AllocatedResources} {
			held, ok := read(list)
			if !ok {
				return Demand{}, false
			}
			held.fill(0, 0)
			total.raise(&held)
		}
	}
	overhead, ok := read(spec.Overhead)
	overhead.fill(0, 0)
	total.add(&overhead)
	return Demand{Standard: [StandardCount]int64(total[:StandardCount]), Scored: [2]int64(total[StandardCount:])}, ok
}

func resizePending(status *corev1.PodStatus) bool {
	for i := 0; status != nil && i < len(status.Conditions); i++ {
		if status.Conditions[i].Type == corev1.PodResizePending {
			return true
		}
	}
	return false
}

func statusOf(name string, status *corev1.PodStatus) (last *corev1.ContainerStatus) {
	if status == nil {
		return nil
	}
	for _, list := range [...][]corev1.ContainerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
		for i := range list {
			if list[i].Name == name {
				last = &list[i]
			}
		}
	}
	return last
}

// read returns the list's amounts, and whether the quick path can hold them all.
func read(list corev1.ResourceList) (v vector, ok bool) {
	v = vector{CPU: absent, Memory: absent, Storage: absent}
	unread := len(list)
	for i := 0; i < StandardCount && unread > 0; i++ {
		q, named := list[StandardName(i)]
		if !named {
			continue
		}
		units, exact := amount.Milli(q)
		if i != CPU {
			units, exact = units/1000, exact && units%1000 == 0
		}
		if !exact && !q.IsZero() || units < 0 || units > 1<<52 {
			return v, false
		}
		v[i] = units
		unread--
	}
	return v, unread == 0
}

// covers reports whether the status changes no total in any release: each of its lists names the
// resources of v, and no larger amounts.
func (v *vector) covers(status *corev1.ContainerStatus) bool {
	if status == nil {
		return true
	}
	for _, list := range [...]corev1.ResourceList{resources.Request.Of(status.Resources), status.AllocatedResources} {
		held, ok := read(list)
		for i := 0; i < StandardCount && list != nil; i++ {
			if !ok || held[i] > v[i] || held[i] == absent && v[i] != absent {
				return false
			}
		}
	}
	return true
}

// fill sets the scored amounts, which for absent requests are those given, and then makes absent zero.
func (v *vector) fill(millicores, bytes int64) {
	for i, assumed := range [...]int64{CPU: millicores, Memory: bytes} {
		v[StandardCount+i] = v[i]
		if v[i] == absent {
			v[i], v[StandardCount+i] = 0, assumed
		}
	}
	v[Storage] = max(v[Storage], 0)
}

func (v *vector) add(w *vector) {
	for i := range v {
		v[i] += w[i]
	}
}

func (v *vector) raise(w *vector) {
	for i := range v {
		v[i] = max(v[i], w[i])
	}
}

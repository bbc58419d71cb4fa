package demand

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/podspec"
)

// The quick path adds plain integers. These bounds keep it from overflowing, and its search for a
// container's status short.
const (
	largestQuick   = 1 << 45 // 32Ti
	mostContainers = 64
)

// vector holds the standard resources, then the two scored ones.
type vector [StandardCount + 2]int64

// absent marks a resource that a list does not name.
const absent = -1

// quick totals a pod that requests only standard resources, in whole units, container by container.
func quick(spec *corev1.PodSpec, status *corev1.PodStatus) (d Demand, ok bool) {
	if spec.Resources != nil || len(spec.Containers)+len(spec.InitContainers) > mostContainers || resizePending(status) {
		return Demand{}, false
	}
	var total, sidecars, peak, own vector
	for i := range spec.Containers {
		if !own.readContainer(&spec.Containers[i], status) {
			return Demand{}, false
		}
		total.add(&own)
	}
	for i := range spec.InitContainers {
		c, resized := &spec.InitContainers[i], status
		if !podspec.IsSidecar(c) {
			resized = nil
		}
		if !own.readContainer(c, resized) {
			return Demand{}, false
		}
		if podspec.IsSidecar(c) {
			total.add(&own)
			sidecars.add(&own)
		} else {
			own.add(&sidecars)
			peak.raise(&own)
		}
	}
	total.raise(&peak)
	if len(spec.Overhead) > 0 {
		if own = (vector{}); !own.raiseTo(spec.Overhead) {
			return Demand{}, false
		}
		own[StandardCount+CPU], own[StandardCount+Memory] = own[CPU], own[Memory]
		total.add(&own)
	}
	return Demand{Standard: [StandardCount]int64(total[:StandardCount]), Scored: [2]int64(total[StandardCount:])}, true
}

func resizePending(status *corev1.PodStatus) bool {
	for i := 0; status != nil && i < len(status.Conditions); i++ {
		if status.Conditions[i].Type == corev1.PodResizePending {
			return true
		}
	}
	return false
}

func (v *vector) readContainer(c *corev1.Container, status *corev1.PodStatus) bool {
	*v = vector{CPU: absent, Memory: absent}
	if !v.raiseTo(c.Resources.Requests) {
		return false
	}
	if s := statusOf(c.Name, status); s != nil && s.Resources != nil && (!v.raiseTo(s.Resources.Requests) || !v.raiseTo(s.AllocatedResources)) {
		return false
	}
	for i, assumed := range [...]int64{CPU: assumedMillicores, Memory: assumedBytes} {
		if v[StandardCount+i] = v[i]; v[i] == absent {
			v[i], v[StandardCount+i] = 0, assumed
		}
	}
	return true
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

// raiseTo lifts v to the list's amounts, and reports whether the quick path can hold them all.
func (v *vector) raiseTo(list corev1.ResourceList) bool {
	unread := len(list)
	for i := 0; i < StandardCount && unread > 0; i++ {
		if q, ok := list[StandardName(i)]; ok {
			units, whole := wholeUnits(&q, i == CPU)
			if !whole {
				return false
			}
			v[i] = max(v[i], units)
			unread--
		}
	}
	return unread == 0
}

func wholeUnits(q *resource.Quantity, milli bool) (units int64, whole bool) {
	// The size comes first: the exact conversions can take minutes on an extreme exponent.
	if size := q.AsApproximateFloat64(); !(size >= 0.0005 && size < largestQuick) {
		return 0, q.IsZero()
	}
	if milli {
		units = q.MilliValue()
		return units, q.Cmp(*resource.NewMilliQuantity(units, resource.DecimalSI)) == 0
	}
	if units, whole = q.AsInt64(); !whole {
		units = q.Value()
		whole = q.CmpInt64(units) == 0
	}
	return units, whole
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

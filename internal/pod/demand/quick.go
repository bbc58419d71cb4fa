package demand

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// The quick path's bounds keep its sums from overflowing, and its searches short.
const (
	mostContainers = 64
	mostAmounts    = 4096
	mostMilli      = 1 << 55
	mostScalars    = 3
)

// The positions of a vector after the standard resources.
const (
	firstScalar = StandardCount
	firstScored = firstScalar + mostScalars
)

// vector holds amounts in thousandths: the standard resources, the scalars, then cpu and memory as scored.
type vector [firstScored + 2]int64

// absent marks a resource that a list does not name.
const absent = -1

// reader turns the lists of one pod into vectors.
type reader struct {
	// scalars has the names of the other resources, in the order met.
	scalars [mostScalars]corev1.ResourceName
	// failed is set by what the quick path cannot total.
	failed bool
}

// quick totals a pod that names few resources, in whole thousandths, and holds no more than it requests.
func quick(spec *corev1.PodSpec, status *corev1.PodStatus, level newer.PodLevelStatus, rel release.Release) (d Demand, ok bool) {
	if len(spec.Containers)+len(spec.InitContainers) > mostContainers || resources.ResizeInfeasible(status) {
		return Demand{}, false
	}
	if countAmounts(spec, status) > mostAmounts {
		return Demand{}, false
	}
	var r reader
	total := r.ofContainers(spec, status)
	// Before 1.37 the pod-level status counts only beside spec.resources.
	actuated := resources.Request.Of(level.Resources)
	if actuated != nil && level.AllocatedResources != nil && rel.AtLeast(37) && rel.Enabled(release.InPlacePodLevelResourcesVerticalScaling) {
		for _, list := range [...]corev1.ResourceList{actuated, level.AllocatedResources} {
			held := r.read(list, nil)
			held.fill(0, 0)
			total.raise(&held)
		}
	}
	if resources.PodLevel(spec, rel) != nil {
		r.replaceWithPodLevel(&total, spec.Resources, level)
	}
	if len(spec.Overhead) > 0 {
		overhead := r.read(spec.Overhead, nil)
		overhead.fill(0, 0)
		total.add(&overhead)
	}
	return r.demand(&total), !r.failed
}

func countAmounts(spec *corev1.PodSpec, status *corev1.PodStatus) (n int) {
	if status == nil {
		return 0
	}
	for _, list := range [...][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			n += len(list[i].Resources.Requests) + len(list[i].Resources.Limits)
		}
	}
	for _, list := range [...][]corev1.ContainerStatus{status.ContainerStatuses, status.InitContainerStatuses} {
		for i := range list {
			n += len(list[i].AllocatedResources)
			if held := list[i].Resources; held != nil {
				n += len(held.Requests)
			}
		}
	}
	return n
}

func (r *reader) ofContainers(spec *corev1.PodSpec, status *corev1.PodStatus) vector {
	var total, sidecars, peak vector
	for c, role := range resources.Containers(spec) {
		own := r.read(c.Resources.Requests, c.Resources.Limits)
		if held := statusOf(c.Name, status); held != nil {
			r.requireCovered(&own, resources.Request.Of(held.Resources), held.AllocatedResources)
		}
		own.fill(resources.NominalMillicores, resources.NominalBytes*1000)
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
	return total
}

// replaceWithPodLevel takes pod-level requests of both cpu and memory, to which no default adds anything.
func (r *reader) replaceWithPodLevel(total *vector, written *corev1.ResourceRequirements, level newer.PodLevelStatus) {
	own := r.read(written.Requests, nil)
	r.read(written.Limits, nil)
	r.requireCovered(&own, resources.Request.Of(level.Resources), level.AllocatedResources)
	r.failed = r.failed || own[CPU] == absent || own[Memory] == absent || slices.ContainsFunc(r.scalars[:], resources.IsHugePages)
	for _, i := range [...]int{CPU, Memory} {
		total[i], total[firstScored+i] = own[i], own[i]
	}
}

func (r *reader) demand(total *vector) Demand {
	whole := func(milli int64) int64 { return (milli + 999) / 1000 }
	d := Demand{
		Standard: [StandardCount]int64{total[CPU], whole(total[Memory]), whole(total[Storage])},
		Scored:   [2]int64{total[firstScored+CPU], whole(total[firstScored+Memory])},
	}
	for i, name := range r.scalars {
		if milli := total[firstScalar+i]; milli > 0 && IsScalar(name) {
			d.Scalars = append(d.Scalars, Scalar{name, whole(milli)})
		}
	}
	sortScalars(d.Scalars)
	return d
}

func sortScalars(scalars []Scalar) {
	slices.SortFunc(scalars, func(a, b Scalar) int { return cmp.Compare(a.Name, b.Name) })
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

// read returns the requests, with the limit in place of each that is missing.
func (r *reader) read(requests, limits corev1.ResourceList) (v vector) {
	for i := range firstScored {
		v[i] = absent
	}
	for _, list := range [...]corev1.ResourceList{requests, limits} {
		// Looking a name up is far quicker than ranging over a map.
		unread := len(list)
		for _, i := range [...]int{Memory, CPU, Storage} { // the commonest first
			if unread == 0 {
				break
			}
			if q, named := list[StandardName(i)]; named {
				r.setIfAbsent(&v[i], &q)
				unread--
			}
		}
		if unread > 0 {
			r.readScalars(&v, list)
		}
	}
	return v
}

func (r *reader) readScalars(v *vector, list corev1.ResourceList) {
	for name, q := range list {
		if resources.IsBasic(name) {
			continue
		}
		i := slices.IndexFunc(r.scalars[:], func(held corev1.ResourceName) bool { return held == name || held == "" })
		if i < 0 || name == "" {
			r.failed = true
			return
		}
		r.scalars[i] = name
		r.setIfAbsent(&v[firstScalar+i], &q)
	}
}

func (r *reader) setIfAbsent(milli *int64, q *resource.Quantity) {
	if *milli == absent {
		n, exact := thousandths(q)
		*milli, r.failed = n, r.failed || !exact || n < 0 || n > mostMilli
	}
}

// thousandths is [amount.Milli], with zero, and with shorter ways for what the parser makes of 2Gi and of 1.1Gi.
func thousandths(q *resource.Quantity) (n int64, exact bool) {
	if q.IsZero() {
		return 0, true
	}
	if whole, ok := q.AsInt64(); ok {
		return whole * 1000, whole > 0 && whole < mostMilli/1000
	}
	// Only a copy of a big decimal differs from its original.
	if q.Format == resource.BinarySI && q.DeepCopy() != *q {
		const nanoDigits, nanosPerMilli = 9, 1_000_000
		if d := q.AsDec(); d.Scale() == nanoDigits && d.UnscaledBig().IsInt64() {
			nanos := d.UnscaledBig().Int64()
			return nanos / nanosPerMilli, nanos%nanosPerMilli == 0
		}
	}
	return amount.Milli(*q)
}

// requireCovered fails unless the lists of a status change no total in any release: each is nil, or
// names the resources of v and no larger amounts.
func (r *reader) requireCovered(v *vector, actuated, allocated corev1.ResourceList) {
	for _, list := range [...]corev1.ResourceList{actuated, allocated} {
		held := r.read(list, nil)
		for i := 0; i < firstScored && list != nil; i++ {
			r.failed = r.failed || held[i] > v[i] || held[i] == absent && v[i] != absent
		}
	}
}

// fill sets the scored amounts, which for absent requests are those given, and then makes absent zero.
func (v *vector) fill(cpu, memory int64) {
	for i, assumed := range [...]int64{CPU: cpu, Memory: memory} {
		v[firstScored+i] = v[i]
		if v[i] == absent {
			v[firstScored+i] = assumed
		}
	}
	for i := range firstScored {
		v[i] = max(v[i], 0)
	}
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

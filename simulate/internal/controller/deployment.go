package controller

import (
	"cmp"
	"math"
	"slices"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// deployment moves replicas from the sets of older templates to that of the current one.
type deployment struct {
	m        *Manager
	id       workload.ID
	strategy workload.Strategy
	desired  int
	// current is the new set, and old holds the others that have replicas, oldest first.
	current *replicaSet
	old     []*replicaSet
	byName  map[string]*replicaSet
}

func newDeployment(m *Manager, w *store.Workload) *deployment {
	d := &deployment{m: m, id: w.ID, strategy: w.Strategy, desired: w.Desired, byName: map[string]*replicaSet{}}
	crowding := map[string]int{}
	d.current = newReplicaSet(m, w.ID, w.Current, crowding)
	d.byName[w.Current] = d.current
	for _, r := range w.Revisions {
		if r.Name != w.Current {
			d.byName[r.Name] = newReplicaSet(m, w.ID, r.Name, crowding)
			d.old = append(d.old, d.byName[r.Name])
		}
	}
	for _, p := range w.Pods() {
		d.observe(nil, p)
		d.byName[p.Revision].replicas++
	}
	if w.Custom && w.Outdated > 0 {
		m.doubt(d.id, []reason.Reason{d.id.Doubt("", "how its controller replaces the pods of an older template")})
	}
	return d
}

func (d *deployment) observe(before, after *store.Pod) {
	d.byName[cmp.Or(before, after).Revision].observe(before, after)
}

func (d *deployment) sync() (refusal *store.Refusal) {
	d.old = slices.DeleteFunc(d.old, func(rs *replicaSet) bool { return rs.replicas+len(rs.pods) == 0 })
	var scaled bool
	switch scaledFor := d.m.Workloads.Get(d.id).ScaledFor; {
	case d.strategy.Paused:
		d.scale(scaledFor)
	case scaledFor != d.desired:
		d.scale(scaledFor)
		scaled = true
	case d.strategy.Type == workload.Recreate:
		scaled = d.rolloutRecreate()
	default:
		scaled = d.reconcileNew() || d.reconcileOld()
	}
	if scaled {
		d.m.wake(d.id)
	}
	for _, rs := range d.old {
		refusal = cmp.Or(rs.sync(), refusal)
	}
	return cmp.Or(d.current.sync(), refusal)
}

// scale follows a change of replicas before any rollout goes on, so the old template may get pods too.
func (d *deployment) scale(scaledFor int) {
	d.m.Workloads.Edit(d.id).ScaledFor = d.desired
	active := slices.DeleteFunc(append(slices.Clone(d.old), d.current), func(rs *replicaSet) bool { return rs.replicas == 0 })
	switch {
	case len(active) == 0 && d.strategy.Paused && d.m.Workloads.Get(d.id).Dumped:
		d.current.replicas = d.desired
	case len(active) == 1:
		active[0].replicas = d.desired
	case len(active) > 1 && scaledFor != d.desired && d.strategy.Type == workload.RollingUpdate:
		d.scaleInProportion(active, scaledFor)
	}
}

// scaleInProportion keeps each set's share of the pods that the strategy allows. The largest takes the rest.
func (d *deployment) scaleInProportion(active []*replicaSet, scaledFor int) {
	allowed := func(replicas int) int {
		return replicas + min(workload.Scaled(d.strategy.MaxSurge, replicas, true), replicas)
	}
	ratio, left := float64(allowed(d.desired))/float64(max(allowed(scaledFor), 1)), allowed(d.desired)
	largest := slices.MaxFunc(active, func(a, b *replicaSet) int { return a.replicas - b.replicas })
	for _, rs := range active {
		if rs != largest {
			rs.replicas = min(int(math.Round(float64(rs.replicas)*ratio)), left)
			left -= rs.replicas
		}
	}
	largest.replicas = left
}

func (d *deployment) rolloutRecreate() (scaled bool) {
	for _, rs := range d.old {
		rs.replicas = 0
	}
	oldIsThere := slices.ContainsFunc(d.m.Workloads.Get(d.id).Terminating(), func(p *store.Pod) bool { return p.Revision != d.current.revision })
	if len(d.old) == 0 && !oldIsThere {
		d.current.replicas = d.desired
	}
	return len(d.old) > 0
}

// Fenceposts returns how many pods a Deployment's rolling update may add to those desired, and how
// many of those may be unavailable.
func Fenceposts(s workload.Strategy, desired int) (surge, unavailable int) {
	surge, unavailable = workload.Scaled(s.MaxSurge, desired, true), workload.Scaled(s.MaxUnavailable, desired, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return min(surge, store.MaxReplicas), min(unavailable, desired)
}

func (d *deployment) totals() (replicas, ready int) {
	for _, rs := range d.old {
		replicas, ready = replicas+rs.replicas, ready+rs.ready
	}
	return replicas + d.current.replicas, ready + d.current.ready
}

func (d *deployment) reconcileNew() (scaled bool) {
	surge, _ := Fenceposts(d.strategy, d.desired)
	total, _ := d.totals()
	before := d.current.replicas
	d.current.replicas = min(before+max(d.desired+surge-total, 0), d.desired)
	return d.current.replicas != before
}

func (d *deployment) reconcileOld() (scaled bool) {
	_, unavailable := Fenceposts(d.strategy, d.desired)
	total, ready := d.totals()
	minAvailable := d.desired - unavailable
	unhealthy := total - minAvailable - (d.current.replicas - d.current.ready)
	if unhealthy <= 0 {
		return false
	}
	// Pods that are not ready go first, as that takes nothing from what is available.
	for _, rs := range d.old {
		n := max(min(unhealthy, rs.replicas-rs.ready), 0)
		rs.replicas, unhealthy, scaled = rs.replicas-n, unhealthy-n, scaled || n > 0
	}
	spare := ready - minAvailable
	for _, rs := range d.old {
		n := max(min(spare, rs.replicas), 0)
		rs.replicas, spare, scaled = rs.replicas-n, spare-n, scaled || n > 0
	}
	return scaled
}

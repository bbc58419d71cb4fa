package simulate

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// bill takes how many replicas of each workload not to count among the unplaced.
func (r *run) bill(owed func(workload.ID) int) Bill {
	b := Bill{Machines: r.machines(), NotChecked: slices.Clone(r.record.NotChecked)}
	for _, p := range r.record.Placed {
		switch {
		case !r.record.NewNodes[p.Node]:
			b.OnExistingNodes++
		case p.Pin == "": // The daemons of a new node come with it.
			b.OnNewNodes++
		}
	}
	b.PriceUnknown = len(r.record.NewNodes) > len(r.record.Launched)
	for _, launch := range r.record.Launched {
		if launch.Offering.PriceUnknown {
			b.PriceUnknown = true
		} else {
			b.Price += launch.Offering.Price
		}
	}
	for _, id := range workload.Sorted(slices.Collect(maps.Keys(r.record.Touched))) {
		if w := r.end.Workloads.Get(id); w != nil && w.Unplaced() > owed(id) {
			shortfall := *r.shortfall(id)
			shortfall.Replicas -= owed(id)
			b.Unplaced = append(b.Unplaced, shortfall)
		}
	}
	return b
}

// shortfall returns nil for a workload all of whose replicas have a place.
func (r *run) shortfall(id workload.ID) *Shortfall {
	w := r.end.Workloads.Get(id)
	if w == nil || w.Unplaced() == 0 {
		return nil
	}
	c := r.cause(id)
	s := &Shortfall{Ref: refOf(w), Replicas: w.Unplaced(), Message: c.message, Reasons: c.reasons}
	for _, p := range w.Pods() {
		if p.Node == "" && p.Pin != "" {
			s.Nodes = append(s.Nodes, p.Pin)
		}
	}
	slices.Sort(s.Nodes)
	return s
}

// machines groups those that were bought, in the order in which the first of each kind was.
func (r *run) machines() []Machines {
	groups, positions := []Machines{}, map[string]int{}
	for _, launch := range r.record.Launched {
		m := Machines{
			Pool: launch.Pool, InstanceType: launch.InstanceType, Offering: launch.Offering,
			Requests: launch.Requests, Allocatable: launch.Node.Status.Allocatable, Pods: map[string]int{},
		}
		for _, id := range launch.Owners {
			m.Pods[id.Namespace+"/"+refOf(r.end.Workloads.Get(id)).Name]++
		}
		likeness, _ := json.Marshal(m) // It holds nothing that does not marshal.
		if _, seen := positions[string(likeness)]; !seen {
			positions[string(likeness)], groups = len(groups), append(groups, m)
		}
		groups[positions[string(likeness)]].Count++
	}
	return groups
}

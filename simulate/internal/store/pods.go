package store

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
)

// Pods holds the pods.
type Pods struct {
	// all holds those that have not ended. Of them, pending have no node, and failing have a Fault.
	all, pending, failing podMap
	// ended holds those that have succeeded or failed, by node. Only budgets and quotas count them.
	ended  cow.Map[string, []*Pod]
	groups cow.Map[object.Key, podMap]
	serial int
	// lowestPriority is at most that of any pod, so a pod that has no more can preempt none.
	lowestPriority int32
}

type podMap = cow.Map[types.NamespacedName, *Pod]

func (ps *Pods) fork() Pods {
	return Pods{ps.all.Fork(), ps.pending.Fork(), ps.failing.Fork(), ps.ended.Fork(), ps.groups.Fork(), ps.serial, ps.lowestPriority}
}

// Get returns the pod of that name, or nil.
func (ps *Pods) Get(name types.NamespacedName) *Pod { return ps.all.Get(name) }

// Now returns this very pod as it is now, and not a later one of its name. It is nil once the pod is gone.
func (ps *Pods) Now(p *Pod) *Pod {
	if now := ps.Get(p.NamespacedName); now != nil && now.Serial == p.Serial {
		return now
	}
	return nil
}

// Holds reports whether this very pod is there, and has not been deleted.
func (ps *Pods) Holds(p *Pod) bool {
	now := ps.Now(p)
	return now != nil && !now.Terminating
}

// BoundCount returns the number of pods that have a node.
func (ps *Pods) BoundCount() int { return ps.all.Len() - ps.pending.Len() }

// Pending returns the pods that have no node, oldest first.
func (ps *Pods) Pending() []*Pod { return bySerial(ps.pending.All()) }

// Failing returns the pods that have a Fault, oldest first.
func (ps *Pods) Failing() []*Pod { return bySerial(ps.failing.All()) }

// InGroup returns the members of a PodGroup, oldest first.
func (ps *Pods) InGroup(group object.Key) []*Pod {
	members := ps.groups.Get(group)
	return bySerial(members.All())
}

// HasEnded reports whether a node has pods that have ended.
func (ps *Pods) HasEnded(node string) bool { return len(ps.ended.Get(node)) > 0 }

// MayPreempt reports whether some pod may have a lower priority.
func (ps *Pods) MayPreempt(p *Pod) bool { return p.Priority() > ps.lowestPriority }

// withEnded yields every pod, those that have ended too.
func (ps *Pods) withEnded() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, p := range ps.all.All() {
			if !yield(p) {
				return
			}
		}
		for _, pods := range ps.ended.All() {
			if slices.ContainsFunc(pods, func(p *Pod) bool { return !yield(p) }) {
				return
			}
		}
	}
}

func bySerial[K any](all iter.Seq2[K, *Pod]) (pods []*Pod) {
	for _, p := range all {
		pods = append(pods, p)
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return a.Serial - b.Serial })
	return pods
}

// count enters a pod, or with a sign of -1 takes it out.
func (ps *Pods) count(p *Pod, sign int) {
	index(&ps.all, p, sign)
	ps.lowestPriority = min(ps.lowestPriority, p.Priority())
	if p.Node == "" {
		index(&ps.pending, p, sign)
	}
	if p.Fault != nil {
		index(&ps.failing, p, sign)
	}
	if p.Group != nil && !p.Terminating {
		index(ps.groups.Edit(*p.Group), p, sign)
	}
}

func index(m *podMap, p *Pod, sign int) {
	if sign > 0 {
		m.Set(p.NamespacedName, p)
	} else {
		m.Delete(p.NamespacedName)
	}
}

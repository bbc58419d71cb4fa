package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/simulate/internal/store"
)

// queue holds the pods that have no node. As in the scheduler, those that failed wait ever longer
// between tries, so that pods which will never run cost little in a long rollout.
type queue struct {
	active []*store.Pod
	parked []*podGroup
	groups map[groupKey]*podGroup
	// round counts the scheduler's turns.
	round int
}

// podGroup is replicas that fail alike, so that one try answers for all.
type podGroup struct {
	pods []*store.Pod
	// changes is the manager's count when they last failed.
	changes int
	// They are next tried in the round due, after a wait of backoff rounds.
	due, backoff int
	// givenUp says that no machine can be bought for them.
	givenUp bool
}

type groupKey struct {
	admitted *corev1.Pod
	pin      string
}

func keyOf(p *store.Pod) groupKey { return groupKey{p.Admitted, p.Pin} }

// hasFailed reports whether a pod like this one has failed, with no change since.
func (q *queue) hasFailed(p *store.Pod, changes int) bool {
	g := q.groups[keyOf(p)]
	return g != nil && g.changes == changes
}

func (q *queue) park(p *store.Pod, changes int) *podGroup {
	g := q.groups[keyOf(p)]
	if g == nil {
		if q.groups == nil {
			q.groups = map[groupKey]*podGroup{}
		}
		g = &podGroup{}
		q.groups[keyOf(p)] = g
	}
	if len(g.pods) == 0 {
		g.backoff = min(2*g.backoff+1, store.MaxCreated)
		g.changes, g.due, q.parked = changes, q.round+g.backoff, append(q.parked, g)
	}
	g.pods = append(g.pods, p)
	return g
}

// succeeded gives the pods like this one a fresh start.
func (q *queue) succeeded(p *store.Pod) {
	if g := q.groups[keyOf(p)]; g != nil {
		g.backoff, g.due, g.givenUp = 0, 0, false
	}
}

// next starts a round, and returns its pods: those of the highest priority first, then the oldest.
func (q *queue) next(changes int) []*store.Pod {
	q.round++
	q.activate(func(g *podGroup) bool { return g.due <= q.round && g.changes != changes })
	pods := q.active
	q.active = nil
	slices.SortFunc(pods, compareInQueue)
	return pods
}

// flush ends the wait of the pods for which a machine may be bought, as a node may take them by now.
func (q *queue) flush(changes int) {
	q.activate(func(g *podGroup) bool { return !g.givenUp && g.changes != changes })
}

// forgive takes up again the pods that were given up.
func (q *queue) forgive() {
	for _, g := range q.parked {
		g.givenUp = false
	}
}

func (q *queue) activate(ready func(*podGroup) bool) {
	q.parked = slices.DeleteFunc(q.parked, func(g *podGroup) bool {
		if !ready(g) {
			return false
		}
		q.active, g.pods = append(q.active, g.pods...), nil
		return true
	})
}

package controller

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// statefulSet creates pods upward by ordinal, and updates and removes them downward.
type statefulSet struct {
	m        *Manager
	id       workload.ID
	strategy workload.Strategy
	desired  int
	// The pods below the partition come back on the revision current, and the others on update.
	current, update string

	pods map[int]*store.Pod
	// These are among the desired ordinals, and outdated among those from the partition up.
	missing, unready, outdated ordinals
	condemned                  ordinals
}

func newStatefulSet(m *Manager, w *store.Workload) *statefulSet {
	s := &statefulSet{m: m, id: w.ID, strategy: w.Strategy, desired: w.Desired, current: w.Current, update: w.Current, pods: map[int]*store.Pod{}}
	if len(w.Revisions) > 0 && w.Outdated > 0 {
		s.current = w.Revisions[0].Name
	}
	for _, p := range w.Pods() {
		if ordinal, ok := workload.Ordinal(p.Name); ok {
			s.pods[ordinal] = p
			if !s.wants(ordinal) {
				s.condemned = append(s.condemned, ordinal)
			}
		}
	}
	slices.Sort(s.condemned)
	for i := range s.desired {
		s.classify(s.strategy.Start + i)
	}
	return s
}

func (s *statefulSet) wants(ordinal int) bool {
	return ordinal >= s.strategy.Start && ordinal-s.strategy.Start < s.desired
}

func (s *statefulSet) isPartitioned(ordinal int) bool {
	return s.strategy.Type == workload.RollingUpdate && ordinal-s.strategy.Start < s.strategy.Partition
}

func (s *statefulSet) observe(before, after *store.Pod) {
	if ordinal, ok := workload.Ordinal(cmp.Or(before, after).Name); ok {
		s.pods[ordinal] = after
		s.classify(ordinal)
	}
}

func (s *statefulSet) classify(ordinal int) {
	p := s.pods[ordinal]
	if !s.wants(ordinal) {
		s.condemned.set(ordinal, p != nil)
		return
	}
	s.missing.set(ordinal, p == nil)
	s.unready.set(ordinal, p != nil && !p.Ready)
	s.outdated.set(ordinal, p != nil && p.Revision != s.update && !s.isPartitioned(ordinal))
}

func (s *statefulSet) sync() *store.Refusal {
	w := s.m.Workloads.Get(s.id)
	if claims := len(s.missing) * len(w.Claims); claims > store.MaxClaims {
		s.m.claims += claims
		return &store.Refusal{Err: s.m.halt()}
	}
	if s.strategy.Type == workload.Recreate && (len(s.outdated) > 0 || w.HasTerminating()) {
		for len(s.outdated) > 0 {
			s.m.delete(s.pods[s.outdated.last()])
		}
		return nil
	}
	if !s.strategy.Parallel {
		return s.syncOrdered()
	}
	for _, ordinal := range slices.Clone(s.missing) {
		if refusal := s.create(ordinal); refusal != nil {
			return refusal
		}
	}
	if len(s.condemned) == 0 {
		s.rollingUpdate()
	}
	for len(s.condemned) > 0 {
		s.m.delete(s.pods[s.condemned.last()])
	}
	return nil
}

// syncOrdered takes one step, and none past a pod that is not ready.
func (s *statefulSet) syncOrdered() *store.Refusal {
	switch {
	case len(s.missing) > 0 && (len(s.unready) == 0 || s.missing[0] < s.unready[0]):
		return s.create(s.missing[0])
	case len(s.unready) > 0:
	case len(s.condemned) > 0:
		last, others := s.pods[s.condemned.last()], s.condemned[:len(s.condemned)-1]
		if last.Ready || !slices.ContainsFunc(others, func(ordinal int) bool { return !s.pods[ordinal].Ready }) {
			s.m.delete(last)
		}
	default:
		s.rollingUpdate()
	}
	return nil
}

// create waits for a pod of that name that is still terminating.
func (s *statefulSet) create(ordinal int) *store.Refusal {
	if s.m.Pods.Get(types.NamespacedName{Namespace: s.id.Namespace, Name: s.id.Name + "-" + strconv.Itoa(ordinal)}) != nil {
		return nil
	}
	revision := s.update
	if s.isPartitioned(ordinal) {
		revision = s.current
	}
	pod, refusal := s.m.admitOrdinal(s.id, revision, ordinal)
	if refusal != nil {
		return refusal
	}
	return s.m.create(store.Pod{Admitted: pod, Owner: s.id, Revision: revision}, pod.Name)
}

// MaxUnavailable returns how many of a StatefulSet's pods its rolling update may take down at once.
func MaxUnavailable(s workload.Strategy, desired int, r release.Release) int {
	if !r.Enabled(release.MaxUnavailableStatefulSet) {
		return 1
	}
	return max(workload.Scaled(s.MaxUnavailable, desired, false), 1)
}

func (s *statefulSet) rollingUpdate() {
	if s.strategy.Type != workload.RollingUpdate || len(s.outdated) == 0 {
		return
	}
	if !s.m.Release.Enabled(release.MaxUnavailableStatefulSet) {
		isAbove := func(down ordinals) bool { return len(down) > 0 && down.last() > s.outdated.last() }
		if !isAbove(s.unready) && !isAbove(s.missing) {
			s.m.delete(s.pods[s.outdated.last()])
		}
		return
	}
	budget := MaxUnavailable(s.strategy, s.desired, s.m.Release) - len(s.unready) - len(s.missing)
	for _, ordinal := range slices.Clone(s.unready) {
		if _, outdated := slices.BinarySearch(s.outdated, ordinal); outdated {
			s.m.delete(s.pods[ordinal])
		}
	}
	for ; budget > 0 && len(s.outdated) > 0; budget-- {
		s.m.delete(s.pods[s.outdated.last()])
	}
}

// ordinals is a sorted set that is cheap to change at either end.
type ordinals []int

func (o ordinals) last() int { return o[len(o)-1] }

func (o *ordinals) set(ordinal int, member bool) {
	switch i, found := slices.BinarySearch(*o, ordinal); {
	case found == member:
	case member:
		*o = slices.Insert(*o, i, ordinal)
	case i == 0:
		*o = (*o)[1:]
	default:
		*o = slices.Delete(*o, i, i+1)
	}
}

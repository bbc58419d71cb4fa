package controller

import (
	"cmp"
	"slices"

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

func newStatefulSet(m *Manager, set *store.Set) *statefulSet {
	s := &statefulSet{m: m, id: set.ID, strategy: set.Strategy, desired: set.Desired, current: set.Current, update: set.Current, pods: map[int]*store.Pod{}}
	if len(set.Revisions) > 0 && set.Outdated > 0 {
		s.current = set.Revisions[0].Name
	}
	for _, p := range set.Pods() {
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

func (s *statefulSet) sync() error {
	if !s.strategy.Parallel {
		return s.syncOrdered()
	}
	for len(s.missing) > 0 {
		if err := s.create(s.missing[0]); err != nil {
			return err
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
func (s *statefulSet) syncOrdered() error {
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

func (s *statefulSet) create(ordinal int) error {
	revision := s.update
	if s.isPartitioned(ordinal) {
		revision = s.current
	}
	pod, err := s.m.admitOrdinal(s.id, revision, ordinal)
	if err != nil {
		return err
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
		if len(s.unready) == 0 || s.unready.last() <= s.outdated.last() {
			s.m.delete(s.pods[s.outdated.last()])
		}
		return
	}
	budget := MaxUnavailable(s.strategy, s.desired, s.m.Release) - len(s.unready)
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

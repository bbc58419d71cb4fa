package poolfix

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// The bounds of the search for fixes.
const (
	maxRoutesTried   = 48 // for fixes that keep the requests, and again for those that lower one
	maxTermsSearched = 16
	maxValuesTried   = 5
)

// Pools tells the search about the NodePools as they were written.
type Pools interface {
	// Valid reports whether a pool may have the requirements that it was given.
	Valid(edited *provision.Pool) bool
	// EmptyParents returns the JSON pointers, outermost first, of those objects above a pool's
	// requirements that its document may leave out.
	EmptyParents(pool string) []string
}

// Search returns the fixes for a pod that has no place.
func Search(p *provision.Provisioner, pools Pools, pod *corev1.Pod) []reason.Fix {
	s := search{provisioner: p, pools: pools, pod: pod}
	var keeping, lowering []*fixRoute
	for _, route := range s.routes() {
		if route.blockers.lowersRequest() {
			lowering = append(lowering, route)
		} else {
			keeping = append(keeping, route)
		}
	}
	var candidates []advice.Candidate
	for _, d := range slices.Concat(s.withoutSlips(), s.smallest(keeping), s.smallest(lowering)) {
		// Only an object that has no JSON has no patch.
		if fix, err := d.fix(); err == nil {
			candidates = append(candidates, advice.Candidate{Fix: fix, Risk: d.risk()})
		}
	}
	return advice.Best(candidates)
}

// search works back from machines: whatever stands between the pod and one offer is a fix.
type search struct {
	provisioner *provision.Provisioner
	pools       Pools
	pod         *corev1.Pod
	found       []*fixDraft
}

// withoutSlips tries the amounts that the author most likely meant.
func (s *search) withoutSlips() []*fixDraft {
	corrected, summary := advice.WithoutSlips(s.pod)
	if corrected == nil || len(s.provisioner.Pools) == 0 {
		return nil
	}
	d := newFixDraft(s, &fixRoute{pool: s.provisioner.Pools[0]})
	d.pod.versions, d.pod.steps = append(d.pod.versions, corrected), []string{summary}
	placed := d.verify()
	if !placed {
		return nil
	}
	return []*fixDraft{d}
}

// smallest returns the likeliest fixes along the routes, and of those the smallest.
func (s *search) smallest(routes []*fixRoute) []*fixDraft {
	slices.SortStableFunc(routes, func(a, b *fixRoute) int {
		return cmp.Or(a.risk.Compare(b.risk), a.blockers.compare(b.blockers), a.targets[0].compare(b.targets[0]))
	})
	var drafts []*fixDraft
	tried := 0
	for _, route := range routes {
		if s.redundant(route.blockers) {
			continue
		}
		if d := s.follow(route); d != nil && !s.redundant(d.cleared) {
			drafts, s.found = append(drafts, d), append(s.found, d)
		}
		tried++
		if tried == maxRoutesTried || len(drafts) == advice.MostFixes {
			break
		}
	}
	// A draft that had to lower minValues is larger than its route.
	slices.SortStableFunc(drafts, func(a, b *fixDraft) int { return a.cleared.compare(b.cleared) })
	return drafts
}

// redundant reports whether a fix would contain one that was found, or lower a request without saving a change.
func (s *search) redundant(list blockers) bool {
	return slices.ContainsFunc(s.found, func(d *fixDraft) bool {
		return list.include(d.cleared) || list.lowersRequest() && !d.cleared.lowersRequest() && list.besideRequests() >= len(d.cleared)
	})
}

// follow returns a verified fix, or nil. The nearest target can fail: an edit may bring more daemons,
// and minValues needs more than one type. So it reaches ever further before it gives up minValues.
func (s *search) follow(route *fixRoute) *fixDraft {
	var fallback *fixDraft
	for i := 0; i < len(route.targets); i = 2*i + 1 {
		d := newFixDraft(s, route)
		if !d.reach(route.targets[i]) {
			continue
		}
		if d.verify() {
			return d
		}
		if fallback == nil && d.lowerMinValues() && d.verify() {
			fallback = d
		}
	}
	return fallback
}

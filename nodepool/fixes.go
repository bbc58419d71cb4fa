package nodepool

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// The bounds of the search for fixes.
const (
	maxKeepingFixes  = 5
	maxLoweringFixes = 2
	maxRoutesTried   = 48 // for each of those two kinds
	maxTermsSearched = 16
)

// Fixes returns up to seven changes, any one of which lets [Planner.Place] find a node for the pod.
// Each has been tried, and its Outcome is the cheapest machine that could then be bought. It returns
// nil for a pod that is placed already, and for one that nothing below would help.
//
// A fix edits one pool, the pod, or both. It may widen or add a requirement of the pool, raise a
// limit, lower minValues, tolerate a taint, correct or relax one of the pod's expressions, or lower a
// request. Fixes with fewer changes come first, except that all which lower a request come last.
// Of the pod's required terms, the first 16 are searched.
func (p *Planner) Fixes(pod *corev1.Pod) []reason.Fix {
	if _, err := p.Place(pod); err == nil || pod == nil {
		return nil
	}
	search := fixSearch{planner: p.orEmpty(), pod: pod}
	var keeping, lowering []*fixRoute
	for _, route := range search.routes() {
		if route.hurdles.besideRequests() < len(route.hurdles) {
			lowering = append(lowering, route)
		} else {
			keeping = append(keeping, route)
		}
	}
	var fixes []reason.Fix
	for _, d := range slices.Concat(search.smallest(keeping, maxKeepingFixes), search.smallest(lowering, maxLoweringFixes)) {
		// Only an object that has no JSON has no patch.
		if fix, err := d.fix(); err == nil {
			fixes = append(fixes, fix)
		}
	}
	return fixes
}

// fixSearch works back from machines: whatever stands between the pod and one offer is a fix.
type fixSearch struct {
	planner *Planner
	pod     *corev1.Pod
	found   []*fixDraft
}

// smallest returns the smallest fixes along the routes.
func (s *fixSearch) smallest(routes []*fixRoute, most int) []*fixDraft {
	slices.SortStableFunc(routes, func(a, b *fixRoute) int {
		return cmp.Or(a.hurdles.compare(b.hurdles), a.targets[0].compare(b.targets[0]))
	})
	var drafts []*fixDraft
	tried := 0
	for _, route := range routes {
		if s.redundant(route.hurdles) {
			continue
		}
		if d := s.follow(route); d != nil && !s.redundant(d.cleared) {
			drafts, s.found = append(drafts, d), append(s.found, d)
		}
		if tried++; tried == maxRoutesTried || len(drafts) == most {
			break
		}
	}
	// A draft that had to lower minValues is larger than its route.
	slices.SortStableFunc(drafts, func(a, b *fixDraft) int { return a.cleared.compare(b.cleared) })
	return drafts
}

// redundant reports whether a fix would contain one that was found, or be much larger.
func (s *fixSearch) redundant(h hurdles) bool {
	return slices.ContainsFunc(s.found, func(d *fixDraft) bool {
		slack := 1
		if h.besideRequests() < len(h) && d.cleared.besideRequests() == len(d.cleared) {
			slack = -1 // a lower request has to save another change
		}
		return h.include(d.cleared) || h.besideRequests() > d.cleared.besideRequests()+slack
	})
}

// follow returns a verified fix, or nil. The nearest target can fail: an edit may bring more daemons,
// and minValues needs more than one type. So it reaches ever further before it gives up minValues.
func (s *fixSearch) follow(route *fixRoute) *fixDraft {
	var fallback *fixDraft
	for i := 0; i < len(route.targets); i = 2*i + 1 {
		d := newFixDraft(s.planner, s.pod, route)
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

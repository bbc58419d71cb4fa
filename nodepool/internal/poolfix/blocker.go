package poolfix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// change is a kind of change. The gentler ones come first.
type change uint8

const (
	correctKey change = iota
	correctValue
	widenPoolRule
	raisePoolLimit
	tolerateTaint
	widenPodRule
	addPoolRule
	reduceMinValues
	dropPoolRule
	dropPodRule
	lowerPodRequest
)

var moreCapacity = advice.Risk{Kind: reason.MoreCapacity}

// blocker is one thing that has to change, whatever it changes to.
type blocker struct {
	change change
	pool   string // empty if the change is to the pod
	// rule is the requirement or the expression. Other blockers have a subject: a resource or a taint.
	requirement *provision.Requirement
	subject     string
	risk        advice.Risk
}

func (h blocker) covers(g blocker) bool {
	// Where a value can be corrected, any other value is a worse answer to the same question.
	corrected := g.change == correctValue && (h.change == widenPodRule || h.change == widenPoolRule)
	if h.change != g.change && !corrected || h.pool != g.pool || h.subject != g.subject || (h.requirement == nil) != (g.requirement == nil) {
		return false
	}
	return h.requirement == nil || h.requirement.List == g.requirement.List && h.requirement.Name == g.requirement.Name && h.requirement.Index == g.requirement.Index
}

type blockers []blocker

func (hs blockers) include(others blockers) bool {
	return !slices.ContainsFunc(others, func(g blocker) bool {
		return !slices.ContainsFunc(hs, func(h blocker) bool { return h.covers(g) })
	})
}

// besideRequests counts the changes that lower no request.
func (hs blockers) besideRequests() (n int) {
	for _, h := range hs {
		if h.change != lowerPodRequest {
			n++
		}
	}
	return n
}

func (hs blockers) risk() (sum advice.Risk) {
	for _, h := range hs {
		sum = sum.Plus(h.risk)
	}
	return sum
}

// compare puts fewer changes first, then gentler ones.
func (hs blockers) compare(others blockers) int {
	return cmp.Or(cmp.Compare(hs.besideRequests(), others.besideRequests()), cmp.Compare(len(hs), len(others)), cmp.Compare(hs.weight(), others.weight()))
}

func (hs blockers) weight() (sum int) {
	for _, h := range hs {
		sum += int(h.change)
	}
	return sum
}

// labelLookup is one label of the node that a fix aims at.
type labelLookup struct {
	value   string
	present bool
}

// editable is a rule of the pool or of the pod, and how it may give way.
type editable struct {
	*provision.Requirement
	pool string
	// fixed rules never do: a pool's name and labels, and the keys of topology rules.
	fixed bool
	// typos maps a well-known value to the misspelling of it that the rule holds.
	typos map[string]string
}

func newEditable(r *provision.Requirement, pool string) editable {
	loose := editable{Requirement: r, pool: pool}
	loose.fixed = r.List != provision.RequirementsField && r.List != provision.NodeSelectorField && !strings.HasPrefix(r.List, provision.RequiredTermsField)
	if !r.Complement {
		for _, typo := range spelling.Check(r.Key, r.Values) {
			if loose.typos == nil {
				loose.typos = map[string]string{}
			}
			loose.typos[typo.Want] = typo.Found
		}
	}
	return loose
}

// blockerFor returns the change that makes the rule accept a label which it refuses, and how far, from
// 0 to 1, that strays from what was written.
func (r editable) blockerFor(label labelLookup) (h blocker, cost float64) {
	widen, drop := widenPodRule, dropPodRule
	if r.pool != "" {
		widen, drop = widenPoolRule, dropPoolRule
	}
	h = blocker{change: widen, pool: r.pool, requirement: r.Requirement}
	n, isInteger := constraint.Integer(label.value)
	switch listed := r.Operator == constraint.In || r.Operator == constraint.Equals; {
	case !label.present:
		h.change = drop
	case listed && r.typos[label.value] != "":
		h.change = correctValue
	case listed && r.pool == "" && !resembles(label.value, r.Values):
		cost = 1
	case listed, r.Operator == constraint.NotIn && len(r.Values) > 1:
	case r.Bounded && isInteger && n > 0:
		bound := float64(min(max(n, r.Min), r.Max))
		cost = 1 - min(bound, float64(n))/max(bound, float64(n))
	default:
		h.change = drop
	}
	return h, cost
}

// resembles favours m5.large for a pod that asks for m5.larg, over whatever is cheapest.
func resembles(value string, written []string) bool {
	_, near := spelling.Nearest(value, written[:min(len(written), maxValuesTried)])
	return near
}

// blockerList is what one part of a node asks to change. A blocked one asks for what must stay.
type blockerList struct {
	blockers blockers
	cost     float64
	blocked  bool
}

func (l *blockerList) judge(r editable, label labelLookup) {
	if r.Allows(label.value, label.present) {
		return
	}
	h, cost := r.blockerFor(label)
	advisable := true
	switch {
	case h.change == correctValue:
	case r.pool != "":
		h.risk, advisable = advice.Widening(r.Key, label.value)
	case h.change == widenPodRule && !r.Complement && slices.ContainsFunc(r.Values, func(written string) bool { return advice.MeantValue(r.Key, written, label.value) }):
	default:
		h.risk, advisable = advice.Loosening(r.Key, label.value)
	}
	l.add(h, cost)
	l.blocked = l.blocked || r.fixed || !advisable
}

func (l *blockerList) add(h blocker, cost float64) {
	l.blockers, l.cost = append(l.blockers, h), l.cost+cost
}

// shortOf is the cost of having only part of an amount.
func shortOf(has, needs int64) float64 { return 1 - float64(max(has, 0))/float64(needs) }

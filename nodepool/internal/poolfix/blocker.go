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
	// requirement is the pool's or the pod's. Other blockers have a subject: a resource or a taint.
	requirement *provision.Requirement
	subject     string
	risk        advice.Risk
}

func (b blocker) covers(other blocker) bool {
	// Where a value can be corrected, any other value is a worse answer to the same question.
	corrected := other.change == correctValue && (b.change == widenPodRule || b.change == widenPoolRule)
	if b.change != other.change && !corrected || b.pool != other.pool || b.subject != other.subject || (b.requirement == nil) != (other.requirement == nil) {
		return false
	}
	return b.requirement == nil || b.requirement.List == other.requirement.List && b.requirement.Name == other.requirement.Name && b.requirement.Index == other.requirement.Index
}

type blockers []blocker

func (list blockers) include(others blockers) bool {
	return !slices.ContainsFunc(others, func(other blocker) bool {
		return !slices.ContainsFunc(list, func(b blocker) bool { return b.covers(other) })
	})
}

// besideRequests counts the changes that lower no request.
func (list blockers) besideRequests() (n int) {
	for _, b := range list {
		if b.change != lowerPodRequest {
			n++
		}
	}
	return n
}

func (list blockers) lowersRequest() bool { return list.besideRequests() < len(list) }

func (list blockers) risk() (sum advice.Risk) {
	for _, b := range list {
		sum = sum.Plus(b.risk)
	}
	return sum
}

// compare puts fewer changes first, then gentler ones.
func (list blockers) compare(others blockers) int {
	return cmp.Or(cmp.Compare(list.besideRequests(), others.besideRequests()), cmp.Compare(len(list), len(others)), cmp.Compare(list.weight(), others.weight()))
}

func (list blockers) weight() (sum int) {
	for _, b := range list {
		sum += int(b.change)
	}
	return sum
}

// labelLookup is one label of the node that a fix aims at.
type labelLookup struct {
	value   string
	present bool
}

func labelOf(value string, present bool) labelLookup { return labelLookup{value, present} }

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
func (r editable) blockerFor(label labelLookup) (b blocker, cost float64) {
	widen, drop := widenPodRule, dropPodRule
	if r.pool != "" {
		widen, drop = widenPoolRule, dropPoolRule
	}
	b = blocker{change: widen, pool: r.pool, requirement: r.Requirement}
	n, isInteger := constraint.Integer(label.value)
	switch listed := r.Operator == constraint.In || r.Operator == constraint.Equals; {
	case !label.present:
		b.change = drop
	case listed && r.typos[label.value] != "":
		b.change = correctValue
	case listed && r.pool == "" && !resembles(label.value, r.Values):
		cost = 1
	case listed, r.Operator == constraint.NotIn && len(r.Values) > 1:
	case r.Bounded && isInteger && n > 0:
		bound := float64(min(max(n, r.Min), r.Max))
		cost = 1 - min(bound, float64(n))/max(bound, float64(n))
	default:
		b.change = drop
	}
	return b, cost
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
	// risk is what it brings beside that of the blockers.
	risk advice.Risk
}

func (l *blockerList) judge(r editable, label labelLookup) {
	if r.Allows(label.value, label.present) {
		return
	}
	b, cost := r.blockerFor(label)
	advisable := true
	switch {
	case b.change == correctValue:
	case r.pool != "":
		b.risk, advisable = advice.Widening(r.Key, label.value)
	case b.change == widenPodRule && !r.Complement && slices.ContainsFunc(r.Values, func(written string) bool { return advice.MeantValue(r.Key, written, label.value) }):
	default:
		b.risk, advisable = advice.Loosening(r.Key, label.value)
	}
	l.add(b, cost)
	l.blocked = l.blocked || r.fixed || !advisable
}

func (l *blockerList) add(b blocker, cost float64) {
	l.blockers, l.cost = append(l.blockers, b), l.cost+cost
}

// shortOf is the cost of having only part of an amount.
func shortOf(has, needs int64) float64 { return 1 - float64(max(has, 0))/float64(needs) }

// onSide counts the changes to the pool, or else those to the pod.
func (list blockers) onSide(ofPool bool) (n int) {
	for _, b := range list {
		if (b.pool != "") == ofPool {
			n++
		}
	}
	return n
}

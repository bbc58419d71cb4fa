package nodepool

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/spelling"
)

// remedy is a kind of change. The gentler ones come first.
type remedy uint8

const (
	correctKey remedy = iota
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

// hurdle is one thing that has to change, whatever it changes to.
type hurdle struct {
	remedy remedy
	pool   string // empty if the change is to the pod
	// rule is the requirement or the expression. Other hurdles have a subject: a resource or a taint.
	rule    *rule
	subject string
}

func (h hurdle) covers(g hurdle) bool {
	// Where a value can be corrected, any other value is a worse answer to the same question.
	corrected := g.remedy == correctValue && (h.remedy == widenPodRule || h.remedy == widenPoolRule)
	if h.remedy != g.remedy && !corrected || h.pool != g.pool || h.subject != g.subject || (h.rule == nil) != (g.rule == nil) {
		return false
	}
	return h.rule == nil || h.rule.list == g.rule.list && h.rule.name == g.rule.name && h.rule.index == g.rule.index
}

type hurdles []hurdle

func (hs hurdles) include(others hurdles) bool {
	return !slices.ContainsFunc(others, func(g hurdle) bool {
		return !slices.ContainsFunc(hs, func(h hurdle) bool { return h.covers(g) })
	})
}

// besideRequests counts the changes that lower no request.
func (hs hurdles) besideRequests() (n int) {
	for _, h := range hs {
		if h.remedy != lowerPodRequest {
			n++
		}
	}
	return n
}

// compare puts fewer changes first, then gentler ones.
func (hs hurdles) compare(others hurdles) int {
	return cmp.Or(cmp.Compare(hs.besideRequests(), others.besideRequests()), cmp.Compare(len(hs), len(others)), cmp.Compare(hs.harshness(), others.harshness()))
}

func (hs hurdles) harshness() (sum int) {
	for _, h := range hs {
		sum += int(h.remedy)
	}
	return sum
}

// labelLookup is one label of the node that a fix aims at.
type labelLookup struct {
	value   string
	present bool
}

// looseRule is a rule of the pool or of the pod, and how it may give way.
type looseRule struct {
	*rule
	pool string
	// firm rules never do: a pool's name and labels, and the keys of topology rules.
	firm bool
	// typos maps a well-known value to the misspelling of it that the rule holds.
	typos map[string]string
}

func newLooseRule(r *rule, pool string) looseRule {
	loose := looseRule{rule: r, pool: pool}
	loose.firm = r.list != requirementsField && r.list != nodeSelectorField && !strings.HasPrefix(r.list, requiredTermsField)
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

const nodeSelectorField = "spec.nodeSelector"

// hurdleTo returns the change that makes the rule accept a label which it refuses, and how far, from
// 0 to 1, that strays from what was written.
func (r looseRule) hurdleTo(label labelLookup) (h hurdle, strain float64) {
	widen, drop := widenPodRule, dropPodRule
	if r.pool != "" {
		widen, drop = widenPoolRule, dropPoolRule
	}
	h = hurdle{remedy: widen, pool: r.pool, rule: r.rule}
	n, isInteger := constraint.Integer(label.value)
	switch listed := r.Operator == constraint.In || r.Operator == constraint.Equals; {
	case !label.present:
		h.remedy = drop
	case listed && r.typos[label.value] != "":
		h.remedy = correctValue
	case listed && r.pool == "" && !resembles(label.value, r.Values):
		strain = 1
	case listed, r.Operator == constraint.NotIn && len(r.Values) > 1:
	case r.Bounded && isInteger && n > 0:
		bound := float64(min(max(n, r.Min), r.Max))
		strain = 1 - min(bound, float64(n))/max(bound, float64(n))
	default:
		h.remedy = drop
	}
	return h, strain
}

// resembles favours m5.large for a pod that asks for m5.larg, over whatever is cheapest.
func resembles(value string, written []string) bool {
	_, near := spelling.Nearest(value, written[:min(len(written), examples)])
	return near
}

// hurdleList is what one part of a node asks to change. A blocked one asks for a firm rule.
type hurdleList struct {
	hurdles hurdles
	strain  float64
	blocked bool
}

func (l *hurdleList) judge(r looseRule, label labelLookup) {
	if r.Allows(label.value, label.present) {
		return
	}
	h, strain := r.hurdleTo(label)
	l.add(h, strain)
	l.blocked = l.blocked || r.firm
}

func (l *hurdleList) add(h hurdle, strain float64) {
	l.hurdles, l.strain = append(l.hurdles, h), l.strain+strain
}

// shortOf is the strain of having only part of an amount.
func shortOf(has, needs int64) float64 { return 1 - float64(max(has, 0))/float64(needs) }

// roomFor returns what a type has left of a resource beside its daemons. It is negative if they overflow it.
func (p *pool) roomFor(t int, name corev1.ResourceName) int64 {
	return p.index.Column(name).AllocatableOf(t) - p.overheadOf(t).usage.of(name)
}

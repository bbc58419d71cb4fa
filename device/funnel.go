package device

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/reason"
)

// Funnel says how many of a node's devices each rule leaves for one request, or for one of its
// alternatives, taken alone.
type Funnel struct {
	// Claim is the claim's namespace and name.
	Claim string `json:"claim"`
	// Request is named as in an allocation: request, or request/subrequest.
	Request string `json:"request"`
	// Want is how many devices it needs.
	Want int `json:"want"`
	// Steps starts with all the node's devices, and has the class, each selector, and each other
	// rule that removed some. It ends where none is left.
	Steps []Step `json:"steps"`
}

// Step is one rule, and the number of devices that were left after it.
type Step struct {
	Rule string `json:"rule"`
	// Field is the claim's, as in a reason.
	Field string `json:"field,omitempty"`
	// Code is that of the reason, should this rule leave too few.
	Code reason.Code `json:"code"`
	Left int         `json:"left"`
}

// String returns the steps on one line.
func (f Funnel) String() string {
	steps := convertEach(f.Steps, func(step Step) string { return fmt.Sprintf("%d %s", step.Left, step.Rule) })
	return strings.Join(steps, ", ")
}

// shortfall returns the first step that leaves too few devices, or nil.
func (f Funnel) shortfall() *Step {
	for i := range f.Steps {
		// That the node has few devices of any kind says less than that it has few of the class.
		if f.Steps[i].Left < f.Want && (i > 0 || len(f.Steps) == 1) {
			return &f.Steps[i]
		}
	}
	return nil
}

// Funnels returns a funnel for each request and alternative, in order, whatever the verdict.
func (r Result) Funnels() []Funnel {
	if r.outcome == nil || r.allocator.refusal != nil {
		return nil
	}
	s := r.newSearch()
	return convertEach(s.options, s.funnelOf)
}

// narrowing builds a funnel.
type narrowing struct {
	steps []Step
	left  []int
}

// keep applies a rule. Only a rule that must be shown gets a step when it removes nothing.
func (n *narrowing) keep(step Step, shown bool, passes func(device int) bool) {
	before := len(n.left)
	n.left = slices.DeleteFunc(n.left, func(d int) bool { return !passes(d) })
	step.Left = len(n.left)
	if step.Left < before || shown && before > 0 {
		n.steps = append(n.steps, step)
	}
}

// funnelOf needs a search that has taken nothing.
func (s *search) funnelOf(o *option) Funnel {
	c := &s.candidates[o.index]
	n := narrowing{steps: []Step{{Rule: "on the node", Code: reason.NoDeviceMatches, Left: len(s.slots)}}}
	for d := range s.slots {
		n.left = append(n.left, d)
	}
	isNot := func(unfit standing) func(int) bool { return func(d int) bool { return c.standings[d] != unfit } }
	matching := func(rule, field string) Step { return Step{Rule: rule, Field: field, Code: reason.NoDeviceMatches} }

	n.keep(matching("that this node can use", ""), false, func(d int) bool { return !s.slots[d].elsewhere })
	n.keep(matching("without binding conditions, which this release lacks", ""), false, isNot(needsBinding))
	ofClass := len(o.class.selectors)
	n.keep(matching("of class "+o.className, o.field+".deviceClassName"), true, func(d int) bool { return int(c.passed[d]) >= ofClass })
	for i, selector := range o.selectors {
		rule := "with " + strings.Join(strings.Fields(selector.expression), " ")
		n.keep(matching(rule, selector.field), true, func(d int) bool { return int(c.passed[d]) > ofClass+i })
	}
	n.keep(matching("that can give "+describeShare(o.capacity), o.field+".capacity"), false, func(d int) bool { return c.standings[d] > tooSmall })
	n.keep(matching("without shared counters, which this release lacks", ""), false, isNot(needsCounters))
	n.keep(Step{Rule: "without the taint " + s.taintsAgainst(o, n.left), Field: o.field + ".tolerations", Code: reason.DeviceTainted}, false, isNot(tainted))

	free := func(rule string) Step { return Step{Rule: rule, Field: o.field, Code: reason.DevicesInUse} }
	n.keep(free("not in use"), false, func(d int) bool { return !s.inUse(o, d) })
	n.keep(free("with enough capacity left"), false, func(d int) bool { return s.hasRoom(o, d) })
	n.keep(free("with enough shared counters left"), false, s.hasCounters)
	for _, index := range o.constraints {
		constraint := s.constraints[index]
		if left := n.steps[len(n.steps)-1].Left; left > 0 {
			left = min(left, s.members[index].most(n.left))
			n.steps = append(n.steps, Step{Rule: "with " + constraint.String(), Field: constraint.field, Code: reason.DeviceConstraint, Left: left})
		}
	}
	want := max(len(c.all), 1)
	if !o.wantsAll() {
		want = int(min(o.count, math.MaxInt32))
	}
	return Funnel{Claim: o.claim.String(), Request: o.name, Want: want, Steps: n.steps}
}

// most returns how many of the devices could meet the constraint together.
func (m *members) most(devices []int) int {
	counts, largest := map[group]int{}, 0
	for _, d := range devices {
		if g := m.groups[d]; g != noGroup {
			counts[g]++
			largest = max(largest, counts[g])
		}
	}
	if m.distinct {
		return len(counts)
	}
	return largest
}

func (s *search) taintsAgainst(o *option, devices []int) string {
	keys := sets.New[string]()
	for _, d := range devices {
		if taint := o.untolerated(s.slots[d].Taints); taint != nil {
			keys.Insert(taint.Key + ":" + string(taint.Effect))
		}
	}
	return strings.Join(sets.List(keys), " or ")
}

func describeShare(requests share) string {
	if len(requests) == 0 {
		return "their default share"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		q := requests[name]
		parts = append(parts, fmt.Sprintf("%s %v", name, &q))
	}
	return strings.Join(parts, " and ")
}

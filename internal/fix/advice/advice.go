// Package advice decides which changes an engineer would make to get a pod running, and in which
// order. Every search for fixes asks it.
//
// A slip comes first, then more capacity, a looser rule, a change that rests on an assumption, and a
// smaller request. No fix is better than a harmful one, so some changes are never offered: another
// operating system, other devices, less than half of a request, another host to be pinned to, a
// toleration of a node's condition, and a label that would misstate a node's hardware or location.
package advice

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
)

const (
	// MostFixes is as many as a person will weigh.
	MostFixes = 3
	// MostSteps bounds the remedies in one fix, as nobody takes a longer one. One toleration, one rule or
	// label that is dropped or changed, and one resource that is lowered are a [Step] each.
	MostSteps = 2
)

// Risk is how far a change strays from what the pod's author wrote.
type Risk struct {
	Kind reason.FixKind
	// Assumes has clauses that can follow "if", joined by "and".
	Assumes string
	// LastResort withholds the fix, unless there is no other.
	LastResort bool
}

// Assuming returns the risk of a change that is safe only if the clause holds.
func Assuming(clause string) Risk {
	return Risk{Kind: reason.Assumption, Assumes: clause}
}

// Plus returns the risk of making both changes.
func (r Risk) Plus(other Risk) Risk {
	r.Kind, r.LastResort = max(r.Kind, other.Kind), r.LastResort || other.LastResort
	switch {
	case strings.Contains(r.Assumes, other.Assumes):
	case r.Assumes == "":
		r.Assumes = other.Assumes
	default:
		r.Assumes += " and " + other.Assumes
	}
	return r
}

// Compare puts first what the author more likely meant.
func (r Risk) Compare(other Risk) int {
	switch {
	case r.LastResort == other.LastResort:
		return cmp.Compare(r.Kind, other.Kind)
	case r.LastResort:
		return 1
	}
	return -1
}

// Step is one change of a fix.
type Step struct {
	// Text is an instruction for a person.
	Text string
	Risk
}

// RiskOf returns the risk of taking all the steps.
func RiskOf(steps []Step) Risk {
	var r Risk
	for _, step := range steps {
		r = r.Plus(step.Risk)
	}
	return r
}

// Summary joins the steps' instructions.
func Summary(steps []Step) string {
	texts := make([]string, len(steps))
	for i, step := range steps {
		texts[i] = step.Text
	}
	return strings.Join(slices.Compact(texts), ", and ")
}

// Looser returns a step that relaxes one of the pod's own rules.
func Looser(text string) Step {
	return Step{text, Risk{Kind: reason.LooserRule}}
}

// Candidate is a fix that was verified.
type Candidate struct {
	Fix  reason.Fix
	Risk Risk
}

// Choose returns the few of some fixes that are worth offering, the least risky first. Those of equal risk keep their order.
func Choose[F any](fixes []F, riskOf func(F) Risk) []F {
	fixes = slices.SortedStableFunc(slices.Values(fixes), func(a, b F) int { return riskOf(a).Compare(riskOf(b)) })
	fixes = fixes[:min(len(fixes), MostFixes)]
	return slices.DeleteFunc(slices.Clone(fixes), func(f F) bool { return riskOf(f).LastResort != riskOf(fixes[0]).LastResort })
}

// Best returns the fixes to offer, each with its kind and what it assumes. Candidates of equal risk
// keep their order.
func Best(candidates []Candidate) []reason.Fix {
	var fixes []reason.Fix
	for _, c := range Choose(candidates, func(c Candidate) Risk { return c.Risk }) {
		c.Fix.Kind, c.Fix.Assumes, c.Fix.LastResort = c.Risk.Kind, c.Risk.Assumes, c.Risk.LastResort
		fixes = append(fixes, c.Fix)
	}
	return fixes
}

// PodEdit returns the edit that turns a pod into its changed copy.
func PodEdit(given, changed *corev1.Pod, summary string) (reason.Edit, error) {
	operations, err := patch.Diff(given, changed)
	return reason.Edit{Kind: reason.KindPod, Namespace: given.Namespace, Name: given.Name, Summary: summary, Patch: operations}, err
}

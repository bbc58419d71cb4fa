package admission

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// Fixes returns up to three changes, each of which lets that many more copies of a submitted pod be
// created. Each has been tried on the chain. It returns nil if they are admitted as they are, or if
// only a harmful change would help.
//
// They come in the order of [reason.FixKind]: correct a unit, a field or the name of a class, and
// state the values that a range, a quota or Pod Security requires; raise a quota or the max of a range; lower a request, by at
// most half. A fix is not checked against nodes.
func (c *Chain) Fixes(submitted *corev1.Pod, copies int) []reason.Fix {
	if submitted == nil {
		return nil
	}
	start := fixDraft{chain: c.orEmpty(), copies: max(copies, 1), given: submitted, pod: submitted}
	if start.refusal() == nil {
		return nil
	}
	var candidates []advice.Candidate
	for _, own := range [][]remedy{
		{(*fixDraft).correctUnits, (*fixDraft).repair, (*fixDraft).meetPodSecurity, (*fixDraft).stateValues, (*fixDraft).raiseQuotas},
		{(*fixDraft).raiseRanges, (*fixDraft).repair, (*fixDraft).meetPodSecurity, (*fixDraft).stateValues, (*fixDraft).raiseQuotas},
		{(*fixDraft).repair, (*fixDraft).meetPodSecurity, (*fixDraft).stateValues, (*fixDraft).lowerRequests},
	} {
		moves := append([]remedy{(*fixDraft).correctName, (*fixDraft).correctFields}, own...)
		candidate, ok := start.after(moves)
		if ok && !slices.ContainsFunc(candidates, func(other advice.Candidate) bool { return other.Fix.String() == candidate.Fix.String() }) {
			candidates = append(candidates, candidate)
		}
	}
	return advice.Best(candidates)
}

// remedy answers a refusal with one change to the draft, if it has one.
type remedy func(*fixDraft, *limits.Refusal)

// fixDraft is a pod and a chain, each replaced by an edited copy at every step.
type fixDraft struct {
	chain      *Chain
	copies     int
	given, pod *corev1.Pod
	podSteps   []advice.Step
	// policyEdits all give more capacity.
	policyEdits []reason.Edit
}

// stored returns the pod as quotas see it.
func (d *fixDraft) stored() (*corev1.Pod, error) {
	return d.chain.podBeforeQuota(d.pod, &validate.Report{})
}

// refusal returns what keeps the last of the copies from being created, or nil. For a quota, its
// violations have what all the copies need.
func (d *fixDraft) refusal() *limits.Refusal {
	stored, err := d.stored()
	if err == nil {
		err = d.chain.checkCharge(d.charge(stored), stored)
	}
	var refusal *limits.Refusal
	errors.As(err, &refusal)
	return refusal
}

// charge is that of all the copies.
func (d *fixDraft) charge(stored *corev1.Pod) quota.Charge {
	charge := quota.OfPod(stored, d.chain.config.Release)
	for name, q := range charge.Usage {
		q = q.DeepCopy()
		q.Mul(int64(d.copies))
		charge.Usage[name] = q
	}
	return charge
}

// after lets each move answer the refusal that is left by those before it.
func (d fixDraft) after(moves []remedy) (c advice.Candidate, ok bool) {
	refusal, remedies := d.refusal(), 0
	for _, move := range moves {
		if refusal == nil || remedies == advice.MostSteps {
			break
		}
		pod, chain := d.pod, d.chain
		move(&d, refusal)
		if d.pod != pod || d.chain != chain {
			refusal, remedies = d.refusal(), remedies+1
		}
	}
	c = advice.Candidate{Fix: reason.Fix{Edits: d.policyEdits, NotChecked: d.chain.NotChecked(d.pod)}, Risk: advice.RiskOf(d.podSteps)}
	if len(d.policyEdits) > 0 {
		c.Risk = c.Risk.Plus(advice.Risk{Kind: reason.MoreCapacity})
	}
	if len(d.podSteps) == 0 || refusal != nil {
		return c, refusal == nil
	}
	edit, err := advice.PodEdit(d.given, d.pod, advice.Summary(d.podSteps))
	c.Fix.Edits = append([]reason.Edit{edit}, c.Fix.Edits...)
	return c, err == nil
}

func (d *fixDraft) editPod(edited *corev1.Pod, steps ...advice.Step) {
	if len(steps) > 0 {
		d.pod, d.podSteps = edited, append(d.podSteps, steps...)
	}
}

// editPolicy replaces a range or a quota, as the edit says.
func (d *fixDraft) editPolicy(edited runtime.Object, edit reason.Edit) {
	chain, err := d.chain.With(edited)
	if err == nil && len(edit.Patch) > 0 {
		d.chain, d.policyEdits = chain, append(d.policyEdits, edit)
	}
}

func hasCode(refusal *limits.Refusal, codes ...reason.Code) bool {
	return slices.ContainsFunc(refusal.Violations, func(v reason.Reason) bool { return slices.Contains(codes, v.Code) })
}

func (d *fixDraft) correctUnits(*limits.Refusal) {
	if corrected, summary := advice.WithoutSlips(d.pod); corrected != nil {
		d.editPod(corrected, advice.Step{Text: summary})
	}
}

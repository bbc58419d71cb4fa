package admission

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// Fixes returns up to three changes, each of which lets that many more copies of a submitted pod be
// created. Each has been tried on the chain. It returns nil if they are admitted as they are, or if
// only a harmful change would help.
//
// They come in the order of [reason.FixKind]: correct a unit or the name of a class, and state the
// values that a range or a quota requires; raise a quota or the max of a range; lower a request, by at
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
	for _, moves := range [][]func(*fixDraft, *limits.Refusal){
		{(*fixDraft).correctClass, (*fixDraft).correctUnits, (*fixDraft).repair, (*fixDraft).stateValues, (*fixDraft).raiseQuotas},
		{(*fixDraft).correctClass, (*fixDraft).raiseRanges, (*fixDraft).repair, (*fixDraft).stateValues, (*fixDraft).raiseQuotas},
		{(*fixDraft).correctClass, (*fixDraft).repair, (*fixDraft).stateValues, (*fixDraft).lowerRequests},
	} {
		candidate, ok := start.after(moves)
		if ok && !slices.ContainsFunc(candidates, func(other advice.Candidate) bool { return other.Fix.String() == candidate.Fix.String() }) {
			candidates = append(candidates, candidate)
		}
	}
	return advice.Best(candidates)
}

// fixDraft is a pod and a chain, each replaced by an edited copy at every step.
type fixDraft struct {
	chain      *Chain
	copies     int
	given, pod *corev1.Pod
	podSteps   []advice.Step
	// policyEdits all give more capacity.
	policyEdits []reason.Edit
}

// refusal returns what keeps the last of the copies from being created, or nil. For a quota, its
// violations have what all the copies need.
func (d *fixDraft) refusal() *limits.Refusal {
	stored, err := d.chain.beforeQuota(d.pod)
	if err == nil {
		reply, violations := d.charge(stored).Check("", d.chain.namespace(stored.Namespace).quotas)
		if reply != nil {
			return limits.NewRefusal(reply, violations...)
		}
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
func (d fixDraft) after(moves []func(*fixDraft, *limits.Refusal)) (c advice.Candidate, ok bool) {
	refusal := d.refusal()
	for _, move := range moves {
		if refusal != nil {
			move(&d, refusal)
			refusal = d.refusal()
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

// editPolicy replaces a range or a quota. The patch is of its spec.
func editPolicy[T interface {
	runtime.Object
	metav1.Object
}](d *fixDraft, kind string, before, after T, changes []string) {
	operations, err := patch.Diff(before, after)
	if err != nil {
		return
	}
	operations = slices.DeleteFunc(operations, func(o reason.Operation) bool { return !strings.HasPrefix(o.Path, "/spec") })
	chain, err := d.chain.With(after)
	if err == nil && len(operations) > 0 {
		summary := fmt.Sprintf("in %s %q, %s", kind, after.GetName(), strings.Join(changes, " and "))
		d.chain, d.policyEdits = chain, append(d.policyEdits, reason.Edit{Kind: kind, Namespace: after.GetNamespace(), Name: after.GetName(), Summary: summary, Patch: operations})
	}
}

func hasCode(refusal *limits.Refusal, codes ...reason.Code) bool {
	return slices.ContainsFunc(refusal.Violations, func(v reason.Reason) bool { return slices.Contains(codes, v.Code) })
}

func (d *fixDraft) correctClass(refusal *limits.Refusal) {
	edited := d.pod.DeepCopy()
	var name *string
	var known []string
	switch {
	case hasCode(refusal, reason.PriorityClassMissing):
		name, known = &edited.Spec.PriorityClassName, namesIn(&d.chain.priorityClasses)
	case hasCode(refusal, reason.RuntimeClassMissing):
		name, known = edited.Spec.RuntimeClassName, namesIn(&d.chain.runtimeClasses)
	default:
		return
	}
	if i := slices.IndexFunc(known, func(meant string) bool { return advice.MeantValue("", *name, meant) }); i >= 0 {
		step := advice.Step{Text: fmt.Sprintf("correct the class %s to %s", *name, known[i])}
		*name = known[i]
		d.editPod(edited, step)
	}
}

func namesIn[V any](m *cow.Map[string, V]) []string {
	var names []string
	for name := range m.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (d *fixDraft) correctUnits(*limits.Refusal) {
	if corrected, summary := advice.WithoutSlips(d.pod); corrected != nil {
		d.editPod(corrected, advice.Step{Text: summary})
	}
}

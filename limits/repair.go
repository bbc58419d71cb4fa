package limits

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/limits/internal/repair"
	"github.com/kubematch/kubematch/reason"
)

const (
	// maxRepairContainers bounds a search whose cost grows with the cube of the containers.
	maxRepairContainers = 128
	// maxRepairRounds allows for the few ways in which mending one resource brings in another.
	maxRepairRounds = 4
)

// Conflict is the error for rules that a pod cannot meet, whatever its requests and limits.
type Conflict struct {
	// Reasons names the rules, with the code [reason.RangesConflict] or [reason.QOSClassChanges].
	Reasons []reason.Reason
}

// Error returns the reasons as sentences.
func (c *Conflict) Error() string {
	if c == nil {
		return ""
	}
	sentences := make([]string, len(c.Reasons))
	for i, r := range c.Reasons {
		sentences[i] = r.String()
	}
	return strings.Join(sentences, "; ")
}

// Unwrap lets [reason.Of] find the reasons.
func (c *Conflict) Unwrap() error {
	if c == nil {
		return nil
	}
	return conflictReasons{c}
}

// conflictReasons has the method whose name is that of Conflict's field.
type conflictReasons struct{ conflict *Conflict }

func (c conflictReasons) Error() string { return c.conflict.Error() }

func (c conflictReasons) Reasons() []reason.Reason { return slices.Clone(c.conflict.Reasons) }

// Repair returns a copy of a submitted pod with the nearest requests and limits that [Ranges.Admit]
// accepts. The copy is still as submitted: it states only the values that had to change.
//
// No changed value could be a unit nearer to what it was: a millicore, a byte, a huge page or a
// device. A request is lowered only to meet a maximum, so a ratio is met by raising the request,
// and a request above its limit by raising the limit. A total is cut from its largest parts. A
// missing limit becomes as high as the rules allow. Where a ratio needs a request and nothing hints
// at one, it is 100m of cpu, or 200Mi. A Burstable pod stays Burstable if the rules allow it: where
// the nearest values would make it Guaranteed, one request and its limit are a unit apart.
//
// It removes nothing, and adds neither a container nor spec.resources. If no amounts would do, the
// error is a [*Conflict]. If the fault is not one of amounts, such as an unknown resource name, it
// is the [*Refusal]. A nil pod, or a refused one with more than 128 containers, is an error too.
func (r Ranges) Repair(pod *corev1.Pod) (*corev1.Pod, error) {
	submitted, err := r.draftOf(pod)
	if err != nil {
		return nil, err
	}
	repaired, d := pod.DeepCopy(), &submitted
	for round := 0; ; round++ {
		refusal, count := d.verdict(nameOf(&pod.ObjectMeta)), len(d.containers())
		switch {
		case refusal == nil && round > 0:
			repaired.Spec = *d.keepBurstable(&submitted)
			return repaired, nil
		case refusal == nil:
			return repaired, nil
		case round == maxRepairRounds || count == 0:
			return nil, refusal
		case count > maxRepairContainers:
			return nil, fmt.Errorf("cannot repair a pod of %d containers, as the most is %d: %w", count, maxRepairContainers, refusal)
		}
		conflicts := d.mend(&repaired.Spec)
		if len(conflicts) > 0 {
			return nil, &Conflict{conflicts}
		}
		d = d.again(&repaired.Spec)
	}
}

// Repair is [Ranges.Repair] for one use of the ranges.
func Repair(pod *corev1.Pod, ranges []corev1.LimitRange) (*corev1.Pod, error) {
	return compileFor(namespaceOf(pod), ranges).Repair(pod)
}

// mend writes new values for each resource at fault into the spec that the draft was made from.
func (d *draft) mend(written *corev1.PodSpec) []reason.Reason {
	var conflicts []reason.Reason
	solutions := map[corev1.ResourceName]repair.Pod{}
	for _, name := range d.namesAtFault() {
		amounts := d.amountsOf(name)
		if d.pod().entry(name).request.origin == fromContainers {
			// It is to follow the containers' total, down as well as up.
			amounts[len(amounts)-1].Request = new(big.Int)
		}
		solved, clashing := repair.Solve(d.rulesOf(name), amounts)
		if solved != nil {
			solutions[name] = solved
		}
		conflicts = append(conflicts, clashing...)
	}
	d.state(written, solutions)
	d.again(written).accompanyHugePages(written)
	return conflicts
}

// keepBurstable returns the spec of a repaired draft, changed if the repair made it Guaranteed.
func (d *draft) keepBurstable(submitted *draft) *corev1.PodSpec {
	unranged := newDraft(submitted.spec, noRanges, d.release)
	if d.class() != corev1.PodQOSGuaranteed || submitted.class() != corev1.PodQOSBurstable && unranged.class() != corev1.PodQOSBurstable {
		return d.spec
	}
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	if !slices.Contains(submitted.namesAtFault(), corev1.ResourceCPU) {
		slices.Reverse(names)
	}
	for _, name := range names {
		separated := repair.Separate(d.rulesOf(name), d.amountsOf(name), submitted.amountsOf(name), resources.PodLevelDecidesQOS(d.spec, d.release))
		if separated == nil {
			continue
		}
		spec := d.spec.DeepCopy()
		d.state(spec, map[corev1.ResourceName]repair.Pod{name: separated})
		if next := d.again(spec); next.verdict("") == nil && next.class() == corev1.PodQOSBurstable {
			return spec
		}
	}
	return d.spec
}

func (d *draft) amountsOf(name corev1.ResourceName) repair.Pod {
	all := make(repair.Pod, len(d.holders))
	for i, h := range d.holders {
		all[i] = repair.Values{Role: h.role, Request: h.entry(name).request.milli.Big(), Limit: h.entry(name).limit.milli.Big()}
	}
	return all
}

// state writes the amounts that defaulting would not arrive at. It goes in the order in which
// defaults feed each other, so that a request that followed its limit still does.
func (d *draft) state(written *corev1.PodSpec, solutions map[corev1.ResourceName]repair.Pod) {
	for _, podLevel := range []bool{false, true} {
		sides := []Side{Limit, Request}
		if podLevel {
			// From 1.37 a pod-level limit that is not stated follows its request, so it may have moved.
			sides = append(sides, Limit)
		}
		for _, side := range sides {
			for i, h := range d.again(written).holders {
				for name, solved := range solutions {
					if h.podLevel == podLevel {
						h.state(written, side, name, solved[i])
					}
				}
			}
		}
	}
}

// state writes one side of the values into a spec, unless the holder has that amount already.
func (h *holder) state(spec *corev1.PodSpec, side Side, name corev1.ResourceName, values repair.Values) {
	wanted := bound.FromBig(values.Request)
	if side == Limit {
		wanted = bound.FromBig(values.Limit)
	}
	if given := h.entry(name).on(side); wanted.Present() && (!given.present() || given.milli.Cmp(wanted) != 0) {
		resources.Side(side).Set(h.in(spec), name, wanted.Quantity(name))
	}
}

// accompanyHugePages gives huge pages the cpu or memory that they need beside them. Zero is enough.
func (d *draft) accompanyHugePages(written *corev1.PodSpec) {
	for _, h := range d.holders {
		if !hasOnlyHugePages(h.names(Request, Limit)) {
			h.stateCompany(h.in(written))
			continue
		}
		resources.Request.Set(h.in(written), corev1.ResourceMemory, resource.Quantity{})
		// A pod-level request would leave its limit to follow that zero.
		if request := d.pod().entry(corev1.ResourceMemory).request; request.origin == fromOwnLimit {
			resources.Request.Set(written.Resources, corev1.ResourceMemory, request.quantity)
		}
	}
}

// stateCompany writes out a default that accompanies huge pages, as a template is validated without it.
func (h *holder) stateCompany(written *corev1.ResourceRequirements) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if request := h.entry(name).request; request.present() && hasOnlyHugePages(resources.Names(written.Requests, written.Limits)) {
			resources.Request.Set(written, name, request.quantity)
		}
	}
}

func (d *draft) namesAtFault() []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, v := range append(d.validate().violations, d.checkBounds().violations...) {
		if v.Subject != "" {
			names = append(names, corev1.ResourceName(v.Subject))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

package limits

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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
	// Reasons names the rules, with the code [reason.RangesConflict].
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

// Repair returns a copy of a submitted pod with the nearest requests and limits that [Admit]
// accepts. The copy is still as submitted: it states only the values that had to change.
//
// No changed value could be a unit nearer to what it was: a millicore, a byte, a huge page or a
// device. A request is lowered only to meet a maximum, so a ratio is met by raising the request,
// and a request above its limit by raising the limit. A total is cut from its largest parts. A
// missing limit becomes as high as the rules allow. Where a ratio needs a request and nothing hints
// at one, it is 100m of cpu, or 200Mi.
//
// It removes nothing, and adds neither a container nor spec.resources. If no amounts would do, the
// error is a [*Conflict]. If the fault is not one of amounts, such as an unknown resource name, it
// is the [*Refusal]. A nil pod, or a refused one with more than 128 containers, is an error too.
func Repair(pod *corev1.Pod, ranges []corev1.LimitRange) (*corev1.Pod, error) {
	if pod == nil {
		return nil, errNil("pod")
	}
	repaired, prepared := pod.DeepCopy(), prepare(pod.Namespace, ranges)
	for round := 0; ; round++ {
		d := newDraft(repaired.Spec.DeepCopy(), prepared)
		refusal := d.verdict(nameOf(&pod.ObjectMeta))
		switch {
		case refusal == nil:
			return repaired, nil
		case round == maxRepairRounds || len(d.containers) == 0:
			return nil, refusal
		case len(d.containers) > maxRepairContainers:
			return nil, fmt.Errorf("cannot repair a pod of %d containers, as the most is %d: %w", len(d.containers), maxRepairContainers, refusal)
		}
		if conflicts := d.mend(&repaired.Spec); len(conflicts) > 0 {
			return nil, &Conflict{conflicts}
		}
	}
}

// mend writes new values for each resource at fault into the spec that the draft was made from.
func (d *draft) mend(written *corev1.PodSpec) []reason.Reason {
	var conflicts []reason.Reason
	for _, name := range d.namesAtFault() {
		r := rulesOf(name, d.ranges)
		s := newSizing(d, r, naturalUnit(name))
		if !s.solve() {
			if s = newSizing(d, r, finestUnit(name)); !s.solve() {
				conflicts = append(conflicts, r.conflicts(s.width())...)
				continue
			}
		}
		s.write(written, d.ranges)
	}
	newDraft(written.DeepCopy(), d.ranges).accompanyHugePages(written)
	return conflicts
}

// accompanyHugePages gives huge pages the cpu or memory that they need beside them. Zero is enough.
func (d *draft) accompanyHugePages(written *corev1.PodSpec) {
	pod := podLevelOf(d.spec)
	for _, h := range holdersOf(d.spec) {
		if !hasOnlyHugePages(h.list(Request), h.list(Limit)) {
			stateCompany(h.in(written), h.list(Request))
			continue
		}
		put(&h.in(written).Requests, corev1.ResourceMemory, resource.Quantity{})
		// A pod-level request would leave its limit to follow that zero.
		if d.source(pod, Request, corev1.ResourceMemory).Origin == FromOwnLimit {
			put(&written.Resources.Requests, corev1.ResourceMemory, pod.list(Request)[corev1.ResourceMemory])
		}
	}
}

// stateCompany writes out a default that accompanies huge pages, as a template is validated without it.
func stateCompany(written *corev1.ResourceRequirements, requests corev1.ResourceList) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if written != nil && has(requests, name) && hasOnlyHugePages(written.Requests, written.Limits) {
			put(&written.Requests, name, requests[name])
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

// write states the values that defaulting would not arrive at. It goes in the order in which
// defaults feed each other, so that a request that followed its limit still does.
func (s *sizing) write(written *corev1.PodSpec, ranges []preparedRange) {
	for _, boxes := range [][]*box{s.containers, {s.pod}} {
		for _, side := range []Side{Limit, Request} {
			defaulted := newDraft(written.DeepCopy(), ranges).spec
			for _, b := range boxes {
				if value := b.get(side); value != nil && !sameAmount(value, milliIn(*side.in(b.in(defaulted)), s.name)) {
					put(side.in(b.in(written)), s.name, quantityOf(s.name, value))
				}
			}
		}
	}
}

func sameAmount(a, b *big.Int) bool {
	return b != nil && a.Cmp(b) == 0
}

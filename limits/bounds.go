package limits

import (
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/reason"
)

// CheckBounds returns a [*Refusal] if an amount that the pod states breaks a min, a max or a ratio, as
// Kueue checks a template before it has defaults. It applies none and validates nothing, and an amount
// that is missing breaks no bound. So only [Ranges.Admit] says whether the server takes the pod. A nil
// pod is a bad request.
func (r Ranges) CheckBounds(pod *corev1.Pod) error {
	if pod == nil {
		return errNil("pod")
	}
	set, err := r.in(pod.Namespace)
	if err != nil {
		return err
	}
	d := new(workspace).read(&pod.Spec, set, r.release)
	d.round()
	return d.objections(&objections{statedOnly: true}).refusal(corev1.ResourcePods, nameOf(&pod.ObjectMeta))
}

// withinBounds is the quick form of checkBounds, on the merged bounds.
func (d *draft) withinBounds() bool {
	spans := d.spans[corev1.LimitTypeContainer]
	for i := range d.containers() {
		for j := range spans {
			if e := d.holders[i].entry(spans[j].Name); !spans[j].Allows(e.request.milli, e.limit.milli) {
				return false
			}
		}
	}
	for _, s := range d.spans[corev1.LimitTypePod] {
		if !s.Allows(d.podValue(Request, s.Name).milli, d.podValue(Limit, s.Name).milli) {
			return false
		}
	}
	return true
}

// podValue is what a Pod item reads. It leaves out overhead, and takes only cpu and memory from
// pod-level resources.
func (d *draft) podValue(side Side, name corev1.ResourceName) value {
	if own := d.pod().entry(name).on(side); own.present() && resources.IsCompute(name) {
		return *own
	}
	return d.total(side, name)
}

// checkBounds holds the draft against each bound of each range.
func (d *draft) checkBounds() *objections { return d.objections(new(objections)) }

func (d *draft) objections(found *objections) *objections {
	found.gather(d.ranges, func(b *bound.Bound) {
		switch b.Type {
		case corev1.LimitTypeContainer:
			d.checkContainers(b, found)
		case corev1.LimitTypePod:
			d.checkTotals(b, found)
		}
	})
	return found
}

func (d *draft) checkContainers(b *bound.Bound, found *objections) {
	for i, c := range d.containers() {
		if broken, ok := found.judge(b, c.entry(b.Name)); ok {
			found.add(broken, c.pathOf(broken.side, b.Name).String(), provenance(d.holders[i:i+1], b.Name, broken.sides()...))
		}
	}
}

func (d *draft) checkTotals(b *bound.Bound, found *objections) {
	total := entry{b.Name, d.podValue(Request, b.Name), d.podValue(Limit, b.Name)}
	broken, ok := found.judge(b, &total)
	if !ok {
		return
	}
	field, holders := "spec.containers", d.containers()
	if pod := d.pod(); resources.IsCompute(b.Name) && pod.entry(b.Name).on(broken.side).present() {
		field, holders = pod.pathOf(broken.side, b.Name).String(), []holder{*pod}
	}
	found.add(broken, field, provenance(holders, b.Name, broken.sides()...))
}

// breach is how a request and a limit break a bound.
type breach struct {
	*bound.Bound
	code  reason.Code
	side  Side
	found string
	// ending completes the server's sentence.
	ending string
}

// judge words the first thing wrong with an entry.
func (o *objections) judge(b *bound.Bound, e *entry) (breach, bool) {
	broken := breach{Bound: b, code: b.BrokenBy(e.request.milli, e.limit.milli), side: Limit}
	if o.statedOnly {
		broken.code = b.BrokenByStated(e.request.milli, e.limit.milli)
	}
	switch broken.code {
	case "":
		return breach{}, false
	case reason.RequestRequired, reason.RequestBelowMinimum, reason.RequestAboveMaximum:
		broken.side = Request
	}
	if v := e.on(broken.side); v.present() {
		broken.found = v.text()
	}
	switch {
	case broken.code == reason.RatioExceeded:
		ratio, _ := b.RatioOf(e.request.milli, e.limit.milli)
		broken.found, broken.ending = strconv.FormatFloat(ratio, 'f', -1, 64), fmt.Sprintf(", but provided ratio is %f", ratio)
	case b.Column == bound.Ratio:
		broken.ending = fmt.Sprintf(", but no %s is specified or %[1]s is 0", broken.side)
	case broken.found == "":
		broken.ending = ".  No " + string(broken.side) + " is specified"
	default:
		broken.ending = ", but " + string(broken.side) + " is " + broken.found
	}
	return broken, true
}

// clause is the server's sentence.
func (b breach) clause() string {
	opening := "maximum " + string(b.Name) + " usage"
	switch b.Column {
	case bound.Min:
		opening = "minimum " + string(b.Name) + " usage"
	case bound.Ratio:
		opening = string(b.Name) + " max limit to request ratio"
	}
	return opening + " per " + string(b.Type) + " is " + amount.Text(b.Amount) + b.ending
}

// sides returns the values that play a part in the breach.
func (b breach) sides() []Side {
	if b.code == reason.RatioExceeded {
		return []Side{Request, Limit}
	}
	return []Side{b.side}
}

// objections collects what ranges have against an object.
type objections struct {
	violations []reason.Reason
	// clauses is the message of the first range that objected.
	clauses []error
	settled bool
	// statedOnly lets an amount be missing.
	statedOnly bool
}

func (o *objections) add(b breach, field, source string) {
	want := amount.Text(b.Amount)
	if b.code == reason.RequestRequired || b.code == reason.LimitRequired {
		want = b.String()
	}
	o.violations = append(o.violations, reason.Reason{Code: b.code, Field: field, Object: b.Object, Subject: string(b.Name), Want: want, Found: b.found, Source: source})
	if !o.settled {
		o.clauses = append(o.clauses, errors.New(b.clause()))
	}
}

// gather calls check with each bound of each range, to add what it finds.
func (o *objections) gather(ranges []*preparedRange, check func(*bound.Bound)) {
	for _, r := range ranges {
		for i := range r.bounds {
			check(&r.bounds[i])
		}
		o.settled = len(o.clauses) > 0
	}
}

func (o *objections) refusal(resource corev1.ResourceName, name string) error {
	if len(o.clauses) == 0 {
		return nil
	}
	return NewRefusal(apierrors.NewForbidden(corev1.Resource(string(resource)), name, utilerrors.NewAggregate(o.clauses)), o.violations...)
}

package limits

import (
	"fmt"
	"math/big"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// breach is how a pair of request and limit breaks a bound.
type breach struct {
	code  reason.Code
	side  Side
	found string
	// ending completes the server's sentence.
	ending string
}

// brokenBy returns the first thing wrong with a request and a limit, or no code. Its arguments are
// in thousandths, and nil when absent.
func (b *bound) brokenBy(request, limit *big.Int) (reason.Code, Side) {
	if b.column == ratioColumn {
		return b.ratioBrokenBy(orZero(request), orZero(limit))
	}
	hasRequest, hasLimit := request != nil, limit != nil
	request, limit, enforced := inOneUnit(orZero(request), orZero(limit), b.milli)
	// A claim's maximum is on its request.
	isMin, isClaim := b.column == minColumn, b.of == corev1.LimitTypePersistentVolumeClaim
	switch {
	case (isMin || isClaim) && !hasRequest:
		return reason.RequestRequired, Request
	case isMin && request.Cmp(enforced) < 0:
		return reason.RequestBelowMinimum, Request
	case isMin && hasLimit && limit.Cmp(enforced) < 0:
		return reason.LimitBelowMinimum, Limit
	case isMin:
		return "", ""
	case !isClaim && !hasLimit:
		return reason.LimitRequired, Limit
	case hasLimit && limit.Cmp(enforced) > 0:
		return reason.LimitAboveMaximum, Limit
	case hasRequest && request.Cmp(enforced) > 0:
		return reason.RequestAboveMaximum, Request
	}
	return "", ""
}

func (b *bound) ratioBrokenBy(request, limit *big.Int) (reason.Code, Side) {
	switch {
	case request.Sign() == 0:
		return reason.RequestRequired, Request
	case limit.Sign() == 0:
		return reason.LimitRequired, Limit
	}
	if _, exceeded := b.ratioOf(request, limit); exceeded {
		return reason.RatioExceeded, Limit
	}
	return "", ""
}

// judge holds requests and limits against a bound, and words the first thing wrong.
func (b *bound) judge(values corev1.ResourceRequirements) (breach, bool) {
	request, limit := milliIn(values.Requests, b.name), milliIn(values.Limits, b.name)
	code, side := b.brokenBy(request, limit)
	if code == "" {
		return breach{}, false
	}
	broken := breach{code: code, side: side}
	if q, ok := (*side.in(&values))[b.name]; ok {
		broken.found = text(q)
	}
	switch {
	case code == reason.RatioExceeded:
		ratio, _ := b.ratioOf(request, limit)
		broken.found, broken.ending = strconv.FormatFloat(ratio, 'f', -1, 64), fmt.Sprintf(", but provided ratio is %f", ratio)
	case b.column == ratioColumn:
		broken.ending = fmt.Sprintf(", but no %s is specified or %[1]s is 0", side)
	case broken.found == "":
		broken.ending = ".  No " + string(side) + " is specified"
	default:
		broken.ending = ", but " + string(side) + " is " + broken.found
	}
	return broken, true
}

// ratioOf divides in float64 as the server does, which refuses some exact hits: 403m over 100m
// exceeds 4.03. Its arguments are in thousandths.
func (b *bound) ratioOf(request, limit *big.Int) (ratio float64, exceeded bool) {
	request, limit, wholeBound := inOneUnit(request, limit, b.milli)
	ratio = float(limit) / float(request)
	if !fitsMilli(b.milli) {
		return ratio, ratio > float(wholeBound)
	}
	return ratio, ratio*milliPerWhole > float(b.milli)
}

// clause is the server's sentence for a breach.
func (b *bound) clause(broken breach) string {
	opening := "maximum " + string(b.name) + " usage"
	switch b.column {
	case minColumn:
		opening = "minimum " + string(b.name) + " usage"
	case ratioColumn:
		opening = string(b.name) + " max limit to request ratio"
	}
	return opening + " per " + string(b.of) + " is " + text(b.amount) + broken.ending
}

// rule names the bound, as in "Container max of 2".
func (b *bound) rule() string {
	return fmt.Sprintf("%s %s of %s", b.of, b.column, text(b.amount))
}

func (b *bound) violation(broken breach, field, source string) reason.Reason {
	want := text(b.amount)
	if broken.code == reason.RequestRequired || broken.code == reason.LimitRequired {
		want = b.rule()
	}
	return reason.Reason{Code: broken.code, Field: field, Object: b.object, Subject: string(b.name), Want: want, Found: broken.found, Source: source}
}

// checkBounds holds the draft against every range.
func (d *draft) checkBounds() *objections {
	found := new(objections)
	// A Pod item leaves out overhead, and takes only cpu and memory from pod-level resources.
	var totals corev1.ResourceRequirements
	for _, side := range bothSides() {
		*side.in(&totals) = containersTotal(d.spec, side)
		overrideWithPodLevel(*side.in(&totals), d.spec, side, isCompute)
	}
	for _, r := range d.ranges {
		for i := range r.bounds {
			switch b := &r.bounds[i]; b.of {
			case corev1.LimitTypeContainer:
				d.checkContainers(b, found)
			case corev1.LimitTypePod:
				d.checkTotals(b, totals, found)
			}
		}
		found.endPolicy()
	}
	return found
}

func (d *draft) checkContainers(b *bound, found *objections) {
	for _, c := range d.containers {
		if broken, ok := b.judge(*c.resources); ok {
			source := d.provenance([]holder{c}, b.name, broken.sides()...)
			found.add(b.clause(broken), b.violation(broken, c.pathOf(broken.side, b.name).String(), source))
		}
	}
}

func (d *draft) checkTotals(b *bound, totals corev1.ResourceRequirements, found *objections) {
	broken, ok := b.judge(totals)
	if !ok {
		return
	}
	field, holders := "spec.containers", d.containers
	if pod := podLevelOf(d.spec); isCompute(b.name) && has(pod.list(broken.side), b.name) {
		field, holders = pod.pathOf(broken.side, b.name).String(), []holder{pod}
	}
	found.add(b.clause(broken), b.violation(broken, field, d.provenance(holders, b.name, broken.sides()...)))
}

// sides returns the values that play a part in the breach.
func (b breach) sides() []Side {
	if b.code == reason.RatioExceeded {
		return bothSides()
	}
	return []Side{b.side}
}

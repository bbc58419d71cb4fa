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

// judge holds requests and limits against a bound, and returns the first thing wrong.
func (b *bound) judge(values corev1.ResourceRequirements) (breach, bool) {
	request, limit := milli(values.Requests[b.name]), milli(values.Limits[b.name])
	if b.column == ratioColumn {
		return b.judgeRatio(values, request, limit)
	}
	request, limit, enforced := inOneUnit(request, limit, b.milli)
	hasRequest, hasLimit := has(values.Requests, b.name), has(values.Limits, b.name)
	outside := func(code reason.Code, side Side) (breach, bool) {
		found := text((*side.in(&values))[b.name])
		return breach{code, side, found, ", but " + string(side) + " is " + found}, true
	}
	// A claim's maximum is on its request.
	isMin, isClaim := b.column == minColumn, b.of == corev1.LimitTypePersistentVolumeClaim
	switch {
	case (isMin || isClaim) && !hasRequest:
		return breach{code: reason.RequestRequired, side: Request, ending: ".  No request is specified"}, true
	case isMin && request.Cmp(enforced) < 0:
		return outside(reason.RequestBelowMinimum, Request)
	case isMin && hasLimit && limit.Cmp(enforced) < 0:
		return outside(reason.LimitBelowMinimum, Limit)
	case isMin:
		return breach{}, false
	case !isClaim && !hasLimit:
		return breach{code: reason.LimitRequired, side: Limit, ending: ".  No limit is specified"}, true
	case hasLimit && limit.Cmp(enforced) > 0:
		return outside(reason.LimitAboveMaximum, Limit)
	case hasRequest && request.Cmp(enforced) > 0:
		return outside(reason.RequestAboveMaximum, Request)
	}
	return breach{}, false
}

func (b *bound) judgeRatio(values corev1.ResourceRequirements, request, limit *big.Int) (breach, bool) {
	unset := func(code reason.Code, side Side) (breach, bool) {
		found := ""
		if has(*side.in(&values), b.name) {
			found = "0"
		}
		return breach{code, side, found, fmt.Sprintf(", but no %s is specified or %[1]s is 0", side)}, true
	}
	switch {
	case request.Sign() == 0:
		return unset(reason.RequestRequired, Request)
	case limit.Sign() == 0:
		return unset(reason.LimitRequired, Limit)
	}
	ratio, exceeded := b.ratioOf(request, limit)
	if !exceeded {
		return breach{}, false
	}
	return breach{reason.RatioExceeded, Limit, strconv.FormatFloat(ratio, 'f', -1, 64), fmt.Sprintf(", but provided ratio is %f", ratio)}, true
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

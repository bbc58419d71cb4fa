package limits

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/reason"
)

// validate makes the server's checks of requests, limits and overhead.
func (d *draft) validate() *faults {
	found := new(faults)
	for _, c := range d.containers {
		d.validateHolder(c, checkContainerName, found)
	}
	if d.spec.Resources != nil {
		d.validatePodLevel(found)
	}
	overhead := field.NewPath("spec", "overhead")
	for _, name := range namesIn(d.spec.Overhead) {
		at := overhead.Child("limits").Key(string(name))
		found.addInvalid(name, "", append(checkContainerName(name, at), checkAmount(name, d.spec.Overhead[name], at)...)...)
	}
	found.addInvalid("", "", checkHugePagesCompany(overhead, d.spec.Overhead)...)
	return found
}

func (d *draft) validateHolder(h holder, checkName nameCheck, found *faults) {
	for _, side := range []Side{Limit, Request} {
		for _, name := range namesIn(h.list(side)) {
			at := h.pathOf(side, name)
			if errs := append(checkName(name, at), checkAmount(name, h.list(side)[name], at)...); len(errs) > 0 {
				found.addInvalid(name, d.provenance([]holder{h}, name, side), errs...)
			}
			if side == Request {
				d.validateAgainstLimit(h, name, found)
			}
		}
	}
	found.addInvalid("", "", checkHugePagesCompany(h.path(), h.list(Request), h.list(Limit))...)
}

func checkAmount(name corev1.ResourceName, q resource.Quantity, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if q.Sign() < 0 {
		errs = append(errs, field.Invalid(at, text(q), "must be greater than or equal to 0"))
	}
	if (countsObjects(name) || isExtended(name)) && !isWhole(q) {
		errs = append(errs, field.Invalid(at, text(q), "must be an integer"))
	}
	if isHugePages(name) && !fillsPages(name, q) {
		errs = append(errs, field.Invalid(at, text(q), fmt.Sprintf("%s is not positive integer multiple of %s", text(q), name)))
	}
	return errs
}

// fillsPages rounds up to whole bytes first, as the server does.
func fillsPages(name corev1.ResourceName, q resource.Quantity) bool {
	page, ok := pageSize(name)
	q.RoundUp(0)
	return ok && isMultiple(milli(q), page)
}

func checkHugePagesCompany(at *field.Path, lists ...corev1.ResourceList) field.ErrorList {
	if hasOnlyHugePages(lists...) {
		return field.ErrorList{field.Forbidden(at, "HugePages require cpu or memory")}
	}
	return nil
}

func hasOnlyHugePages(lists ...corev1.ResourceList) bool {
	names := namesIn(lists...)
	return slices.ContainsFunc(names, isHugePages) && !slices.ContainsFunc(names, isCompute)
}

func (d *draft) validateAgainstLimit(h holder, name corev1.ResourceName, found *faults) {
	request := h.list(Request)[name]
	limit, limited := h.list(Limit)[name]
	refuse := func(err *field.Error, code reason.Code, at Side, want, got string) {
		found.add(err, reason.Reason{
			Code: code, Field: h.pathOf(at, name).String(), Subject: string(name), Want: want, Found: got,
			Source: d.provenance([]holder{h}, name, Request, Limit),
		})
	}
	mismatch := func(relation string) *field.Error {
		return field.Invalid(h.path().Child("requests"), text(request), fmt.Sprintf("must be %s %s limit of %s", relation, name, text(limit)))
	}
	switch {
	case canOvercommit(name):
		if limited && compare(request, limit) > 0 {
			refuse(mismatch("less than or equal to"), reason.RequestAboveLimit, Request, text(limit), text(request))
		}
	case !limited:
		missing := field.Required(h.path().Child("limits"), "Limit must be set for non overcommitable resources")
		refuse(missing, reason.LimitMustEqualRequest, Limit, text(request), "")
	case compare(request, limit) != 0:
		refuse(mismatch("equal to"), reason.LimitMustEqualRequest, Limit, text(request), text(limit))
	}
}

func (d *draft) validatePodLevel(found *faults) {
	pod := podLevelOf(d.spec)
	if d.spec.OS != nil && d.spec.OS.Name == corev1.Windows {
		found.addInvalid("", "", field.Forbidden(pod.path(), "may not be set for a windows pod"))
		return
	}
	if pod.resources.Claims != nil {
		found.addInvalid("", "", field.Forbidden(pod.path().Child("claims"), "claims may not be set for Resources at pod-level"))
	}
	d.validateHolder(pod, checkPodLevelName, found)
	for _, side := range bothSides() {
		d.validateTotals(side, found)
	}
	for _, c := range d.containers[:len(d.spec.Containers)] {
		for _, name := range namesIn(c.list(Limit)) {
			own := c.list(Limit)[name]
			if allowed, ok := pod.list(Limit)[name]; ok && compare(own, allowed) > 0 {
				at := pod.path().Child("containers").Index(c.index).Key(string(name)).Child("limits")
				found.add(field.Invalid(at, text(own), "must be less than or equal to pod limits of "+text(allowed)), reason.Reason{
					Code: reason.PodLevelExceeded, Field: c.pathOf(Limit, name).String(), Subject: string(name),
					Want: text(allowed), Found: text(own), Source: d.provenance([]holder{c}, name, Limit),
				})
			}
		}
	}
}

// validateTotals checks that pod-level requests, and limits on huge pages, cover the containers'.
func (d *draft) validateTotals(side Side, found *faults) {
	pod, totals := podLevelOf(d.spec), containersTotal(d.spec, side)
	for _, name := range namesIn(totals) {
		allowed, ok := pod.list(side)[name]
		if !ok || side == Limit && !isHugePages(name) || compare(totals[name], allowed) <= 0 {
			continue
		}
		at, total := pod.pathOf(side, name), text(totals[name])
		detail := fmt.Sprintf("must be greater than or equal to aggregate container %s of %s", side.fieldName(), total)
		found.add(field.Invalid(at, text(allowed), detail), reason.Reason{
			Code: reason.PodLevelExceeded, Field: at.String(), Subject: string(name),
			Want: text(allowed), Found: total, Source: d.provenance(d.containers, name, side),
		})
	}
}

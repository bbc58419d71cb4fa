package limits

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/reason"
)

// validate makes the server's checks of requests, limits and overhead.
func (d *draft) validate() faults {
	var found faults
	for i := range d.containers() {
		if c := &d.holders[i]; !c.isOrdinary() {
			c.validate(checkContainerName, &found)
		}
	}
	if resources.PodLevel(d.spec, d.release) != nil {
		d.validatePodLevel(&found)
	}
	if len(d.spec.Overhead) > 0 {
		validateOverhead(d.spec.Overhead, &found)
	}
	for i, err := range labelcheck.For(d.release).Reword(found.errs) {
		if found.violations[i].Code == reason.InvalidResource {
			found.violations[i].Want = err.ErrorBody()
		}
	}
	return found
}

// isOrdinary holds for most containers, and spares them the making of field paths.
func (h *holder) isOrdinary() bool {
	for i := range h.entries {
		e := &h.entries[i]
		if !resources.IsBasic(e.name) || e.request.milli.Sign() < 0 || e.limit.present() && e.request.milli.Cmp(e.limit.milli) > 0 {
			return false
		}
	}
	return true
}

func (h *holder) validate(checkName nameCheck, found *faults) {
	for _, side := range []Side{Limit, Request} {
		for _, name := range h.names(side) {
			at := h.pathOf(side, name)
			if errs := append(checkName(name, at), checkAmount(name, h.entry(name).on(side), at)...); len(errs) > 0 {
				found.addInvalid(name, provenance([]holder{*h}, name, side), errs...)
			}
			if side == Request {
				h.validateAgainstLimit(h.entry(name), found)
			}
		}
	}
	checkHugePagesCompany(h.names(Request, Limit), h.path(), found)
}

func validateOverhead(overhead corev1.ResourceList, found *faults) {
	path, names := field.NewPath("spec", "overhead"), resources.Names(overhead)
	for _, name := range names {
		at, v := path.Child("limits").Key(string(name)), valueOf(amount.Rounded(overhead[name]))
		found.addInvalid(name, "", append(checkContainerName(name, at), checkAmount(name, &v, at)...)...)
	}
	checkHugePagesCompany(names, path, found)
}

func checkAmount(name corev1.ResourceName, v *value, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if v.milli.Sign() < 0 {
		errs = append(errs, field.Invalid(at, v.text(), "must be greater than or equal to 0"))
	}
	if (countsObjects(name) || resources.IsExtended(name)) && !v.milli.IsWhole() {
		errs = append(errs, field.Invalid(at, v.text(), "must be an integer"))
	}
	if resources.IsHugePages(name) && !fillsPages(name, v.quantity) {
		errs = append(errs, field.Invalid(at, v.text(), fmt.Sprintf("%s is not positive integer multiple of %s", v.text(), name)))
	}
	return errs
}

// fillsPages rounds up to whole bytes first, as the server does.
func fillsPages(name corev1.ResourceName, q resource.Quantity) bool {
	page, ok := bound.PageSize(name)
	q.RoundUp(0)
	return ok && bound.MilliOf(q).IsMultipleOf(page)
}

func checkHugePagesCompany(names []corev1.ResourceName, at *field.Path, found *faults) {
	if hasOnlyHugePages(names) {
		found.addInvalid("", "", field.Forbidden(at, "HugePages require cpu or memory"))
	}
}

func hasOnlyHugePages(names []corev1.ResourceName) bool {
	return slices.ContainsFunc(names, resources.IsHugePages) && !slices.ContainsFunc(names, resources.IsCompute)
}

func (h *holder) validateAgainstLimit(e *entry, found *faults) {
	refuse := func(err *field.Error, code reason.Code, at Side, want, got string) {
		found.add(err, reason.Reason{
			Code: code, Field: h.pathOf(at, e.name).String(), Subject: string(e.name), Want: want, Found: got,
			Source: provenance([]holder{*h}, e.name, Request, Limit),
		})
	}
	mismatch := func(relation string) *field.Error {
		return field.Invalid(h.path().Child("requests"), e.request.text(), fmt.Sprintf("must be %s %s limit of %s", relation, e.name, e.limit.text()))
	}
	switch order := e.request.milli.Cmp(e.limit.milli); {
	case resources.CanOvercommit(e.name):
		if e.limit.present() && order > 0 {
			refuse(mismatch("less than or equal to"), reason.RequestAboveLimit, Request, e.limit.text(), e.request.text())
		}
	case !e.limit.present():
		missing := field.Required(h.path().Child("limits"), "Limit must be set for non overcommitable resources")
		refuse(missing, reason.LimitMustEqualRequest, Limit, e.request.text(), "")
	case order != 0:
		refuse(mismatch("equal to"), reason.LimitMustEqualRequest, Limit, e.request.text(), e.limit.text())
	}
}

func (d *draft) validatePodLevel(found *faults) {
	pod := d.pod()
	if d.spec.OS != nil && d.spec.OS.Name == corev1.Windows {
		found.addInvalid("", "", field.Forbidden(pod.path(), "may not be set for a windows pod"))
		return
	}
	if d.spec.Resources.Claims != nil {
		found.addInvalid("", "", field.Forbidden(pod.path().Child("claims"), "claims may not be set for Resources at pod-level"))
	}
	pod.validate(checkPodLevelName, found)
	for _, side := range bothSides {
		d.validateTotals(side, found)
	}
	for _, c := range d.holders[:len(d.spec.Containers)] {
		for _, name := range c.names(Limit) {
			own, allowed := c.entry(name).limit, pod.entry(name).limit
			if allowed.present() && own.milli.Cmp(allowed.milli) > 0 {
				at := pod.path().Child("containers").Index(c.index).Key(string(name)).Child("limits")
				found.add(field.Invalid(at, own.text(), "must be less than or equal to pod limits of "+allowed.text()), reason.Reason{
					Code: reason.PodLevelExceeded, Field: c.pathOf(Limit, name).String(), Subject: string(name),
					Want: allowed.text(), Found: own.text(), Source: provenance([]holder{c}, name, Limit),
				})
			}
		}
	}
}

// validateTotals checks that pod-level requests, and limits on huge pages, cover the containers'.
func (d *draft) validateTotals(side Side, found *faults) {
	pod := d.pod()
	for _, name := range pod.names(side) {
		allowed, total := pod.entry(name).on(side), d.total(side, name)
		if !total.present() || side == Limit && !resources.IsHugePages(name) || total.milli.Cmp(allowed.milli) <= 0 {
			continue
		}
		at := pod.pathOf(side, name)
		detail := fmt.Sprintf("must be greater than or equal to aggregate container %s of %s", side.fieldName(), total.text())
		found.add(field.Invalid(at, allowed.text(), detail), reason.Reason{
			Code: reason.PodLevelExceeded, Field: at.String(), Subject: string(name),
			Want: allowed.text(), Found: total.text(), Source: provenance(d.containers(), name, side),
		})
	}
}

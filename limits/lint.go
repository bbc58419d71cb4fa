package limits

import (
	"fmt"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// Lint returns warnings about ranges that the server stores without complaint:
//
//   - [reason.RangesConflict]: bounds that together forbid every pod, or every claim;
//   - [reason.DefaultsConflict]: two ranges with different defaults, of which the server picks either;
//   - [reason.DefaultRefused]: defaults that break a ratio or a bound, their own range's or another's.
//
// Ranges are compared within their namespace, and one without a namespace is in all of them.
func Lint(ranges []corev1.LimitRange) []reason.Reason {
	var warnings []reason.Reason
	seen := map[reason.Reason]bool{}
	for _, group := range byNamespace(ranges) {
		for _, w := range lintTogether(prepare("", group)) {
			if !seen[w] {
				seen[w] = true
				warnings = append(warnings, w)
			}
		}
	}
	return warnings
}

func byNamespace(ranges []corev1.LimitRange) [][]corev1.LimitRange {
	var order []string
	members := map[string][]corev1.LimitRange{}
	for _, r := range ranges {
		if r.Namespace != "" && members[r.Namespace] == nil {
			order = append(order, r.Namespace)
		}
		members[r.Namespace] = append(members[r.Namespace], r)
	}
	if len(order) == 0 {
		return [][]corev1.LimitRange{ranges}
	}
	groups := make([][]corev1.LimitRange, len(order))
	for i, namespace := range order {
		groups[i] = slices.Concat(members[""], members[namespace])
	}
	return groups
}

func lintTogether(ranges []preparedRange) []reason.Reason {
	var names []corev1.ResourceName
	for _, r := range ranges {
		for _, b := range r.bounds {
			names = append(names, b.name)
		}
	}
	slices.Sort(names)
	var warnings []reason.Reason
	hopeless := map[string]bool{}
	for _, name := range slices.Compact(names) {
		r := rulesOf(name, ranges)
		conflicts := r.conflictsForAnyPod()
		hopeless[string(name)] = len(conflicts) > 0
		claims := spanOf(name, corev1.LimitTypePersistentVolumeClaim, ranges)
		claims.ratio = nil // The server does not apply it to claims.
		warnings = slices.Concat(warnings, conflicts, claims.conflicts(big.NewInt(1)))
	}
	warnings = append(warnings, lintDefaultsAgree(ranges)...)
	for i := range ranges {
		warnings = append(warnings, slices.DeleteFunc(lintDefaultsPass(ranges, i), func(w reason.Reason) bool { return hopeless[w.Subject] })...)
	}
	return warnings
}

func (r rules) conflictsForAnyPod() []reason.Reason {
	one, most := big.NewInt(1), r.perContainer.ceiling(finestUnit(r.name))
	switch {
	case isCompute(r.name) && r.perPod.conflicts(one) == nil:
		// Pod-level resources can meet a Pod minimum that the containers cannot.
		r.perPod.min, r.perPod.ratio = nil, nil
	case most != nil && most.Sign() > 0:
		// The fewest containers that can reach the Pod minimum have the best chance under its maximum.
		return r.conflicts(larger(one, divideUp(r.perPod.least(), most)))
	}
	return r.conflicts(one)
}

func lintDefaultsAgree(ranges []preparedRange) []reason.Reason {
	type key struct {
		side Side
		name corev1.ResourceName
	}
	cite := func(v defaultValue) string {
		return fmt.Sprintf("a %s of %s from %s", v.side, text(v.amount), v.source)
	}
	var warnings []reason.Reason
	first := map[key]defaultValue{}
	for _, r := range ranges {
		for _, v := range r.defaults {
			switch other, ok := first[key{v.side, v.name}]; {
			case !ok:
				first[key{v.side, v.name}] = v
			case compare(v.amount, other.amount) != 0:
				warnings = append(warnings, reason.Reason{
					Code: reason.DefaultsConflict, Field: v.path(), Object: r.object, Subject: string(v.name), Want: cite(v), Found: cite(other),
				})
			}
		}
	}
	return warnings
}

// lintDefaultsPass tries a container that states nothing, with one range's defaults applied first.
func lintDefaultsPass(ranges []preparedRange, index int) []reason.Reason {
	r := ranges[index]
	d := newDraft(&corev1.PodSpec{Containers: []corev1.Container{{}}}, slices.Concat([]preparedRange{r}, ranges[:index], ranges[index+1:]))
	var warnings []reason.Reason
	for _, v := range append(d.validate().violations, d.checkBounds().violations...) {
		if i := slices.IndexFunc(r.defaults, func(own defaultValue) bool { return string(own.name) == v.Subject }); i >= 0 {
			warnings = append(warnings, reason.Reason{Code: reason.DefaultRefused, Field: r.defaults[i].path(), Object: r.object, Subject: v.Subject, Want: v.String()})
		}
	}
	return warnings
}

func (v defaultValue) path() string {
	return column(v.source.RangeField).path(v.item, v.name).String()
}

package limits

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/limits/internal/repair"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Lint returns warnings about ranges that the server stores without complaint:
//
//   - [reason.RangesConflict]: bounds that together forbid every pod, or every claim;
//   - [reason.DefaultsConflict]: two ranges with different defaults, of which the server picks either;
//   - [reason.DefaultRefused]: defaults that break a ratio or a bound, their own range's or the tightest
//     of the others'.
//
// Ranges are compared within their namespace, and one without a namespace is in all of them.
func Lint(ranges []corev1.LimitRange) []reason.Reason {
	compiled := compileFor("", ranges)
	var sets []*rangeSet
	for i := range ranges {
		if own, ok := compiled.byNamespace[ranges[i].Namespace]; ok {
			sets = append(sets, own)
			delete(compiled.byNamespace, ranges[i].Namespace)
		}
	}
	if len(sets) == 0 {
		sets = append(sets, compiled.common)
	}
	var warnings []reason.Reason
	for _, set := range sets {
		warnings = append(warnings, set.lint()...)
	}
	return distinct.Append(nil, warnings...)
}

// Slips returns a [reason.WrongUnit] warning for each amount of a pod that was most likely meant in
// another unit, such as memory: 512m, which is half a byte, or cpu: 500 beside little memory. A nil pod
// has none.
func Slips(pod *corev1.Pod) []reason.Reason {
	if pod == nil {
		return nil
	}
	var warnings []reason.Reason
	for _, s := range advice.Slips(&pod.Spec) {
		warnings = append(warnings, reason.Reason{Code: reason.WrongUnit, Field: s.Field, Subject: string(s.Name), Want: amount.Text(s.Meant), Found: amount.Text(s.Written)})
	}
	return warnings
}

func (s *rangeSet) lint() []reason.Reason {
	var names []corev1.ResourceName
	for _, spans := range s.spans {
		for _, span := range spans {
			names = append(names, span.Name)
		}
	}
	slices.Sort(names)
	var warnings []reason.Reason
	hopeless := map[string]bool{}
	for _, name := range slices.Compact(names) {
		conflicts := s.rulesOf(name).Conflicts()
		hopeless[string(name)] = len(conflicts) > 0
		warnings = append(append(warnings, conflicts...), repair.ClaimConflicts(s.span(corev1.LimitTypePersistentVolumeClaim, name))...)
	}
	warnings = append(warnings, lintDefaultsAgree(s.ranges)...)
	for _, r := range s.ranges {
		warnings = append(warnings, slices.DeleteFunc(s.lintDefaultsPass(r), func(w reason.Reason) bool { return hopeless[w.Subject] })...)
	}
	return warnings
}

func lintDefaultsAgree(ranges []*preparedRange) []reason.Reason {
	type key struct {
		side Side
		name corev1.ResourceName
	}
	cite := func(v defaultValue) string {
		return fmt.Sprintf("a %s of %s from %s", v.side, amount.Text(v.amount), v.source)
	}
	var warnings []reason.Reason
	first := map[key]defaultValue{}
	for _, r := range ranges {
		for _, v := range r.defaults {
			switch other, ok := first[key{v.side, v.name}]; {
			case !ok:
				first[key{v.side, v.name}] = v
			case amount.Compare(v.amount, other.amount) != 0:
				warnings = append(warnings, reason.Reason{
					Code: reason.DefaultsConflict, Field: v.path(), Object: r.object, Subject: string(v.name), Want: cite(v), Found: cite(other),
				})
			}
		}
	}
	return warnings
}

// lintDefaultsPass tries a container that states nothing, with one range's defaults applied first.
func (s *rangeSet) lintDefaultsPass(r *preparedRange) []reason.Reason {
	paths := map[string]string{}
	others := new(preparedRange)
	for _, v := range r.defaults {
		if paths[string(v.name)] == "" {
			paths[string(v.name)] = v.path()
			s.addRules(others, v.name)
		}
	}
	d := newDraft(&corev1.PodSpec{Containers: []corev1.Container{{}}}, merge([]*preparedRange{r, others}), release.Release{})
	var warnings []reason.Reason
	for _, v := range append(d.validate().violations, d.checkBounds().violations...) {
		if path, own := paths[v.Subject]; own {
			warnings = append(warnings, reason.Reason{Code: reason.DefaultRefused, Field: path, Object: r.object, Subject: v.Subject, Want: v.String()})
		}
	}
	return warnings
}

// addRules gives a range what the whole set says of one resource: its default limit, and its tightest bounds.
// A range that has any default for a resource has a request, so no other's request would apply.
func (s *rangeSet) addRules(to *preparedRange, name corev1.ResourceName) {
	if limit := s.defaults.entry(name).limit; limit.present() {
		to.defaults = append(to.defaults, defaultValue{side: Limit, name: name, amount: limit.quantity, source: limit.source()})
	}
	for _, of := range [...]corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod} {
		span := s.span(of, name)
		for _, b := range [...]*bound.Bound{span.Min, span.Max, span.Ratio} {
			if b != nil {
				to.bounds = append(to.bounds, *b)
			}
		}
	}
}

func (v defaultValue) path() string {
	return bound.Column(v.source.RangeField).Path(v.item, v.name).String()
}

package nodepool

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// fewTypes is the most types that count as very few.
const fewTypes = 2

// Lint warns of what is probably a mistake in a pool: a misspelt key, value or resource, requirements
// that contradict each other, no type left or only one or two, minValues that the types cannot meet,
// and a limit that no type fits under. The pool need not pass [Validate], and its status is ignored.
// With a nil or empty catalog, only the warnings that need none are given. A nil pool has none.
func Lint(pool *NodePool, catalog *instancetype.Catalog) []reason.Reason {
	if pool == nil {
		return nil
	}
	warnings := invalidRequirements(pool)
	spec := specOf(pool.DeepCopy(), machines.IndexOf(catalog))
	spec.Used = nil
	compiled := linter{provision.NewPool(spec, new(provision.Settings))}
	valid := len(warnings) == 0
	warnings = append(warnings, compiled.lintSpelling()...)
	if valid {
		warnings = append(warnings, compiled.lintTypes()...)
	}
	for i := range warnings {
		warnings[i].Object = compiled.Object()
	}
	return warnings
}

// invalidRequirements lists those that cannot be evaluated, which leave nothing to say about types.
func invalidRequirements(pool *NodePool) (faults []reason.Reason) {
	for i, r := range pool.Spec.Template.Spec.Requirements {
		if _, valid := provision.Expression(r).Compile(); valid {
			continue
		}
		fault := reason.Reason{Code: reason.InvalidTerm, Field: field.NewPath(provision.RequirementsField).Index(i).String(), Subject: r.Key}
		if errs := validateRequirements([]Requirement{r}, nil, nil); len(errs) > 0 {
			fault.Want = errs[0].ErrorBody()
		}
		faults = append(faults, fault)
	}
	return faults
}

type linter struct{ *provision.Pool }

func (p linter) lintSpelling() (warnings []reason.Reason) {
	keys, resources := p.catalogNames()
	for _, r := range p.Written() {
		found := spelling.Check(r.Key, r.Values)
		switch {
		case p.Index.Decides(r.Key):
			found = append(slices.DeleteFunc(found, func(typo reason.Reason) bool { return typo.Found == r.Key }), p.unknownValues(r, found)...)
		case len(found) == 0:
			if meant, near := spelling.Nearest(r.Key, keys); near {
				found = []reason.Reason{{Code: reason.Misspelling, Subject: r.Key, Found: r.Key, Want: meant}}
			}
		}
		for _, warning := range found {
			warning.Field = r.Field()
			warnings = append(warnings, warning)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Limits)) {
		if meant, near := spelling.Nearest(string(name), resources); near {
			warnings = append(warnings, reason.Reason{Code: reason.UnknownResource, Field: provision.LimitField(name), Subject: string(name), Found: meant})
		}
	}
	return warnings
}

// catalogNames returns the label keys and the resources that some type has, sorted.
func (p linter) catalogNames() (keys, resources []string) {
	keySet := map[string]bool{}
	resourceSet := map[string]bool{string(corev1.ResourceCPU): true, string(corev1.ResourceMemory): true, string(ResourceNodes): true}
	for t := range p.Index.Len() {
		m := p.Index.Machine(t)
		for key := range m.Labels {
			keySet[key] = true
		}
		for name := range m.Capacity {
			resourceSet[string(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(keySet)), slices.Sorted(maps.Keys(resourceSet))
}

// unknownValues warns of a value that the catalog lacks only if it looks like a typo. Pools often name
// types that one region does not sell, and those differ from its own by a single digit or letter.
func (p linter) unknownValues(r provision.Requirement, told []reason.Reason) (warnings []reason.Reason) {
	known := p.Index.Listed(r.Key)
	for _, value := range r.Values {
		meant, near := spelling.Nearest(value, known)
		if near && !slices.ContainsFunc(told, func(typo reason.Reason) bool { return typo.Found == value }) && !looksLikeSibling(value, meant, known) {
			warnings = append(warnings, reason.Reason{Code: reason.UnknownValue, Subject: r.Key, Want: value, Found: meant})
		}
	}
	return warnings
}

func (p linter) lintTypes() []reason.Reason {
	// Limits are judged below, in words that suit a pool with no pod in question.
	d := p.Diagnose(provision.Request{Remaining: new(provision.Remaining)})
	if p.Index.Len() == 0 && len(d.Funnel) > 0 { // only the labels say something without a catalog
		return nil
	}
	if len(d.Reasons) > 0 {
		return d.Reasons
	}
	warnings := p.lintFewTypes(d)
	warnings = append(warnings, p.lintLimits(d.Left.Types())...)
	if m := p.UnmetMinValues(d.Left, nil); m != nil { // among the types that the limits leave
		warnings = append(warnings, m.Reason(d.Left))
	}
	return warnings
}

func (p linter) lintFewTypes(d *provision.Diagnosis) []reason.Reason {
	// A static pool is meant to be narrow, and a small catalog leaves no choice.
	static := p.Skipped != nil && p.Skipped.Code == reason.PoolStatic
	if left := d.Left.Types().Count(); left > fewTypes || left == p.Index.Len() || static {
		return nil
	}
	warning, most := reason.Reason{Code: reason.FewTypes, Found: machines.Some(d.Left.Names())}, 0
	for i := 1; i < len(d.Funnel); i++ {
		if removed := d.Funnel[i-1].Left - d.Funnel[i].Left; removed > most {
			warning.Field, warning.Want, most = d.Funnel[i].Field, d.Funnel[i].Rule, removed
		}
	}
	return []reason.Reason{warning}
}

// lintLimits judges each limit among the types that the earlier ones left, and removes the rest.
func (p linter) lintLimits(types postings.Bits) (warnings []reason.Reason) {
	for _, l := range p.Remaining.Limits {
		least := int64(math.MaxInt64)
		for t := range types.All() {
			least = min(least, l.Cost(t))
		}
		if least <= l.Left {
			l.KeepAffordable(types)
			continue
		}
		limit := p.Limits[l.Name]
		warnings = append(warnings, reason.Reason{
			Code: reason.LimitBelowEveryType, Field: provision.LimitField(l.Name), Subject: string(l.Name),
			Want: limit.String(), Found: amount.Quantity(l.Name, least).String(),
		})
	}
	return warnings
}

// looksLikeSibling reports whether every word of a value is a short code, such as m7i or 1f, a size
// such as 24xlarge, or a word that the catalog uses. A change of case or punctuation is always a typo.
func looksLikeSibling(value, nearest string, known []string) bool {
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	}
	if strings.EqualFold(strings.Join(words(value), ""), strings.Join(words(nearest), "")) {
		return false
	}
	return !slices.ContainsFunc(words(value), func(word string) bool {
		word = strings.TrimLeftFunc(word, unicode.IsDigit)
		isCode := len(word) < 4 || strings.ContainsFunc(word, unicode.IsDigit)
		return !isCode && !slices.ContainsFunc(known, func(k string) bool {
			return slices.ContainsFunc(words(k), func(w string) bool { return strings.TrimLeftFunc(w, unicode.IsDigit) == word })
		})
	})
}

package nodepool

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/internal/spelling"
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
	index := new(machines.Index)
	if catalog != nil {
		index = machines.IndexOf(catalog)
	}
	object := pool.DeepCopy()
	object.Status = Status{}
	warnings, compiled := invalidRequirements(object), compilePool(object, index, nil, 0)
	valid := len(warnings) == 0
	warnings = append(warnings, compiled.lintSpelling()...)
	if valid {
		warnings = append(warnings, compiled.lintTypes()...)
	}
	for i := range warnings {
		warnings[i].Object = compiled.object()
	}
	return warnings
}

// invalidRequirements lists those that cannot be evaluated, which leave nothing to say about types.
func invalidRequirements(pool *NodePool) (faults []reason.Reason) {
	for i, r := range pool.Spec.Template.Spec.Requirements {
		if r.evaluable() {
			continue
		}
		fault := reason.Reason{Code: reason.InvalidTerm, Field: field.NewPath(requirementsField).Index(i).String(), Subject: r.Key}
		if errs := validateRequirements([]Requirement{r}, nil); len(errs) > 0 {
			fault.Want = errs[0].ErrorBody()
		}
		faults = append(faults, fault)
	}
	return faults
}

// evaluable is false where clause falls back on a list of no values.
func (r Requirement) evaluable() bool {
	c := r.clause()
	return c.Complement || c.Absent || len(c.Values) > 0 || c.Operator.Name() != string(corev1.NodeSelectorOpIn)
}

func (p *pool) lintSpelling() (warnings []reason.Reason) {
	keys, resources := p.catalogNames()
	template := &p.Spec.Template
	for i := range len(template.Spec.Requirements) + len(template.Metadata.Labels) {
		r := &p.rules[i]
		found := spelling.Check(r.Key, r.Values)
		switch {
		case p.index.Decides(r.Key):
			found = append(slices.DeleteFunc(found, func(typo reason.Reason) bool { return typo.Found == r.Key }), p.unknownValues(r, found)...)
		case len(found) == 0:
			if meant, near := spelling.Nearest(r.Key, keys); near {
				found = []reason.Reason{{Code: reason.Misspelling, Subject: r.Key, Found: r.Key, Want: meant}}
			}
		}
		for _, warning := range found {
			warning.Field = r.field()
			warnings = append(warnings, warning)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Limits)) {
		if meant, near := spelling.Nearest(string(name), resources); near {
			warnings = append(warnings, reason.Reason{Code: reason.UnknownResource, Field: limitField(name), Subject: string(name), Found: meant})
		}
	}
	return warnings
}

func limitField(name corev1.ResourceName) string { return fmt.Sprintf("spec.limits[%s]", name) }

// catalogNames returns the label keys and the resources that some type has, sorted.
func (p *pool) catalogNames() (keys, resources []string) {
	keySet := map[string]bool{}
	resourceSet := map[string]bool{string(corev1.ResourceCPU): true, string(corev1.ResourceMemory): true, string(ResourceNodes): true}
	for t := range p.index.Len() {
		m := p.index.Machine(t)
		for key := range m.Labels {
			keySet[key] = true
		}
		for name := range m.Capacity {
			resourceSet[string(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(keySet)), slices.Sorted(maps.Keys(resourceSet))
}

// unknownValues warns of a value that the catalog lacks only if it looks like a slip. Pools often name
// types that one region does not sell, and those differ from its own by a single digit or letter.
func (p *pool) unknownValues(r *rule, told []reason.Reason) (warnings []reason.Reason) {
	known := p.knownValues(r.Key)
	for _, value := range r.Values {
		meant, near := spelling.Nearest(value, known)
		if near && !slices.ContainsFunc(told, func(typo reason.Reason) bool { return typo.Found == value }) && !looksLikeSibling(value, meant, known) {
			warnings = append(warnings, reason.Reason{Code: reason.UnknownValue, Subject: r.Key, Want: value, Found: meant})
		}
	}
	return warnings
}

// knownValues counts sold-out offerings too.
func (p *pool) knownValues(key string) []string {
	values := map[string]bool{}
	for t := range p.index.Len() {
		if !p.index.OfOffering(key) {
			if value, present := p.index.Label(t, key); present {
				values[value] = true
			}
			continue
		}
		for _, o := range p.index.Offerings(t) {
			if label := offerLabel(p.index, &machines.Offer{Offering: o}, key); label.present {
				values[label.value] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(values))
}

func (p *pool) lintTypes() []reason.Reason {
	// Limits are judged below, in words that suit a pool with no pod in question.
	s := &sieve{pool: p, left: p.index.All()}
	if s.labels(); len(s.reasons) > 0 || p.index.Len() == 0 {
		return s.reasons
	}
	for _, stage := range []func(){s.types, s.stock, s.variety} {
		if stage(); len(s.reasons) > 0 {
			return s.reasons
		}
	}
	warnings := s.lintFewTypes()
	warnings = append(warnings, s.lintLimits()...)
	s.variety() // among the types that the limits leave
	return append(warnings, s.reasons...)
}

func (s *sieve) lintFewTypes() []reason.Reason {
	// A static pool is meant to be narrow, and a small catalog leaves no choice.
	if left := s.left.Types().Count(); left > fewTypes || left == s.index.Len() || s.Spec.Replicas != nil {
		return nil
	}
	warning, most := reason.Reason{Code: reason.FewTypes, Found: some(machines.Wrap[instancetype.Candidates](s.left).Names())}, 0
	for i := 1; i < len(s.funnel); i++ {
		if removed := s.funnel[i-1].Left - s.funnel[i].Left; removed > most {
			warning.Field, warning.Want, most = s.funnel[i].Field, s.funnel[i].Rule, removed
		}
	}
	return []reason.Reason{warning}
}

// lintLimits judges each limit among the types that the earlier ones left.
func (s *sieve) lintLimits() (warnings []reason.Reason) {
	types := s.left.Types()
	for _, a := range s.pool.budget.allowances {
		least := int64(math.MaxInt64)
		for t := range types.All() {
			least = min(least, a.cost(t))
		}
		if least <= a.left {
			a.keepAffordable(types)
			continue
		}
		limit := s.Spec.Limits[a.name]
		warnings = append(warnings, reason.Reason{
			Code: reason.LimitBelowEveryType, Field: limitField(a.name), Subject: string(a.name),
			Want: limit.String(), Found: amount.Quantity(a.name, least).String(),
		})
	}
	return warnings
}

// looksLikeSibling reports whether every word of a value is a short code, such as m7i or 1f, a size
// such as 24xlarge, or a word that the catalog uses. A change of case or punctuation is always a slip.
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

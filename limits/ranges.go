package limits

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/limits/internal/repair"
	"github.com/kubematch/kubematch/release"
)

// Ranges is the LimitRanges of a namespace, prepared once for many pods. It is immutable and safe to
// share. The zero value has no ranges, and answers as Kubernetes 1.34.
type Ranges struct {
	release release.Release
	// common has the ranges without a namespace. Each set in byNamespace includes them.
	common      *rangeSet
	byNamespace map[string]*rangeSet
}

// Compile prepares the ranges of one namespace, as a lister returns them or as they were written.
// It keeps no reference into them, and skips nil.
//
// Where two give different defaults, the first counts. A lister has no order, so ranges that all come from
// a cluster are taken by name, and others in the order given.
func Compile(ranges ...*corev1.LimitRange) Ranges {
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r *corev1.LimitRange) bool { return r == nil })
	if !slices.ContainsFunc(ranges, func(r *corev1.LimitRange) bool { return !object.Stored(r) }) {
		slices.SortStableFunc(ranges, func(a, b *corev1.LimitRange) int { return cmp.Compare(a.Name, b.Name) })
	}
	var common []*preparedRange
	members := map[string][]*preparedRange{}
	for _, r := range ranges {
		p := prepare(r)
		switch {
		case r.Namespace == "":
			common = append(common, p)
			for namespace := range members {
				members[namespace] = append(members[namespace], p)
			}
		case members[r.Namespace] == nil:
			members[r.Namespace] = append(slices.Clone(common), p)
		default:
			members[r.Namespace] = append(members[r.Namespace], p)
		}
	}
	compiled := Ranges{common: merge(common), byNamespace: make(map[string]*rangeSet, len(members))}
	for namespace, own := range members {
		compiled.byNamespace[namespace] = merge(own)
	}
	return compiled
}

// compileFor spends nothing on the ranges of other namespaces.
func compileFor(namespace string, ranges []corev1.LimitRange) Ranges {
	var governing []*corev1.LimitRange
	for i := range ranges {
		if governs(&ranges[i].ObjectMeta, namespace) {
			governing = append(governing, &ranges[i])
		}
	}
	return Compile(governing...)
}

func governs(policy *metav1.ObjectMeta, namespace string) bool {
	return namespace == "" || policy.Namespace == "" || policy.Namespace == namespace
}

// For returns the same ranges with the answers of a release.
func (r Ranges) For(rel release.Release) Ranges {
	r.release = rel
	return r
}

// Bounds returns one item that acts as all the items of a type do together. For each resource it has
// the highest min, the lowest max and ratio, and the defaults of the first range that gives any. It
// is an error if the ranges come from several namespaces.
func (r Ranges) Bounds(of corev1.LimitType) (corev1.LimitRangeItem, error) {
	set, err := r.in("")
	if err != nil {
		return corev1.LimitRangeItem{}, err
	}
	item := corev1.LimitRangeItem{Type: of}
	for _, s := range set.spans[of] {
		for list, b := range map[*corev1.ResourceList]*bound.Bound{&item.Min: s.Min, &item.Max: s.Max, &item.MaxLimitRequestRatio: s.Ratio} {
			if b != nil {
				resources.Put(list, s.Name, b.Amount)
			}
		}
	}
	if of == corev1.LimitTypeContainer {
		var defaults corev1.ResourceRequirements
		set.defaults.writeTo(&defaults)
		item.DefaultRequest, item.Default = defaults.Requests, defaults.Limits
	}
	return item, nil
}

// in returns the ranges that govern a namespace. If it is not clear which those are, it returns an
// error beside the ones that govern all.
func (r Ranges) in(namespace string) (*rangeSet, error) {
	if own, ok := r.byNamespace[namespace]; ok {
		return own, nil
	}
	common := cmp.Or(r.common, noRanges)
	switch {
	case namespace != "":
	case len(r.byNamespace) > 1:
		return common, errSeveralNamespaces("LimitRanges", slices.Collect(maps.Keys(r.byNamespace)))
	default:
		for _, only := range r.byNamespace {
			return only, nil
		}
	}
	return common, nil
}

// rangeSet is the ranges that govern one namespace, merged.
type rangeSet struct {
	ranges []*preparedRange
	// defaults has what a container gets where it states nothing, with entries for cpu and memory
	// even if those are empty.
	defaults holder
	// spans is sorted by resource.
	spans map[corev1.LimitType][]bound.Span
}

var noRanges = merge(nil)

func merge(ranges []*preparedRange) *rangeSet {
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	var bounds []*bound.Bound
	for _, r := range ranges {
		for _, v := range r.defaults {
			names = append(names, v.name)
		}
		for i := range r.bounds {
			bounds = append(bounds, &r.bounds[i])
		}
	}
	set := &rangeSet{ranges: ranges, spans: map[corev1.LimitType][]bound.Span{}}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		set.defaults.entries = append(set.defaults.entries, entry{name: name})
	}
	for i, r := range ranges {
		for _, v := range r.defaults {
			set.defaults.fill(v.side, v.name, valueOf(v.amount), &origin{v.source, i + 1})
		}
	}
	slices.SortStableFunc(bounds, func(a, b *bound.Bound) int { return cmp.Compare(a.Name, b.Name) })
	for _, b := range bounds {
		spans := set.spans[b.Type]
		if len(spans) == 0 || spans[len(spans)-1].Name != b.Name {
			spans = append(spans, bound.Span{Name: b.Name})
		}
		spans[len(spans)-1].Tighten(b)
		set.spans[b.Type] = spans
	}
	return set
}

func (s *rangeSet) span(of corev1.LimitType, name corev1.ResourceName) bound.Span {
	i, found := slices.BinarySearchFunc(s.spans[of], name, func(s bound.Span, name corev1.ResourceName) int { return cmp.Compare(s.Name, name) })
	if !found {
		return bound.Span{Name: name}
	}
	return s.spans[of][i]
}

func (s *rangeSet) rulesOf(name corev1.ResourceName) repair.Rules {
	return repair.NewRules(name, s.span(corev1.LimitTypeContainer, name), s.span(corev1.LimitTypePod, name))
}

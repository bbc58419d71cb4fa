package podcheck

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/release"
)

const (
	requiredField   = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredField  = "preferredDuringSchedulingIgnoredDuringExecution"
	unknownOperator = "not a valid selector operator"
)

// NodeSelector returns what is wrong with the required node affinity of a volume.
func NodeSelector(s *corev1.NodeSelector, at *field.Path, r release.Release) field.ErrorList {
	if s == nil {
		return field.ErrorList{field.Required(at, "")}
	}
	c := &checker{release: r, words: labelcheck.For(r)}
	c.nodeSelector(s, at)
	return c.errs
}

func (c *checker) nodeSelector(s *corev1.NodeSelector, at *field.Path) {
	terms := at.Child("nodeSelectorTerms")
	if len(s.NodeSelectorTerms) == 0 {
		c.add(field.Required(terms, "must have at least one node selector term"))
	}
	for i, term := range s.NodeSelectorTerms {
		c.nodeTerm(term, true, terms.Index(i))
	}
}

func (c *checker) nodeAffinity(rules *corev1.NodeAffinity, at *field.Path) {
	if rules == nil {
		return
	}
	if required := rules.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		c.nodeSelector(required, at.Child(requiredField))
	}
	for i, term := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		here := at.Child(preferredField).Index(i)
		c.weight(term.Weight, here)
		c.nodeTerm(term.Preference, false, here.Child("preference"))
	}
}

func (c *checker) nodeTerm(term corev1.NodeSelectorTerm, required bool, at *field.Path) {
	for i, e := range term.MatchExpressions {
		here := at.Child("matchExpressions").Index(i)
		c.valueCount(e, here)
		c.labelKey(e.Key, here.Child("key"))
		// The server does not look at the values of a preferred term, nor at any before 1.33.
		for j := 0; required && c.release.AtLeast(33) && j < len(e.Values); j++ {
			c.invalid(here.Child("values").Index(j), e.Values[j], c.words.ValueFaults(e.Values[j]))
		}
	}
	for i, e := range term.MatchFields {
		c.nodeField(e, at.Child("matchFields").Index(i))
	}
}

func (c *checker) valueCount(e corev1.NodeSelectorRequirement, at *field.Path) {
	switch values := at.Child("values"); e.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(e.Values) == 0 {
			c.add(field.Required(values, "must be specified when `operator` is 'In' or 'NotIn'"))
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if len(e.Values) > 0 {
			c.add(field.Forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'"))
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if len(e.Values) != 1 {
			c.add(field.Required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'"))
		}
	default:
		c.add(field.Invalid(at.Child("operator"), e.Operator, unknownOperator))
	}
}

func (c *checker) nodeField(e corev1.NodeSelectorRequirement, at *field.Path) {
	switch {
	case e.Operator != corev1.NodeSelectorOpIn && e.Operator != corev1.NodeSelectorOpNotIn:
		c.add(field.Invalid(at.Child("operator"), e.Operator, unknownOperator))
	case len(e.Values) != 1:
		c.add(field.Required(at.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"))
	}
	if e.Key != metav1.ObjectNameField {
		c.add(field.Invalid(at.Child("key"), e.Key, "not a valid field selector key"))
		return
	}
	for i, name := range e.Values {
		c.objectName(name, at.Child("values").Index(i))
	}
}

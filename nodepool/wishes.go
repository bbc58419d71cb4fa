package nodepool

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/reason"
)

const (
	requiredTermsField  = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	preferredTermsField = "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"
)

// rule is a clause on a stable label key, and where it was written.
type rule struct {
	constraint.Clause
	// The field is list, then [index] unless that is negative, or else [name] if that is set.
	list, name string
	index      int
}

func (r *rule) field() string {
	switch path := field.NewPath(r.list); {
	case r.index >= 0:
		return path.Index(r.index).String()
	case r.name != "":
		return path.Key(r.name).String()
	}
	return r.list
}

// equalsRule is not validated, as a nodeSelector is not.
func equalsRule(key, value, list string) rule {
	clause := constraint.Clause{Key: stableKey(key), Operator: constraint.Equals, Constraint: constraint.Constraint{Values: []string{value}}}
	return rule{Clause: clause, list: list, name: key, index: -1}
}

func existsRule(key, list string, index int) rule {
	clause := constraint.Clause{Key: stableKey(key), Operator: constraint.Exists, Constraint: constraint.Constraint{Complement: true}}
	return rule{Clause: clause, list: list, index: index}
}

func labelRules(labels map[string]string, list string) (rules []rule) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		rules = append(rules, equalsRule(key, labels[key], list))
	}
	return rules
}

// term is one node selector term. If it has a flaw, no new node matches it.
type term struct {
	rules []rule
	flaw  *reason.Reason
}

// wishes is what a pod asks of a node, apart from room. It shares no memory with the pod.
type wishes struct {
	// always holds the nodeSelector, and the labels by which required topology rules group nodes.
	always term
	// required has at least one term, of which one must hold. preferred has the heaviest first.
	required, preferred []term
	tolerations         []corev1.Toleration
	ports               []hostPort
}

func wishesOf(spec *corev1.PodSpec) *wishes {
	w := &wishes{ports: hostport.Of(spec), tolerations: slices.Clone(spec.Tolerations)}
	for i := range w.tolerations {
		w.tolerations[i].TolerationSeconds = nil
	}
	w.always.rules = append(labelRules(spec.NodeSelector, "spec.nodeSelector"), topologyKeyRules(spec)...)
	if spec.NodeName != "" {
		w.always.flaw = namedNode("spec.nodeName", spec.NodeName)
	}
	affinity := new(corev1.NodeAffinity)
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity = spec.Affinity.NodeAffinity
	}
	w.required = requiredTerms(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	preferred := slices.Clone(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	slices.SortStableFunc(preferred, func(a, b corev1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	for i := range preferred {
		w.preferred = append(w.preferred, compileTerm(&preferred[i].Preference, preferredTermsField))
	}
	return w
}

func namedNode(field, name string) *reason.Reason {
	return &reason.Reason{Code: reason.NodeNameMismatch, Field: field, Want: constraint.Label(metav1.ObjectNameField, name), Found: "a new one"}
}

func requiredTerms(selector *corev1.NodeSelector) []term {
	if selector == nil {
		return []term{{}}
	}
	if len(selector.NodeSelectorTerms) == 0 {
		return []term{{flaw: &reason.Reason{Code: reason.MatchesNothing, Field: requiredTermsField}}}
	}
	terms := make([]term, len(selector.NodeSelectorTerms))
	for i := range terms {
		t, path := &selector.NodeSelectorTerms[i], field.NewPath(requiredTermsField).Index(i).String()
		if terms[i] = compileTerm(t, path); len(t.MatchExpressions)+len(t.MatchFields) == 0 {
			terms[i].flaw = &reason.Reason{Code: reason.MatchesNothing, Field: path}
		}
	}
	return terms
}

func compileTerm(t *corev1.NodeSelectorTerm, path string) term {
	invalid := func(err *field.Error) term {
		return term{flaw: &reason.Reason{Code: reason.InvalidTerm, Field: err.Field, Want: err.ErrorBody()}}
	}
	rules, list := make([]rule, len(t.MatchExpressions)), path+".matchExpressions"
	for i, e := range t.MatchExpressions {
		clause, fault := constraint.Compile(stableKey(e.Key), constraint.OperatorNamed(string(e.Operator)), e.Values)
		if fault != constraint.NoFault {
			return invalid(fault.Error(field.NewPath(list).Index(i), e.Key, string(e.Operator), e.Values))
		}
		rules[i] = rule{Clause: clause, list: list, index: i}
	}
	for i, e := range t.MatchFields {
		switch at := field.NewPath(path, "matchFields").Index(i); {
		case e.Key != metav1.ObjectNameField || len(e.Values) != 1 || e.Operator != corev1.NodeSelectorOpIn && e.Operator != corev1.NodeSelectorOpNotIn:
			return invalid(field.Invalid(at, e.Key, "must be metadata.name, In or NotIn, and one value"))
		case e.Operator == corev1.NodeSelectorOpIn:
			return term{flaw: namedNode(at.String(), e.Values[0])}
		}
	}
	return term{rules: rules}
}

// topologyKeyRules asks for the labels without which a node fails required spread or pod affinity.
func topologyKeyRules(spec *corev1.PodSpec) (rules []rule) {
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			rules = append(rules, existsRule(c.TopologyKey, spreadField, i))
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAffinity != nil {
		for i, t := range spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			rules = append(rules, existsRule(t.TopologyKey, podAffinityField, i))
		}
	}
	return rules
}

const (
	spreadField          = "spec.topologySpreadConstraints"
	podAffinityField     = "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	podAntiAffinityField = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
)

// attempt is the rules of one round over all pools.
type attempt struct {
	rules []rule
	// lenient lets PreferNoSchedule taints pass.
	lenient bool
}

// attempts yields Karpenter's attempts in its order: it gives up required terms but the last, then
// preferences, then PreferNoSchedule taints. After those come the earlier required terms on their
// own, which Karpenter never goes back to, though Kubernetes would accept them.
func (w *wishes) attempts() iter.Seq[attempt] {
	return func(yield func(attempt) bool) {
		done := w.always.flaw != nil
		try := func(required, preferred []term, lenient bool) {
			for i := 0; i < len(required) && !done; i++ {
				for j := 0; j < len(preferred) && !done; j++ {
					if required[i].flaw == nil && preferred[j].flaw == nil {
						done = !yield(attempt{slices.Concat(w.always.rules, required[i].rules, preferred[j].rules), lenient})
					}
				}
			}
		}
		earlier, last, none := w.required[:len(w.required)-1], w.required[len(w.required)-1:], []term{{}}
		if len(w.preferred) == 0 {
			try(w.required, none, false)
			try(last, none, true)
		} else {
			try(earlier, w.preferred[:1], false)
			try(last, w.preferred, false)
			try(last, none, false)
			try(last, none, true)
			try(earlier, none, false)
		}
		try(earlier, none, true)
	}
}

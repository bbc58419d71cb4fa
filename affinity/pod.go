package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/selector"
)

// PodRules is a pod's affinity and anti-affinity to other pods, and its topology spread
// constraints. The zero value has no rules.
type PodRules struct {
	affinity, antiAffinity, preferred []PodTerm
	spread                            []Spread
	faults                            field.ErrorList // what keeps a rule from being evaluated
}

// CompilePod compiles the rules that relate a pod to other pods. A nil pod has none, and a pod
// without a namespace is taken to be in "default".
//
// The API server merges matchLabelKeys and mismatchLabelKeys into a term's selector when it creates
// the pod. CompilePod does the same for a pod that has no UID and no QoS class, such as one made from a
// template, and leaves alone what is merged already.
func CompilePod(pod *corev1.Pod) PodRules {
	var r PodRules
	if pod == nil {
		return r
	}
	if a := pod.Spec.Affinity; a != nil {
		r.affinity = r.compileTerms(pod, a.PodAffinity, false)
		r.antiAffinity = r.compileTerms(pod, (*corev1.PodAffinity)(a.PodAntiAffinity), true)
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		r.spread = append(r.spread, r.compileSpread(pod, i))
	}
	return r
}

// compileTerms returns the required terms, and adds the preferred ones to r.
func (r *PodRules) compileTerms(pod *corev1.Pod, rules *corev1.PodAffinity, repels bool) (required []PodTerm) {
	if rules == nil {
		return nil
	}
	for i := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		t := PodTerm{repels: repels, index: i}
		required = append(required, r.compileTerm(t, pod, &rules.RequiredDuringSchedulingIgnoredDuringExecution[i]))
	}
	for i, w := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		t := PodTerm{repels: repels, index: i, soft: true, weight: w.Weight}
		r.preferred = append(r.preferred, r.compileTerm(t, pod, &w.PodAffinityTerm))
	}
	return required
}

func (r *PodRules) compileTerm(t PodTerm, pod *corev1.Pod, term *corev1.PodAffinityTerm) PodTerm {
	t.topologyKey = term.TopologyKey
	t.pods = r.compileSelector(term.LabelSelector, t.Field, "labelSelector")
	if !podspec.Admitted(pod) {
		t.pods = t.pods.And(ownValues(pod.Labels, unmerged(term.MatchLabelKeys, term.LabelSelector), constraint.In, term.LabelSelector))
		t.pods = t.pods.And(ownValues(pod.Labels, term.MismatchLabelKeys, constraint.NotIn, term.LabelSelector))
	}
	t.namespaceSelector = r.compileSelector(term.NamespaceSelector, t.Field, "namespaceSelector")
	t.namespaces = sortedSet(term.Namespaces)
	if len(t.namespaces) == 0 && term.NamespaceSelector == nil {
		t.namespaces = []string{object.Namespace(pod.Namespace)}
	}
	return t
}

func (r *PodRules) compileSelector(s *metav1.LabelSelector, parent func() string, name string) selector.Selector {
	compiled, err := selector.FromLabelSelector(s)
	for _, fault := range constraint.Fields(err) {
		fault.Field = parent() + "." + name + "." + fault.Field
		r.faults = append(r.faults, fault)
	}
	return compiled
}

// Affinity returns the required affinity terms. A running pod counts only if it matches them all.
func (r PodRules) Affinity() []PodTerm { return slices.Clone(r.affinity) }

// AntiAffinity returns the required anti-affinity terms. Each holds by itself, and in both
// directions: it also keeps later pods that match it away from this one.
func (r PodRules) AntiAffinity() []PodTerm { return slices.Clone(r.antiAffinity) }

// Preferred returns the preferred affinity terms, then the preferred anti-affinity terms.
func (r PodRules) Preferred() []PodTerm { return slices.Clone(r.preferred) }

// Spread returns the topology spread constraints, required or not, in the order written.
func (r PodRules) Spread() []Spread { return slices.Clone(r.spread) }

// Err names the rules that cannot be evaluated. The API server refuses such a pod.
// The error holds a *field.Error for each fault.
func (r PodRules) Err() error { return constraint.Invalid(r.faults) }

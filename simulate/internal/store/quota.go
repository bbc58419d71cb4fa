package store

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// bySpec returns a quota that admission reads by its spec, which the quota controller copies to the
// status at once. The usage stays, as it may count objects that were not given.
func bySpec(o object.Object) (*corev1.ResourceQuota, error) {
	given, err := manifest.As[corev1.ResourceQuota](o)
	if err != nil {
		return nil, err
	}
	quota := *given
	quota.Status.Hard = nil
	return &quota, nil
}

// countQuotas gives admission the quotas that have changed, and counts what they restrict for the first time.
func (s *Store) countQuotas() error {
	var objects []runtime.Object
	changed, uncounted := map[types.NamespacedName]bool{}, map[string]bool{}
	for _, quota := range s.Objects.staleQuotas {
		used := corev1.ResourceList{}
		maps.Copy(used, quota.Status.Used)
		for _, old := range s.Chain.Quotas(quota.Namespace) {
			if old.Name == quota.Name {
				maps.Copy(used, old.Status.Used)
			}
		}
		for name := range quota.Spec.Hard {
			uncounted[quota.Namespace] = uncounted[quota.Namespace] || !resources.Has(used, name)
		}
		quota.Status.Used = used
		objects, changed[types.NamespacedName{Namespace: quota.Namespace, Name: quota.Name}] = append(objects, quota), true
	}
	if objects == nil {
		return nil
	}
	s.Objects.staleQuotas = nil
	maps.DeleteFunc(uncounted, func(_ string, lacks bool) bool { return !lacks })
	counted, err := admission.New(s.Admission, append(objects, s.countable(uncounted)...)...)
	if err != nil {
		return err
	}
	for _, name := range slices.SortedFunc(maps.Keys(changed), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }) {
		quotas := counted.Quotas(name.Namespace)
		chain, err := s.Chain.With(&quotas[slices.IndexFunc(quotas, func(q corev1.ResourceQuota) bool { return q.Name == name.Name })])
		if err != nil {
			return err
		}
		s.Chain = chain
	}
	return nil
}

// countable returns the objects of some namespaces, other than quotas, and the definitions that name their kinds.
func (s *Store) countable(namespaces map[string]bool) (objects []runtime.Object) {
	if len(namespaces) == 0 {
		return nil
	}
	for o := range s.Objects.OfKind(kinds.CustomResourceDefinition) {
		objects = append(objects, o)
	}
	for o := range s.Objects.where(func(kind schema.GroupKind) bool { return kind != kinds.ResourceQuota && kind != kinds.Pod }) {
		if namespaces[o.GetNamespace()] {
			objects = append(objects, o)
		}
	}
	for p := range s.Pods.withEnded() {
		if namespaces[p.Namespace] && !p.refunded {
			objects = append(objects, p.Object())
		}
	}
	return objects
}

// WithoutQuotas returns the chain as if a namespace had none.
func (s *Store) WithoutQuotas(namespace string) *admission.Chain {
	chain := s.Chain
	for _, quota := range s.Chain.Quotas(namespace) {
		chain, _ = chain.Without(&quota) // It reads that kind.
	}
	return chain
}

// CheckQuota returns the refusal of an object that is as the server would store it, if a quota has one.
func (s *Store) CheckQuota(stored runtime.Object) *Refusal {
	if err := s.Chain.CheckQuota(stored); err != nil {
		return &Refusal{Err: err, Objects: []runtime.Object{stored}}
	}
	return nil
}

// LintRanges warns of the LimitRanges that contradict each other.
func (s *Store) LintRanges() []reason.Reason {
	var ranges []corev1.LimitRange
	for o := range s.Objects.OfKind(kinds.LimitRange) {
		if r, err := object.As[corev1.LimitRange](o); err == nil {
			ranges = append(ranges, *r)
		}
	}
	return limits.Lint(ranges)
}

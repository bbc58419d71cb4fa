package store

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// setQuota notes a quota for countQuotas. Admission reads it by its spec, which the quota controller copies
// to the status at once. The usage stays, as it may count objects that were not given.
func (s *Store) setQuota(o object.Object) error {
	given, err := manifest.As[corev1.ResourceQuota](o)
	if err != nil {
		return err
	}
	quota := *given
	quota.Status.Hard = nil
	s.Objects.staleQuotas = append(s.Objects.staleQuotas, &quota)
	return nil
}

// countQuotas gives admission the quotas that have changed, and counts what they restrict for the first time.
func (s *Store) countQuotas() error {
	changed := s.Objects.staleQuotas
	if len(changed) == 0 {
		return nil
	}
	s.Objects.staleQuotas = nil
	var objects []runtime.Object
	uncounted := map[string]bool{}
	for _, quota := range changed {
		used := corev1.ResourceList{}
		maps.Copy(used, quota.Status.Used)
		for _, old := range s.Chain.Quotas(quota.Namespace) {
			if old.Name == quota.Name {
				maps.Copy(used, old.Status.Used)
			}
		}
		for name := range quota.Spec.Hard {
			if !resources.Has(used, name) {
				uncounted[quota.Namespace] = true
			}
		}
		quota.Status.Used = used
		objects = append(objects, quota)
	}
	counted, err := admission.New(s.Admission, append(objects, s.countable(uncounted)...)...)
	if err != nil {
		return err
	}
	for _, quota := range changed {
		quotas := counted.Quotas(quota.Namespace)
		chain, err := s.Chain.With(&quotas[slices.IndexFunc(quotas, func(q corev1.ResourceQuota) bool { return q.Name == quota.Name })])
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
	for o := range s.Objects.where(func(kind schema.GroupKind) bool { return kind == kinds.CustomResourceDefinition }) {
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
	for r := range OfKind[corev1.LimitRange](&s.Objects, kinds.LimitRange) {
		ranges = append(ranges, *r)
	}
	return limits.Lint(ranges)
}

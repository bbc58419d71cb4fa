package store

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/simulate/internal/api"
)

func (c *Config) admission() admission.Config {
	return admission.Config{Release: c.Release, Complete: c.Complete}
}

// bySpec returns a quota that admission reads by its spec, which the quota controller copies to the
// status at once. The usage stays, as it may count objects that were not given.
func bySpec(o api.Object) (*corev1.ResourceQuota, error) {
	given, err := api.As[corev1.ResourceQuota](o)
	if err != nil {
		return nil, err
	}
	quota := *given
	quota.Status.Hard = nil
	return &quota, nil
}

// setQuota adds or replaces a quota, and counts what it restricts for the first time.
func (s *Store) setQuota(o api.Object) error {
	quota, err := bySpec(o)
	if err != nil {
		return err
	}
	quota.Status.Used = corev1.ResourceList{}
	for _, old := range s.Chain.Quotas(quota.Namespace) {
		if old.Name == quota.Name {
			maps.Copy(quota.Status.Used, old.Status.Used)
		}
	}
	objects := []runtime.Object{quota}
	for name := range quota.Spec.Hard {
		if _, counted := quota.Status.Used[name]; !counted {
			objects = append(objects, s.countable(quota.Namespace)...)
			break
		}
	}
	counted, err := admission.New(s.admission(), objects...)
	if err != nil {
		return err
	}
	chain, err := s.Chain.With(&counted.Quotas(quota.Namespace)[0])
	if err == nil {
		s.Chain = chain
	}
	return err
}

// countable returns the objects of a namespace, other than quotas.
func (s *Store) countable(namespace string) (objects []runtime.Object) {
	for key, o := range s.objects.All() {
		if key.Namespace == namespace && key.GroupKind != ResourceQuota {
			objects = append(objects, o)
		}
	}
	for _, p := range s.pods.All() {
		if p.Namespace == namespace {
			objects = append(objects, p.Object())
		}
	}
	return objects
}

package store

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/simulate/internal/api"
)

// releaseDevices does the resource claim controller's work for a dumped pod that is gone: the claims
// that were made for it go too, and the others give up their devices once no pod uses them. What
// [Store.Bind] took, the scheduler gives back itself.
func (s *Store) releaseDevices(p *Pod) {
	pod := p.Admitted
	key := func(name string) api.Key {
		return api.Key{GroupKind: ResourceClaim, Namespace: p.Namespace, Name: name}
	}
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.ResourceClaimName != nil {
			s.remove(key(*status.ResourceClaimName))
		}
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		s.remove(key(status.ResourceClaimName))
	}
	for _, c := range pod.Spec.ResourceClaims {
		if !p.Dumped || c.ResourceClaimName == nil || s.Object(key(*c.ResourceClaimName)) == nil {
			continue
		}
		stored, err := api.As[resourcev1.ResourceClaim](s.Object(key(*c.ResourceClaimName)))
		if err != nil {
			continue // The scheduler does not know it either.
		}
		claim := stored.DeepCopy()
		claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.Name == p.Name })
		if len(claim.Status.ReservedFor) == len(stored.Status.ReservedFor) {
			continue
		}
		if len(claim.Status.ReservedFor) == 0 {
			claim.Status.Allocation = nil
		}
		_ = s.put(claim) // It was taken with more in it.
	}
}

// remove deletes a claim of either kind, and refunds it.
func (s *Store) remove(key api.Key) {
	if o := s.Object(key); o != nil {
		s.Chain = s.Chain.Refund(o)
		s.objects.Delete(key)
	}
	s.Cluster.Delete(key.GroupKind, key.Namespace, key.Name)
}

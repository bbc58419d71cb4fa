package store

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/volume"
)

// AdmitClaimsOf returns the claims that the controllers make for a pod, of its ephemeral volumes and of its
// ResourceClaimTemplates, or the server's refusal of one.
func (s *Store) AdmitClaimsOf(pod *corev1.Pod) (claims []runtime.Object, refusal *Refusal) {
	chain := s.Chain
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		submitted := &corev1.PersistentVolumeClaim{ObjectMeta: v.Ephemeral.VolumeClaimTemplate.ObjectMeta, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		submitted.Namespace = pod.Namespace
		submitted.Name, _ = volume.ClaimName(pod, &pod.Spec.Volumes[i])
		claim, err := chain.Claim(submitted)
		if err != nil {
			refusal = s.claimRefusal(submitted, err)
			refusal.Objects = append(claims, refusal.Objects...)
			return nil, refusal
		}
		chain, claims = chain.Charge(claim), append(claims, claim)
	}
	for _, c := range pod.Spec.ResourceClaims {
		if c.ResourceClaimTemplateName == nil {
			continue
		}
		key := object.Key{GroupKind: kinds.ResourceClaimTemplate, Namespace: pod.Namespace, Name: *c.ResourceClaimTemplateName}
		template := Typed[resourcev1.ResourceClaimTemplate](&s.Objects, key)
		if template == nil {
			continue // The scheduler says so.
		}
		claim := &resourcev1.ResourceClaim{ObjectMeta: template.Spec.ObjectMeta, Spec: template.Spec.Spec}
		claim.Namespace, claim.Name = pod.Namespace, pod.Name+"-"+c.Name
		claims = append(claims, claim)
		if err := chain.CheckQuota(claim); err != nil {
			return nil, &Refusal{Err: err, Objects: claims}
		}
		chain = chain.Charge(claim)
	}
	return claims, nil
}

// releaseDevices does the resource claim controller's work for a dumped pod that is gone: the claims
// that were made for it go too, and the others give up their devices once no pod uses them. What
// [Store.Bind] took, the scheduler gives back itself.
func (s *Store) releaseDevices(p *Pod) {
	pod := p.Admitted
	key := func(name string) object.Key {
		return object.Key{GroupKind: kinds.ResourceClaim, Namespace: p.Namespace, Name: name}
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
		if !p.Dumped || c.ResourceClaimName == nil {
			continue
		}
		stored := Typed[resourcev1.ResourceClaim](&s.Objects, key(*c.ResourceClaimName))
		if stored == nil {
			continue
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

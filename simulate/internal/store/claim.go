package store

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/volume"
)

// CreateClaim admits a claim and charges it to its quotas, unless one of its name exists.
func (s *Store) CreateClaim(submitted *corev1.PersistentVolumeClaim) error {
	if s.Object(claimKey(submitted.Namespace, submitted.Name)) != nil {
		return nil
	}
	claim, err := s.Chain.Claim(submitted)
	if err != nil {
		return err
	}
	if err := s.Put(claim); err != nil {
		return err
	}
	s.Chain, s.Work.Claims = s.Chain.Charge(claim), append(s.Work.Claims, claim)
	s.created.Set(claimKey(claim.Namespace, claim.Name), struct{}{})
	return nil
}

func claimKey(namespace, name string) api.Key {
	return api.Key{GroupKind: PersistentVolumeClaim, Namespace: namespace, Name: name}
}

// Claim returns the claim of that name, or nil.
func (s *Store) Claim(namespace, name string) (claim *corev1.PersistentVolumeClaim) {
	if o := s.Object(claimKey(namespace, name)); o != nil {
		claim, _ = api.As[corev1.PersistentVolumeClaim](o) // It was read as one when it was stored.
	}
	return claim
}

// IsLive reports whether the real cluster has the object, so that it can be patched there.
func (s *Store) IsLive(o api.Object) bool {
	_, created := s.created.Lookup(api.KeyOf(o))
	return api.IsStored(o) && !created
}

// UndoClaim removes a claim that is not live and not bound.
func (s *Store) UndoClaim(namespace, name string) {
	if claim := s.Claim(namespace, name); claim != nil && !s.IsLive(claim) && !volume.IsBound(claim) {
		s.remove(claimKey(namespace, name))
	}
}

// AdmitEphemeralClaims returns the claims that the ephemeral volume controller makes for a pod, or the
// server's refusal of one.
func (s *Store) AdmitEphemeralClaims(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim, err error) {
	chain := s.Chain
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: v.Ephemeral.VolumeClaimTemplate.ObjectMeta, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		claim.Namespace = pod.Namespace
		claim.Name, _ = volume.ClaimName(pod, &pod.Spec.Volumes[i])
		if claim, err = chain.Claim(claim); err != nil {
			return nil, err
		}
		chain, claims = chain.Charge(claim), append(claims, claim)
	}
	return claims, nil
}

// deleteEphemeralClaims does the garbage collector's work for a pod that is gone.
func (s *Store) deleteEphemeralClaims(p *Pod) {
	for _, claim := range p.Claims {
		s.Chain = s.Chain.Refund(claim)
	}
	for _, v := range p.Admitted.Spec.Volumes {
		if v.Ephemeral == nil {
			continue
		}
		name, _ := volume.ClaimName(p.Object(), &v)
		s.remove(claimKey(p.Namespace, name))
	}
}

// Put stores a copy of a volume or a claim that a controller has written.
func (s *Store) Put(written api.Object) error {
	o, err := api.Copy(written, 0)
	if err != nil {
		return err
	}
	return s.put(o)
}

// setVolume stores a volume, which is Available if it was only written.
func (s *Store) setVolume(o api.Object) error {
	pv, err := api.As[corev1.PersistentVolume](o)
	if err != nil {
		return err
	}
	if pv.Status.Phase == "" {
		pv.Status.Phase = corev1.VolumeAvailable
	}
	if err := s.schedulerSet(pv); err != nil {
		return err
	}
	if available := s.available.Edit(volume.ClassOf(pv)); pv.Status.Phase == corev1.VolumeAvailable {
		available.Set(pv.Name, pv)
	} else {
		available.Delete(pv.Name)
	}
	s.objects.Set(api.KeyOf(pv), pv)
	return nil
}

// AvailableVolumes returns those of a class that no claim has.
func (s *Store) AvailableVolumes(class string) (volumes []*corev1.PersistentVolume) {
	available := s.available.Get(class)
	for _, pv := range available.All() {
		volumes = append(volumes, pv)
	}
	return volumes
}

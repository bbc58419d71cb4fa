package store

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/volume"
)

// attachment is a volume on a node.
type attachment struct{ node, volume string }

func (s *Store) setAttachment(o api.Object) error {
	a, err := api.As[storagev1.VolumeAttachment](o)
	if err != nil {
		return err
	}
	if name := a.Spec.Source.PersistentVolumeName; name != nil {
		s.attachments.Set(attachment{a.Spec.NodeName, *name}, a.Name)
	}
	return s.schedulerSet(o)
}

// detach does the attach-detach controller's work for a pod that is gone: a volume that no other pod
// of the node uses gives up its slot.
func (s *Store) detach(p *Pod) {
	if s.attachments.Len() == 0 {
		return
	}
	for _, pv := range s.volumesOf(p) {
		key := attachment{p.Node, pv}
		name, attached := s.attachments.Lookup(key)
		if attached && !slices.ContainsFunc(s.PodsOn(p.Node), func(other *Pod) bool { return slices.Contains(s.volumesOf(other), pv) }) {
			s.attachments.Delete(key)
			s.remove(api.Key{GroupKind: VolumeAttachment, Name: name})
		}
	}
}

// volumesOf returns the names of the volumes that the pod's claims were given bound to.
func (s *Store) volumesOf(p *Pod) (names []string) {
	pod := p.Object()
	for i := range pod.Spec.Volumes {
		name, _ := volume.ClaimName(pod, &pod.Spec.Volumes[i])
		if claim := s.Claim(p.Namespace, name); claim != nil {
			names = append(names, claim.Spec.VolumeName)
		}
	}
	return names
}

// OneNodeClaim returns the name of a claim that a workload's pods share, and that only one node may
// have attached. It is empty if there is none.
func (s *Store) OneNodeClaim(p *Pod) string {
	if p.Owner.GroupKind == workload.StatefulSet {
		return ""
	}
	for _, v := range p.Admitted.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim := s.Claim(p.Namespace, v.PersistentVolumeClaim.ClaimName)
		if claim != nil && slices.Equal(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
			return claim.Name
		}
	}
	return ""
}

// AttachedElsewhere returns the pod's [Store.OneNodeClaim], if a pod of its workload uses that on another node.
func (s *Store) AttachedElsewhere(p *Pod, node string) (claim string) {
	if claim = s.OneNodeClaim(p); claim == "" {
		return ""
	}
	for _, other := range s.Set(p.Owner).pods.All() {
		if other.Node != "" && other.Node != node && s.OneNodeClaim(other) == claim {
			return claim
		}
	}
	return ""
}

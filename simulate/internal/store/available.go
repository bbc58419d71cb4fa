package store

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/volume"
)

// availableVolumes holds the volumes that no claim has. Those that differ only in name and labels lie together, so
// that a claim need look at just one of them.
type availableVolumes struct {
	groups cow.Map[volumeAudience, cow.Map[string, volumesByName]] // by shape
}

type volumesByName = cow.Map[string, *corev1.PersistentVolume]

// volumeAudience is who may have a volume: the claim that it is reserved for, or else those of its class.
type volumeAudience struct {
	claim types.NamespacedName
	class string
}

func (a *availableVolumes) fork() availableVolumes { return availableVolumes{a.groups.Fork()} }

// replace follows the change of a volume. before is nil for a new one.
func (a *availableVolumes) replace(before, after *corev1.PersistentVolume) {
	if before != nil && before.Status.Phase == corev1.VolumeAvailable {
		a.groupOf(before).Delete(before.Name)
	}
	if after.Status.Phase == corev1.VolumeAvailable {
		a.groupOf(after).Set(after.Name, after)
	}
}

func (a *availableVolumes) groupOf(pv *corev1.PersistentVolume) *volumesByName {
	spec, audience := &pv.Spec, volumeAudience{class: volume.ClassOf(pv)}
	if ref := spec.ClaimRef; ref != nil {
		audience = volumeAudience{claim: types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}}
	}
	shape := corev1.PersistentVolumeSpec{
		Capacity: spec.Capacity, AccessModes: spec.AccessModes, VolumeMode: spec.VolumeMode,
		VolumeAttributesClassName: spec.VolumeAttributesClassName, ClaimRef: spec.ClaimRef,
	}
	return a.groups.Edit(audience).Edit(workload.Hash(shape) + strconv.FormatBool(pv.DeletionTimestamp != nil))
}

// candidates returns, sorted by name, volumes among which is the best for a claim.
func (a *availableVolumes) candidates(claim *corev1.PersistentVolumeClaim) (volumes []*corev1.PersistentVolume) {
	own := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	for _, audience := range []volumeAudience{{claim: own}, {class: volume.ClassName(claim)}} {
		shapes := a.groups.Get(audience)
		for _, alike := range shapes.All() {
			start := len(volumes)
			for name, pv := range alike.All() {
				switch {
				case claim.Spec.Selector != nil || len(volumes) == start:
					volumes = append(volumes, pv)
				case name < volumes[start].Name:
					volumes[start] = pv
				}
			}
		}
	}
	slices.SortFunc(volumes, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	return volumes
}

package ec2

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/api/amount"
)

// Options are the settings of Karpenter and of an EC2NodeClass that shape a node. The zero value is
// their defaults. [ForNodeClass] later replaces all but Region, VMMemoryOverhead and ReservedENIs.
type Options struct {
	// Region keeps only that region's zones and prices, and becomes the label
	// topology.kubernetes.io/region.
	Region string
	// VMMemoryOverhead is the share of memory that the machine keeps from the kubelet. Nil means 0.075.
	VMMemoryOverhead *float64
	// RootVolume is the size of the disk behind ephemeral-storage. Zero means 20Gi.
	RootVolume resource.Quantity
	// MaxPods replaces the number of pods that the network interfaces allow, and PodsPerCore caps
	// it. ReservedENIs is how many interfaces are not for pods. Zero turns each off.
	MaxPods, PodsPerCore, ReservedENIs int32
	// KubeReserved and EvictionHard replace the default for each resource that they name.
	// SystemReserved has no default. All three are taken from the capacity. EvictionHard also takes
	// the kubelet's names memory.available and nodefs.available.
	KubeReserved, SystemReserved, EvictionHard corev1.ResourceList
	// EvictionHardPercent gives thresholds as percentages of the capacity, where EvictionHard has none.
	EvictionHardPercent map[corev1.ResourceName]float64
	// InstanceStoreRAID0 puts ephemeral-storage on the local disks of the types that have any.
	InstanceStoreRAID0 bool
}

func (o Options) validate() error {
	if min(o.MaxPods, o.PodsPerCore, o.ReservedENIs) < 0 || o.RootVolume.Sign() < 0 {
		return errors.New("MaxPods, PodsPerCore, ReservedENIs and RootVolume must not be negative")
	}
	for _, list := range []corev1.ResourceList{o.KubeReserved, o.SystemReserved, o.EvictionHard} {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if q := list[name]; q.Sign() < 0 {
				return fmt.Errorf("the reserve of %s must not be negative", name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.EvictionHardPercent)) {
		if !isPercentage(o.EvictionHardPercent[name]) {
			return fmt.Errorf("the eviction threshold of %s must be from 0%% to 100%%", name)
		}
	}
	return resources.CheckOverhead(o.VMMemoryOverhead)
}

func isPercentage(n float64) bool { return n >= 0 && n <= 100 }

func (o Options) settings() (*settings, error) {
	family, err := familyNamed(al2023)
	s := &settings{
		family: family, disk: amount.Of(corev1.ResourceEphemeralStorage, o.RootVolume), raid0: o.InstanceStoreRAID0, podsPerCore: int64(o.PodsPerCore),
		kubeReserved: resources.Of(o.KubeReserved), systemReserved: resources.Of(o.SystemReserved),
		evictionHard: byResource(resources.Of(o.EvictionHard)), evictionPercent: byResource(o.EvictionHardPercent),
	}
	if pods := int64(o.MaxPods); pods > 0 {
		s.maxPods = &pods
	}
	return s, cmp.Or(err, o.validate())
}

// byResource files each of the kubelet's signals under its resource.
func byResource[M ~map[corev1.ResourceName]V, V any](thresholds M) M {
	renamed := maps.Clone(thresholds)
	for signal, name := range evictionSignals {
		if threshold, given := thresholds[signal]; given {
			renamed[name] = threshold
		}
	}
	return renamed
}

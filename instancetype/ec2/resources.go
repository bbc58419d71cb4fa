package ec2

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// amounts are in the scheduler's units: millicores, bytes and counts.
type amounts map[corev1.ResourceName]int64

func (a amounts) list() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, units := range a {
		list[name] = *amount.Quantity(name, units)
	}
	return list
}

func (a amounts) with(overrides corev1.ResourceList) amounts {
	for name, q := range overrides {
		a[name] = amount.Of(name, q)
	}
	return a
}

func (a amounts) addDevices(name corev1.ResourceName, count int64) {
	if count > 0 {
		a[name] = amount.Add(a[name], count)
	}
}

func (d *description) capacity(o Options) amounts {
	const defaultRootVolume = 20 * gibibyte
	a := amounts{
		corev1.ResourceCPU:              int64(d.VCpuInfo.DefaultVCpus) * 1000,
		corev1.ResourceMemory:           d.usableMebibytes(o) * mebibyte,
		corev1.ResourcePods:             d.pods(o),
		corev1.ResourceEphemeralStorage: cmp.Or(amount.Of(corev1.ResourceEphemeralStorage, o.RootVolume), defaultRootVolume),
	}
	for _, gpu := range d.GpuInfo.Gpus {
		switch gpu.Manufacturer {
		case "NVIDIA":
			a.addDevices("nvidia.com/gpu", int64(gpu.Count))
		case "AMD":
			a.addDevices("amd.com/gpu", int64(gpu.Count))
		case "Habana":
			a.addDevices("habana.ai/gaudi", int64(gpu.Count))
		}
	}
	for _, neuron := range d.NeuronInfo.NeuronDevices {
		a.addDevices("aws.amazon.com/neuron", int64(neuron.Count))
		a.addDevices("aws.amazon.com/neuroncore", int64(neuron.Count)*int64(neuron.CoreInfo.Count))
	}
	a.addDevices("vpc.amazonaws.com/efa", int64(d.NetworkInfo.EfaInfo.MaximumEfaInterfaces))
	return a
}

func (d *description) usableMebibytes(o Options) int64 {
	const gravitonReserve = 64
	size, overhead := float64(d.MemoryInfo.SizeInMiB), 0.075
	if d.architecture() == "arm64" {
		size = max(0, size-gravitonReserve)
	}
	if o.VMMemoryOverhead != nil {
		overhead = *o.VMMemoryOverhead
	}
	return int64(size - math.Ceil(size*overhead))
}

func (d *description) pods(o Options) int64 {
	pods := int64(o.MaxPods)
	if interfaces := int64(d.defaultCard().MaximumNetworkInterfaces - o.ReservedENIs); pods == 0 && interfaces > 0 {
		// Each interface keeps one address, and two pods use the host's network.
		pods = interfaces*int64(d.NetworkInfo.Ipv4AddressesPerInterface-1) + 2
	}
	if o.PodsPerCore > 0 {
		pods = min(pods, int64(o.PodsPerCore)*int64(d.VCpuInfo.DefaultVCpus))
	}
	return pods
}

func (a amounts) allocatable(o Options) amounts {
	reserves := []amounts{
		amounts{
			corev1.ResourceCPU:              reservedMillicores(a[corev1.ResourceCPU]),
			corev1.ResourceMemory:           (11*min(a[corev1.ResourcePods], math.MaxInt32) + 255) * mebibyte,
			corev1.ResourceEphemeralStorage: gibibyte,
		}.with(o.KubeReserved),
		amounts{
			corev1.ResourceMemory:           100 * mebibyte,
			corev1.ResourceEphemeralStorage: (a[corev1.ResourceEphemeralStorage]-1)/10 + 1,
		}.with(o.EvictionHard),
		amounts{}.with(o.SystemReserved),
	}
	left := amounts{}
	for name, units := range a {
		for _, reserve := range reserves {
			units = max(0, units-reserve[name])
		}
		left[name] = units
	}
	return left
}

// reservedMillicores takes 6% of the first core, 1% of the second, 0.5% of the next two and 0.25%
// of the others.
func reservedMillicores(millicores int64) int64 {
	between := func(from, to int64) int64 { return max(0, min(millicores, to)-from) }
	return between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, math.MaxInt64)/400
}

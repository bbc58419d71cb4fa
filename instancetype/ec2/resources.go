package ec2

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype/internal/resources"
)

// capacity returns what no node class changes.
func (d *description) capacity(o Options) resources.Amounts {
	a := resources.Amounts{
		corev1.ResourceCPU:    int64(d.VCpuInfo.DefaultVCpus) * 1000,
		corev1.ResourceMemory: d.usableMebibytes(o) * mebibyte,
	}
	for _, gpu := range d.GpuInfo.Gpus {
		switch gpu.Manufacturer {
		case "NVIDIA":
			a.AddDevices("nvidia.com/gpu", int64(gpu.Count))
		case "AMD":
			a.AddDevices("amd.com/gpu", int64(gpu.Count))
		case "Habana":
			a.AddDevices("habana.ai/gaudi", int64(gpu.Count))
		}
	}
	for _, neuron := range d.NeuronInfo.NeuronDevices {
		a.AddDevices("aws.amazon.com/neuron", int64(neuron.Count))
		a.AddDevices("aws.amazon.com/neuroncore", int64(neuron.Count)*int64(neuron.CoreInfo.Count))
	}
	a.AddDevices(efaResource, int64(d.NetworkInfo.EfaInfo.MaximumEfaInterfaces))
	return a
}

func (d *description) usableMebibytes(o Options) int64 {
	const gravitonReserve = 64
	size := float64(d.MemoryInfo.SizeInMiB)
	if d.architecture() == "arm64" {
		size = max(0, size-gravitonReserve)
	}
	return int64(size - math.Ceil(size*resources.Overhead(o.VMMemoryOverhead)))
}

// traits returns what a node class needs beside labels and capacity.
func (d *description) traits(o Options) map[string]string {
	network := &d.NetworkInfo
	var cards, features []string
	for _, card := range network.NetworkCards {
		cards = append(cards, strconv.Itoa(int(card.MaximumNetworkInterfaces)))
	}
	if network.EnaSupport != "unsupported" {
		features = append(features, enaFeature)
	}
	if d.NitroEnclavesSupport == "supported" {
		features = append(features, enclavesFeature)
	}
	if slices.Contains(d.ProcessorInfo.SupportedFeatures, nestedFeature) {
		features = append(features, nestedFeature)
	}
	t := facts{}
	t.text(cardsTrait, strings.Join(cards, ","))
	t.text(featuresTrait, strings.Join(features, ","))
	t.number(interfacesTrait, float64(d.defaultCard().MaximumNetworkInterfaces))
	t.number(addressesTrait, float64(network.Ipv4AddressesPerInterface))
	t.number(reservedENIsTrait, float64(o.ReservedENIs))
	t.number(efasTrait, float64(network.EfaInfo.MaximumEfaInterfaces))
	t.number(instanceStoreTrait, float64(d.InstanceStorageInfo.TotalSizeInGB))
	return t
}

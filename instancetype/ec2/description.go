package ec2

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
)

// description is the part of an item of describe-instance-types that Karpenter uses.
type description struct {
	InstanceType          string
	Hypervisor            string
	NitroEnclavesSupport  string
	SupportedUsageClasses []string
	VCpuInfo              struct{ DefaultVCpus int32 }
	MemoryInfo            memoryInfo
	ProcessorInfo         struct {
		SupportedArchitectures   []string
		SupportedFeatures        []string
		Manufacturer             string
		SustainedClockSpeedInGhz float64
	}
	NetworkInfo struct {
		networkCard
		EnaSupport                   string
		NetworkCards                 []networkCard
		DefaultNetworkCardIndex      int32
		Ipv4AddressesPerInterface    int32
		EncryptionInTransitSupported *bool
		EfaInfo                      struct{ MaximumEfaInterfaces int32 }
	}
	EbsInfo struct {
		EbsOptimizedSupport string
		EbsOptimizedInfo    struct{ MaximumBandwidthInMbps int32 }
	}
	InstanceStorageInfo struct {
		NvmeSupport   string
		TotalSizeInGB int64
	}
	GpuInfo                  struct{ Gpus []device }
	InferenceAcceleratorInfo struct{ Accelerators []device }
	NeuronInfo               struct{ NeuronDevices []device }
}

type memoryInfo struct{ SizeInMiB int32 }

type networkCard struct {
	NetworkCardIndex         int32
	MaximumNetworkInterfaces int32
	BaselineBandwidthInGbps  float64
}

type device struct {
	Name, Manufacturer string
	Count              int32
	MemoryInfo         memoryInfo
	CoreInfo           struct{ Count int32 }
}

// architecture is empty for a type that cannot be a node.
func (d *description) architecture() string {
	switch supported := d.ProcessorInfo.SupportedArchitectures; {
	case slices.Contains(supported, "x86_64"):
		return "amd64"
	case slices.Contains(supported, "arm64"):
		return "arm64"
	}
	return ""
}

// defaultCard is the one card whose interfaces pods use. Old replies list no cards.
func (d *description) defaultCard() networkCard {
	for _, card := range d.NetworkInfo.NetworkCards {
		if card.NetworkCardIndex == d.NetworkInfo.DefaultNetworkCardIndex {
			return card
		}
	}
	return d.NetworkInfo.networkCard
}

// categoryAndGeneration splits a family. The size of memory in u-6tb1 is neither.
var categoryAndGeneration = regexp.MustCompile(`^([a-z]+)(?:-\d+tb)?(\d+)`)

const labelPrefix = machines.AWSDomain + "/instance-"

// facts are labels or traits. An empty text or a zero is left out.
type facts map[string]string

func (t facts) text(key, value string) {
	if value != "" {
		t[key] = strings.ReplaceAll(strings.ToLower(value), " ", "-")
	}
}

func (t facts) number(key string, value float64) {
	if value > 0 {
		t[key] = strconv.FormatFloat(value, 'f', 0, 64)
	}
}

func (t facts) device(kind string, d device) {
	t.text(kind+"-name", d.Name)
	t.text(kind+"-manufacturer", d.Manufacturer)
	t[kind+"-count"] = strconv.Itoa(int(d.Count)) // A share of a GPU counts as 0.
}

// instanceLabels returns Karpenter's labels, without their common prefix.
func (d *description) instanceLabels() facts {
	family, size, _ := strings.Cut(d.InstanceType, ".")
	t := facts{"hypervisor": d.Hypervisor, "capability-flex": strconv.FormatBool(strings.Contains(family, "-flex"))}
	t.text("family", family)
	t.text("size", size)
	if parts := categoryAndGeneration.FindStringSubmatch(family); parts != nil {
		t["category"], t["generation"] = parts[1], parts[2]
	}
	t.number("cpu", float64(d.VCpuInfo.DefaultVCpus))
	t.number("memory", float64(d.MemoryInfo.SizeInMiB))
	t.text("cpu-manufacturer", d.ProcessorInfo.Manufacturer)
	t.number("cpu-sustained-clock-speed-mhz", math.Round(d.ProcessorInfo.SustainedClockSpeedInGhz*1000))
	if encrypts := d.NetworkInfo.EncryptionInTransitSupported; encrypts != nil {
		t["encryption-in-transit-supported"] = strconv.FormatBool(*encrypts)
	}
	var gigabits float64
	for _, card := range d.NetworkInfo.NetworkCards {
		gigabits += card.BaselineBandwidthInGbps
	}
	t.number("network-bandwidth", gigabits*1000)
	if d.EbsInfo.EbsOptimizedSupport == "default" {
		t.number("ebs-bandwidth", float64(d.EbsInfo.EbsOptimizedInfo.MaximumBandwidthInMbps))
	}
	if storage := d.InstanceStorageInfo; storage.NvmeSupport == "required" || storage.NvmeSupport == "supported" {
		t.number("local-nvme", float64(storage.TotalSizeInGB))
	}
	if gpus := d.GpuInfo.Gpus; len(gpus) == 1 {
		t.device("gpu", gpus[0])
		t.number("gpu-memory", float64(gpus[0].MemoryInfo.SizeInMiB))
	}
	if neurons := d.NeuronInfo.NeuronDevices; len(neurons) == 1 {
		t.device("accelerator", device{Name: neurons[0].Name, Manufacturer: "aws", Count: neurons[0].Count})
	} else if others := d.InferenceAcceleratorInfo.Accelerators; len(others) == 1 {
		t.device("accelerator", others[0])
	}
	return t
}

func (d *description) labels(region string) map[string]string {
	labels := map[string]string{
		corev1.LabelInstanceTypeStable: d.InstanceType,
		corev1.LabelArchStable:         d.architecture(),
		corev1.LabelOSStable:           string(corev1.Linux),
	}
	if region != "" {
		labels[corev1.LabelTopologyRegion] = region
	}
	for key, value := range d.instanceLabels() {
		labels[labelPrefix+key] = value
	}
	return labels
}

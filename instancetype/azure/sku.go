package azure

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/index/machines"
)

const (
	labelPrefix = machines.AzureDomain + "/sku-"
	aksPrefix   = "kubernetes.azure.com/"

	// The traits are "true" or "false": whether the size supports encryption at host, and trusted launch.
	encryptionTrait    = "encryptionAtHost"
	trustedLaunchTrait = "trustedLaunch"

	mebibyte = 1 << 20
	gibibyte = 1 << 30

	defaultPods   = 250
	defaultDiskGB = 128
)

// sku is the part of an item of az vm list-skus that Karpenter uses.
type sku struct {
	ResourceType, Name string
	LocationInfo       []struct {
		Location string
		Zones    []string
	}
	Capabilities []struct{ Name, Value string }
	Restrictions []restriction
}

type restriction struct {
	Type            string
	Values          []string
	RestrictionInfo struct{ Zones []string }
}

func (r restriction) applies(kind, region string) bool {
	return r.Type == kind && slices.ContainsFunc(r.Values, func(v string) bool { return strings.EqualFold(v, region) })
}

func (s *sku) capability(name string) string {
	for _, c := range s.Capabilities {
		if c.Name == name {
			return c.Value
		}
	}
	return ""
}

func (s *sku) can(name string) bool { return strings.EqualFold(s.capability(name), "true") }

// number is 0 for a capability that is missing, or above the limit.
func (s *sku) number(name string, limit float64) float64 {
	n, err := strconv.ParseFloat(s.capability(name), 64)
	if err == nil && n >= 0 && n <= limit {
		return n
	}
	return 0
}

func (s *sku) cpus() int64        { return int64(s.number("vCPUs", math.MaxInt32)) }
func (s *sku) gpus() int64        { return int64(s.number("GPUs", math.MaxInt32)) }
func (s *sku) gibibytes() float64 { return s.number("MemoryGB", math.MaxInt32) } // whatever its name says

func (s *sku) architecture() string {
	return map[string]string{"x64": "amd64", "Arm64": "arm64"}[s.capability("CpuArchitectureType")]
}

// supported leaves out the Basic tier by its name. The other sizes that AKS refuses are too small, or are barred.
func (s *sku) supported() bool {
	size, wellFormed := parseSize(s.Name)
	barred := s.Name == "Standard_E64i_v3" || s.Name == "Standard_E64is_v3"
	return wellFormed && !barred && s.cpus() >= 2 && s.gibibytes() >= 3.5 && s.architecture() != "" &&
		!size.constrained && !size.confidential() && (s.gpus() == 0 || size.gpuMaker() != "")
}

func (s *sku) restrictedIn(region string) bool {
	return slices.ContainsFunc(s.Restrictions, func(r restriction) bool { return r.applies("Location", region) })
}

// zonesIn returns the zones in which the subscription may launch the size, as nodes are labelled.
func (s *sku) zonesIn(region string) (zones []string) {
	closed := map[string]bool{}
	for _, r := range s.Restrictions {
		for _, zone := range r.RestrictionInfo.Zones {
			closed[zone] = closed[zone] || r.applies("Zone", region)
		}
	}
	for _, place := range s.LocationInfo {
		for _, zone := range place.Zones {
			if strings.EqualFold(place.Location, region) && !closed[zone] {
				zones = append(zones, region+"-"+zone)
			}
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

func (s *sku) instanceType(region string, o Options) instancetype.Type {
	size, _ := parseSize(s.Name)
	memory := math.Floor(s.gibibytes()) * gibibyte
	capacity := resources.Amounts{
		corev1.ResourceCPU:              s.cpus() * 1000,
		corev1.ResourceMemory:           int64(memory - math.Ceil(memory*resources.Overhead(o.VMMemoryOverhead))),
		corev1.ResourcePods:             int64(cmp.Or(o.MaxPods, defaultPods)),
		corev1.ResourceEphemeralStorage: defaultDiskGB * 1e9,
	}
	capacity.AddDevices(corev1.ResourceName(size.gpuMaker()+".com/gpu"), s.gpus())
	return instancetype.Type{
		Name: s.Name, Labels: s.labels(size, region), Capacity: capacity.List(), Allocatable: capacity.Less(s.reserve()).List(),
		Traits: map[string]string{
			encryptionTrait:    strconv.FormatBool(s.can("EncryptionAtHostSupported")),
			trustedLaunchTrait: strconv.FormatBool(!s.can("TrustedLaunchDisabled") && strings.Contains(s.capability("HyperVGenerations"), "V2")),
		},
	}
}

// reserve is what the kubelet keeps, with the threshold of eviction.
func (s *sku) reserve() resources.Amounts {
	const evictionMebibytes = 750
	cores := tiered(float64(s.cpus()), []tier{{1, .06}, {2, .04}, {4, .02}, {math.Inf(1), .01}})
	gibibytes := tiered(s.gibibytes(), []tier{{4, .25}, {8, .2}, {16, .1}, {128, .06}, {math.Inf(1), .02}})
	return resources.Amounts{
		corev1.ResourceCPU:    int64(1000 * cores),
		corev1.ResourceMemory: (int64(1024*gibibytes) + evictionMebibytes) * mebibyte,
	}
}

// tier is the share that is kept of what lies between the tier before it and upTo.
type tier struct{ upTo, share float64 }

func tiered(total float64, tiers []tier) (kept float64) {
	from := 0.0
	for _, t := range tiers {
		// The conversion rounds the product, so that no processor fuses it with the sum.
		kept += float64(max(0, min(total, t.upTo)-from) * t.share)
		from = t.upTo
	}
	return kept
}

func (s *sku) labels(size size, region string) map[string]string {
	cpus, mebibytes := strconv.FormatInt(s.cpus(), 10), strconv.FormatInt(int64(s.gibibytes()*1024), 10)
	labels := map[string]string{
		corev1.LabelInstanceTypeStable:          s.Name,
		corev1.LabelArchStable:                  s.architecture(),
		corev1.LabelOSStable:                    string(corev1.Linux),
		corev1.LabelTopologyRegion:              region,
		aksPrefix + "sku-cpu":                   cpus,
		aksPrefix + "sku-memory":                mebibytes,
		labelPrefix + "name":                    s.Name,
		labelPrefix + "family":                  size.family,
		labelPrefix + "series":                  size.series(),
		labelPrefix + "version":                 cmp.Or(size.version, "1"),
		labelPrefix + "cpu":                     cpus,
		labelPrefix + "memory":                  mebibytes,
		labelPrefix + "gpu-count":               strconv.FormatInt(s.gpus(), 10),
		labelPrefix + "networking-accelerated":  strconv.FormatBool(s.can("AcceleratedNetworkingEnabled")),
		labelPrefix + "storage-premium-capable": strconv.FormatBool(s.can("PremiumIO")),
	}
	if s.gpus() > 0 {
		labels[labelPrefix+"gpu-manufacturer"] = size.gpuMaker()
	}
	if s.gpus() > 0 && size.accelerator != "" {
		labels[labelPrefix+"gpu-name"] = size.accelerator
	}
	if disk := s.ephemeralOSGigabytes(); disk > 0 {
		labels[labelPrefix+"storage-ephemeralos-maxsize"] = strconv.FormatInt(disk, 10)
	}
	// A size that has both generations gets the later.
	for _, generation := range []string{"1", "2"} {
		if strings.Contains(s.capability("HyperVGenerations"), "V"+generation) {
			labels[machines.HyperVLabel] = generation
		}
	}
	return labels
}

// ephemeralOSGigabytes returns the size of the first local disk that can hold the operating system.
func (s *sku) ephemeralOSGigabytes() int64 {
	if !s.can("EphemeralOSDiskSupported") {
		return 0
	}
	nvme := 0.0
	if strings.Contains(s.capability("SupportedEphemeralOSDiskPlacements"), "NvmeDisk") {
		nvme = s.number("NvmeDiskSizeInMiB", math.MaxInt32) * mebibyte
	}
	return int64(cmp.Or(nvme, s.number("CachedDiskBytes", 1<<53), s.number("MaxResourceVolumeMB", math.MaxInt32)*mebibyte) / 1e9)
}

package ec2

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30

	memoryPerPod      = 11 * mebibyte
	baseMemoryReserve = 255 * mebibyte
	memoryThreshold   = 100 * mebibyte

	// fixedPods is the default of Windows, and the most that EKS Auto Mode runs.
	fixedPods = 110

	efaResource     corev1.ResourceName = "vpc.amazonaws.com/efa"
	addressResource corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
)

// settings turn a machine into a node. They come from [Options] or from a node class.
type settings struct {
	family   amiFamily
	autoMode bool
	// disk is in bytes, and 0 for the family's default.
	disk  int64
	raid0 bool
	// maxPods is nil for the family's default.
	maxPods     *int64
	podsPerCore int64
	interfaces  []networkInterface

	kubeReserved, systemReserved, evictionHard resources.Amounts
	evictionPercent                            map[corev1.ResourceName]float64
}

type networkInterface struct {
	NetworkCardIndex, DeviceIndex int32
	InterfaceType                 string
}

// efaOnly counts the interfaces without addresses: all of them, and those of the first card.
func (s *settings) efaOnly() (all, onFirstCard int64) {
	for _, i := range s.interfaces {
		if i.InterfaceType != "efa-only" {
			continue
		}
		all++
		if i.NetworkCardIndex == 0 {
			onFirstCard++
		}
	}
	return all, onFirstCard
}

// apply gives a type, which has its cpu, memory and devices, all that the settings decide.
func (s *settings) apply(t *instancetype.Type) {
	h, capacity := hardware{t}, resources.Of(t.Capacity)
	efas, withheld := s.efaOnly()
	capacity[corev1.ResourceEphemeralStorage] = s.storage(h)
	capacity[corev1.ResourcePods] = s.pods(h, withheld, capacity[corev1.ResourceCPU]/1000)
	if s.interfaces != nil {
		delete(capacity, efaResource)
		capacity.AddDevices(efaResource, efas)
	}
	if s.family.windows() && h.hasTraits() {
		capacity[addressResource] = max(0, h.trait(addressesTrait)-1)
	}
	reservedPods := capacity[corev1.ResourcePods]
	if s.family.reservesByInterfaces {
		reservedPods = h.podsByInterfaces(withheld)
	}
	t.Capacity, t.Allocatable = capacity.List(), s.allocatable(capacity, reservedPods).List()
	s.applyImage(t)
}

func (s *settings) storage(h hardware) int64 {
	disk, store := cmp.Or(s.disk, s.family.size), h.instanceStore()
	// Auto Mode takes the local disks whenever they are larger than what was asked for.
	if s.raid0 && store > 0 || s.autoMode && store > disk {
		return store
	}
	return disk
}

func (s *settings) pods(h hardware, withheld, cores int64) int64 {
	pods := h.podsByInterfaces(withheld + h.trait(reservedENIsTrait))
	switch {
	case s.maxPods != nil:
		pods = *s.maxPods
	case s.family.windows():
		pods = fixedPods
	case s.autoMode:
		pods = min(pods, fixedPods)
	}
	if s.podsPerCore > 0 && !s.family.ignoresPodsPerCore {
		pods = min(pods, s.podsPerCore*min(cores, math.MaxInt32))
	}
	return pods
}

func (s *settings) allocatable(capacity resources.Amounts, reservedPods int64) resources.Amounts {
	kubeReserved := resources.Amounts{
		corev1.ResourceCPU:              reservedMillicores(capacity[corev1.ResourceCPU]),
		corev1.ResourceMemory:           min(reservedPods, math.MaxInt32)*memoryPerPod + baseMemoryReserve,
		corev1.ResourceEphemeralStorage: gibibyte,
	}
	thresholds := resources.Amounts{
		corev1.ResourceMemory:           memoryThreshold,
		corev1.ResourceEphemeralStorage: (capacity[corev1.ResourceEphemeralStorage]-1)/10 + 1,
	}
	for name, percent := range s.evictionPercent {
		// To the kubelet, 100% turns a threshold off.
		thresholds[name] = int64(math.Ceil(float64(capacity[name]) / 100 * math.Mod(percent, 100)))
	}
	return capacity.Less(kubeReserved.With(s.kubeReserved), thresholds.With(s.evictionHard), s.systemReserved)
}

// applyImage sets the labels that come with the family, and takes off sale a type that cannot run it.
func (s *settings) applyImage(t *instancetype.Type) {
	if t.Labels == nil {
		t.Labels = map[string]string{}
	}
	if t.Traits[unfitForTrait] != "" {
		resumeSale(t)
	}
	if s.family.windows() {
		t.Labels[corev1.LabelOSStable], t.Labels[corev1.LabelWindowsBuild] = string(corev1.Windows), s.family.windowsBuild
	}
	if s.family.name == al2023 && strings.HasPrefix(t.Name, "a1.") || s.family.windows() && t.Labels[corev1.LabelArchStable] == "arm64" {
		endSale(t)
		if t.Traits != nil {
			t.Traits[unfitForTrait] = s.family.name
		}
	}
}

func endSale(t *instancetype.Type) {
	for i := range t.Offerings {
		t.Offerings[i].Available = false
	}
}

// resumeSale puts back on sale what was off only because of the image that the catalog was made for.
func resumeSale(t *instancetype.Type) {
	delete(t.Traits, unfitForTrait)
	priced := slices.ContainsFunc(t.Offerings, func(o instancetype.Offering) bool { return !o.PriceUnknown })
	for i := range t.Offerings {
		t.Offerings[i].Available = !priced || !t.Offerings[i].PriceUnknown
	}
}

// reservedMillicores takes 6% of the first core, 1% of the second, 0.5% of the next two and 0.25%
// of the others.
func reservedMillicores(millicores int64) int64 {
	between := func(from, to int64) int64 { return max(0, min(millicores, to)-from) }
	return between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, math.MaxInt64)/400
}

// evictionSignals are the two of the kubelet's signals that Karpenter counts.
var evictionSignals = map[corev1.ResourceName]corev1.ResourceName{
	"memory.available": corev1.ResourceMemory,
	"nodefs.available": corev1.ResourceEphemeralStorage,
}

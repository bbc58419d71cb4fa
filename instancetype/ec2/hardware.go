package ec2

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/amount"
)

// The traits of a type. docs/catalogs.md describes them.
const (
	interfacesTrait    = "interfaces"
	addressesTrait     = "addressesPerInterface"
	reservedENIsTrait  = "reservedENIs"
	cardsTrait         = "networkCards"
	efasTrait          = "efaInterfaces"
	instanceStoreTrait = "instanceStoreGB"
	featuresTrait      = "features"
	unfitForTrait      = "unfitFor"
)

// The features that a node class can ask for.
const (
	enaFeature      = "ena"
	enclavesFeature = "enclaves"
	nestedFeature   = "nested-virtualization"
)

// hardware is a type as a node class reads it. The type may lack traits, as in format 1.
type hardware struct{ *instancetype.Type }

func (h hardware) hasTraits() bool { return h.Traits[interfacesTrait] != "" }

func (h hardware) trait(name string) int64 { return count(h.Traits[name]) }

// count reads a number small enough to be multiplied with another. Anything else is 0.
func count(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int64(n)
}

func (h hardware) has(feature string) bool {
	return slices.Contains(strings.Split(h.Traits[featuresTrait], ","), feature)
}

// instanceStore returns the bytes of local disk.
func (h hardware) instanceStore() int64 {
	return max(h.trait(instanceStoreTrait), count(h.Labels[labelPrefix+"local-nvme"])) * 1e9
}

// podsByInterfaces returns how many pods get an address, when some interfaces are not for pods.
func (h hardware) podsByInterfaces(withheld int64) int64 {
	if !h.hasTraits() {
		return h.podsInReserve()
	}
	interfaces := h.trait(interfacesTrait) - withheld
	if interfaces <= 0 {
		return 0
	}
	// Each interface keeps one address, and two pods use the host's network.
	return interfaces*max(0, h.trait(addressesTrait)-1) + 2
}

// podsInReserve works back from the default memory reserve, which counts the pods that the
// interfaces allow even on a node with maxPods. With any other reserve, it takes the type's pods.
func (h hardware) podsInReserve() int64 {
	kept := amount.Of(corev1.ResourceMemory, *h.Capacity.Memory()) - amount.Of(corev1.ResourceMemory, *h.Allocatable.Memory())
	forPods := kept - baseMemoryReserve - memoryThreshold
	if forPods > 0 && forPods%memoryPerPod == 0 {
		return forPods / memoryPerPod
	}
	return amount.Of(corev1.ResourcePods, *h.Capacity.Pods())
}

// cardInterfaces returns how many interfaces a network card takes, which is 0 if there is no such card.
func (h hardware) cardInterfaces(card int32) int64 {
	cards := strings.Split(h.Traits[cardsTrait], ",")
	if card < 0 || int(card) >= len(cards) {
		return 0
	}
	return count(cards[card])
}

package release

// Gate is a feature gate that some rule of this library follows.
type Gate uint8

// The gates that are modelled, under Kubernetes' names. A new one goes at the end, so that no value changes.
const (
	DRAAdminAccess Gate = iota
	DRAConsumableCapacity
	DRADeviceBindingConditions
	DRADeviceTaintRules
	DRADeviceTaints
	DRAExtendedResource
	DRAFractionalCapacityRange
	DRAPartitionableDevices
	DRAPrioritizedList
	InPlacePodLevelResourcesVerticalScaling
	MaxUnavailableStatefulSet
	NodeDeclaredFeatures
	PodLevelResourcesFixDefaulting
	PodLevelResourcesFixKubeletQOSClass
	PodTopologyLabelsAdmission
	StorageCapacityScoring
	TaintTolerationComparisonOperators
	VolumeAttributesClass
	VolumeLimitScaling
	PodLevelResources
	InPlacePodVerticalScaling
	MatchLabelKeysInPodTopologySpreadSelectorMerge
	GenericWorkload
)

// modelled has each Gate's name, and the first version in which it is on by default, if any.
var modelled = [...]struct {
	name string
	on   int
}{
	DRAAdminAccess:                          {"DRAAdminAccess", 34},
	DRAConsumableCapacity:                   {"DRAConsumableCapacity", 36},
	DRADeviceBindingConditions:              {"DRADeviceBindingConditions", 36},
	DRADeviceTaintRules:                     {"DRADeviceTaintRules", 37},
	DRADeviceTaints:                         {"DRADeviceTaints", 36},
	DRAExtendedResource:                     {"DRAExtendedResource", 36},
	DRAFractionalCapacityRange:              {"DRAFractionalCapacityRange", 37},
	DRAPartitionableDevices:                 {"DRAPartitionableDevices", 36},
	DRAPrioritizedList:                      {"DRAPrioritizedList", 34},
	InPlacePodLevelResourcesVerticalScaling: {"InPlacePodLevelResourcesVerticalScaling", 36},
	MaxUnavailableStatefulSet:               {"MaxUnavailableStatefulSet", 37},
	NodeDeclaredFeatures:                    {"NodeDeclaredFeatures", 36},
	PodLevelResourcesFixDefaulting:          {"PodLevelResourcesFixDefaulting", 37},
	PodLevelResourcesFixKubeletQOSClass:     {"PodLevelResourcesFixKubeletQOSClass", 37},
	PodTopologyLabelsAdmission:              {"PodTopologyLabelsAdmission", 35},
	StorageCapacityScoring:                  {"StorageCapacityScoring", 37},
	TaintTolerationComparisonOperators:      {"TaintTolerationComparisonOperators", never},
	VolumeAttributesClass:                   {"VolumeAttributesClass", 34},
	VolumeLimitScaling:                      {"VolumeLimitScaling", 37},
	PodLevelResources:                       {"PodLevelResources", 34},
	GenericWorkload:                         {"GenericWorkload", never},
	InPlacePodVerticalScaling:               {"InPlacePodVerticalScaling", 33},

	MatchLabelKeysInPodTopologySpreadSelectorMerge: {"MatchLabelKeysInPodTopologySpreadSelectorMerge", 34},
}

const never = newest + 1

// String returns the gate's name.
func (g Gate) String() string {
	if int(g) >= len(modelled) {
		return ""
	}
	return modelled[g].name
}

package ec2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/api/amount"
)

const (
	ec2Kind      = "EC2NodeClass"
	autoModeKind = "NodeClass"

	autoModeDisk = "80Gi"
)

// knownFields are those of either kind of class that are read here, or that do not bear on which pods a node takes.
const knownFields = `amiFamily amiSelectorTerms blockDeviceMappings instanceStorePolicy networkInterfaces enclaveOptions.enabled
	cpuOptions.nestedVirtualization connectionTracking placementGroupSelector capacityReservationSelectorTerms ephemeralStorage
	kubelet.maxPods kubelet.podsPerCore kubelet.kubeReserved kubelet.systemReserved kubelet.evictionHard

	subnetSelectorTerms securityGroupSelectorTerms associatePublicIPAddress ipPrefixCount userData role instanceProfile tags
	detailedMonitoring metadataOptions context podSubnetSelectorTerms podSecurityGroupSelectorTerms snatPolicy networkPolicy
	networkPolicyEventLogs certificateBundles kubelet.clusterDNS kubelet.evictionSoft kubelet.evictionSoftGracePeriod
	kubelet.evictionMaxPodGracePeriod kubelet.imageGCHighThresholdPercent kubelet.imageGCLowThresholdPercent kubelet.cpuCFSQuota
	kubelet.containerLogMaxSize kubelet.containerLogMaxFiles kubelet.registryPullQPS kubelet.registryBurst kubelet.serializeImagePulls`

// classObject is the part of an EC2NodeClass, or of Auto Mode's NodeClass, that shapes a node.
type classObject struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		AMIFamily        string
		AMISelectorTerms []struct{ Alias string }
		Kubelet          struct {
			MaxPods                                    jsonfile.Scalar
			PodsPerCore                                int32
			KubeReserved, SystemReserved, EvictionHard map[corev1.ResourceName]jsonfile.Scalar
		}
		BlockDeviceMappings []blockDeviceMapping
		InstanceStorePolicy string
		EphemeralStorage    struct{ Size jsonfile.Scalar } // Auto Mode's
		NetworkInterfaces   []networkInterface

		EnclaveOptions                             struct{ Enabled bool }
		CPUOptions                                 struct{ NestedVirtualization string }
		ConnectionTracking, PlacementGroupSelector *json.RawMessage
		CapacityReservationSelectorTerms           []struct{ ID string }
	}
	Status struct {
		Subnets []struct{ Zone, ZoneID string }
		AMIs    []struct {
			Requirements []corev1.NodeSelectorRequirement
		}
		CapacityReservations []heldReservation
	}
}

type blockDeviceMapping struct {
	DeviceName string
	RootVolume bool
	EBS        struct{ VolumeSize jsonfile.Scalar }
}

// heldReservation is a reservation in a class's status, which does not say how much of it is free.
type heldReservation struct {
	ID, InstanceType, AvailabilityZone, ReservationType, State string
	Interruptible                                              bool
}

func (c *nodeClass) readSettings() error {
	spec := &c.Spec
	c.settings = settings{
		autoMode: c.Kind == autoModeKind, raid0: spec.InstanceStorePolicy == "RAID0",
		podsPerCore: int64(spec.Kubelet.PodsPerCore), interfaces: spec.NetworkInterfaces,
		kubeReserved: c.readReserve("kubeReserved", spec.Kubelet.KubeReserved), systemReserved: c.readReserve("systemReserved", spec.Kubelet.SystemReserved),
	}
	if err := c.readFamily(); err != nil {
		return err
	}
	return cmp.Or(c.readMaxPods(), c.readDisk(), c.readEviction())
}

func (c *nodeClass) readFamily() (err error) {
	field, name := "spec.amiFamily", c.Spec.AMIFamily
	for i, term := range c.Spec.AMISelectorTerms {
		if name == "" && term.Alias != "" {
			field = fmt.Sprintf("spec.amiSelectorTerms[%d].alias", i)
			name, _, _ = strings.Cut(term.Alias, "@")
		}
	}
	if c.autoMode {
		name = bottlerocket
	}
	c.family, err = familyNamed(cmp.Or(name, customFamily))
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

func (c *nodeClass) readMaxPods() error {
	const field = "spec.kubelet.maxPods"
	text := string(c.Spec.Kubelet.MaxPods)
	switch pods, err := strconv.ParseInt(text, 10, 32); {
	case text == "":
	case err != nil:
		c.leaveOut(field, "an expression for maxPods")
	case pods < 0:
		return fmt.Errorf("%s: must not be negative", field)
	default:
		c.maxPods = &pods
	}
	return nil
}

func (c *nodeClass) readReserve(name string, texts map[corev1.ResourceName]jsonfile.Scalar) resources.Amounts {
	reserve := resources.Amounts{}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		q, err := amount.Parse(string(texts[key]))
		if err != nil { // Karpenter reads it as CEL
			c.leaveOut(fmt.Sprintf("spec.kubelet.%s[%s]", name, key), "an expression in "+name)
			continue
		}
		reserve[key] = amount.Of(key, q)
	}
	return reserve
}

func (c *nodeClass) readEviction() error {
	c.evictionHard, c.evictionPercent = resources.Amounts{}, map[corev1.ResourceName]float64{}
	for _, signal := range slices.Sorted(maps.Keys(evictionSignals)) {
		name, text := evictionSignals[signal], string(c.Spec.Kubelet.EvictionHard[signal])
		number, isShare := strings.CutSuffix(text, "%")
		percent, percentErr := strconv.ParseFloat(number, 64)
		q, quantityErr := amount.Parse(text)
		switch {
		case text == "":
		case isShare && percentErr == nil && isPercentage(percent):
			c.evictionPercent[name] = percent
		case quantityErr == nil:
			c.evictionHard[name] = amount.Of(name, q)
		default:
			return fmt.Errorf("spec.kubelet.evictionHard[%s]: %.40q must be a quantity, or from 0%% to 100%%", signal, text)
		}
	}
	return nil
}

func (c *nodeClass) readDisk() error {
	field, size := c.diskSize()
	if size == "" {
		return nil
	}
	q, err := amount.Parse(string(size))
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	c.disk = amount.Of(corev1.ResourceEphemeralStorage, q)
	return nil
}

// diskSize finds the volume behind ephemeral storage: the one marked as root, else the family's device.
func (c *nodeClass) diskSize() (field string, size jsonfile.Scalar) {
	if c.autoMode {
		return "spec.ephemeralStorage.size", cmp.Or(c.Spec.EphemeralStorage.Size, autoModeDisk)
	}
	mappings := c.Spec.BlockDeviceMappings
	root := slices.IndexFunc(mappings, func(m blockDeviceMapping) bool { return m.RootVolume })
	device := len(mappings) - 1
	if c.family.device != "" {
		device = slices.IndexFunc(mappings, func(m blockDeviceMapping) bool { return m.DeviceName == c.family.device })
	}
	for _, i := range []int{root, device} {
		if i >= 0 && mappings[i].EBS.VolumeSize != "" {
			return fmt.Sprintf("spec.blockDeviceMappings[%d].ebs.volumeSize", i), mappings[i].EBS.VolumeSize
		}
	}
	return "", ""
}

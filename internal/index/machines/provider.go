package machines

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Provider is the Karpenter provider whose labels an index follows.
type Provider uint8

// The providers. AutoMode is EKS Auto Mode, which sells EC2's types under labels of its own.
const (
	NoProvider Provider = iota
	AWS
	AutoMode
	Azure
)

// The domains of the providers' labels. Each is also the API group of that provider's node class.
const (
	AWSDomain      = "karpenter.k8s.aws"
	AutoModeDomain = "eks.amazonaws.com"
	AzureDomain    = "karpenter.azure.com"
)

// The labels that an offering stands for on every cloud, and AWS's name for a zone.
const (
	ZoneLabel         = corev1.LabelTopologyZone
	CapacityTypeLabel = "karpenter.sh/capacity-type"
	ZoneIDLabel       = "topology.k8s.aws/zone-id"
)

// TenancyLabel is named like a trait of a type, but every type can have either of its values.
const TenancyLabel = AWSDomain + "/instance-tenancy"

// HyperVLabel has the later generation on a type that can run both.
const HyperVLabel = AzureDomain + "/sku-hyperv-generation"

// OSSKULabel names the family of a node's image on AKS.
const OSSKULabel = "kubernetes.azure.com/os-sku"

// RegionalZone is Azure's zone of a machine that is in none.
const RegionalZone = "0"

// ProviderOf returns the provider whose types a label describes, if any.
func ProviderOf(key string) Provider {
	switch {
	case key == TenancyLabel:
		return NoProvider
	case strings.HasPrefix(key, AWSDomain+"/instance-"):
		return AWS
	case strings.HasPrefix(key, AutoModeDomain+"/instance-"):
		return AutoMode
	case strings.HasPrefix(key, AzureDomain+"/sku-"), strings.HasPrefix(key, "kubernetes.azure.com/sku-"):
		return Azure
	}
	return NoProvider
}

// providerOf returns the one provider whose labels the types have, if there is just one.
func providerOf(labels *postings.Table) Provider {
	found := NoProvider
	for key := range labels.Keys {
		switch p := ProviderOf(key); {
		case found == NoProvider:
			found = p
		case p != NoProvider && p != found:
			return NoProvider
		}
	}
	return found
}

// offeringLabel is a label that a node gets from its offering, not from its type.
type offeringLabel struct {
	key  string
	read func(*Offering) (value string, present bool)
}

func unlessEmpty(value string) (string, bool) { return value, value != "" }

func zone(o *Offering) (string, bool)            { return unlessEmpty(o.Zone) }
func capacityType(o *Offering) (string, bool)    { return unlessEmpty(o.CapacityType) }
func zoneID(o *Offering) (string, bool)          { return unlessEmpty(o.ZoneID) }
func reservationID(o *Offering) (string, bool)   { return unlessEmpty(o.ReservationID) }
func reservationType(o *Offering) (string, bool) { return unlessEmpty(o.ReservationType) }

func interruptible(o *Offering) (string, bool) {
	return strconv.FormatBool(o.Interruptible), o.ReservationID != ""
}

func azureDiskZone(o *Offering) (string, bool) {
	if o.Zone == RegionalZone {
		return "", true
	}
	return zone(o)
}

func azurePriority(o *Offering) (string, bool) {
	if o.CapacityType == "spot" {
		return "spot", true
	}
	return "regular", true
}

func azurePlacementScope(o *Offering) (string, bool) {
	if o.Zone == RegionalZone {
		return "regional", true
	}
	return "zonal", o.Zone != ""
}

// ReservationLabel returns the label that holds the ID of a node's capacity reservation.
func (x *Index) ReservationLabel() string { return x.reservationPrefix() + "id" }

func (x *Index) reservationPrefix() string {
	if x.provider == AutoMode {
		return AutoModeDomain + "/capacity-reservation-"
	}
	return AWSDomain + "/capacity-reservation-"
}

// providerLabels returns the labels of offerings beside zone and capacity type. One that the types
// have stays theirs.
func (x *Index) providerLabels() []offeringLabel {
	var labels []offeringLabel
	hasIDs := slices.ContainsFunc(x.markets, func(m market) bool { return m.ZoneID != "" || m.ReservationID != "" })
	if x.provider == AWS || x.provider == AutoMode || hasIDs {
		prefix := x.reservationPrefix()
		labels = []offeringLabel{
			{ZoneIDLabel, zoneID}, {prefix + "id", reservationID}, {prefix + "type", reservationType}, {prefix + "interruptible", interruptible},
		}
	}
	switch x.provider {
	case AWS:
		labels = append(labels, offeringLabel{"topology.ebs.csi.aws.com/zone", zone})
	case AutoMode:
		labels = append(labels, offeringLabel{"topology.ebs.csi.eks.amazonaws.com/zone", zone})
	case Azure:
		labels = append(labels,
			offeringLabel{"topology.disk.csi.azure.com/zone", azureDiskZone},
			offeringLabel{"kubernetes.azure.com/priority", azurePriority},
			offeringLabel{"kubernetes.azure.com/scalesetpriority", azurePriority},
			offeringLabel{AzureDomain + "/placement-scope", azurePlacementScope})
	}
	return slices.DeleteFunc(labels, func(l offeringLabel) bool { return x.onTypes(l.key) })
}

// Provider returns the provider that the types' labels show, or that [Index.For] was given.
func (x *Index) Provider() Provider { return x.provider }

// For returns the same types and offerings as one provider labels its nodes.
func (x *Index) For(p Provider) *Index {
	view := *x
	view.provider = p
	view.offeringLabels = view.providerLabels()
	return &view
}

// Ordinary returns the types that are not bare metal, and have no GPU or other accelerator. AWS launches
// another only if none of these would do.
func (x *Index) Ordinary() postings.Bits {
	accelerators := []corev1.ResourceName{"nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"}
	ordinary := postings.NewBits(x.Len())
	for t, m := range x.machines {
		if !strings.Contains(m.Labels[AWSDomain+"/instance-size"], "metal") &&
			!slices.ContainsFunc(accelerators, func(name corev1.ResourceName) bool { return x.Column(name).CapacityOf(t) > 0 }) {
			ordinary.Add(t)
		}
	}
	return ordinary
}

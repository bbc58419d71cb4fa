// Package intree reads the volumes of the built-in plugins as the CSI drivers that took them over,
// as csi-translation-lib does for the scheduler. It has the five plugins that the scheduler migrates.
package intree

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Plugin is a built-in volume plugin. The zero value is none.
type Plugin uint8

// The plugins.
const (
	awsEBS Plugin = iota + 1
	gcePD
	azureDisk
	cinder
	portworx
)

var plugins = [...]struct{ name, driver, zoneKey string }{
	awsEBS:    {"kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"},
	gcePD:     {"kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"},
	azureDisk: {"kubernetes.io/azure-disk", "disk.csi.azure.com", ""},
	cinder:    {"kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"},
	portworx:  {"kubernetes.io/portworx-volume", "pxd.portworx.com", ""},
}

// Named returns the plugin that a class's provisioner names, if any.
func Named(provisioner string) Plugin {
	for p := awsEBS; p <= portworx; p++ {
		if plugins[p].name == provisioner {
			return p
		}
	}
	return 0
}

// Driver returns the CSI driver that replaces the plugin.
func (p Plugin) Driver() string { return plugins[p].driver }

// OptsIn reports whether, up to 1.35, its disks count against a limit only where it is [Migrated].
func (p Plugin) OptsIn() bool { return p == portworx }

// Migrated returns the plugins that a node's kubelet says that it leaves to their drivers.
func Migrated(node *storagev1.CSINode) (migrated []Plugin) {
	for name := range strings.SplitSeq(node.Annotations[corev1.MigratedPluginsAnnotationKey], ",") {
		if p := Named(name); p != 0 {
			migrated = append(migrated, p)
		}
	}
	return migrated
}

// Of returns the plugin of a persistent volume, and the handle by which its driver knows the disk.
func Of(pv *corev1.PersistentVolume) (p Plugin, handle string) {
	switch s := &pv.Spec; {
	case s.GCEPersistentDisk != nil:
		zones := cmp.Or(pv.Labels[corev1.LabelFailureDomainBetaZone], pv.Labels[corev1.LabelTopologyZone])
		return gcePD, gceHandle(s.GCEPersistentDisk.PDName, zones)
	case s.Cinder != nil:
		return cinder, s.Cinder.VolumeID
	default:
		return Inline(&corev1.VolumeSource{AWSElasticBlockStore: s.AWSElasticBlockStore, AzureDisk: s.AzureDisk, PortworxVolume: s.PortworxVolume})
	}
}

// Inline is [Of] for a volume that is written into a pod.
func Inline(s *corev1.VolumeSource) (p Plugin, handle string) {
	switch {
	case s.AWSElasticBlockStore != nil:
		return awsEBS, ebsHandle(s.AWSElasticBlockStore.VolumeID)
	case s.GCEPersistentDisk != nil:
		return gcePD, gceHandle(s.GCEPersistentDisk.PDName, "")
	case s.AzureDisk != nil:
		return azureDisk, s.AzureDisk.DataDiskURI
	case s.Cinder != nil:
		return cinder, s.Cinder.VolumeID
	case s.PortworxVolume != nil:
		return portworx, s.PortworxVolume.VolumeID
	}
	return 0, ""
}

// ebsHandle reads vol-ID, or aws://ZONE/vol-ID.
func ebsHandle(id string) string {
	rest, isURL := strings.CutPrefix(id, "aws://")
	if !isURL {
		return id
	}
	_, path, _ := strings.Cut(rest, "/")
	return strings.Trim(path, "/")
}

// ZoneSeparator joins the zones in the label of a volume that is in several.
const ZoneSeparator = "__"

func gceHandle(disk, zones string) string {
	place := "zones/" + cmp.Or(zones, "UNSPECIFIED")
	if zone, _, regional := strings.Cut(zones, ZoneSeparator); regional {
		place = "regions/" + zone[:max(strings.LastIndex(zone, "-"), 0)]
	}
	return "projects/UNSPECIFIED/" + place + "/disks/" + disk
}

// NodeAffinity returns the node affinity that a volume has on nodes that migrated its plugin: its
// zones move to the driver's own label. It reports false if migration changes nothing.
func NodeAffinity(pv *corev1.PersistentVolume) (required *corev1.NodeSelector, differs bool) {
	p, _ := Of(pv)
	driverZone := plugins[p].zoneKey
	if driverZone == "" {
		return nil, false
	}
	if pv.Spec.NodeAffinity != nil {
		required = pv.Spec.NodeAffinity.Required.DeepCopy()
	}
	zoneKey := zoneKeyOf(required, pv.Labels)
	if !rename(required, zoneKey, driverZone) {
		required = withZones(required, driverZone, pv.Labels[zoneKey])
	}
	if zoneKey == corev1.LabelFailureDomainBetaZone {
		rename(required, corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion)
	}
	return required, true
}

// zoneKeyOf prefers what the affinity uses to what the labels do, and then the stable key.
func zoneKeyOf(required *corev1.NodeSelector, labels map[string]string) string {
	const stable, beta = corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone
	_, hasStable := labels[stable]
	_, hasBeta := labels[beta]
	if entriesOn(required, stable) == nil && (entriesOn(required, beta) != nil || hasBeta && !hasStable) {
		return beta
	}
	return stable
}

func entriesOn(required *corev1.NodeSelector, key string) (entries []*corev1.NodeSelectorRequirement) {
	if required == nil {
		return nil
	}
	for _, term := range required.NodeSelectorTerms {
		for i := range term.MatchExpressions {
			if term.MatchExpressions[i].Key == key {
				entries = append(entries, &term.MatchExpressions[i])
			}
		}
	}
	return entries
}

// rename moves all entries on a key to another, if any of them has a value.
func rename(required *corev1.NodeSelector, from, to string) (renamed bool) {
	entries := entriesOn(required, from)
	if !slices.ContainsFunc(entries, func(e *corev1.NodeSelectorRequirement) bool { return len(e.Values) > 0 }) {
		return false
	}
	for _, e := range entries {
		e.Key = to
	}
	return true
}

func withZones(required *corev1.NodeSelector, key, label string) *corev1.NodeSelector {
	zones := slices.DeleteFunc(strings.Split(label, ZoneSeparator), func(zone string) bool { return zone == "" })
	if len(zones) == 0 {
		return required
	}
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		required = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: zones})
	}
	return required
}

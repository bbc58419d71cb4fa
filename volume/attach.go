package volume

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubematch/kubematch/internal/api/intree"
)

// Attachment is a disk as a node's attach limit counts it. Equal ones count once.
//
// The in-tree volumes of EBS, GCE PD, Azure Disk, Cinder and Portworx count under the CSI driver
// that they were migrated to. Up to 1.35 the scheduler counts a Portworx volume only if the CSINode
// says that it is migrated, as a kubelet does by default.
type Attachment struct {
	Driver string `json:"driver"`
	Handle string `json:"handle"`
}

// AttachmentOf returns what a persistent volume counts as. Others than CSI and migrated ones do not.
func AttachmentOf(pv *corev1.PersistentVolume) (a Attachment, counts bool) {
	switch {
	case pv == nil:
		return Attachment{}, false
	case pv.Spec.CSI != nil:
		return attachment(pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeHandle)
	}
	plugin, handle := intree.Of(pv)
	return attachment(plugin.Driver(), handle)
}

// InlineAttachment is [AttachmentOf] for a disk that is written into a pod. An inline CSI volume
// never counts.
func InlineAttachment(v *corev1.Volume) (a Attachment, counts bool) {
	if v == nil {
		return Attachment{}, false
	}
	plugin, handle := intree.Inline(&v.VolumeSource)
	return attachment(plugin.Driver(), handle)
}

func attachment(driver, handle string) (Attachment, bool) {
	if driver == "" || handle == "" {
		return Attachment{}, false
	}
	return Attachment{Driver: driver, Handle: handle}, true
}

// DriverName returns the driver under which a claim of this class counts until it has a volume.
func DriverName(class *storagev1.StorageClass) string {
	if class == nil {
		return ""
	}
	if plugin := intree.Named(class.Provisioner); plugin != 0 {
		return plugin.Driver()
	}
	return class.Provisioner
}

// AttachLimit returns how many volumes of a driver a node takes, if its CSINode limits them.
func AttachLimit(node *storagev1.CSINode, driver string) (count int, limited bool) {
	if node == nil {
		return 0, false
	}
	for _, d := range node.Spec.Drivers {
		if d.Name == driver && d.Allocatable != nil && d.Allocatable.Count != nil {
			return int(*d.Allocatable.Count), true
		}
	}
	return 0, false
}

package validate

import (
	"fmt"
	"maps"
	gopath "path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/podcheck"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
)

// Claim validates a new PersistentVolumeClaim, but for its size, which package limits checks.
func Claim(claim *corev1.PersistentVolumeClaim, r release.Release) Report {
	c := &checker{release: r}
	c.metadata(kinds.PersistentVolumeClaim, claim, true)
	c.claimRules(fieldpath.New("spec"), &claim.Spec)
	return c.Report
}

func (c *checker) claimSpec(at *path, spec *corev1.PersistentVolumeClaimSpec) {
	c.claimRules(at, spec)
	c.size(at.Child("resources").Key("storage"), spec.Resources.Requests)
}

func (c *checker) size(at *path, list corev1.ResourceList) {
	if size, set := list[corev1.ResourceStorage]; set {
		c.positive(at, &size)
	} else {
		c.required(at, "")
	}
}

func (c *checker) claimRules(at *path, spec *corev1.PersistentVolumeClaimSpec) {
	c.accessModes(at.Child("accessModes"), spec.AccessModes)
	if spec.Selector != nil {
		c.add(labelcheck.For(c.release).Selector(spec.Selector, at.Child("selector").Field())...)
	}
	if class := spec.StorageClassName; class != nil && *class != "" {
		c.subdomain(at.Child("storageClassName"), *class)
	}
	oneOfIfGiven(c, at.Child("volumeMode"), spec.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	if class := spec.VolumeAttributesClassName; class != nil && *class != "" && c.release.Enabled(release.VolumeAttributesClass) {
		c.subdomain(at.Child("volumeAttributesClassName"), *class)
	}
}

func (c *checker) accessModes(at *path, modes []corev1.PersistentVolumeAccessMode) {
	if len(modes) == 0 {
		c.required(at, "at least 1 access mode is required")
	}
	for _, mode := range modes {
		oneOf(c, at, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	if named := sets.New(modes...); named.Has(corev1.ReadWriteOncePod) && named.HasAny(corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce) {
		c.forbidden(at, "may not use ReadWriteOncePod with other access modes")
	}
}

func (c *checker) claim(claim, old *corev1.PersistentVolumeClaim) {
	at := fieldpath.New("spec")
	c.claimSpec(at, &claim.Spec)
	if old == nil {
		return
	}
	now, before := claim.Spec.DeepCopy(), &old.Spec
	size, was := amount.Tame(now.Resources.Requests[corev1.ResourceStorage]), amount.Tame(before.Resources.Requests[corev1.ResourceStorage])
	if amount.Compare(size, was) < 0 && amount.Compare(size, amount.Tame(old.Status.Capacity[corev1.ResourceStorage])) <= 0 {
		c.forbidden(at.Child("resources").Child("requests").Child("storage"), "a volume cannot shrink")
	}
	if before.VolumeName == "" {
		now.VolumeName = ""
	}
	if before.StorageClassName == nil {
		now.StorageClassName = nil
	}
	if !c.release.Enabled(release.VolumeAttributesClass) && before.VolumeAttributesClassName == nil {
		now.VolumeAttributesClassName = nil
	}
	if class := now.VolumeAttributesClassName; old.Status.CurrentVolumeAttributesClassName != nil && (class == nil || *class == "") &&
		!equality.Semantic.DeepEqual(class, before.VolumeAttributesClassName) {
		c.forbidden(at, "a volumeAttributesClassName that is in effect cannot be removed")
	}
	if old.Status.Phase == corev1.ClaimBound {
		resources.Put(&now.Resources.Requests, corev1.ResourceStorage, was)
		now.VolumeAttributesClassName = before.VolumeAttributesClassName
	}
	if !equality.Semantic.DeepEqual(now, before) {
		c.forbidden(at, "is immutable, but for the size and the volumeAttributesClassName of a claim that is bound")
	}
}

func (c *checker) persistentVolume(pv, old *corev1.PersistentVolume) {
	at, spec := fieldpath.New("spec"), &pv.Spec
	c.accessModes(at.Child("accessModes"), spec.AccessModes)
	c.size(at.Child("capacity"), spec.Capacity)
	if len(spec.Capacity) > 1 {
		c.add(field.NotSupported(at.Child("capacity").Field(), spec.Capacity, []string{"storage"}))
	}
	if class, here := spec.VolumeAttributesClassName, at.Child("volumeAttributesClassName"); class != nil && c.release.Enabled(release.VolumeAttributesClass) {
		c.requiredSubdomain(here, *class)
		if spec.CSI == nil {
			c.required(at.Child("csi"), "as volumeAttributesClassName is set")
		}
	}
	oneOfIfSet(c, at.Child("persistentVolumeReclaimPolicy"), spec.PersistentVolumeReclaimPolicy, "Delete", "Recycle", "Retain")
	oneOfIfGiven(c, at.Child("volumeMode"), spec.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	if spec.StorageClassName != "" {
		c.subdomain(at.Child("storageClassName"), spec.StorageClassName)
	}
	if spec.NodeAffinity != nil {
		c.add(podcheck.NodeSelector(spec.NodeAffinity.Required, at.Child("nodeAffinity").Child("required").Field(), c.release)...)
	}
	c.persistentSource(at, spec)
	if old == nil {
		return
	}
	if !equality.Semantic.DeepEqual(spec.PersistentVolumeSource, old.Spec.PersistentVolumeSource) {
		c.forbidden(at.Child("persistentvolumesource"), apivalidation.FieldImmutableErrorMsg)
	}
	if spec.VolumeAttributesClassName == nil && old.Spec.VolumeAttributesClassName != nil {
		c.forbidden(at.Child("volumeAttributesClassName"), "cannot be removed")
	}
	immutable(c, fieldpath.New("volumeMode"), spec.VolumeMode, old.Spec.VolumeMode)
	if old.Spec.NodeAffinity != nil {
		immutable(c, fieldpath.New("nodeAffinity"), spec.NodeAffinity, old.Spec.NodeAffinity)
	}
}

func (c *checker) persistentSource(at *path, spec *corev1.PersistentVolumeSpec) {
	if spec.PersistentVolumeSource != (corev1.PersistentVolumeSource{HostPath: spec.HostPath, NFS: spec.NFS, CSI: spec.CSI, Local: spec.Local}) {
		c.notChecked(at, "the fields of this type of volume")
		return
	}
	c.exactlyOne(at, "type of volume", choice{"hostPath", spec.HostPath != nil}, choice{"nfs", spec.NFS != nil}, choice{"local", spec.Local != nil}, choice{"csi", spec.CSI != nil})
	switch {
	case spec.HostPath != nil:
		c.hostPath(at.Child("hostPath"), spec.HostPath)
		if gopath.Clean(spec.HostPath.Path) == "/" && spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
			c.forbidden(at.Child("persistentVolumeReclaimPolicy"), "may not be Recycle for the root of the host")
		}
	case spec.NFS != nil:
		c.nfs(at.Child("nfs"), spec.NFS)
	case spec.CSI != nil:
		c.csi(at.Child("csi"), &corev1.CSIVolumeSource{Driver: spec.CSI.Driver})
		c.given(at.Child("csi").Child("volumeHandle"), spec.CSI.VolumeHandle)
		c.secretReference(at.Child("csi").Child("controllerPublishSecretRef"), spec.CSI.ControllerPublishSecretRef)
		c.secretReference(at.Child("csi").Child("controllerExpandSecretRef"), spec.CSI.ControllerExpandSecretRef)
		c.secretReference(at.Child("csi").Child("nodePublishSecretRef"), spec.CSI.NodePublishSecretRef)
		c.secretReference(at.Child("csi").Child("nodeExpandSecretRef"), spec.CSI.NodeExpandSecretRef)
	case spec.Local != nil:
		c.hostPath(at.Child("local"), &corev1.HostPathVolumeSource{Path: spec.Local.Path})
		if spec.NodeAffinity == nil {
			c.required(at.Child("nodeAffinity"), "as the volume is local")
		}
	}
}

func (c *checker) secretReference(at *path, ref *corev1.SecretReference) {
	if ref != nil {
		c.requiredSubdomain(at.Child("name"), ref.Name)
		c.requiredLabel(at.Child("namespace"), ref.Namespace)
	}
}

func (c *checker) allowedTopologies(at *path, terms []corev1.TopologySelectorTerm) {
	seen := sets.New("") // The server takes an empty term for a repeat.
	for i, term := range terms {
		list, keys := at.Index(i).Child("matchLabelExpressions"), sets.New[string]()
		var expressions []string
		for j, e := range term.MatchLabelExpressions {
			c.qualifiedName(list.Index(j).Child("key"), e.Key)
			unique(c, list.Index(j).Child("key"), keys, e.Key)
			if len(e.Values) == 0 {
				c.required(list.Index(j).Child("values"), "")
			}
			values := sets.New[string]()
			for k, value := range e.Values {
				unique(c, list.Index(j).Child("values").Index(k), values, value)
			}
			expressions = append(expressions, fmt.Sprintf("%s in %q", e.Key, sets.List(values)))
		}
		slices.Sort(expressions)
		unique(c, list, seen, strings.Join(expressions, ", "))
	}
}

func (c *checker) storageClass(class, old *storagev1.StorageClass) {
	if at := fieldpath.New("provisioner"); c.given(at, class.Provisioner) {
		c.qualifiedName(at, strings.ToLower(class.Provisioner))
	}
	oneOfIfGiven(c, fieldpath.New("reclaimPolicy"), class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	oneOfIfGiven(c, fieldpath.New("volumeBindingMode"), class.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	if _, set := class.Parameters[""]; set {
		c.invalid(fieldpath.New("parameters"), "", "a key must not be empty")
	}
	c.allowedTopologies(fieldpath.New("allowedTopologies"), class.AllowedTopologies)
	if old == nil {
		return
	}
	c.unchanged(
		choice{"parameters", !maps.Equal(class.Parameters, old.Parameters)}, choice{"provisioner", class.Provisioner != old.Provisioner},
		choice{"reclaimPolicy", *class.ReclaimPolicy != *old.ReclaimPolicy},
	)
	immutable(c, fieldpath.New("volumeBindingMode"), class.VolumeBindingMode, old.VolumeBindingMode)
}

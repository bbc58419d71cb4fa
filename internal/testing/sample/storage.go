package sample

import (
	"fmt"
	"math/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

const (
	diskDriver = "disk.example.com"
	lvmDriver  = "lvm.example.com"
	ebsDriver  = "ebs.csi.aws.com"
	ebsPlugin  = "kubernetes.io/aws-ebs"
	ebsZone    = "topology.ebs.csi.aws.com/zone"
)

var storageZones = []string{"z1", "z2", "z3"}

// StorageScene is a few nodes and pods with their storage. The API server takes all of it. Free
// volumes differ in size, and a node has one capacity object, so that the scheduler meets no tie.
type StorageScene struct {
	Scene
	Classes     []*storagev1.StorageClass       `json:"classes"`
	Volumes     []*corev1.PersistentVolume      `json:"volumes"`
	Claims      []*corev1.PersistentVolumeClaim `json:"claims"`
	CSINodes    []*storagev1.CSINode            `json:"csiNodes"`
	Drivers     []*storagev1.CSIDriver          `json:"drivers"`
	Capacities  []*storagev1.CSIStorageCapacity `json:"capacities"`
	Attachments []*storagev1.VolumeAttachment   `json:"attachments"`
}

// Storage draws a scene.
func Storage(r *rand.Rand) StorageScene {
	s := StorageScene{Classes: storageClasses(r), Drivers: []*storagev1.CSIDriver{
		{ObjectMeta: metav1.ObjectMeta{Name: lvmDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: pointerTo(proptest.Chance(r, 0.85))}},
	}}
	for i := range 2 + r.Intn(5) {
		s.addNode(r, fmt.Sprint("n", i))
	}
	for i := range 14 {
		s.addClaim(r, fmt.Sprint("c", i))
	}
	for i := range r.Intn(8) {
		pv := s.volume(r, fmt.Sprint("free", i), proptest.Pick(r, "local", "local", "local", "zonal"))
		pv.Spec.Capacity[corev1.ResourceStorage] = *resource.NewQuantity(pv.Spec.Capacity.Storage().Value()+int64(i)<<20, resource.BinarySI)
		pv.Status.Phase = proptest.Pick(r, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeReleased)
		s.Volumes = append(s.Volumes, pv)
	}
	for _, pv := range proptest.Some(r, 0, 3, s.Volumes...) {
		s.Attachments = append(s.Attachments, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: "to-" + pv.Name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: diskDriver, NodeName: s.someNode(r), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name}},
		})
	}
	for i := range r.Intn(8) {
		pod := s.Mounting(r, fmt.Sprint("r", i))
		pod.Spec.NodeName = s.someNode(r)
		s.Pods = append(s.Pods, pod)
	}
	return s
}

// StorageObjects returns all but the nodes and the pods.
func (s *StorageScene) StorageObjects() []runtime.Object {
	return slices.Concat(proptest.Objects(s.Classes), proptest.Objects(s.Volumes), proptest.Objects(s.Claims), proptest.Objects(s.CSINodes),
		proptest.Objects(s.Drivers), proptest.Objects(s.Capacities), proptest.Objects(s.Attachments))
}

func pointerTo[T any](value T) *T { return &value }

func (s *StorageScene) someNode(r *rand.Rand) string { return proptest.Pick(r, s.Nodes...).Name }

func storageClasses(r *rand.Rand) (classes []*storagev1.StorageClass) {
	add := func(name, provisioner string, mode storagev1.VolumeBindingMode, topologies ...corev1.TopologySelectorTerm) {
		classes = append(classes, &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode, AllowedTopologies: topologies,
		})
	}
	const wait = storagev1.VolumeBindingWaitForFirstConsumer
	add("zonal", diskDriver, wait)
	add("fenced", diskDriver, wait, corev1.TopologySelectorTerm{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
		{Key: corev1.LabelTopologyZone, Values: proptest.Some(r, 1, 2, storageZones...)},
	}})
	add("eager", diskDriver, storagev1.VolumeBindingImmediate)
	add("local", "kubernetes.io/no-provisioner", wait)
	add("lvm", lvmDriver, wait)
	add("gp2", ebsPlugin, wait)
	return classes
}

func (s *StorageScene) addNode(r *rand.Rand, name string) {
	labels, zone := map[string]string{corev1.LabelHostname: name}, proptest.Pick(r, storageZones...)
	for _, key := range []string{corev1.LabelTopologyZone, ebsZone, corev1.LabelFailureDomainBetaZone} {
		if proptest.Chance(r, 0.8) != (key == corev1.LabelFailureDomainBetaZone) {
			labels[key] = zone
		}
	}
	s.Nodes = append(s.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		corev1.ResourceCPU: oneAmount(r, "2", "8"), corev1.ResourceMemory: oneAmount(r, "16Gi"), corev1.ResourcePods: oneAmount(r, "20"),
	}}})
	if proptest.Chance(r, 0.9) {
		csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{}}}
		if proptest.Chance(r, 0.7) {
			csiNode.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: ebsPlugin}
		}
		for _, driver := range proptest.Some(r, 2, 3, diskDriver, lvmDriver, ebsDriver) {
			limit := proptest.Pick(r, nil, &storagev1.VolumeNodeResources{Count: pointerTo(r.Int31n(4))}, &storagev1.VolumeNodeResources{Count: pointerTo(1 + r.Int31n(4))})
			csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, NodeID: name, Allocatable: limit})
		}
		s.CSINodes = append(s.CSINodes, csiNode)
	}
	if proptest.Chance(r, 0.8) {
		s.Capacities = append(s.Capacities, &storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}, StorageClassName: "lvm",
			NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: name}},
			Capacity:     pointerTo(oneAmount(r, "0", "5Gi", "12Gi", "100Gi")), MaximumVolumeSize: proptest.Pick(r, nil, nil, pointerTo(oneAmount(r, "5Gi"))),
		})
	}
}

func accessModes(r *rand.Rand) []corev1.PersistentVolumeAccessMode {
	type modes = []corev1.PersistentVolumeAccessMode
	once := modes{corev1.ReadWriteOnce}
	return slices.Clone(proptest.Pick(r, once, once, once, once, once, modes{corev1.ReadWriteOncePod}, modes{corev1.ReadWriteOnce, corev1.ReadOnlyMany}))
}

func (s *StorageScene) volume(r *rand.Rand, name, class string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": proptest.Pick(r, "fast", "slow")}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class, AccessModes: accessModes(r), Capacity: corev1.ResourceList{corev1.ResourceStorage: oneAmount(r, "1Gi", "10G", "10Gi", "50Gi")},
		},
	}
	key, values := corev1.LabelTopologyZone, proptest.Some(r, 1, 2, storageZones...)
	switch class {
	case "local":
		pv.Spec.Local, key, values = &corev1.LocalVolumeSource{Path: "/mnt/" + name}, corev1.LabelHostname, []string{s.someNode(r)}
	case "lvm":
		pv.Spec.CSI, key, values = &corev1.CSIPersistentVolumeSource{Driver: lvmDriver, VolumeHandle: name}, corev1.LabelHostname, []string{s.someNode(r)}
	case "gp2":
		pv.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: proptest.Pick(r, "", "aws://z1/") + fmt.Sprint("vol-", r.Intn(3))}
	default:
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: name}
	}
	if key != corev1.LabelHostname && proptest.Chance(r, 0.4) {
		pv.Labels[proptest.Pick(r, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)] = proptest.Pick(r, "z1", "z2", "z2__z3")
		return pv
	}
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}},
	}}}
	return pv
}

func (s *StorageScene) addClaim(r *rand.Rand, name string) {
	class := proptest.Pick(r, "zonal", "zonal", "fenced", "local", "local", "lvm", "lvm", "gp2")
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class, AccessModes: accessModes(r), Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceStorage: oneAmount(r, "1Gi", "1Gi", "5Gi", "10Gi")},
		}},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	s.Claims = append(s.Claims, claim)
	own := s.volume(r, "pv-"+name, class)
	own.Spec.ClaimRef, own.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: name}, corev1.VolumeAvailable
	switch state := r.Intn(40); {
	case state < 20:
		claim.Annotations, claim.Spec.VolumeName = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}, own.Name
		claim.Status.Phase, own.Status.Phase = corev1.ClaimBound, corev1.VolumeBound
		if state > 0 {
			s.Volumes = append(s.Volumes, own)
		} else if proptest.Chance(r, 0.5) {
			claim.Status.Phase = corev1.ClaimLost
		}
	case state < 23:
		s.Volumes = append(s.Volumes, own)
	case state < 25:
		claim.Annotations = map[string]string{"volume.kubernetes.io/selected-node": s.someNode(r)}
	case state < 27:
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "fast"}}
	case state < 28:
		claim.Spec.VolumeMode = pointerTo(corev1.PersistentVolumeBlock)
	case state < 29:
		class = proptest.Pick(r, "", "missing", "eager")
	}
}

// Mounting draws a pod that mounts some of the scene's claims, and perhaps a disk of its own.
func (s *StorageScene) Mounting(r *rand.Rand, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}, Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: oneAmount(r, "100m", "100m", "500m")}}},
	}}}
	mount := func(source corev1.VolumeSource) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", len(pod.Spec.Volumes)), VolumeSource: source})
	}
	for _, claim := range proptest.Some(r, 1, proptest.Pick(r, 1, 3), s.Claims...) {
		mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}})
	}
	switch readOnly := proptest.Chance(r, 0.5); r.Intn(30) {
	case 0:
		mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "absent"}})
	case 1, 2, 3:
		mount(corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: fmt.Sprint("vol-", r.Intn(2)), ReadOnly: readOnly}})
	case 4, 5:
		mount(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{TargetPortal: "192.0.2.9", IQN: "iqn.2001-04.com.example:a", ReadOnly: readOnly}})
	case 6, 7:
		mount(corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: "disk", ReadOnly: readOnly}})
	case 8, 9:
		mount(corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: proptest.Some(r, 1, 2, "a", "b", "c"), RBDPool: "rbd", RBDImage: "image", ReadOnly: readOnly}})
	}
	return pod
}

// Doubt changes some of the claims and volumes in ways that matter only to whether they match.
func (s *StorageScene) Doubt(r *rand.Rand) {
	for _, pv := range s.Volumes {
		switch r.Intn(16) {
		case 0:
			pv.DeletionTimestamp = &metav1.Time{}
		case 1:
			pv.Spec.VolumeAttributesClassName = pointerTo("gold")
		case 2:
			pv.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: proptest.Pick(r, "", "local")}
		case 3:
			pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: proptest.Pick(r, s.Claims...).Name}
		case 4:
			pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: proptest.Pick(r, s.Claims...).Name, UID: "earlier"}
		case 5:
			pv.Spec.VolumeMode = pointerTo(proptest.Pick(r, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem))
		case 6:
			pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: proptest.Pick(r, nil, &corev1.NodeSelector{}, &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"n0"}}}}},
			})}
		case 7, 8, 9:
			pv.Spec.ClaimRef, pv.Status.Phase = nil, corev1.VolumeAvailable
		}
	}
	for _, claim := range s.Claims {
		switch r.Intn(20) {
		case 0:
			claim.Spec.VolumeAttributesClassName = pointerTo("gold")
		case 1:
			claim.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "local"}
		case 2:
			claim.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "In"}}}
		case 3:
			claim.Spec.StorageClassName, claim.UID = nil, "earlier"
		}
	}
}

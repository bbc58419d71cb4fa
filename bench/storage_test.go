package bench_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

const (
	diskDriver     = "disk.example.com"
	storageNodes   = 5000
	storageVolumes = 20_000
)

func withClaim(pod *corev1.Pod, claim string) *corev1.Pod {
	pod = pod.DeepCopy()
	pt.Mounts(claim)(pod)
	return pod
}

func volumeAt(name, class, key, value string) *corev1.PersistentVolume {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: class, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")},
		NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: name}},
	}}
}

// BenchmarkCheckWithVolumes has 20,000 zonal disks, each mounted by a pod, on 5,000 nodes of which one in
// fifty has only four attach slots. Each node also has a free local volume.
func BenchmarkCheckWithVolumes(b *testing.B) {
	s := scene.New(storageNodes)
	cluster := s.Cluster(b)
	set := func(objects ...runtime.Object) {
		for _, o := range objects {
			require.NoError(b, cluster.Set(o))
		}
	}
	namespace := s.Namespaces[0].Name
	waits, zones := storagev1.VolumeBindingWaitForFirstConsumer, map[string]string{}
	for class, provisioner := range map[string]string{"zonal": diskDriver, "local": "kubernetes.io/no-provisioner"} {
		set(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: provisioner, VolumeBindingMode: &waits},
			&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: class, Namespace: namespace}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class}})
	}
	for i, node := range s.Nodes {
		slots := int32(4 + 21*min(i%50, 1))
		zones[node.Name] = node.Labels[corev1.LabelTopologyZone]
		set(node, volumeAt("local-"+node.Name, "local", corev1.LabelHostname, node.Name), &storagev1.CSINode{ObjectMeta: node.ObjectMeta, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: diskDriver, Allocatable: &storagev1.VolumeNodeResources{Count: &slots}}},
		}})
	}
	for i, pod := range s.Pods[:storageVolumes] {
		name := fmt.Sprint("data-", i)
		pv := volumeAt(name, "zonal", corev1.LabelTopologyZone, zones[pod.Spec.NodeName])
		pv.Spec.ClaimRef, pv.Status.Phase = &corev1.ObjectReference{Namespace: pod.Namespace, Name: name}, corev1.VolumeBound
		set(withClaim(pod, name), pv, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: pod.Namespace, Annotations: map[string]string{volume.BindCompleted: "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name},
		})
	}
	for _, row := range []struct {
		name  string
		mount func(probe *corev1.Pod, i int) *corev1.Pod
	}{
		{"none", func(probe *corev1.Pod, _ int) *corev1.Pod { return probe }},
		{"bound", func(probe *corev1.Pod, i int) *corev1.Pod {
			at := i * 7919 % storageVolumes
			probe.Namespace = s.Pods[at].Namespace
			return withClaim(probe, fmt.Sprint("data-", at))
		}},
		{"provisioned", func(probe *corev1.Pod, _ int) *corev1.Pod { return withClaim(probe, "zonal") }},
		{"local", func(probe *corev1.Pod, _ int) *corev1.Pod { return withClaim(probe, "local") }},
	} {
		probes, fitting := s.Pending(scene.Plain), 0
		for i := range probes {
			probes[i].Namespace = namespace
			probes[i] = row.mount(probes[i], i)
			if cluster.Check(probes[i]).Verdict() == reason.Yes {
				fitting++
			}
		}
		require.NotZero(b, fitting, row.name)
		i := 0
		timeCall(b, row.name, func() { cluster.Check(probes[i%len(probes)]); i++ })
	}
}

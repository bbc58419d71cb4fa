package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"

	"github.com/kubematch/kubematch/bench/internal/fleet"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/release"
)

// race times both sides on the pods in turn.
func race(b *testing.B, pods []*corev1.Pod, peer, kubematch func(*corev1.Pod)) {
	b.Helper()
	side := func(ask func(*corev1.Pod)) func(*testing.B) {
		return func(b *testing.B) {
			b.Helper()
			for i := 0; b.Loop(); i++ {
				ask(pods[i%len(pods)])
			}
		}
	}
	b.Run("peer", side(peer))
	b.Run("kubematch", side(kubematch))
}

// stored returns the fleet's objects. Each pod gets a UID, and a start time of its own, since the
// scheduler breaks ties among victims at random.
func stored(f fleet.Fleet) []runtime.Object {
	for i, pod := range f.Pods {
		pod.UID, pod.Status.StartTime = types.UID(pod.Name), &metav1.Time{Time: time.Unix(int64(1e9+i), 0)}
	}
	return objectsOf(sample.Scene{Nodes: f.Nodes, Pods: f.Pods, Budgets: f.Budgets()})
}

// mount gives the pod a claim that is bound to a volume in one zone, and returns the two.
func mount(pod *corev1.Pod, name, zone string) []runtime.Object {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	return []runtime.Object{
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
			Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: pod.Namespace, Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: name}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			}}}},
		}},
	}
}

// BenchmarkScheduler asks about 5,000 nodes with 150,000 pods. Check and Best have pods with spread,
// anti-affinity and a bound volume.
func BenchmarkScheduler(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	objects, probes, plain := stored(f), f.SociableProbes(), f.Cluster()
	for i, pod := range probes {
		// The volume is in a zone that the spread allows.
		zone := plain.Node(plain.Check(pod).Feasible()[0]).Labels[corev1.LabelTopologyZone]
		pod.Name, pod.UID = "probe", "probe"
		objects = append(objects, mount(pod, fmt.Sprint("data-", i), zone)...)
	}
	theirs, ours := newSchedulers(b, objects)
	for _, pod := range probes {
		require.Equal(b, "ranked", compare(b, theirs, ours, pod))
		best, _ := ours.Best(pod)
		require.Equal(b, theirs.filter(pod).best(), best)
	}
	b.Run("Check", func(b *testing.B) {
		race(b, probes, func(pod *corev1.Pod) { theirs.filter(pod) }, func(pod *corev1.Pod) { ours.Check(pod) })
	})
	b.Run("Best", func(b *testing.B) {
		race(b, probes, func(pod *corev1.Pod) { theirs.filter(pod).best() }, func(pod *corev1.Pod) { ours.Best(pod) })
	})
	b.Run("Preempt", func(b *testing.B) {
		urgent := f.Urgent()
		require.Equal(b, "preempts", compare(b, theirs, ours, urgent))
		race(b, []*corev1.Pod{urgent}, func(pod *corev1.Pod) { _, _ = theirs.filter(pod).preempt() }, func(pod *corev1.Pod) { ours.Preempt(pod) })
	})
}

// BenchmarkCheckWithDevices sets Check beside upstream's allocator alone, run on each of 1,000 nodes of
// eight GPUs. The peer gets its compiled selectors and the set of devices in use for free.
func BenchmarkCheckWithDevices(b *testing.B) {
	scene, probes := fleet.GPUs(1000)
	ctx := klog.NewContext(context.Background(), logr.Discard())
	inUse, selectors := allocatedState(scene.Allocated, release.Newest()), cel.NewCache(10, celFeatures)
	allocate := func(pod *corev1.Pod) (feasible []string) {
		claim := scene.Pending[slices.Index(probes, pod)]
		allocator, err := structured.NewAllocator(ctx, allocatorFeatures(release.Newest()), inUse, deviceClasses(scene.Classes), scene.Slices, selectors)
		require.NoError(b, err)
		for _, node := range scene.Nodes {
			if results, _ := allocator.Allocate(ctx, node, []*resourcev1.ResourceClaim{claim}); results != nil {
				feasible = append(feasible, node.Name)
			}
		}
		return feasible
	}
	ours := newCluster(b, scene.Objects())
	for _, pod := range probes {
		require.Equal(b, slices.Sorted(slices.Values(allocate(pod))), ours.Check(pod).Feasible())
	}
	race(b, probes, func(pod *corev1.Pod) { allocate(pod) }, func(pod *corev1.Pod) { ours.Check(pod) })
}

package store

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/volume"
)

func drawAmounts(r *rand.Rand) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range proptest.Some[corev1.ResourceName](r, 1, 3, "cpu", "memory", "example.com/gpu") {
		list[name] = resource.MustParse(proptest.Pick(r, "1", "1", "1000m", "2"))
	}
	return list
}

// drawSiblings returns pods that each differ from the one before in at most one place.
func drawSiblings(r *rand.Rand) []*corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a"}, {Name: "b"}}, InitContainers: []corev1.Container{{Name: "c"}}}}
	return proptest.List(r, 2, 8, func(r *rand.Rand) *corev1.Pod {
		pod = pod.DeepCopy()
		spec, word := &pod.Spec, proptest.Pick(r, "x", "y")
		c := proptest.Pick(r, &spec.Containers[0], &spec.Containers[1], &spec.InitContainers[0])
		proptest.Pick(r,
			func() {},
			func() { c.Image = word },
			func() { c.Resources.Requests = drawAmounts(r) },
			func() { c.Resources.Limits = proptest.Pick(r, nil, drawAmounts(r)) },
			func() { c.Ports = []corev1.ContainerPort{{HostPort: r.Int31n(2)}} },
			func() { spec.Tolerations = []corev1.Toleration{{Key: word}} },
			func() { spec.NodeName = word },
			func() { spec.NodeSelector = proptest.Pick(r, nil, map[string]string{"disk": word}) },
			func() { spec.Affinity = proptest.Pick(r, nil, &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}}) },
			func() { spec.Volumes = proptest.Pick(r, nil, []corev1.Volume{{Name: word}}) },
			func() { pod.Labels = proptest.Pick(r, nil, map[string]string{"app": word}) },
		)()
		return pod
	})
}

// None of the drawn fields is one that reduce drops, so the model of each copy is the pod itself.
func TestSharingWithASiblingChangesNoPod(t *testing.T) {
	proptest.ForAll(t, 500, drawSiblings, func(t require.TestingT, pods []*corev1.Pod) {
		var r reducer
		var last reduced
		var copies []*corev1.Pod
		for _, pod := range pods {
			given := pod.DeepCopy()
			last = r.reduce(given, last)
			copies = append(copies, last.Pod)
			proptest.Scramble(given)
		}
		for i, pod := range pods {
			assert.True(t, equality.Semantic.DeepEqual(pod, copies[i]), "pod %d became %v", i, copies[i])
		}
	})
}

func TestReplicasShareTheirContainers(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{
		Name: "app", Env: []corev1.EnvVar{{Name: "A"}}, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
	}}}}
	var r reducer
	first := r.reduce(pod, reduced{})
	pod.Spec.NodeName, pod.Spec.Containers[0].Env = "b", nil
	assert.Same(t, &first.Spec.Containers[0], &r.reduce(pod, first).Spec.Containers[0])
	assert.Empty(t, first.Spec.Containers[0].Env)
}

type volumeScene struct {
	Updates []*corev1.PersistentVolume
	Claim   *corev1.PersistentVolumeClaim
}

func drawVolumeScene(r *rand.Rand) volumeScene {
	size := func() corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(proptest.Pick(r, "1Gi", "1024Mi", "2Gi"))}
	}
	modes := func() []corev1.PersistentVolumeAccessMode {
		return proptest.Some(r, 1, 2, corev1.ReadWriteOnce, corev1.ReadWriteMany)
	}
	fast, block := map[string]string{"speed": "fast"}, corev1.PersistentVolumeBlock
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}}
	claim.Spec.AccessModes, claim.Spec.Resources.Requests = modes(), size()
	claim.Spec.Selector = proptest.Pick(r, nil, nil, &metav1.LabelSelector{MatchLabels: fast})
	return volumeScene{Claim: claim, Updates: proptest.List(r, 0, 16, func(r *rand.Rand) *corev1.PersistentVolume {
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pv", r.Intn(10)), Labels: proptest.Pick(r, nil, fast)}}
		pv.Spec.Capacity, pv.Spec.AccessModes, pv.Spec.StorageClassName = size(), modes(), proptest.Pick(r, "", "", "", "other")
		pv.Status.Phase = proptest.Pick(r, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeBound)
		switch r.Intn(12) {
		case 0:
			pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: proptest.Pick(r, "data", "logs")}
		case 1:
			pv.DeletionTimestamp = &metav1.Time{}
		case 2:
			pv.Spec.VolumeMode = &block
		}
		return pv
	})}
}

func TestCandidatesHoldTheBestOfAllAvailableVolumes(t *testing.T) {
	proptest.ForAll(t, 1000, drawVolumeScene, func(t require.TestingT, scene volumeScene) {
		var available availableVolumes
		latest := map[string]*corev1.PersistentVolume{}
		for _, pv := range scene.Updates {
			available.replace(latest[pv.Name], pv)
			latest[pv.Name] = pv
		}
		var all []*corev1.PersistentVolume
		for _, pv := range latest {
			if pv.Status.Phase == corev1.VolumeAvailable {
				all = append(all, pv)
			}
		}
		slices.SortFunc(all, func(a, b *corev1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
		want, _ := volume.Match(scene.Claim, all, nil)
		got, _ := volume.Match(scene.Claim, available.candidates(scene.Claim), nil)
		assert.Equal(t, want, got)
	})
}

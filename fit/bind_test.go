package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func TestAnAdmittedPodIsYetToGetItsEphemeralClaim(t *testing.T) {
	c, pod := storageCluster(t, "1.34", diskClass), mounting("p", ephemeral("disk", "1Gi"))
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSBestEffort}
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	pod.UID = "exists"
	assert.Equal(t, []reason.Code{reason.ClaimMissing}, codes(c.Check(pod).Reasons()))
}

func TestAnEphemeralVolumeGoesWithItsPod(t *testing.T) {
	for name, test := range map[string]struct {
		class   string
		objects []string
	}{
		"provisioned from a capacity": {"disk", []string{diskClass, tracking, capacityOn("a1", "capacity: 5Gi, maximumVolumeSize: 2Gi")}},
		"a free volume":               {"local", []string{localClass, localDisk("one", "a1", "2Gi"), localDisk("two", "a1", "2Gi")}},
		"an attach slot":              {"disk", []string{diskClass, slotsOn("a1", 2), slotsOn("a2", 0), slotsOn("b1", 0)}},
	} {
		t.Run(name, func(t *testing.T) {
			c := storageCluster(t, "1.34", test.objects...)
			pod := func(name string) *corev1.Pod { return mounting(name, ephemeral(test.class, "2Gi")) }
			room := func() int { return c.Replicas(pod("probe")) }
			require.Equal(t, 2, room())
			c.Bind(pod("p"), "a1")
			c.Bind(pod("p"), "a1")
			assert.Equal(t, 1, room(), "binding again takes no more")
			c.SetPod(bound(pod("p"), "a1"))
			assert.Equal(t, 1, room(), "an update keeps it")
			c.Bind(pod("q"), "a1")
			assert.Zero(t, room())
			assert.Equal(t, []string{"a1"}, c.CheckMove(bound(pod("q"), "a1")).Feasible(), "a pod is no obstacle to itself")
			c.DeletePod("", "p")
			assert.Equal(t, 1, room())
			finished := bound(pod("q"), "a1")
			finished.Status.Phase = corev1.PodSucceeded
			c.Bind(finished, "a1")
			assert.Equal(t, 2, room())
		})
	}
}

func TestACapacityThatWasSetAgainGetsNothingBack(t *testing.T) {
	c := storageCluster(t, "1.34", diskClass, tracking, capacityOn("a1", "capacity: 4Gi"))
	c.Bind(mounting("p", ephemeral("disk", "2Gi")), "a1")
	setAll(t, c, capacityOn("a1", "capacity: 2Gi"))
	c.DeletePod("", "p")
	assert.Equal(t, 1, c.Replicas(mounting("probe", ephemeral("disk", "2Gi"))))
}

func TestEachPodWithoutANameIsANewOne(t *testing.T) {
	for _, prefix := range []string{"web-", ""} {
		c, pod := clusterOf([]*corev1.Node{nodeOf("a", "")}), podOf("''", "", requesting("cpu: 2"))
		pod.GenerateName = prefix
		c.Bind(pod, "a")
		c = c.Clone()
		c.Bind(pod, "a")
		assert.Zero(t, c.Check(pod).Count())
		assert.Equal(t, []types.NamespacedName{{Namespace: "default", Name: prefix + "#1"}, {Namespace: "default", Name: prefix + "#2"}}, c.PodsOn("a"))
		assert.Empty(t, pod.Name)
	}
	c, pod := fit.NewCluster(), podOf("''", "", "nodeName: a")
	pod.GenerateName = "web-"
	c.SetPod(pod)
	require.NoError(t, c.Set(pod))
	assert.Len(t, c.PodsOn("a"), 2)
	assert.ErrorContains(t, c.Remove(pod), "generateName")
}

func TestRemoveIsTheTwinOfSet(t *testing.T) {
	node, pod := nodeOf("a", ""), podOf("p", "", "nodeName: a")
	c := clusterOf([]*corev1.Node{node}, pod)
	require.NoError(t, c.Remove(pod))
	assert.Empty(t, c.PodsOn("a"))
	require.NoError(t, c.Remove(pod), "what is gone may be removed again")
	require.NoError(t, c.Remove(&unstructured.Unstructured{Object: *fromYAML[map[string]any]("{apiVersion: v1, kind: Node, metadata: {name: a}}")}))
	assert.Empty(t, c.Nodes())

	c = storageCluster(t, "1.34", diskClass, waitingClaim("data", "disk"))
	require.NoError(t, c.Remove(fromYAML[corev1.PersistentVolumeClaim]("{metadata: {name: data}}")))
	assert.Equal(t, []reason.Code{reason.ClaimMissing}, codes(c.Check(mounting("p", using("data"))).Reasons()))

	require.ErrorIs(t, c.Remove(&corev1.Secret{}), fit.ErrUnusedKind)
	require.Error(t, c.Remove(nil))
	require.Error(t, c.Remove(&unstructured.Unstructured{}))
}

func TestFreeIsAllocatableLessWhatThePodsHold(t *testing.T) {
	proptest.ForAll(t, 50, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, n := range s.Nodes {
			want := n.Status.Allocatable.DeepCopy()
			for _, p := range s.Pods {
				if p.Spec.NodeName != n.Name || podspec.Finished(p) {
					continue
				}
				held := limits.PodRequests(p)
				held[corev1.ResourcePods] = resource.MustParse("1")
				for name, q := range held {
					left := want[name]
					left.Sub(*amount.Quantity(name, amount.Of(name, q)))
					want[name] = left
				}
			}
			got := c.Free(n.Name)
			for _, name := range resources.Names(want, got) {
				require.Zero(t, amount.Compare(want[name], got[name]), "%s of %s: %v", name, n.Name, got)
			}
		}
		require.Nil(t, c.Free("absent"))
	})
}

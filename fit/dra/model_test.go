package dra_test

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/release"
)

// allocate is the slow model: package device on one node, with everything compiled anew.
func allocate(s devicetest.Scene, node *corev1.Node) device.Result {
	return device.Allocate(device.Inventory{Release: release.Newest(), Classes: s.Classes, Slices: s.Slices, Claims: s.Allocated}, node, s.Pending...)
}

func pendingNames(s devicetest.Scene) (names []string) {
	for _, claim := range s.Pending {
		names = append(names, claim.Name)
	}
	return names
}

func TestAClusterAnswersAsTheModelWhateverCameBefore(t *testing.T) {
	proptest.ForAll(t, 150, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		earlier, scene := devicetest.DrawScene(r), devicetest.DrawScene(r)
		c := newCluster(t, complete(), earlier.Objects()...)
		earlierPod := devicetest.Pod("p", pendingNames(earlier)...)
		snapshot, earlierAnswer := c.Clone(), c.Check(earlierPod).Feasible()

		// Replace the earlier scene's objects in any order, and then delete those that are left over.
		objects, kept := scene.Objects(), map[string]bool{}
		r.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		for _, o := range objects {
			given := o.DeepCopyObject()
			require.NoError(t, c.Set(given))
			proptest.Scramble(given)
			kind, meta, _ := object.Identify(o)
			kept[kind.Kind+meta.GetName()] = true
		}
		for _, o := range earlier.Objects() {
			kind, meta, _ := object.Identify(o)
			if !kept[kind.Kind+meta.GetName()] {
				c.Delete(kind, meta.GetNamespace(), meta.GetName())
			}
		}

		pod := devicetest.Pod("p", pendingNames(scene)...)
		result := c.Check(pod)
		fails := slices.ContainsFunc(scene.Nodes, func(node *corev1.Node) bool { return allocate(scene, node).Err() != nil })
		require.Equal(t, fails, result.Err() != nil)
		for _, node := range scene.Nodes {
			want := allocate(scene, node)
			require.Equal(t, !fails && want.Allocations() != nil, result.Has(node.Name))
			require.Subset(t, c.ExplainNode(pod, node.Name), want.Reasons())
		}
		require.Equal(t, earlierAnswer, snapshot.Check(earlierPod).Feasible())
	})
}

func TestReplicasAreAsManyAsTheModelPlaces(t *testing.T) {
	const podsPerNode = 6
	proptest.ForAll(t, 60, devicetest.DrawScene, func(t require.TestingT, scene devicetest.Scene) {
		// Where nodes share a pool, the count depends on the order.
		scene.Slices = slices.DeleteFunc(scene.Slices, func(s *resourcev1.ResourceSlice) bool { return s.Spec.Pool.Name == "fabric" })
		for _, node := range scene.Nodes {
			node.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(podsPerNode, resource.DecimalSI)
		}
		objects := scene.Objects()
		for _, claim := range scene.Pending {
			objects = append(objects, templateOf(claim))
		}
		pod, want := fromTemplates("p", pendingNames(scene)...), 0
		if newCluster(t, complete(), objects...).Check(pod).Err() != nil {
			return
		}
		for _, node := range scene.Nodes {
			for range podsPerNode {
				allocations := allocate(scene, node).Allocations()
				for _, allocation := range allocations {
					scene.Allocated = append(scene.Allocated, &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{Allocation: &allocation}})
				}
				want += min(len(allocations), 1)
			}
		}
		require.Equal(t, want, newCluster(t, complete(), objects...).Replicas(pod))

		// An empty pool for all nodes changes nothing, but that the copies are bound one by one.
		shared := devicetest.Slice("other.example.com", "all")
		shared.Spec.NodeName, shared.Spec.AllNodes = nil, devicetest.Ptr(true)
		require.Equal(t, want, newCluster(t, complete(), append(objects, shared)...).Replicas(pod))
	})
}

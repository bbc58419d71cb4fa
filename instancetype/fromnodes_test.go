package instancetype_test

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func runningNode(name, memory string, labels map[string]string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse(memory)}
	return node
}

func ExampleFromNodes() {
	catalog, unused, _ := instancetype.FromNodes([]*corev1.Node{
		runningNode("a", "7Gi", map[string]string{corev1.LabelInstanceTypeStable: "e2-standard-2", "cloud.google.com/gke-spot": "true"}),
		runningNode("rack-1", "64Gi", nil),
	})
	t, _ := catalog.Type("e2-standard-2")
	fmt.Println(t.Allocatable.Memory(), t.Offerings[0].CapacityType, t.Offerings[0].PriceUnknown, unused)
	// Output: 7Gi spot true [rack-1]
}

func TestFromNodesKeepsWhatNoNodeContradicts(t *testing.T) {
	a := runningNode("a", "7Gi", map[string]string{
		corev1.LabelInstanceTypeStable: "m5.large", corev1.LabelArchStable: "amd64", corev1.LabelTopologyZone: "b", corev1.LabelOSStable: "linux",
		"karpenter.k8s.aws/instance-cpu": "2", "karpenter.sh/nodepool": "web", "team": "x", "eks.amazonaws.com/capacityType": "SPOT",
	})
	a.Labels["kubernetes.azure.com/sku-cpu"], a.Labels["topology.k8s.aws/zone-id"] = "2", "use1-az2"
	a.Status.Allocatable["example.com/dongle"], a.Status.Allocatable["example.com/gpu"] = resource.MustParse("1"), resource.MustParse("1")
	b := runningNode("b", "6Gi", map[string]string{
		corev1.LabelInstanceType: "m5.large", corev1.LabelArchStable: "amd64", corev1.LabelFailureDomainBetaZone: "a", corev1.LabelOSStable: "windows",
		"karpenter.k8s.aws/instance-cpu": "2", "karpenter.sh/nodepool": "web", "team": "x",
	})
	b.Labels["karpenter.sh/initialized"], b.Status.Allocatable["example.com/dongle"] = "true", resource.Quantity{}
	empty := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "empty", Labels: a.Labels}}
	starting := a.DeepCopy()
	starting.Status.Allocatable["example.com/gpu"] = resource.Quantity{}

	catalog, unused, err := instancetype.FromNodes([]*corev1.Node{a, nil, b, empty, starting, a})
	require.NoError(t, err)
	assert.Equal(t, []string{"empty"}, unused)
	got, _ := catalog.Type("m5.large")
	assert.Equal(t, map[string]string{corev1.LabelInstanceTypeStable: "m5.large", corev1.LabelArchStable: "amd64", "karpenter.k8s.aws/instance-cpu": "2", "kubernetes.azure.com/sku-cpu": "2"}, got.Labels)
	assert.True(t, equality.Semantic.DeepEqual(pt.Amounts("cpu=2 memory=6Gi example.com/gpu=1"), got.Allocatable), got.Allocatable)
	assert.ElementsMatch(t, []instancetype.Offering{
		{Zone: "a", CapacityType: instancetype.OnDemand, PriceUnknown: true, Available: true},
		{Zone: "b", ZoneID: "use1-az2", CapacityType: instancetype.Spot, PriceUnknown: true, Available: true},
	}, got.Offerings)
}

func TestFromNodesIgnoresOrderAndChangesNothing(t *testing.T) {
	draw := func(r *rand.Rand) []*corev1.Node {
		return proptest.List(r, 0, 6, func(r *rand.Rand) *corev1.Node {
			return runningNode("n", proptest.Pick(r, "1Gi", "1073741824", "2G", "0", "1e999999999"), map[string]string{
				corev1.LabelInstanceTypeStable: proptest.Pick(r, "", "small", "big"),
				corev1.LabelTopologyZone:       proptest.Pick(r, "", "a", "b"),
				corev1.LabelOSStable:           proptest.Pick(r, "linux", "windows"),
			})
		})
	}
	proptest.ForAll(t, 200, draw, func(t require.TestingT, nodes []*corev1.Node) {
		var reversed []*corev1.Node
		for _, node := range slices.Backward(nodes) {
			reversed = append(reversed, node.DeepCopy())
		}
		first, _, err := instancetype.FromNodes(nodes)
		require.NoError(t, err)
		for i, node := range nodes {
			assert.Equal(t, reversed[len(nodes)-1-i], node)
		}
		second, _, err := instancetype.FromNodes(reversed)
		require.NoError(t, err)
		assert.Equal(t, first.Types(), second.Types())
	})
}

package conformance_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/nodepool"
)

type packingCase struct {
	poolSetting
	Workloads []struct {
		Pod      *corev1.Pod
		Replicas int
	}
	HourlyPrice, LowerBound float64
	Unscheduled             int
}

func (c packingCase) pods() (pods []*corev1.Pod) {
	for _, w := range c.Workloads {
		pods = append(pods, slices.Repeat([]*corev1.Pod{w.Pod}, w.Replicas)...)
	}
	return pods
}

func TestPackComesNearTheLowerBound(t *testing.T) {
	catalog, all := ec2Catalog(t), cases.Karpenter[packingCase](t, "packing")
	var overBound, overKarpenter float64
	for _, c := range all {
		plan, err := c.planner(t, catalog).Pack(t.Context(), c.pods(), nodepool.PackOptions{})
		require.NoError(t, err, c.Name)
		assert.LessOrEqual(t, len(plan.Unplaced), c.Unscheduled, c.Name)
		assert.GreaterOrEqual(t, plan.Price, c.LowerBound-1e-5, "%s: no valid plan is that cheap", c.Name)
		t.Logf("%s: %d nodes, %.3f of the bound", c.Name, len(plan.Claims), plan.Price/c.LowerBound)
		overBound += math.Log(plan.Price/c.LowerBound) / float64(len(all))
		overKarpenter += math.Log(plan.Price/c.HourlyPrice) / float64(len(all))
	}
	t.Logf("geometric means: %.4f of the bound, %.4f of Karpenter's price", math.Exp(overBound), math.Exp(overKarpenter))
	assert.LessOrEqual(t, math.Exp(overBound), 1.05)
}

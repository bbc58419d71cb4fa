package conformance_test

import (
	"encoding/json"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// poolDocuments holds objects as they were written, which Go's types would pad or trim.
type poolDocuments struct {
	Name          string
	NodePools     []json.RawMessage
	DaemonSetPods []*corev1.Pod
	Pod           json.RawMessage
}

func (d poolDocuments) decode(t *testing.T, catalog *instancetype.Catalog) (*nodepool.Planner, []*nodepool.NodePool, *corev1.Pod) {
	t.Helper()
	setting, pod := poolSetting{Name: d.Name, DaemonSetPods: d.DaemonSetPods}, new(corev1.Pod)
	for _, document := range d.NodePools {
		pool, err := nodepool.From(document)
		require.NoError(t, err)
		setting.NodePools = append(setting.NodePools, pool)
	}
	require.NoError(t, json.Unmarshal(d.Pod, pod))
	return setting.planner(t, catalog), setting.NodePools, pod
}

func (d poolDocuments) with(t *testing.T, fix reason.Fix, pools []*nodepool.NodePool) poolDocuments {
	t.Helper()
	d.NodePools = slices.Clone(d.NodePools)
	for _, edit := range fix.Edits {
		document := &d.Pod
		if edit.Kind == reason.KindNodePool {
			document = &d.NodePools[slices.IndexFunc(pools, func(p *nodepool.NodePool) bool { return p.Name == edit.Name })]
		}
		operations, err := json.Marshal(edit.Patch)
		require.NoError(t, err)
		patch, err := jsonpatch.DecodePatch(operations)
		require.NoError(t, err)
		*document, err = patch.Apply(*document)
		require.NoError(t, err, "%s: %s", fix, operations)
	}
	return d
}

// checkFixes applies each fix, and returns how many there are, or -1 for a pod that needs none.
func (d poolDocuments) checkFixes(t *testing.T, catalog *instancetype.Catalog) int {
	t.Helper()
	planner, pools, pod := d.decode(t, catalog)
	fixes := planner.Fixes(pod)
	if _, err := planner.Place(pod); err == nil {
		assert.Empty(t, fixes, d.Name)
		return -1
	} else if len(fixes) == 0 {
		t.Logf("%s has no fix: %v", d.Name, err)
	}
	for _, fix := range fixes {
		fixedPlanner, fixedPools, fixedPod := d.with(t, fix, pools).decode(t, catalog)
		placement, err := fixedPlanner.Place(fixedPod)
		require.NoError(t, err, "%s: %s", d.Name, fix)
		name, offering, _ := placement.Candidates.Cheapest()
		assert.Equal(t, reason.Outcome{Pool: placement.Pool, InstanceType: name, Price: offering.Price}, fix.Outcome, "%s: %s", d.Name, fix)

		for i := range pools {
			assert.LessOrEqual(t, len(nodepool.Validate(fixedPools[i])), len(nodepool.Validate(pools[i])), "%s: %s", d.Name, fix)
		}
		assert.Empty(t, fit.Validate(fixedPod), "%s: %s", d.Name, fix)
		_, err = limits.Admit(fixedPod, nil)
		require.NoError(t, err, "%s: %s", d.Name, fix)
	}
	return len(fixes)
}

func TestRecordedUnplacedPodsAreFixed(t *testing.T) {
	catalog := ec2Catalog(t)
	var unplaced, fixed, fixes int
	for _, c := range cases.Karpenter[poolDocuments](t, "nodepool") {
		if n := c.checkFixes(t, catalog); n >= 0 {
			unplaced, fixed, fixes = unplaced+1, fixed+min(n, 1), fixes+n
		}
	}
	t.Logf("%d of %d unplaced pods get a fix; %d fixes in all", fixed, unplaced, fixes)
	require.Positive(t, unplaced)
	assert.GreaterOrEqual(t, float64(fixed), 0.8*float64(unplaced))
}

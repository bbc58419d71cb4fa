package nodepool_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/toyrule"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

func needsSeat(pod *corev1.Pod) { pod.Annotations = map[string]string{toyrule.NeedsSeat: "true"} }

// seatedTypes gives the types of four cores one seat, and those of sixteen two.
func seatedTypes() []instancetype.Type {
	types := pt.Types()
	for _, t := range types {
		if seats, has := map[string]string{"4": "1", "16": "2"}[t.Labels["cores"]]; has {
			t.Labels[toyrule.SeatsLabel] = seats
		}
	}
	return types
}

// The other half of this test is in package fit: Check, Explain, Preempt, Replicas and Fixes.
func TestEveryQuestionObeysARuleInOneFile(t *testing.T) {
	for name, cluster := range toyrule.Clusters() {
		t.Run(name, func(t *testing.T) { obeysTheToyRule(t, cluster) })
	}
}

func obeysTheToyRule(t *testing.T, empty *fit.Cluster) {
	t.Helper()
	configOf := func(pool *nodepool.NodePool) nodepool.Config {
		return nodepool.Config{Catalog: pt.Catalog(t, seatedTypes()), Pools: []*nodepool.NodePool{pool}}
	}
	config, guest := configOf(pt.Pool("all")), pt.Pod("guest", "cpu=100m", needsSeat)

	t.Run("Place", func(t *testing.T) {
		placement, err := pt.Planner(t, config).WithCluster(empty).Place(guest)
		require.NoError(t, err)
		assert.Equal(t, []string{"c16", "c4", "m16", "m4", "r16", "r4"}, placement.Candidates.Names())

		_, err = pt.Planner(t, configOf(pt.Pool("small", "cores In 2"))).WithCluster(empty).Place(guest)
		assert.Equal(t, []reason.Code{toyrule.NoSeat}, codesOf(reason.Of(err)))
	})

	t.Run("Fixes", func(t *testing.T) {
		large := pt.Pod("guest", "cpu=100m", needsSeat, pt.Selects("cores", "3"))
		fixes := pt.Planner(t, config).WithCluster(empty).Fixes(large)
		require.NotEmpty(t, fixes)
		for _, fix := range fixes {
			assert.NotContains(t, []string{"c2", "m2", "r2"}, fix.Outcome.InstanceType, "%s", fix)
		}
	})

	t.Run("Pack", func(t *testing.T) {
		plain := pt.Replicas(2, pt.Pod("guest", "cpu=100m"))
		plan := checkedPlan(t, config, nodepool.PackOptions{Cluster: empty}, pt.Replicas(3, guest), plain)
		assert.Empty(t, plan.Unplaced)
		assert.Len(t, plan.Claims, 4, "a seat each, and a node for the others")

		cluster := empty.Clone()
		cluster.SetNode(plainNode("old", "cpu=8", toyrule.SeatsLabel, "2"))
		plan = checkedPlan(t, config, nodepool.PackOptions{Cluster: cluster}, pt.Replicas(3, guest))
		assert.ElementsMatch(t, []string{"old: 2 guest", "all c4 z1 spot: 1 guest"}, planSummary(plan))
	})

	t.Run("Consolidate", func(t *testing.T) {
		e := newEstate("m.large 1", "m.large 1")
		planner := orPanic(nodepool.New(e.Config)).WithCluster(empty)
		for i := range e.Nodes {
			e.Nodes[i].Labels[toyrule.SeatsLabel] = "1"
			needsSeat(e.Pods[i])
		}
		result, err := planner.Consolidate(t.Context(), e.Snapshot, mondayNoon, e.Options)
		require.NoError(t, err)
		assert.Empty(t, result.Actions, "no other node and no type has a free seat")

		e.Nodes[1].Labels[toyrule.SeatsLabel] = "2"
		result, err = planner.Consolidate(t.Context(), e.Snapshot, mondayNoon, e.Options)
		require.NoError(t, err)
		require.Len(t, result.Actions, 1)
		assert.Equal(t, []string{"n1"}, result.Actions[0].Nodes)
	})
}

func TestThePlannerFollowsTheSchedulersConfiguration(t *testing.T) {
	tainted := pt.Pool("tainted")
	tainted.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "tier", Value: "5", Effect: corev1.TaintEffectNoSchedule}}
	pod := pt.Pod("web", "cpu=1", func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "tier", Operator: "Gt", Value: "3"}}
	})
	numeric := fit.Config{Release: orPanic(release.Parse("1.36", map[string]bool{"TaintTolerationComparisonOperators": true}))}
	pools := []*nodepool.NodePool{tainted}

	t.Run("numeric tolerations come with the release", func(t *testing.T) {
		_, err := pt.Planner(t, nodepool.Config{Pools: pools}).Place(pod)
		require.Error(t, err)
		_, err = pt.Planner(t, nodepool.Config{Pools: pools, Scheduler: numeric}).Place(pod)
		require.NoError(t, err)
	})

	t.Run("a cluster's setting holds for its pools too", func(t *testing.T) {
		plan := checkedPlan(t, nodepool.Config{Pools: pools}, nodepool.PackOptions{Cluster: pt.Cluster(t, numeric)}, []*corev1.Pod{pod})
		assert.Len(t, plan.Claims, 1)
		plan = checkedPlan(t, nodepool.Config{Pools: pools, TaintOption: taint.Numeric}, nodepool.PackOptions{Cluster: fit.NewCluster()}, []*corev1.Pod{pod})
		assert.Empty(t, plan.Claims, "that scheduler would not use the node")
	})

	t.Run("a release that is too new", func(t *testing.T) {
		config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Scheduler: fit.Config{Release: orPanic(release.Parse("1.99", nil))}}
		placement, err := pt.Planner(t, config).Place(pod)
		require.NoError(t, err)
		assert.Equal(t, reason.Unknown, placement.Verdict())
		assert.Equal(t, placement.NotChecked, checkedPlan(t, config, nodepool.PackOptions{}, []*corev1.Pod{pod}).NotChecked)
	})

	t.Run("a profile's added affinity", func(t *testing.T) {
		profiles := orPanic(fit.ReadProfiles(strings.NewReader(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: roomy
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: family, operator: In, values: [r]}]}]`)))
		pod := pt.Pod("web", "cpu=1", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "roomy" })
		plan := checkedPlan(t, nodepool.Config{Scheduler: fit.Config{Profiles: profiles}}, nodepool.PackOptions{}, []*corev1.Pod{pod})
		assert.Equal(t, []string{"all r2 z1 spot: 1 web"}, planSummary(plan))
		assert.Empty(t, plan.NotChecked)
	})
}

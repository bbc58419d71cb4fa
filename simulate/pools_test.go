package simulate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// pooled is a cluster with a catalog and one pool, which may have a limit on cpu.
func pooled(t *testing.T, cpuLimit string, lines ...string) *simulate.World {
	t.Helper()
	pool := pooltest.Pool("main")
	if cpuLimit != "" {
		pool.Spec.Limits = nodepool.Limits{"cpu": resource.MustParse(cpuLimit)}
	}
	return configured(t, simulate.Config{Catalog: pooltest.Catalog(t, pooltest.Types()), Complete: allKinds()}, append([]runtime.Object{pool}, scene(t, lines...)...)...)
}

// ofPool is the node n0, which the pool launched.
func ofPool(cpu string) string {
	node := strings.Replace(host("n0", "z0", cpu), "labels: {", "labels: {karpenter.sh/nodepool: main, ", 1)
	return strings.Replace(node, "status: {", "status: {capacity: {cpu: "+cpu+"}, ", 1)
}

func TestNoMachineIsBoughtForAPodThatIsForOneNode(t *testing.T) {
	for name, manifest := range map[string]string{"a daemon": controller("DaemonSet", "web", "", v1), "a named node": deployment(1, v1+", nodeName: n0")} {
		r := review(t, pooled(t, "", host("n0", "z0", "500m"), manifest))
		assert.Empty(t, r.Bill.Machines, name)
		assert.Nil(t, about(t, r, "web").NewNode, name)
		assert.Equal(t, no, r.Result, name)
	}
}

func TestAReviewNamesTheMachineThatWouldBeBought(t *testing.T) {
	a := about(t, review(t, pooled(t, "", host("n0", "z0", "500m"), deployment(1, v1))), "web")
	assert.Equal(t, simulate.Provisions, a.Verdict)
	require.NotNil(t, a.NewNode)
	require.Greater(t, len(a.NewNode.Types), 1)
	assert.Equal(t, a.NewNode.InstanceType, a.NewNode.Types[0])
}

func TestADaemonStaysHealthyAsItFollowsNewNodes(t *testing.T) {
	small := app("agent", "100m")
	r := review(t, pooled(t, "", host("n0", "z0", "500m"), "*"+controller("DaemonSet", "agent", "", small), owned("agent-a", "DaemonSet/agent", "n0", small, ready), deployment(1, v1)))
	assert.Equal(t, 1, r.Bill.OnNewNodes)
	assert.True(t, about(t, r, "agent").Healthy)
}

func TestAMachineHasRoomForADaemonThatCameLater(t *testing.T) {
	w := applyText(t, pooled(t, ""), controller("DaemonSet", "agent", "", app("agent", "3"))).After
	o := applyText(t, w, deployment(1, v1))
	require.Len(t, o.Bill.Machines, 1)
	assert.Equal(t, "4", o.Bill.Machines[0].Requests.Cpu().String())
}

func TestAPoolsNodesCountTowardsItsLimit(t *testing.T) {
	full := all(ofPool("4"), owned("db-a", "Other/db", "n0", app("db", "4"), ready))
	o := applyText(t, pooled(t, "4", full...), deployment(1, v1))
	assert.Contains(t, codes(stall(t, o).Reasons), reason.OverPoolLimit)
	for _, fix := range o.Stalls[0].Fixes {
		assert.NotContains(t, fix.Summary, "more node", "nobody adds a pool's node by hand")
	}
	later := applyText(t, pooled(t, "4"), full[0][1:]+", spec: {unschedulable: true}").After
	assert.Contains(t, codes(stall(t, applyText(t, later, deployment(1, v1))).Reasons), reason.OverPoolLimit, "so does one that came later")
}

func TestALimitIsRaisedByWhatThePoolWouldBuy(t *testing.T) {
	apart := v1 + ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	full := all(ofPool("4"), owned("db-a", "Other/db", "n0", app("db", "4"), ready))
	// Each replica takes a machine of 2 cpu, beside the 4 in use.
	ending{no, "OverPoolLimit", `in NodePool "main", raise the cpu limit from 5 to 10`}.check(t, applyText(t, pooled(t, "5", full...), deployment(3, apart)))
}

func TestANodeOfAPoolThatWasNotGivenIsAModel(t *testing.T) {
	ending{no, "Insufficient cpu", "add one more node like n0"}.check(t, applyText(t, dump(t, ofPool("1")), deployment(2, v1)))
}

func TestConsolidationNeedsAPoolAndANode(t *testing.T) {
	for name, c := range map[string]struct {
		world *simulate.World
		want  bool
	}{
		"both":    {pooled(t, "", ofPool("4")), true},
		"no node": {pooled(t, ""), false},
		"no pool": {dump(t, ofPool("4")), false},
	} {
		r, err := c.world.Review(t.Context(), simulate.ReviewOptions{Now: time.Unix(1e9, 0)})
		require.NoError(t, err)
		assert.Equal(t, c.want, r.Consolidation != nil, name)
	}
}

func TestWhichLabelsMakeADomainThatIsDown(t *testing.T) {
	for key, down := range map[string]bool{
		"topology.kubernetes.io/region": true, "topology.ebs.csi.aws.com/zone": true, "failure-domain.beta.kubernetes.io/zone": true,
		"failure-domain.beta.kubernetes.io/region": true, "example.com/zone": false, "topology.example.com/rack": false,
	} {
		pinned := v1 + ", nodeSelector: {" + key + ": a}"
		node := "*Node n0 metadata: {labels: {" + key + ": a}}, status: {allocatable: {cpu: 4, pods: 9}}"
		o, err := dump(t, node, host("n1", "z0", "4"), "*"+deployment(1, pinned), replica("a", "n0", pinned, ready)).Lose(t.Context(), "n0")
		require.NoError(t, err)
		assert.Equal(t, down, !strings.Contains(strings.Join(summaries(stall(t, o).Fixes), "\n"), "like n0"), key)
	}
}

func TestAPoolSettlesWhatChanceWouldDecide(t *testing.T) {
	manifests := all(controller("Deployment", "a", "", v1), controller("Deployment", "b", "", app("b", "2")))
	assert.Equal(t, yes, applyText(t, pooled(t, "", hosts(1, "1500m"), host("n1", "z1", "1500m")), manifests...).Completes)
}

func TestAPodThatStaysUnplacedIsExplainedByTheGivenNodes(t *testing.T) {
	s := stall(t, applyText(t, pooled(t, "2", host("n0", "z0", "500m")), deployment(3, v1)))
	assert.Contains(t, s.Message, "0/1 nodes are available")
}

func TestOnlyThePoolInTheWayIsRaised(t *testing.T) {
	other := pooltest.Pool("other")
	other.Spec.Limits = nodepool.Limits{"memory": resource.MustParse("0")}
	w := apply(t, pooled(t, "0"), other).After
	fixes := stall(t, applyText(t, w, deployment(3, v1))).Fixes
	require.NotEmpty(t, fixes)
	for _, fix := range fixes {
		assert.Regexp(t, `^in NodePool "(main", raise the cpu|other", raise the memory) limit from 0 to \w+$`, fix.Summary)
	}
}

package nodepool_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

const initialized = "karpenter.sh/initialized"

func nodeClaim(spec, status string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: *fromFlow[map[string]any](`apiVersion: karpenter.sh/v1, kind: NodeClaim, spec: {%s},
		metadata: {name: claim, labels: {karpenter.sh/nodepool: all, family: m}},
		status: {capacity: {cpu: 4, pods: 9}, allocatable: {cpu: 3900m, pods: 9, example.com/gpu: 1}, %s}`, spec, status)}
}

func agentPod(node, requests string) *corev1.Pod {
	const set = "agent"
	pod := pt.Pod(set, requests)
	pod.Name, pod.Spec.NodeName = set+"-"+node, node
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: set}}
	pod.Spec.Affinity = fromFlow[corev1.Affinity](`nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%s]}]}]}}`, node)
	return pod
}

func TestMachinesInFlightAreRoom(t *testing.T) {
	starting := func(taints ...string) *corev1.Node {
		node := plainNode("young", "cpu=3900m example.com/gpu=0", nodepool.PoolLabel, "all", "karpenter.sh/registered", "true")
		for _, key := range taints {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		return node
	}
	deleted := nodeClaim("", "")
	deleted.SetDeletionTimestamp(&metav1.Time{Time: mondayNoon})
	const bought = "all c4 z1 spot: 1 web"
	for name, c := range map[string]struct {
		objects  []runtime.Object
		daemons  []*corev1.Pod
		requests string
		want     string
	}{
		"a claim without a node":   {objects: []runtime.Object{nodeClaim("", "")}, want: "claim: 1 web"},
		"its taints count":         {objects: []runtime.Object{nodeClaim("taints: [{key: a, effect: NoSchedule}]", "")}, want: bought},
		"one that is deleted":      {objects: []runtime.Object{deleted}, want: bought},
		"one whose node is lost":   {objects: []runtime.Object{nodeClaim("", "conditions: [{type: Initialized, status: 'True'}]")}, want: bought},
		"taints that will go":      {objects: []runtime.Object{starting("cni", corev1.TaintNodeNotReady, "readiness.k8s.io/gpu")}, want: "young: 1 web"},
		"a taint that will not":    {objects: []runtime.Object{starting("dedicated")}, want: bought},
		"devices come from claims": {objects: []runtime.Object{starting(), nodeClaim("", "nodeName: young")}, requests: "example.com/gpu=1", want: "young: 1 web"},
		"even while it is tainted": {objects: []runtime.Object{starting(corev1.TaintNodeNotReady), nodeClaim("", "nodeName: young")}, requests: "example.com/gpu=1", want: "young: 1 web"},
		"room for daemons to come": {objects: []runtime.Object{starting()}, daemons: replicas(1, "agent", "cpu=1"), want: "all c16 z1 spot: 1 web"},
		"a daemon that has come":   {objects: []runtime.Object{starting(), agentPod("young", "cpu=900m")}, want: "young: 1 web"},
		"ready nodes come first":   {objects: []runtime.Object{nodeClaim("", ""), plainNode("ready", "cpu=4")}, want: "ready: 1 web"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := pt.Pool("all")
			pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "cni", Effect: corev1.TaintEffectNoSchedule}}
			config := nodepool.Config{Pools: []*nodepool.NodePool{pool}, Objects: c.objects, Daemons: c.daemons}
			plan := checkedPlan(t, config, nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, c.objects...)}, replicas(1, "web", "cpu=3 "+c.requests))
			assert.Equal(t, []string{c.want}, planSummary(plan))
		})
	}
}

func TestAClusterShowsItsStartingNodes(t *testing.T) {
	pool := pt.Pool("all")
	pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "cni", Effect: corev1.TaintEffectNoSchedule}}
	node := func(taint string, labels ...string) *corev1.Node {
		node := plainNode("young", "cpu=4", labels...)
		node.Spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		return node
	}
	buys := func(requests string, known []runtime.Object, inCluster ...runtime.Object) bool {
		planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}, Daemons: replicas(1, "agent", "cpu=1"), Objects: known})
		plan := orPanic(planner.Pack(t.Context(), replicas(1, "web", requests), nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, inCluster...)}))
		require.Empty(t, plan.Unplaced)
		return len(plan.Claims) > 0
	}
	starting, agent := node("cni", nodepool.PoolLabel, "all"), agentPod("young", "cpu=1")
	assert.False(t, buys("cpu=3", nil, starting))
	assert.False(t, buys("cpu=3", nil, node(corev1.TaintNodeNotReady, nodepool.PoolLabel, "all")))
	assert.True(t, buys("cpu=3500m", nil, starting), "its daemon is yet to come")
	assert.False(t, buys("cpu=3", nil, starting, agent), "its daemon counts once")
	assert.True(t, buys("cpu=3", nil, node("dedicated", nodepool.PoolLabel, "all")), "that taint stays")
	assert.True(t, buys("cpu=3", nil, node(corev1.TaintNodeNotReady)), "it is no pool's")
	assert.True(t, buys("cpu=3", nil, node(corev1.TaintNodeNotReady, nodepool.PoolLabel, "all", initialized, "true")), "it has failed")

	ready := plainNode("young", "cpu=4", nodepool.PoolLabel, "all", initialized, "true")
	assert.False(t, buys("cpu=3", []runtime.Object{starting}, ready, agent), "the cluster is newer than the planner")
}

func TestAPoolHasUsedWhatItsNodesHold(t *testing.T) {
	full := func(name string) *corev1.Node {
		return plainNode(name, "cpu=0", nodepool.PoolLabel, "all", initialized, "true", corev1.LabelInstanceTypeStable, "m4")
	}
	plannerOf := func(status string, objects ...runtime.Object) *nodepool.Planner {
		pool := poolOfCores("all", 8)
		pool.Status.Resources = nodepool.Limits(pt.Amounts(status))
		return pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}, Objects: objects})
	}
	pod, a, b := pt.Pod("web", "cpu=3"), full("a"), full("b")
	launches := func(p *nodepool.Planner) bool {
		_, err := p.Place(pod)
		return err == nil
	}
	assert.True(t, launches(plannerOf("", a)))
	assert.False(t, launches(plannerOf("", a, b)))
	assert.False(t, launches(plannerOf("", a, nodeClaim("", ""))))
	assert.True(t, launches(plannerOf("cpu=4", a)), "the status counts the same node")
	assert.False(t, launches(plannerOf("cpu=8", a)))

	one := plannerOf("", a)
	two := one.WithNodes([]*corev1.Node{b, nil}, nil)
	assert.False(t, launches(two))
	assert.True(t, launches(one), "a planner never changes")
	assert.True(t, launches(two.WithNodes(nil, []*corev1.Node{a})))
	assert.True(t, launches(one.WithNodes([]*corev1.Node{a}, nil)), "a node counts once")

	plan, err := plannerOf("").Pack(t.Context(), []*corev1.Pod{pod}, nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, a, b)})
	require.NoError(t, err)
	assert.Empty(t, plan.Claims, "the nodes of a cluster count too")
}

func TestADaemonSeenThroughItsPodsCountsWhereItWouldRun(t *testing.T) {
	overhead := func(family string, objects ...runtime.Object) string {
		config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Objects: objects}
		requests := orPanic(pt.Planner(t, config).Place(pt.Pod("web", "", pt.Selects("family", family)))).Requests
		return requests.Cpu().String()
	}
	r, m := plainNode("r", "cpu=4", "family", "r", pt.Zone, "z1"), plainNode("m", "cpu=4", "family", "m", pt.Zone, "z2")
	onR, onM := agentPod("r", "cpu=1"), agentPod("m", "cpu=1")
	assert.Equal(t, "1", overhead("c", r, m, onR, onM), "it runs everywhere")
	assert.Equal(t, "1", overhead("r", r, m, onR))
	assert.Equal(t, "0", overhead("m", r, m, onR))
	assert.Equal(t, "1", overhead("m", r, onR), "nothing shows that it avoids any node")
}

func TestNothingIsBoughtForSomePods(t *testing.T) {
	claims := func(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
	for field, rule := range map[string]pt.Rule{
		"spec.schedulingGates":     func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} },
		"metadata.ownerReferences": func(pod *corev1.Pod) { pod.OwnerReferences = agentPod("a", "").OwnerReferences },
		"spec.resourceClaims":      claims,
	} {
		plan := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{}, replicas(1, "web", "cpu=1"), replicas(1, "web", "cpu=1", rule))
		assert.Equal(t, []string{"all c2 z1 spot: 1 web", "unplaced: 1 web"}, planSummary(plan))
		why := plan.Refusals[0].Reasons()[0]
		assert.Equal(t, reason.NotProvisionable, why.Code)
		assert.Equal(t, field, why.Field)
	}
	config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Daemons: replicas(1, "agent", "cpu=1", claims)}
	requests := orPanic(pt.Planner(t, config).Place(pt.Pod("web", "cpu=1"))).Requests
	assert.Equal(t, "1", requests.Cpu().String(), "such a daemon takes no room")
}

func TestWhereADaemonThatIsSeenThroughItsPodsRuns(t *testing.T) {
	node := func(name, fields string) *corev1.Node {
		node := plainNode(name, "cpu=4", "family", name)
		require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), node))
		return node
	}
	pod := func(node, requests, fields string) *corev1.Pod {
		pod := agentPod(node, requests)
		require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), pod))
		return pod
	}
	r, onR := node("r", ""), pod("r", "cpu=1", "")
	const selecting = "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: NotIn, values: [r]}]}]}}}}"
	for name, c := range map[string]struct {
		objects []runtime.Object
		// want is its cpu on a node of the family m.
		want string
	}{
		"it avoids a node in service":     {[]runtime.Object{r, onR, node("m", "metadata: {labels: {karpenter.sh/nodepool: all, karpenter.sh/initialized: 'true'}}")}, "0"},
		"a starting node shows nothing":   {[]runtime.Object{r, onR, node("m", "metadata: {labels: {karpenter.sh/nodepool: all}}")}, "1"},
		"nor one that is leaving":         {[]runtime.Object{r, onR, node("m", terminating)}, "1"},
		"nor one whose taint repels it":   {[]runtime.Object{r, onR, node("m", "spec: {taints: [{key: a, effect: NoSchedule}]}")}, "1"},
		"nor one that its selector fails": {[]runtime.Object{r, pod("r", "cpu=1", "spec: {nodeSelector: {cores: '2'}}"), node("m", "")}, "1"},
		"its own node was not given":      {[]runtime.Object{onR, node("m", "")}, "1"},
		"only the hostname differs":       {[]runtime.Object{r, onR, node("m", "metadata: {labels: {family: r}}")}, "1"},
		"its affinity is its own":         {[]runtime.Object{r, pod("r", "cpu=1", selecting), node("m", "")}, "1"},
		"the newest pod speaks":           {[]runtime.Object{pod("z", "cpu=1", ""), pod("a", "cpu=500m", "metadata: {creationTimestamp: '2026-01-01T00:00:00Z'}")}, "500m"},
		"a finished pod does not":         {[]runtime.Object{pod("r", "cpu=1", "status: {phase: Failed}")}, "0"},
		"nor one of no DaemonSet":         {[]runtime.Object{pt.Pod("other", "cpu=1")}, "0"},
	} {
		config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Objects: c.objects}
		requests := orPanic(pt.Planner(t, config).Place(web(pt.Selects("family", "m"), pt.Selects("cores", "2")))).Requests
		assert.Equal(t, c.want, requests.Cpu().String(), name)
	}
}

func TestAStartingNodeKeepsRoomOnlyForItsOwnDaemons(t *testing.T) {
	claims := func(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
	for name, c := range map[string]struct {
		daemon pt.Rule
		taint  corev1.TaintEffect
		fits   bool
	}{
		"one that it will run":        {pt.Selects("family", "m"), "NoSchedule", false},
		"one of another family":       {pt.Selects("family", "r"), "NoSchedule", true},
		"by its affinity":             {pt.Requires("family In r"), "NoSchedule", true},
		"one with an empty term":      {pt.Requires(), "NoSchedule", true},
		"one with a resource claim":   {claims, "NoSchedule", true},
		"a node that is lost is none": {claims, "NoExecute", false},
	} {
		node := plainNode("young", "cpu=4", nodepool.PoolLabel, "all", "family", "m")
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: c.taint}}
		config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}, Objects: []runtime.Object{node}, Daemons: replicas(1, "agent", "cpu=1", c.daemon)}
		plan := orPanic(pt.Planner(t, config).Pack(t.Context(), replicas(1, "web", "cpu=3500m"), nodepool.PackOptions{}))
		assert.Equal(t, c.fits, len(plan.Claims) == 0, name)
	}
}

func TestWhatANodeUsesOfTheLimits(t *testing.T) {
	pool := poolWith(t, `{"spec": {"limits": {"cpu": 100, "nodes": 9}}}`)
	node := func(machine, capacity string) *corev1.Node {
		node := plainNode("n", "cpu=1", nodepool.PoolLabel, "a", initialized, "true", corev1.LabelInstanceTypeStable, machine)
		node.Status.Capacity = pt.Amounts(capacity)
		return node
	}
	planner := pt.Planner(t, withPool(pool))
	for want, n := range map[string]*corev1.Node{"97": node("m4", "cpu=3"), "96": node("m4", ""), "99": node("unlisted", "")} {
		assert.JSONEq(t, `{"nodes": "8", "cpu": "`+want+`"}`, string(orPanic(json.Marshal(planner.WithNodes([]*corev1.Node{n}, nil).Remaining("a")))))
	}

	// The cluster shows only the type, and the planner's own node says more.
	config := withPool(poolOfCores("a", 5))
	config.Objects = []runtime.Object{node("m4", "cpu=1")}
	plan := orPanic(pt.Planner(t, config).Pack(t.Context(), replicas(1, "web", "cpu=3"), nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, config.Objects...)}))
	assert.Len(t, plan.Claims, 1)
}

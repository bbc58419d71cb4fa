package fit_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
)

func ExampleCluster_CheckGang() {
	cluster := fit.NewCluster()
	for i, rack := range []string{"a", "b", "b"} {
		cluster.SetNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), Labels: map[string]string{"rack": rack}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("110")}},
		})
	}
	worker := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("3")}},
	}}}}

	two := cluster.CheckGang(fit.Gang{Pods: []*corev1.Pod{worker, worker}, TopologyKey: "rack"})
	fmt.Println(two.Verdict(), two.Nodes())

	three := cluster.CheckGang(fit.Gang{Pods: []*corev1.Pod{worker, worker, worker}, TopologyKey: "rack"})
	fmt.Println(three.Verdict())
	for _, r := range three.Reasons() {
		fmt.Println(r)
	}
	// Output:
	// yes [node-1 node-2]
	// no
	// 3 pods must be placed together, and a place was found for 2
	// not enough cpu: needs 3
}

// workers makes pods as an indexed Job does, each with a label of its own.
func workers(count int, name, spec string) (pods []*corev1.Pod) {
	template := podOf(name, "job: train, role: "+name, spec)
	for i := range count {
		pod := template.DeepCopy()
		pod.Name, pod.Labels["index"] = fmt.Sprint(name, "-", i), strconv.Itoa(i)
		pods = append(pods, pod)
	}
	return pods
}

// zones makes so many nodes in each of the zones z0, z1 and so on.
func zones(sizes ...int) (nodes []*corev1.Node) {
	template := nodeOf("n", "")
	for zone, size := range sizes {
		for i := range size {
			n := template.DeepCopy()
			n.Name = fmt.Sprintf("z%d-%d", zone, i)
			n.Labels[corev1.LabelHostname], n.Labels["zone"] = n.Name, fmt.Sprint("z", zone)
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func cpus(amount string, rules ...string) string {
	return strings.Join(append(rules, requesting("cpu: "+amount)), ", ")
}

// The clusters are too large to try every placement, so each No must come from a bound.
func TestOrdinaryGangsGetDefiniteAnswers(t *testing.T) {
	c := clusterOf(zones(10, 20, 30))
	apart := strings.Replace(relatingByZone("podAntiAffinity", "job: train"), "zone", corev1.LabelHostname, 1)
	together, follows, spread := relatingByZone("podAffinity", "job: train"), relatingByZone("podAffinity", "role: leader"), spreading("job: train", "zone")
	for name, tc := range map[string]struct {
		// Beside the others, exactly most workers fit.
		others     []*corev1.Pod
		worker     string
		key        string
		most       int
		stopped    reason.Code
		rearranged bool
	}{
		"one shape":               {nil, cpus("2"), "", 120, reason.InsufficientResource, false},
		"in one zone":             {nil, cpus("2"), "zone", 60, reason.InsufficientResource, false},
		"on one node":             {nil, cpus("1"), corev1.LabelHostname, 4, reason.InsufficientResource, false},
		"with a small launcher":   {workers(1, "launcher", cpus("100m")), cpus("3"), "", 60, reason.InsufficientResource, false},
		"with a larger master":    {workers(1, "master", cpus("3500m")), cpus("3"), "zone", 29, reason.InsufficientResource, false},
		"small ones come first":   {workers(60, "small", cpus("1")), cpus("4"), "", 45, reason.InsufficientResource, true},
		"one to a node":           {workers(1, "master", cpus("2", apart)), cpus("1", apart), "", 59, reason.PodAntiAffinityConflict, false},
		"one to a host port":      {nil, "containers: [{ports: [{hostPort: 80}]}]", "", 60, reason.HostPortTaken, false},
		"spread over zones":       {workers(1, "master", cpus("3", spread)), cpus("4", spread), "", 31, reason.SpreadSkew, false},
		"attracted to each other": {nil, cpus("4", together), "", 30, reason.PodAffinityUnmet, true},
		"attracted to a leader":   {workers(1, "leader", cpus("0")), cpus("4", follows), "", 30, reason.PodAffinityUnmet, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := fit.Gang{Pods: slices.Concat(tc.others, workers(tc.most+1, "worker", tc.worker)), TopologyKey: tc.key}
			refused := c.CheckGang(g)
			require.Equal(t, reason.No, refused.Verdict(), refused.NotChecked())
			assert.Equal(t, make([]string, len(g.Pods)), refused.Nodes())
			needed := refused.Reasons()[0].Want
			assert.Equal(t, strconv.Itoa(len(g.Pods)), needed)
			if !tc.rearranged {
				assert.Equal(t, strconv.Itoa(len(g.Pods)-1), refused.Reasons()[0].Found)
			}
			assert.True(t, slices.ContainsFunc(refused.Reasons(), func(r reason.Reason) bool { return r.Code == tc.stopped }), refused.Reasons())

			for _, g := range []fit.Gang{{Pods: g.Pods[:len(g.Pods)-1], TopologyKey: tc.key}, {Pods: g.Pods, MinCount: len(g.Pods) - 1, TopologyKey: tc.key}} {
				placed := c.CheckGang(g)
				require.Equal(t, reason.Yes, placed.Verdict(), "MinCount %d: %v", g.MinCount, placed.NotChecked())
				assert.Equal(t, tc.rearranged, placed.Rearranged())
				requirePlacement(t, c, g, placed)
			}
		})
	}
}

func TestGangThatIsTooHardIsUnknown(t *testing.T) {
	// Each of the first leaves 1.5 cpu, which the others cannot use. No count of one resource shows that.
	g := fit.Gang{Pods: slices.Concat(workers(20, "large", cpus("2500m")), workers(41, "medium", cpus("1600m")))}
	r := clusterOf(zones(40)).CheckGang(g)
	assert.Equal(t, reason.Unknown, r.Verdict())
	assert.Len(t, r.NotChecked(), 1)
	assert.Equal(t, "60", r.Reasons()[0].Found)
}

func TestANoNamesAPodThatIsStopped(t *testing.T) {
	// Each follower fits once the leader is there, but only one of them does.
	followers := workers(2, "worker", cpus("3", relatingByZone("podAffinity", "role: leader")))
	reasons := clusterOf(zones(1)).CheckGang(fit.Gang{Pods: slices.Concat(followers, workers(1, "leader", cpus("1")))}).Reasons()
	require.Len(t, reasons, 2)
	assert.Equal(t, reason.Reason{Code: reason.GangDoesNotFit, Field: "pods[1]", Object: "Pod/default/worker-1", Want: "3", Found: "2"}, reasons[0])
	assert.Equal(t, reason.InsufficientResource, reasons[1].Code)
}

func TestAMemberMayFollowOneThatAttractsItself(t *testing.T) {
	follows := relatingByZone("podAffinity", "role: leader")
	g := fit.Gang{Pods: slices.Concat(workers(1, "worker", cpus("3", follows)), workers(2, "leader", cpus("1", follows)))}
	c := clusterOf(zones(1, 2))
	r := c.CheckGang(g)
	require.Equal(t, reason.Yes, r.Verdict(), r.Reasons())
	requirePlacement(t, c, g, r)
}

func TestGangOfOddPods(t *testing.T) {
	pod, nameless := podOf("p", "", cpus("4")), podOf(`""`, "", cpus("4"))
	running := bound(podOf("running", "", cpus("4")), "z0-0")
	c := clusterOf(zones(2, 2), running)
	moving, foreign := bound(running, ""), podOf("foreign", "", cpus("4", "schedulerName: other"))
	for name, tc := range map[string]struct {
		gang    fit.Gang
		verdict reason.Verdict
		nodes   string
	}{
		"no pods":                   {fit.Gang{TopologyKey: "rack"}, reason.Yes, ""},
		"a nil pod":                 {fit.Gang{Pods: []*corev1.Pod{pod, nil}}, reason.No, ","},
		"that is not needed":        {fit.Gang{Pods: []*corev1.Pod{nil, pod}, MinCount: 1}, reason.Yes, ",z0-1"},
		"one name":                  {fit.Gang{Pods: []*corev1.Pod{pod, pod, pod}}, reason.Yes, "z0-1,z1-0,z1-1"},
		"one name too often":        {fit.Gang{Pods: []*corev1.Pod{pod, pod, pod, pod}}, reason.No, ",,,"},
		"no name":                   {fit.Gang{Pods: []*corev1.Pod{nameless, nameless, nameless, nameless}}, reason.No, ",,,"},
		"more than there are":       {fit.Gang{Pods: []*corev1.Pod{foreign}, MinCount: math.MaxInt}, reason.No, ""},
		"fewer than none":           {fit.Gang{Pods: []*corev1.Pod{pod, nil}, MinCount: math.MinInt}, reason.No, ","},
		"more than the minimum":     {fit.Gang{Pods: []*corev1.Pod{pod, pod, pod}, MinCount: 1, TopologyKey: "zone"}, reason.Yes, "z1-0,z1-1,"},
		"a key that no node has":    {fit.Gang{Pods: []*corev1.Pod{pod}, TopologyKey: "rack"}, reason.No, ""},
		"one runs":                  {fit.Gang{Pods: []*corev1.Pod{pod, running}, TopologyKey: "zone"}, reason.Yes, "z0-1,z0-0"},
		"and decides the zone":      {fit.Gang{Pods: []*corev1.Pod{pod, pod, running}, MinCount: 2, TopologyKey: "zone"}, reason.Yes, "z0-1,,z0-0"},
		"one gives up its node":     {fit.Gang{Pods: []*corev1.Pod{pod, pod, pod, moving}}, reason.Yes, "z0-0,z0-1,z1-0,z1-1"},
		"one names its node":        {fit.Gang{Pods: []*corev1.Pod{pod, bound(nameless, "z0-1")}}, reason.Yes, "z1-0,z0-1"},
		"another scheduler":         {fit.Gang{Pods: []*corev1.Pod{foreign}}, reason.Unknown, "z0-1"},
		"that may find more places": {fit.Gang{Pods: []*corev1.Pod{foreign, foreign, foreign, foreign}}, reason.Unknown, ",,,"},
	} {
		r := c.CheckGang(tc.gang)
		assert.Equal(t, tc.verdict, r.Verdict(), name)
		assert.Equal(t, tc.nodes, strings.Join(r.Nodes(), ","), name)
	}
	assert.Equal(t, 3, c.Replicas(pod), "the cluster is as it was")
	assert.Equal(t, reason.No, (*fit.Cluster)(nil).CheckGang(fit.Gang{Pods: []*corev1.Pod{pod}}).Verdict())
	assert.Equal(t, reason.Reason{Code: reason.GangDoesNotFit, Field: "pods[2]", Object: "Pod/default/p", Subject: "zone", Want: "3", Found: "2"},
		c.CheckGang(fit.Gang{Pods: []*corev1.Pod{pod, pod, pod}, TopologyKey: "zone"}).Reasons()[0])
}

// fitsSomehow tries every order of the pods, and each of the nodes that choices gives for one.
func fitsSomehow(c *fit.Cluster, pods []*corev1.Pod, need int, choices func(i int) []string) bool {
	nodes, seen := make([]string, len(pods)), map[string]bool{}
	var extend func(c *fit.Cluster, need int) bool
	extend = func(c *fit.Cluster, need int) bool {
		state := strings.Join(nodes, ",")
		if need == 0 || seen[state] {
			return need == 0
		}
		seen[state] = true
		for i, pod := range pods {
			if nodes[i] != "" {
				continue
			}
			result := c.Check(pod)
			for _, node := range choices(i) {
				if result.Has(node) {
					next := c.Clone()
					next.Bind(pod, node)
					nodes[i] = node
					if extend(next, need-1) {
						return true
					}
				}
			}
			nodes[i] = ""
		}
		return false
	}
	return extend(c, need)
}

// requirePlacement replays a placement through Check and Bind.
func requirePlacement(t require.TestingT, c *fit.Cluster, g fit.Gang, r fit.GangResult) {
	nodes, values, placed, inOrder := r.Nodes(), map[string]bool{}, 0, c.Clone()
	for i, node := range nodes {
		if node == "" {
			continue
		}
		value, present := c.Node(node).Labels[g.TopologyKey]
		require.True(t, present || g.TopologyKey == "")
		require.True(t, r.Rearranged() || inOrder.Check(g.Pods[i]).Has(node), "pod %d on %s", i, node)
		inOrder.Bind(g.Pods[i], node)
		values[value], placed = true, placed+1
	}
	require.Len(t, values, 1)
	require.GreaterOrEqual(t, placed, cmp.Or(g.MinCount, len(g.Pods)))
	require.True(t, fitsSomehow(c, g.Pods, placed, func(i int) []string { return nodes[i : i+1] }), nodes)
}

type gangScene struct {
	scene
	gang fit.Gang
}

// drawGang draws a few pods that compete for a few nodes, and whose rules are mostly about each other.
func drawGang(r *rand.Rand) (s gangScene) {
	s.Nodes = zones(1+r.Intn(2), r.Intn(3))
	if proptest.Chance(r, 0.1) {
		delete(s.Nodes[0].Labels, "zone")
	}
	draw := func(r *rand.Rand) *corev1.Pod {
		labels, key := proptest.Pick(r, "job: a", "job: a", "role: x", "role: w"), proptest.Pick(r, "zone", corev1.LabelHostname)
		rule := proptest.Pick(r, "", "", relatingByZone("podAffinity", labels), relatingByZone("podAntiAffinity", labels), spreading(labels, "zone"), "nodeSelector: {zone: z0}")
		rule = strings.Replace(rule, "topologyKey: zone", "topologyKey: "+key, 1)
		return podOf("p", proptest.Pick(r, "job: a, role: x", "job: a, role: w", "job: b"),
			cpus(proptest.Pick(r, "1", "1", "1500m", "2", "3"), "priority: "+proptest.Pick(r, "0", "0", "0", "9"))+", "+rule)
	}
	for i, pod := range proptest.List(r, 0, 2, draw) {
		pod.Name, pod.Spec.NodeName = fmt.Sprint("other-", i), proptest.Pick(r, s.Nodes...).Name
		if proptest.Chance(r, 0.3) {
			pod.Spec.NodeName, pod.Status.NominatedNodeName = "", pod.Spec.NodeName
		}
		s.Pods = append(s.Pods, pod)
	}
	shapes := proptest.List(r, 1, 3, draw)
	for i := range 2 + r.Intn(4) {
		pod := proptest.Pick(r, shapes...).DeepCopy()
		pod.Name = fmt.Sprint("member-", i)
		if proptest.Chance(r, 0.04) {
			pod.Spec.NodeName = proptest.Pick(r, s.Nodes...).Name
		}
		s.gang.Pods = append(s.gang.Pods, pod)
	}
	s.gang.MinCount, s.gang.TopologyKey = proptest.Pick(r, 0, 0, 1+r.Intn(len(s.gang.Pods))), proptest.Pick(r, "", "", "zone")
	return s
}

// drawVariedGang has the rules that drawGang lacks.
func drawVariedGang(r *rand.Rand) gangScene {
	s := gangScene{scene: drawScene(r)}
	s.Nodes = s.Nodes[:min(len(s.Nodes), 3)]
	for _, n := range s.Nodes {
		n.Spec.Taints = nil
	}
	for i := range 4 {
		pod := proptest.Pick(r, s.Probes[:2]...).DeepCopy()
		pod.Name = fmt.Sprint("member-", i)
		s.gang.Pods = append(s.gang.Pods, pod)
	}
	s.gang.MinCount = r.Intn(5)
	return s
}

func TestGangAgreesWithTryingEverything(t *testing.T) {
	agrees := func(t require.TestingT, s gangScene) {
		c, g := s.buildWith(fit.Config{Complete: fit.Kinds()}), s.gang
		r := c.CheckGang(g)
		if r.Verdict() == reason.Yes {
			requirePlacement(t, c, g, r)
			return
		}
		require.Equal(t, reason.No, r.Verdict(), r.NotChecked())
		require.Greater(t, len(r.Reasons()), 1)
		domains := map[string][]string{}
		for _, n := range s.Nodes {
			if value, present := n.Labels[g.TopologyKey]; present || g.TopologyKey == "" {
				domains[value] = append(domains[value], n.Name)
			}
		}
		unscorable := func(pod *corev1.Pod) bool { return affinity.CompileNode(&pod.Spec).Err() != nil }
		pods := slices.DeleteFunc(slices.Clone(g.Pods), unscorable)
		for _, nodes := range domains {
			require.False(t, fitsSomehow(c, pods, cmp.Or(g.MinCount, len(g.Pods)), func(int) []string { return nodes }), nodes)
		}
	}
	proptest.ForAll(t, 300, drawGang, agrees)
	proptest.ForAll(t, 30, drawVariedGang, agrees)
}

func TestGangWithVolumesAgreesWithTryingEverything(t *testing.T) {
	proptest.ForAll(t, 60, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		s := sample.Storage(r)
		s.Nodes = s.Nodes[:min(len(s.Nodes), 3)]
		c := world{}.buildWith(fit.Config{Complete: fit.Kinds()})
		turnInto(t, r, c, &sample.StorageScene{}, &s)
		shapes := []*corev1.Pod{smallProbe(r, &s), smallProbe(r, &s)}
		g := fit.Gang{MinCount: 1 + r.Intn(3)}
		for i := range 3 {
			g.Pods = append(g.Pods, proptest.Pick(r, shapes...).DeepCopy())
			g.Pods[i].Name = fmt.Sprint("member-", i)
		}
		result := c.CheckGang(g)
		if result.Verdict() == reason.Yes {
			requirePlacement(t, c, g, result)
			return
		}
		require.Equal(t, reason.No, result.Verdict(), result.NotChecked())
		var nodes []string
		for _, n := range s.Nodes {
			nodes = append(nodes, n.Name)
		}
		require.False(t, fitsSomehow(c, g.Pods, g.MinCount, func(int) []string { return nodes }))
	})
}

func BenchmarkGang(b *testing.B) {
	c := clusterOf(zones(2000, 2000, 1000))
	for name, spec := range map[string]string{"plain": cpus("1"), "spread": cpus("1", spreading("job: train", "zone"))} {
		pods := workers(1000, "worker", spec)
		for name, g := range map[string]fit.Gang{name + "/CheckGang": {Pods: pods}, name + "/CheckGang-in-one-zone": {Pods: pods, TopologyKey: "zone"}} {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					require.NotEqual(b, reason.Unknown, c.CheckGang(g).Verdict())
				}
			})
		}
		b.Run(name+"/Best-and-Bind", func(b *testing.B) {
			for b.Loop() {
				trial := c.Clone()
				for _, pod := range pods {
					node, _ := trial.Best(pod)
					trial.Bind(pod, node)
				}
			}
		})
	}
}

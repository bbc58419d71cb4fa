package fit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

// These hold for a cluster that was told nothing but its objects.

func TestALimitWithoutARequestCountsInEveryQuestion(t *testing.T) {
	limited := func(name, cpu, more string) *corev1.Pod {
		return podOf(name, "", more+"containers: [{name: app, image: app, resources: {limits: {cpu: "+cpu+"}}}]")
	}
	nodes := []*corev1.Node{nodeOf("a", ""), nodeOf("b", "")}
	running := limited("running", "3", "nodeName: a, ")
	written, stored := clusterOf(nodes, running), clusterOf(nodes, admitted(running))
	free := written.Free("a")
	assert.Equal(t, "1", free.Cpu().String())
	assert.Equal(t, reason.No, written.Check(limited("p", "64", "")).Verdict())
	assert.Equal(t, []string{"b"}, written.Check(limited("p", "2", "")).Feasible())
	for _, pod := range []*corev1.Pod{limited("p", "1", ""), limited("p", "4", "priority: 1, nodeSelector: {kubernetes.io/hostname: a}, "), limited("p", "5", "")} {
		ask := func(c *fit.Cluster, pod *corev1.Pod) []any {
			ranked, _ := c.Rank(pod)
			preemption, _ := c.Preempt(pod)
			return []any{c.Explain(pod), ranked, c.Replicas(pod), preemption, fmt.Sprint(c.Fixes(pod))}
		}
		assert.Equal(t, ask(stored, admitted(pod)), ask(written, pod))
	}
	assert.Equal(t, "lower the cpu request of container app from 5 to 4", written.Fixes(limited("p", "5", ""))[0].String())
}

func TestANamespaceSelectorNeedsTheNamespaces(t *testing.T) {
	term := func(kind, scope string) string {
		return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: zone, %s}]}}", kind, scope)
	}
	const anti, ofTeam = "podAntiAffinity", "namespaceSelector: {matchLabels: {team: a}}"
	web := podOf("web", "app: web", "nodeName: a")
	for name, c := range map[string]struct {
		running *corev1.Pod
		spec    string
		// The verdicts without the Namespace, with it, and where it is known not to exist.
		want string
	}{
		"anti-affinity":                {web, term(anti, ofTeam), "unknown no yes"},
		"affinity":                     {web, term("podAffinity", ofTeam), "unknown yes no"},
		"a negative selector":          {web, term(anti, "namespaceSelector: {matchExpressions: [{key: team, operator: DoesNotExist}]}"), "unknown yes no"},
		"a running pod's term":         {podOf("guard", "", "nodeName: a, "+term(anti, ofTeam)), "", "unknown no yes"},
		"a running pod's affinity":     {podOf("fan", "", "nodeName: a, "+term("podAffinity", ofTeam)), "", "yes yes yes"},
		"no pod that the term selects": {podOf("db", "app: db", "nodeName: a"), term(anti, ofTeam), "yes yes yes"},
		"all namespaces":               {web, term(anti, "namespaceSelector: {}"), "no no no"},
		"a namespace by its name":      {web, term(anti, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}"), "yes yes yes"},
		"a namespace that is listed":   {web, term(anti, "namespaces: [default], "+ofTeam), "no no no"},
		"a pod that is too large":      {web, term("podAffinity", ofTeam) + ", " + requesting("cpu: 5"), "no no no"},
	} {
		w, pod := world{Nodes: []*corev1.Node{nodeOf("a", "zone: a")}, Pods: []*corev1.Pod{c.running}}, podOf("p", "app: web", c.spec)
		without, with, complete := w.build(), w.build(), w.buildWith(fit.Config{Complete: fit.Kinds()})
		with.SetNamespace(fromYAML[corev1.Namespace]("{metadata: {name: default, labels: {team: a}}}"))
		assert.Equal(t, c.want, fmt.Sprint(without.Check(pod).Verdict(), with.Check(pod).Verdict(), complete.Check(pod).Verdict()), name)
		_, best := without.Best(pod)
		assert.Equal(t, without.Check(pod).NotChecked(), best.NotChecked(), name)
	}
}

func withKubelet(node *corev1.Node, version string) *corev1.Node {
	node.Status.NodeInfo.KubeletVersion = version
	return node
}

func TestWithoutAReleaseTheObjectsAreFollowed(t *testing.T) {
	const restarting = "containers: [{name: app, restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers}]}]"
	const required = "{kind: CSIDriver, metadata: {name: d}, spec: {preventPodSchedulingIfMissing: true}}"
	onDisk := mounting("p", ephemeral("disk", "1Gi"))
	for name, c := range map[string]struct {
		pod     *corev1.Pod
		taint   string
		objects []string
		// The verdicts under kubelets of 1.34, 1.36 and a version that is not known.
		want string
	}{
		"an ordinary pod":                 {pod: podOf("p", "", requesting("cpu: 1")), want: "yes yes yes"},
		"a feature that must be declared": {pod: podOf("p", "", restarting), want: "unknown no no"},
		"a numeric toleration":            {pod: podOf("p", "", "tolerations: [{key: sla, operator: Gt, value: '1'}]"), taint: "{key: sla, value: '2', effect: NoSchedule}", want: "unknown unknown unknown"},
		"one for another taint":           {pod: podOf("p", "", "tolerations: [{key: age, operator: Gt, value: '1'}]"), taint: "{key: sla, value: '2', effect: NoSchedule}", want: "no no no"},
		"a driver that must be installed": {pod: onDisk, objects: []string{diskClass, required}, want: "no no no"},
		"an ordinary driver":              {pod: onDisk, objects: []string{diskClass}, want: "yes yes yes"},
		"a Portworx disk":                 {pod: mounting("p", "portworxVolume: {volumeID: x}"), want: "yes unknown unknown"},
	} {
		cluster := world{}.buildWith(fit.Config{Complete: fit.Kinds()})
		setAll(t, cluster, c.objects...)
		var got []any
		for _, kubelet := range []string{"v1.34.3", "v1.36.0-eks-1", "v1.99.0"} {
			cluster.SetNode(withKubelet(nodeOf("a", "", "taints: ["+c.taint+"]"), kubelet))
			got = append(got, cluster.Check(c.pod).Verdict())
		}
		assert.Equal(t, c.want, fmt.Sprint(got...), name)
		assert.Zero(t, cluster.Config().Release)
	}
}

func TestTheNewestKubeletCountsOnlyWhileItIsThere(t *testing.T) {
	pod := podOf("p", "", requesting("cpu: 3, memory: 1Gi"))
	rank := func(c *fit.Cluster) fit.NodeScore {
		ranked, err := c.Rank(pod)
		require.NoError(t, err)
		return ranked[0]
	}
	nodes := []*corev1.Node{nodeOf("a", ""), withKubelet(nodeOf("b", ""), "v1.36.1"), withKubelet(nodeOf("c", ""), "v1.36.1")}
	under := func(text string) fit.NodeScore {
		return rank(world{Nodes: nodes}.buildWith(fit.Config{Release: version(text)}))
	}
	require.NotEqual(t, under("1.34"), under("1.36"))
	c := clusterOf(nodes)
	c.DeleteNode("b")
	assert.Equal(t, under("1.36"), rank(c.Clone()))
	c.DeleteNode("c")
	assert.Equal(t, under("1.34"), rank(c))

	c.SetNode(withKubelet(nodeOf("a", ""), "v1.32.0"))
	assert.Equal(t, reason.No, c.Check(podOf("p", "", "resources: {requests: {cpu: 5}}")).Verdict(), "an old kubelet does not turn pod-level resources off")
}

func TestWithoutAReleaseAPodHoldsWhatItsStatusSays(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", "")})
	require.NoError(t, c.Set(&unstructured.Unstructured{Object: *fromYAML[map[string]any](`{apiVersion: v1, kind: Pod, metadata: {name: shrinking},
		spec: {nodeName: a, resources: {requests: {cpu: '1'}}}, status: {resources: {requests: {cpu: '3'}}, allocatedResources: {cpu: '3'}}}`)}))
	assert.Equal(t, reason.No, c.Check(podOf("p", "", requesting("cpu: 2"))).Verdict())
}

func TestASummaryNamesNoNode(t *testing.T) {
	const secret = "elsewhere"
	for name, objects := range map[string][]string{
		"a local volume":    {boundClaim("data", ""), "{kind: PersistentVolume, metadata: {name: pv-data}, spec: {" + onlyOn("host", secret) + "}}"},
		"a volume's labels": {boundClaim("data", ""), "{kind: PersistentVolume, metadata: {name: pv-data, labels: {" + zoneKey + ": " + secret + "}}}"},
		"a class's topology": {waitingClaim("data", "disk"),
			strings.TrimSuffix(diskClass, "}") + ", allowedTopologies: [{matchLabelExpressions: [{key: host, values: [" + secret + "]}]}]}"},
		"a selected node": {diskClass, "{kind: PersistentVolumeClaim, metadata: {name: data, annotations: {volume.kubernetes.io/selected-node: " + secret + "}}, spec: {storageClassName: disk}}"},
	} {
		checkSummary(t, storageCluster(t, "1.34", objects...).Explain(mounting("p", using("data"))), secret, name)
	}
	for _, term := range []string{"matchExpressions: [{key: kubernetes.io/hostname", "matchExpressions: [{key: absent", "matchFields: [{key: metadata.name"} {
		profiles, err := fit.ReadProfiles(strings.NewReader(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{pluginConfig: [{name: NodeAffinity,
			args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{` + term + `, operator: In, values: [` + secret + `]}]}]}}}}]}]}`))
		require.NoError(t, err)
		checkSummary(t, world{Nodes: []*corev1.Node{nodeOf("a1", "")}}.buildWith(fit.Config{Profiles: profiles}).Explain(podOf("p", "", "")), secret, term)
	}
}

func checkSummary(t *testing.T, e fit.Explanation, secret, name string) {
	t.Helper()
	require.Contains(t, fmt.Sprint(e.Nodes), secret, name)
	summary, err := json.Marshal(e.Summary())
	require.NoError(t, err)
	assert.NotRegexp(t, secret+"|a1|pv-data", string(summary), name)
	assert.NotRegexp(t, `  | $|^needs$`, e.Summary()[0].Reason.String(), "%s: a sentence with a gap", name)
}

func TestExplainLeavesUncheckedWhatCheckDoes(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("roomy", ""), nodeOf("cordoned", "", "unschedulable: true")})
	setAll(t, c, boundClaim("data", ""), "{kind: PersistentVolume, metadata: {name: pv-data}, spec: {csi: {driver: d, volumeHandle: h}}}", "{kind: CSINode, metadata: {name: roomy}}")
	pod := mounting("p", using("data"))
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	assert.Empty(t, c.Explain(pod).NotChecked, "the cordoned node has no CSINode, and fails anyway")
}

func TestAnImagesSizeDoesNotDependOnTheOrderOfTheNodes(t *testing.T) {
	holding := func(name string, size int64) *corev1.Node {
		n := nodeOf(name, "")
		n.Status.Images = []corev1.ContainerImage{{Names: []string{"app:latest"}, SizeBytes: size << 20}}
		return n
	}
	score := func(c *fit.Cluster) int64 {
		ranked, err := c.Rank(podOf("p", "", requesting("")))
		require.NoError(t, err)
		return ranked[0].ImageLocality
	}
	c := clusterOf([]*corev1.Node{holding("a", 1000), holding("b", 23)})
	assert.EqualValues(t, 100, score(c))
	assert.EqualValues(t, 100, score(clusterOf([]*corev1.Node{holding("b", 23), holding("a", 1000)})))
	c.DeleteNode("a")
	assert.Zero(t, score(c))
}

func TestAClaimThatTakesAFreeVolumeNeedsNoSlotOfItsClass(t *testing.T) {
	free := "{kind: PersistentVolume, metadata: {name: nfs}, spec: {storageClassName: disk, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}}"
	c := storageCluster(t, "1.34", diskClass, free, waitingClaim("data", "disk"), slotsOn("a1", 3), slotsOn("a2", 0), slotsOn("b1", 0))
	assert.Equal(t, 3, c.Replicas(mounting("p", using("data"), ephemeral("disk", "2Gi"))))
}

func TestFollowReportsWhatItCouldNotSet(t *testing.T) {
	c := fit.NewCluster()
	var failed error
	nodes := c.Follow(schema.GroupKind{Kind: "Node"}, nil, func(err error) { failed = err })
	nodes.OnAdd(nodeOf("a", ""), true)
	require.NoError(t, failed)
	assert.Equal(t, []string{"a"}, c.Nodes())
	nodes.OnDelete(nodeOf("a", ""))
	assert.Empty(t, c.Nodes())
	nodes.OnAdd(&corev1.Secret{}, false)
	require.ErrorIs(t, failed, fit.ErrUnusedKind)
	c.Follow(schema.GroupKind{}, nil, nil).OnAdd(&corev1.Secret{}, false)
}

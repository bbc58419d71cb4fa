package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func loose(text string) *unstructured.Unstructured { return fromYAML[unstructured.Unstructured](text) }

func TestUnstructuredObjectsGiveTheAnswersOfTypedOnes(t *testing.T) {
	proptest.ForAll(t, 30, drawScene, func(t require.TestingT, s scene) {
		c := fit.NewCluster()
		set := func(kind string, object runtime.Object) {
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			require.NoError(t, err)
			content["apiVersion"], content["kind"] = "v1", kind
			require.NoError(t, c.Set(&unstructured.Unstructured{Object: content}))
		}
		for _, p := range s.Pods {
			if p.DeletionTimestamp != nil {
				p.DeletionTimestamp = p.Status.StartTime // a zero time would be left out
			}
			set("Pod", p)
		}
		for _, n := range s.Nodes {
			set("Node", n)
		}
		set("Namespace", s.Namespaces[0])
		requireSameAnswers(t, s.build(), c, s.Probes)
	})
}

func TestSetTakesEveryKindThatIsWatched(t *testing.T) {
	c := fit.NewCluster()
	for _, kind := range fit.Kinds() {
		object := loose("{kind: x, metadata: {name: x}}")
		object.SetGroupVersionKind(kind.WithVersion("v1"))
		require.NoError(t, c.Set(object), kind)
		c.Delete(kind, "", "x")
	}
	assert.Empty(t, c.Nodes())

	require.ErrorIs(t, c.Set(&corev1.Secret{}), fit.ErrUnusedKind)
	require.ErrorIs(t, c.Set(loose("{apiVersion: example.com/v1, kind: Node}")), fit.ErrUnusedKind)
	require.ErrorContains(t, c.Set(loose("{apiVersion: v1, kind: Node, metadata: {name: bad}, spec: {taints: 1}}")), `Node "bad"`)
	require.Error(t, c.Set(nil))
	require.Error(t, c.Set((*corev1.Pod)(nil)))
	assert.Empty(t, c.Nodes())
}

func TestAPodNeedsTheFeaturesThatANodeDeclares(t *testing.T) {
	pod := podOf("p", "", "priority: 1, containers: [{restartPolicyRules: [{action: RestartAllContainers}]}]")
	for name, want := range map[string][]string{"1.35": {"new", "old"}, "1.36": {"new"}, "1.37": {"new"}} {
		c := world{Nodes: []*corev1.Node{nodeOf("old", "")}}.buildWith(fit.Config{Release: version(name)})
		require.NoError(t, c.Set(loose(`{apiVersion: v1, kind: Node, metadata: {name: new}, spec: {unschedulable: true},
			status: {allocatable: {pods: 1}, declaredFeatures: [RestartAllContainersOnContainerExits]}}`)))
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		assert.Equal(t, want, c.Check(pod).Feasible(), name)
		pod.Spec.Tolerations = nil
		if len(want) == 1 {
			assert.Equal(t, "0/2 nodes are available: 1 node(s) didn't match Pod's required features, 1 node(s) were unschedulable.", c.Check(pod).Message())
			assert.Equal(t, []reason.Code{reason.NodeFeatureMissing}, codes(c.ExplainNode(pod, "old")))
			assert.Equal(t, "uncordon the node new, if it is not being drained", c.Fixes(pod)[0].String(), "an edited node keeps its features")
		}
	}
}

func TestABoundPodHoldsWhatItsStatusSays(t *testing.T) {
	shrinking := loose(`{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {nodeName: a, resources: {requests: {cpu: 1}}, containers: [{name: app}]},
		status: {resources: {requests: {cpu: 3}}, allocatedResources: {cpu: 3}}}`)
	for name, free := range map[string]int{"1.35": 3, "1.36": 1, "1.37": 1} {
		c := world{Nodes: []*corev1.Node{nodeOf("a", "")}}.buildWith(fit.Config{Release: version(name)})
		require.NoError(t, c.Set(shrinking))
		assert.Equal(t, free, c.Replicas(podOf("p", "", requesting("cpu: 1"))), name)
	}
}

func TestServicesAndControllersSpreadTheirPods(t *testing.T) {
	pod := fromYAML[corev1.Pod](`{metadata: {name: p, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}}`)
	for kind, object := range map[schema.GroupKind]runtime.Object{
		{Kind: "Service"}:                   fromYAML[corev1.Service]("{metadata: {name: web}, spec: {selector: {app: web}}}"),
		{Group: "apps", Kind: "ReplicaSet"}: fromYAML[appsv1.ReplicaSet]("{metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}}}"),
	} {
		c := clusterOf([]*corev1.Node{nodeOf("a", ""), nodeOf("b", "")}, podOf("peer", "app: web", "nodeName: a"), podOf("other", "", "nodeName: b"))
		require.NoError(t, c.Set(object))
		proptest.Scramble(object)
		with := c.Clone()
		c.Delete(kind, "default", "web")
		for want, cluster := range map[string]*fit.Cluster{"a": c, "b": with} {
			best, _ := cluster.Best(pod)
			assert.Equal(t, want, best, kind)
		}
	}
}

func TestImageVolumesCountForLocalityByRelease(t *testing.T) {
	n := nodeOf("a", "")
	n.Status.Images = []corev1.ContainerImage{{Names: []string{"model:latest"}, SizeBytes: 1000 << 20}}
	pod := podOf("p", "", requesting("")+", volumes: [{name: v, image: {reference: model}}]")
	for name, want := range map[string]int64{"1.35": 0, "1.36": 100, "1.37": 49} {
		scores, err := world{Nodes: []*corev1.Node{n}}.buildWith(fit.Config{Release: version(name)}).Rank(pod)
		require.NoError(t, err)
		assert.Equal(t, want, scores[0].ImageLocality, name)
	}
}

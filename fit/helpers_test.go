package fit_test

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

func (w world) build() *fit.Cluster { return w.buildWith(fit.Config{}) }

func (w world) buildWith(config fit.Config) *fit.Cluster {
	c, err := fit.New(config)
	if err != nil {
		panic(err)
	}
	return w.fill(c)
}

func (w world) fill(c *fit.Cluster) *fit.Cluster {
	for _, namespace := range w.Namespaces {
		c.SetNamespace(namespace)
	}
	for _, n := range w.Nodes {
		c.SetNode(n)
	}
	for _, p := range w.Pods {
		c.SetPod(p)
	}
	return c
}

func version(text string) release.Release {
	r, err := release.Parse(text, nil)
	if err != nil {
		panic(err)
	}
	return r
}

func bound(pod *corev1.Pod, node string) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	return pod
}

func admitted(pod *corev1.Pod) *corev1.Pod {
	stored, err := limits.Admit(pod, nil)
	if err != nil {
		panic(err)
	}
	return stored
}

// scene is a drawn cluster, and pods to ask about.
type scene struct {
	world
	Probes []*corev1.Pod
}

// String keeps a failure short; its seed gives the objects again.
func (s scene) String() string { return fmt.Sprintf("%d nodes, %d pods", len(s.Nodes), len(s.Pods)) }

func drawScene(r *rand.Rand) scene {
	var s scene
	s.Nodes, s.Pods = sample.Cluster(r)
	for i, p := range s.Pods {
		s.Pods[i] = drawState(r, admitted(p))
	}
	s.Namespaces = []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "team-a", Labels: map[string]string{"team": "a"}}}}
	for i := range 4 {
		s.Probes = append(s.Probes, drawProbe(r, fmt.Sprint("probe-", i)))
	}
	return s
}

// drawState gives a bound pod a priority, an age, and sometimes another stage of life.
func drawState(r *rand.Rand, p *corev1.Pod) *corev1.Pod {
	level := proptest.Pick[int32](r, -5, 0, 0, 10, 100)
	p.Spec.Priority, p.Status.StartTime = &level, &metav1.Time{Time: time.Unix(r.Int63n(4), 0)}
	switch r.Intn(20) {
	case 0:
		p.Status.Phase = proptest.Pick(r, corev1.PodSucceeded, corev1.PodFailed)
	case 1:
		p.Spec.NodeName = "absent"
	}
	// When it tries a node with pods added or removed, the scheduler counts pods for a spread in a
	// way of its own, which the model does not have. So terminating pods outrank every probe.
	if proptest.Chance(r, 0.05) {
		level, p.DeletionTimestamp = 1000, &metav1.Time{}
	} else if proptest.Chance(r, 0.06) {
		p.Spec.NodeName, p.Status.NominatedNodeName = "", p.Spec.NodeName
	}
	return p
}

func drawProbe(r *rand.Rand, name string) *corev1.Pod {
	p := admitted(sample.Probe(r, name))
	level := proptest.Pick[int32](r, 0, 10, 200)
	p.Spec.Priority = &level
	// For the same reason, no spread has an empty selector.
	p.Spec.TopologySpreadConstraints = slices.DeleteFunc(p.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.LabelSelector != nil && c.LabelSelector.Size() == 0
	})
	if a := p.Spec.Affinity.PodAntiAffinity; len(a.RequiredDuringSchedulingIgnoredDuringExecution) > 0 && proptest.Chance(r, 0.3) {
		operator := proptest.Pick(r, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)
		a.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "team", Operator: operator}},
		}
	}
	return p
}

func fromYAML[T any](text string) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		panic(err)
	}
	return object
}

// podOf makes a pod in "default" from its labels, such as "app: web", and the fields of its spec.
func podOf(name, labels, spec string) *corev1.Pod {
	return fromYAML[corev1.Pod](fmt.Sprintf("{metadata: {name: %s, namespace: default, labels: {%s}}, spec: {%s}}", name, labels, spec))
}

func requesting(requests string) string {
	return "containers: [{name: app, image: app, resources: {requests: {" + requests + "}}}]"
}

// nodeOf makes a node with 4 cpu and 8Gi from labels such as "zone: a", and the fields of its spec.
func nodeOf(name, labels string, spec ...string) *corev1.Node {
	n := fromYAML[corev1.Node](fmt.Sprintf("{metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, %s}}, spec: {%s}}", name, labels, strings.Join(spec, ", ")))
	n.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")}
	return n
}

func clusterOf(nodes []*corev1.Node, pods ...*corev1.Pod) *fit.Cluster {
	return world{Nodes: nodes, Pods: pods}.build()
}

func requiring(expressions string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expressions + "]}]}}}"
}

// relatingByZone makes a required podAffinity or podAntiAffinity term.
func relatingByZone(kind, labels string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {%s}}, topologyKey: zone}]}}", kind, labels)
}

func spreading(labels, key string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {%s}}, topologyKey: %s}]", labels, key)
}

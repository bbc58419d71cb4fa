package live

import (
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
)

// shortage is a cluster, its pending pods as submitted, and the machines that it may buy.
type shortage struct {
	sample.Scene
	Pending []*corev1.Pod        `json:"pending"`
	Types   []instancetype.Type  `json:"types"`
	Pools   []*nodepool.NodePool `json:"pools"`
	Daemon  *corev1.Pod          `json:"daemon"`
}

func drawShortage(r *rand.Rand) shortage {
	var s shortage
	if proptest.Chance(r, 0.5) {
		s.Scene = sample.LivelyScene(r)
	}
	for workload := range 12 {
		template := sample.Newcomer(r, "")
		for slices.ContainsFunc(podspec.AffinityTerms(&template.Spec), reachesDaemons) {
			template = sample.Newcomer(r, "")
		}
		for replica := range 1 + r.Intn(6) {
			pod := template.DeepCopy()
			pod.Name = numbered(numbered("workload", workload), replica)
			s.Pending = append(s.Pending, pod)
		}
	}
	for i := range 8 {
		s.Types = append(s.Types, drawType(r, numbered("type", i)))
	}
	for i := range 1 + r.Intn(3) {
		pool := &nodepool.NodePool{ObjectMeta: metav1.ObjectMeta{Name: numbered("pool", i)}}
		pool.Spec.Template.Spec = nodepool.TemplateSpec{
			NodeClassRef: &nodepool.NodeClassRef{Group: "example.com", Kind: "NodeClass", Name: "default"},
			Requirements: []nodepool.Requirement{{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: proptest.Some(r, 1, 2, "r1", "r2")}},
			Taints:       sample.Taints(r, i),
		}
		s.Pools = append(s.Pools, pool)
	}
	s.Daemon = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem}, Spec: corev1.PodSpec{
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers:  []corev1.Container{{Name: "agent", Image: "agent"}},
	}}
	s.Daemon.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("300m")}
	return s
}

// reachesDaemons reports whether a term covers every namespace. A plan leaves room for daemons, but
// does not count them for rules about other pods.
func reachesDaemons(term corev1.PodAffinityTerm) bool {
	return term.NamespaceSelector != nil && len(term.NamespaceSelector.MatchLabels) == 0
}

func drawType(r *rand.Rand, name string) instancetype.Type {
	cores := resource.MustParse(proptest.Pick(r, "2", "4", "8"))
	t := instancetype.Type{
		Name: name, Labels: map[string]string{"cores": cores.String(), "disk": proptest.Pick(r, "ssd", "hdd")},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:              cores,
			corev1.ResourceMemory:           resource.MustParse(proptest.Pick(r, "4Gi", "16Gi")),
			corev1.ResourceEphemeralStorage: resource.MustParse("4Gi"),
			corev1.ResourcePods:             resource.MustParse(proptest.Pick(r, "5", "110")),
			sample.GPU:                      resource.MustParse(proptest.Pick(r, "0", "0", "2")),
		},
	}
	for _, zone := range proptest.Some(r, 1, 3, "z1", "z2", "z3") {
		price := float64(cores.Value()) * (1 + r.Float64())
		t.Offerings = append(t.Offerings, instancetype.Offering{Zone: zone, CapacityType: instancetype.OnDemand, Price: price, Available: true})
	}
	return t
}

// packing has the scheduler bind the pods of a plan, in the plan's order, once its claims are Nodes.
func (r *round) packing(t *testing.T) {
	bound := 0
	for range r.cases {
		s := drawShortage(r.rand)
		r.try(t, s, func(t *testing.T) string {
			r.Store(t, s.Scene)
			planner, plan := r.plan(t, s)
			var bought sample.Scene
			for _, claim := range plan.Claims {
				node, err := planner.Node(claim)
				require.NoError(t, err)
				daemon := s.Daemon.DeepCopy()
				daemon.Name, daemon.Spec.NodeName = "daemon-"+node.Name, node.Name
				bought.Nodes, bought.Pods = append(bought.Nodes, node), append(bought.Pods, daemon)
			}
			r.Store(t, bought)

			submitted, scheduler := map[string]*corev1.Pod{}, r.StartBinder(t)
			for _, pod := range s.Pending {
				submitted[pod.Name] = pod
			}
			for _, binding := range plan.Bindings {
				scheduler.Bind(t, submitted[binding.Pod.Name], binding.Node)
				bound++
			}
			return "bound"
		})
	}
	t.Logf("the scheduler bound %d pods", bound)
	require.Positive(t, bound)
}

func (r *round) plan(t *testing.T, s shortage) (*nodepool.Planner, nodepool.Plan) {
	t.Helper()
	catalog, err := instancetype.NewCatalog(s.Types)
	require.NoError(t, err)
	planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: s.Pools, Daemons: []*corev1.Pod{s.Daemon}})
	require.NoError(t, err)
	var stored []*corev1.Pod
	for _, pod := range s.Pending {
		pod, err := r.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod.DeepCopy(), plane.DryRun())
		require.NoError(t, err)
		stored = append(stored, pod)
	}
	plan, err := planner.Pack(t.Context(), stored, nodepool.PackOptions{Cluster: question{Scene: r.Scene(t)}.cluster(t, r.Release)})
	require.NoError(t, err)
	return planner, plan
}

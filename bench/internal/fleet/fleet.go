// Package fleet makes the seeded clusters that the benchmarks of package fit run on.
package fleet

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/fit"
)

// PerApp is the mean number of replicas of an app, whatever the size of the fleet.
const PerApp = 30

// Fleet is nodes, of which 30% have one of three taints, and the pods on them.
type Fleet struct {
	Nodes []*corev1.Node
	Pods  []*corev1.Pod
	// Apps is the number of values of the pods' app label.
	Apps int
}

// New returns a fleet with between least and most pods on each node. One app in ten keeps its
// replicas on separate nodes. Requests vary, so that no two nodes have the same room.
func New(nodes, least, most int) Fleet {
	r := rand.New(rand.NewSource(4))
	f := Fleet{Nodes: objects.Nodes(nodes), Apps: max(nodes*(least+most)/2/PerApp, 1)}
	for _, node := range f.Nodes {
		cores := resource.MustParse(node.Labels["karpenter.k8s.aws/instance-cpu"])
		node.Status.Allocatable = amounts(cores.MilliValue()-90, cores.Value()*3700)
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		if r.Intn(10) < 3 {
			node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: [...]string{"batch", "db", "ml"}[r.Intn(3)], Effect: corev1.TaintEffectNoSchedule}}
		}
		for range least + r.Intn(most-least+1) {
			f.Pods = append(f.Pods, running(r, len(f.Pods), r.Intn(f.Apps), node.Name))
		}
	}
	return f
}

func running(r *rand.Rand, number, app int, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: member(app)}
	pod.Name = fmt.Sprintf("%s-%d", pod.Labels["app"], number)
	pod.Spec.NodeName = node
	pod.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts(10+10*r.Int63n(100), 64+32*r.Int63n(100))}}}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		seconds := int64(300)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations,
			corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds})
	}
	if app%10 == 0 {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: apart(pod)}
	}
	return pod
}

func member(app int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: fmt.Sprint("team-", app%50), Labels: map[string]string{
		"app": fmt.Sprint("app-", app), "pod-template-hash": fmt.Sprintf("%010x", app*7919), "tier": [...]string{"web", "api", "cache"}[app%3], "env": "prod",
	}}
}

func peers(pod *corev1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
}

func apart(pod *corev1.Pod) *corev1.PodAntiAffinity {
	return &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: peers(pod), TopologyKey: corev1.LabelHostname}},
	}
}

func amounts(millicores, mebibytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(fmt.Sprint(millicores, "m")),
		corev1.ResourceMemory: resource.MustParse(fmt.Sprint(mebibytes, "Mi")),
	}
}

// Cluster indexes the fleet.
func (f Fleet) Cluster() *fit.Cluster {
	c := fit.NewCluster()
	for _, node := range f.Nodes {
		c.SetNode(node)
	}
	for _, pod := range f.Pods {
		c.SetPod(pod)
	}
	return c
}

// Probes returns pods with a nodeSelector, a term of three expressions, a toleration, and requests
// for cpu and memory that differ from pod to pod.
func (f Fleet) Probes() []*corev1.Pod {
	r := rand.New(rand.NewSource(5))
	probes := make([]*corev1.Pod, 16)
	for i := range probes {
		pod := objects.Choosy()
		pod.Name, pod.Namespace = "probe", "default"
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpEqual, Value: "batch", Effect: corev1.TaintEffectNoSchedule}}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts(250+250*r.Int63n(16), 256+256*r.Int63n(32))}}}
		probes[i] = pod
	}
	return probes
}

// SociableProbes returns the probes as replicas of running apps, spread over zones and kept on
// separate nodes.
func (f Fleet) SociableProbes() []*corev1.Pod {
	probes := f.Probes()
	for i, pod := range probes {
		pod.ObjectMeta = member(i % f.Apps)
		pod.Spec.Affinity.PodAntiAffinity = apart(pod)
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: peers(pod)},
		}
	}
	return probes
}

// Budgets returns a disruption budget for each app. Half of them allow no disruption.
func (f Fleet) Budgets() []policyv1.PodDisruptionBudget {
	budgets := make([]policyv1.PodDisruptionBudget, f.Apps)
	for app := range budgets {
		meta := member(app)
		budgets[app].Namespace, budgets[app].Name = meta.Namespace, meta.Labels["app"]
		budgets[app].Spec.Selector, budgets[app].Status.DisruptionsAllowed = peers(&corev1.Pod{ObjectMeta: meta}), int32(app%2)
	}
	return budgets
}

// Urgent returns a pod of high priority that needs more cpu than any node has free, but not more than the
// largest have in all.
func (f Fleet) Urgent() *corev1.Pod {
	free := map[string]int64{}
	for _, node := range f.Nodes {
		free[node.Name] = node.Status.Allocatable.Cpu().MilliValue()
	}
	for _, pod := range f.Pods {
		free[pod.Spec.NodeName] -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
	}
	priority, most := int32(1000), max(slices.Max(slices.Collect(maps.Values(free))), 0)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "urgent"},
		Spec: corev1.PodSpec{
			Priority: &priority, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts(most+1, 64)}}},
		},
	}
}

package fit_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/release"
)

// twoNodes has a node of 2 cpu, and one of 8 that is kept for databases.
func twoNodes() *fit.Cluster {
	node := func(name, cpu string, taints ...corev1.Taint) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"disk": "ssd"}},
			Spec:       corev1.NodeSpec{Taints: taints},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse(cpu), "pods": resource.MustParse("110")}},
		}
	}
	cluster := fit.NewCluster()
	cluster.SetNode(node("small", "2"))
	cluster.SetNode(node("large", "8", corev1.Taint{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}))
	return cluster
}

func podWithCPU(name, cpu string) *corev1.Pod {
	requests := corev1.ResourceList{"cpu": resource.MustParse(cpu)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func ExampleCluster_Check() {
	cluster := twoNodes()
	fmt.Println(cluster.Check(podWithCPU("web", "1")).Feasible())
	fmt.Println(cluster.Check(podWithCPU("web", "3")).Message())
	// Output:
	// [small]
	// 0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s).
}

func ExampleCluster_Explain() {
	explanation := twoNodes().Explain(podWithCPU("web", "3"))
	for _, node := range explanation.Nodes {
		fmt.Println(node.Node, node.Reasons)
	}
	// A tenant may see this much.
	for _, common := range explanation.Summary() {
		fmt.Println(common.Nodes, common.Reason.Code, common.Reason)
	}
	// Output:
	// large [does not tolerate a taint: dedicated=db:NoSchedule]
	// small [not enough cpu: needs 3, 2 free]
	// 1 TaintNotTolerated does not tolerate a taint
	// 1 InsufficientResource not enough cpu: needs 3
}

func ExampleCluster_Fixes() {
	for _, fix := range twoNodes().Fixes(podWithCPU("web", "3")) {
		operation := fix.Edits[0].Patch[0]
		fmt.Printf("%s\n  %s %s\n", fix, operation.Op, operation.Path)
	}
	// Output:
	// tolerate the taint dedicated=db:NoSchedule, if the pod belongs on these reserved nodes
	//   add /spec/tolerations
	// lower the cpu request of container app from 3 to 2
	//   replace /spec/containers/0/resources/requests/cpu
}

func ExampleCluster_Rank() {
	pod := podWithCPU("db", "1")
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Value: "db"}}
	scores, err := twoNodes().Rank(pod)
	if err != nil {
		fmt.Println(err)
	}
	for _, score := range scores {
		fmt.Println(score.Node, score.Total, score.NodeResourcesFit)
	}
	// Output:
	// large 487 87
	// small 450 50
}

func ExampleCluster_Preempt() {
	cluster, batch := twoNodes(), podWithCPU("batch", "2")
	batch.Spec.NodeName = "small"
	cluster.SetPod(batch)

	urgent := podWithCPU("web", "1")
	urgent.Spec.PriorityClassName = "high"
	urgent, err := fit.ResolvePriority(urgent, []schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000}})
	if err != nil {
		fmt.Println(err)
	}
	if preemption, ok := cluster.Preempt(urgent); ok {
		fmt.Println(preemption.Node, preemption.Victims)
	}
	// Output: small [default/batch]
}

func ExampleCluster_Replicas() {
	fmt.Println(twoNodes().Replicas(podWithCPU("web", "300m")))
	// Output: 6
}

func ExampleCluster_CheckNode() {
	cluster, pod := twoNodes(), podWithCPU("cache", "1")
	pod.Spec.NodeName, pod.Spec.NodeSelector = "small", map[string]string{"disk": "ssd"}
	cluster.SetPod(pod)

	relabelled := cluster.Node("small")
	relabelled.Labels["disk"] = "hdd"
	for _, impact := range cluster.CheckNode(relabelled) {
		fmt.Println(impact.Pod, impact.Broken)
	}
	// Output: default/cache [needs disk=ssd, but found disk=hdd]
}

func ExampleCluster_Clone() {
	cluster, pod := twoNodes(), podWithCPU("web", "1")
	pod.Spec.NodeName = "small"
	cluster.SetPod(pod)

	// Where would the pod go if its node were lost?
	whatIf := cluster.Clone()
	whatIf.DeleteNode("small")
	fmt.Println(whatIf.CheckMove(pod).Message())
	fmt.Println(cluster.Nodes())
	// Output:
	// 0/1 nodes are available: 1 node(s) had untolerated taint(s).
	// [large small]
}

// A descheduler evicts a pod that would not be placed on its node again, if another node takes it.
func Example_descheduler() {
	cluster, web := twoNodes(), podWithCPU("web", "1")
	web.Spec.NodeName = "large" // since before that node got its taint
	cluster.SetPod(web)

	for _, impact := range cluster.CheckNode(cluster.Node("large")) {
		fmt.Println(impact.Pod, impact.Broken)
	}
	moves := cluster.CheckMove(web)
	if !moves.Has(web.Spec.NodeName) {
		fmt.Println("misplaced:", cluster.ExplainNode(web, web.Spec.NodeName))
	}
	for node := range moves.All() {
		fmt.Println("can move to", node, "-", moves.Verdict())
	}
	// Output:
	// default/web [does not tolerate a taint: dedicated=db:NoSchedule]
	// misplaced: [does not tolerate a taint: dedicated=db:NoSchedule]
	// can move to small - yes
}

func ExampleNew() {
	file := strings.NewReader(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - name: NodeResourcesFit
    args: {scoringStrategy: {type: MostAllocated}}
`)
	profiles, err := fit.ReadProfiles(file)
	if err != nil {
		panic(err)
	}
	cluster, err := fit.New(fit.Config{Release: release.Newest(), Profiles: profiles, Complete: fit.Kinds()})
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"small", "large"} {
		node := twoNodes().Node(name)
		node.Spec.Taints = nil
		if err := cluster.Set(node); err != nil {
			panic(err)
		}
	}
	fmt.Println(cluster.Best(podWithCPU("web", "1")))
	// Output: small 2/2 nodes are available.
}

func ExampleCluster_Bind() {
	cluster, web := twoNodes(), podWithCPU("web", "2")
	whatIf := cluster.Clone()
	whatIf.Bind(podWithCPU("batch", "1"), "small")
	fmt.Println(cluster.Check(web).Verdict(), whatIf.Check(web).Verdict())
	// Output: yes no
}

func ExampleCluster_Free() {
	cluster := twoNodes()
	cluster.Bind(podWithCPU("web", "500m"), "small")
	free := cluster.Free("small")
	fmt.Println(free.Cpu(), free.Pods())
	// Output: 1500m 109
}

func ExampleCluster_Remove() {
	cluster, pod := twoNodes(), podWithCPU("web", "1")
	cluster.Bind(pod, "small")
	fmt.Println(cluster.Remove(pod), cluster.PodsOn("small"))
	// Output: <nil> []
}

func ExampleCluster_Follow() {
	cluster, pod := twoNodes(), podWithCPU("web", "1")
	pod.Spec.NodeName = "small"
	// Give this to the pod informer's AddEventHandler, with the handler that fills your queue as next.
	handler := cluster.Follow(schema.GroupKind{Kind: "Pod"}, nil, func(err error) { fmt.Println(err) })
	handler.OnAdd(pod, false)
	fmt.Println(cluster.PodsOn("small"))
	// Output: [default/web]
}

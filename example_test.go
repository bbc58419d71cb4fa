package kubematch_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate"
	"github.com/kubematch/kubematch/taint"
)

// The manual shows the body of each example here, so none may use a helper.

func Example_selector() {
	web, err := selector.Parse("app=web,tier notin (cache)")
	if err != nil {
		log.Fatal(err)
	}
	labels := map[string]string{"app": "web", "tier": "cache"}
	fmt.Println(web.Matches(labels), web.Explain(labels))
	// Output: false [needs tier notin (cache), but found tier=cache]
}

func Example_toleration() {
	taints := []corev1.Taint{{Key: "dedicated", Value: "db", Effect: "NoSchedule"}}
	tolerations := []corev1.Toleration{{Key: "dedicated", Value: "web"}}
	first, found := taint.Untolerated(tolerations, taints)
	fmt.Println(found, first.ToString())
	// Output: true dedicated=db:NoSchedule
}

func Example_nodeAffinity() {
	rules := affinity.CompileNode(&corev1.PodSpec{NodeSelector: map[string]string{"disk": "ssd"}})
	var node corev1.Node
	node.Labels = map[string]string{"disk": "hdd"}
	fmt.Println(rules.Matches(&node), rules.Explain(&node))
	// Output: false [needs disk=ssd, but found disk=hdd]
}

func Example_limitRange() {
	var defaults corev1.LimitRange
	defaults.Spec.Limits = []corev1.LimitRangeItem{{Type: "Container", Default: corev1.ResourceList{"memory": resource.MustParse("512Mi")}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	admitted, err := limits.Compile(&defaults).Admit(pod)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(admitted.Spec.Containers[0].Resources.Limits.Memory())
	// Output: 512Mi
}

func Example_instanceTypes() {
	catalog, err := instancetype.Read(strings.NewReader(`{"instanceTypes": [
		{"name": "large", "allocatable": {"cpu": "1930m"}, "offerings": [{"price": 0.1}]},
		{"name": "xlarge", "allocatable": {"cpu": "3920m"}, "offerings": [{"price": 0.2}]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	name, offering, found := catalog.Filter(selector.Everything(), corev1.ResourceList{"cpu": resource.MustParse("2")}).Cheapest()
	fmt.Println(found, name, offering.Price)
	// Output: true xlarge 0.2
}

func Example_index() {
	pods := selector.NewIndex[string]()
	pods.Set("web-1", "shop", map[string]string{"app": "web"})
	pods.Set("db-1", "shop", map[string]string{"app": "db"})
	fmt.Println(pods.AppendMatches(nil, "shop", selector.FromMap(map[string]string{"app": "web"})))
	// Output: [web-1]
}

func Example_resourceArithmetic() {
	need := corev1.ResourceList{"cpu": resource.MustParse("300m"), "memory": resource.MustParse("1Gi")}
	room := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("6Gi")}
	fmt.Println(limits.Copies(need, room))
	// Output: 6 memory
}

func Example_deviceSelector() {
	large, err := device.Compile(`device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))`)
	if err != nil {
		log.Fatal(err)
	}
	gpu := &resourcev1.Device{Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{
		"memory": {Value: resource.MustParse("80Gi")},
	}}
	fmt.Println(large.Matches("gpu.example.com", gpu))
	// Output: true <nil>
}

func Example_aDefaultLimitActsAsAMaximum() {
	var defaults corev1.LimitRange
	defaults.Name = "defaults"
	defaults.Spec.Limits = []corev1.LimitRangeItem{{Type: "Container", Default: corev1.ResourceList{"memory": resource.MustParse("512Mi")}}}
	app := corev1.Container{Name: "app"}
	app.Resources.Requests = corev1.ResourceList{"memory": resource.MustParse("1Gi")}

	_, err := limits.Compile(&defaults).Admit(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{app}}})
	fmt.Println(reason.Of(err))
	// Output:
	// [the memory request must not exceed the limit of 512Mi, but it is 1Gi (request from the author, limit from the default of LimitRange defaults)]
}

func Example_verdict() {
	var node corev1.Node
	node.Name, node.Status.Allocatable = "node-1", corev1.ResourceList{"pods": resource.MustParse("110")}
	var pod corev1.Pod
	pod.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	pod.Spec.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}

	for _, config := range []fit.Config{{}, {Complete: fit.Kinds()}} {
		cluster, err := fit.New(config)
		if err != nil {
			log.Fatal(err)
		}
		cluster.SetNode(&node)
		result := cluster.Check(&pod)
		fmt.Println(result.Verdict(), result.Reasons(), result.NotChecked())
	}
	// Output:
	// unknown [] [not checked: the zones, binding and attach limits of volumes]
	// no [the claim data does not exist] []
}

func Example_admission() {
	chain, err := admission.New(admission.Config{Release: release.Newest()})
	if err != nil {
		log.Fatal(err)
	}
	var manifest unstructured.Unstructured
	err = yaml.Unmarshal([]byte(`
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: app, image: "web:1", imagePullPolcy: Always}`), &manifest)
	if err != nil {
		log.Fatal(err)
	}
	result := chain.Check(&manifest)
	fmt.Println(result.Verdict(), result.Err())
	fmt.Println(result.Fixes())
	// Output:
	// no Pod "web" cannot be read: unknown field "spec.containers[0].imagePullPolcy"
	// [rename spec.containers[0].imagePullPolcy to imagePullPolicy]
}

func Example_webhookMatch() {
	var rule admissionregistrationv1.RuleWithOperations
	rule.Operations = []admissionregistrationv1.OperationType{admissionregistrationv1.Create}
	rule.APIGroups, rule.APIVersions, rule.Resources = []string{""}, []string{"v1"}, []string{"pods"}
	match, err := admission.CompileWebhook(&admissionregistrationv1.ValidatingWebhook{
		Rules: []admissionregistrationv1.RuleWithOperations{rule},
	})
	if err != nil {
		log.Fatal(err)
	}
	request := admission.Request{
		Operation: admissionregistrationv1.Create,
		Resource:  corev1.SchemeGroupVersion.WithResource("pods"),
		Namespace: "shop",
	}
	fmt.Println(match.Matches(request))
	request.Subresource = "eviction"
	fmt.Println(match.Matches(request))
	// Output:
	// true
	// false
}

func Example_cluster() {
	cluster, err := fit.New(fit.Config{Release: release.Newest(), Complete: fit.Kinds()})
	if err != nil {
		log.Fatal(err)
	}
	var node corev1.Node
	node.Name = "node-1"
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("8"), "pods": resource.MustParse("110")}
	if err := cluster.Set(&node); err != nil {
		log.Fatal(err)
	}

	app := corev1.Container{Name: "app"}
	app.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("3")}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{app}}}
	result := cluster.Check(pod)
	fmt.Println(result.Verdict(), result.Feasible(), "room for", cluster.Replicas(pod))
	// Output: yes [node-1] room for 2
}

func Example_planner() {
	catalog, err := instancetype.Read(strings.NewReader(`{"instanceTypes": [
		{"name": "large", "allocatable": {"cpu": "1930m", "pods": 29}, "offerings": [{"price": 0.1}]},
		{"name": "xlarge", "allocatable": {"cpu": "3920m", "pods": 58}, "offerings": [{"price": 0.2}]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	var pool nodepool.NodePool
	pool.Name = "general"
	planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: []*nodepool.NodePool{&pool}})
	if err != nil {
		log.Fatal(err)
	}

	app := corev1.Container{Name: "app"}
	app.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("2")}
	placement, err := planner.Place(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{app}}})
	if err != nil {
		log.Fatal(err) // A *nodepool.Refusal has the reasons of each pool.
	}
	fmt.Println(placement.Pool, placement.Candidates.Names())
	// Output: general [xlarge]
}

func Example_rollout() {
	var node corev1.Node
	node.Name = "node-1"
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("110")}
	var web appsv1.Deployment
	err := yaml.Unmarshal([]byte(`
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "web:1", resources: {requests: {cpu: 2}}}]`), &web)
	if err != nil {
		log.Fatal(err)
	}
	world, err := simulate.New(simulate.Config{}, &node, &web)
	if err != nil {
		log.Fatal(err)
	}

	web.Spec.Template.Spec.Containers[0].Image = "web:2"
	outcome, err := world.Apply(context.Background(), &web)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("completes:", outcome.Completes)
	for _, stall := range outcome.Stalls {
		fmt.Println(stall.Message)
		fmt.Println(stall.Holds)
		fmt.Println("fix:", stall.Fixes[0].Summary)
	}
	// Output:
	// completes: no
	// 0/1 nodes are available: 1 Insufficient cpu.
	// [no old pod may go, as the strategy keeps 2 available, and there are 2 (maxUnavailable 25% of 2 replicas)]
	// fix: set maxUnavailable: 1, so that an old pod goes first
}

package kubematch_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/taint"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text string) *T {
	object := new(T)
	return must(object, yaml.UnmarshalStrict([]byte(text), object))
}

func podRequesting(requests string) *corev1.Pod {
	return decode[corev1.Pod]("{metadata: {name: web}, spec: {containers: [{name: app, image: app, resources: {requests: {" + requests + "}}}]}}")
}

func defaultMemoryLimit() []corev1.LimitRange {
	return *decode[[]corev1.LimitRange]("[{metadata: {name: defaults}, spec: {limits: [{type: Container, default: {memory: 512Mi}}]}}]")
}

func reservedNode() *corev1.Node {
	return decode[corev1.Node](`{metadata: {name: db-1}, spec: {taints: [{key: dedicated, value: db, effect: NoSchedule}]},
		status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}}`)
}

func twoTypes() *instancetype.Catalog {
	return must(instancetype.Read(strings.NewReader(`{"instanceTypes": [
		{"name": "large", "capacity": {"cpu": "2", "pods": "29"}, "allocatable": {"cpu": "1930m", "pods": "29"}, "offerings": [{"price": 0.1}]},
		{"name": "xlarge", "capacity": {"cpu": "4", "pods": "58"}, "allocatable": {"cpu": "3920m", "pods": "58"}, "offerings": [{"price": 0.2}]}]}`)))
}

func planner() *nodepool.Planner {
	return must(nodepool.New(nodepool.Config{Catalog: twoTypes(), Pools: []*nodepool.NodePool{decode[nodepool.NodePool]("metadata: {name: general}")}}))
}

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
	pod, node := podRequesting("cpu: 1"), reservedNode()

	if first, found := taint.Untolerated(pod.Spec.Tolerations, node.Spec.Taints); found {
		fmt.Println("kept off by", first.ToString())
	}
	// Output: kept off by dedicated=db:NoSchedule
}

func Example_limitRange() {
	pod, ranges := podRequesting("cpu: 1"), []*corev1.LimitRange{&defaultMemoryLimit()[0]}

	admitted, err := limits.Compile(ranges...).Admit(pod)
	if err != nil {
		log.Fatal(err) // in the API server's words
	}
	fmt.Println(admitted.Spec.Containers[0].Resources.Limits.Memory())
	// Output: 512Mi
}

func Example_instanceTypes() {
	catalog := twoTypes()

	needs := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	name, offering, found := catalog.Filter(selector.Everything(), needs).Cheapest()
	fmt.Println(name, offering.Price, found)
	// Output: xlarge 0.2 true
}

func Example() {
	nodes, pod := []*corev1.Node{reservedNode()}, podRequesting("cpu: 1")

	cluster := fit.NewCluster()
	for _, node := range nodes {
		cluster.SetNode(node) // and SetPod, usually from informers
	}
	switch result := cluster.Check(pod); result.Verdict() {
	case reason.Yes:
		fmt.Println("fits on", result.Feasible())
	case reason.No:
		fmt.Println(result.Message())
		fmt.Println(cluster.Fixes(pod))
	case reason.Unknown:
		fmt.Println(result.NotChecked())
	}
	// Output:
	// 0/1 nodes are available: 1 node(s) had untolerated taint(s).
	// [tolerate the taint dedicated=db:NoSchedule, if the pod belongs on these reserved nodes]
}

// A template has had none of the changes that the API server makes to a pod.
func Example_template() {
	template := decode[corev1.PodTemplateSpec](`{metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}],
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]}}`)
	pod := must(admit(template, "default", release.Newest(), []runtime.Object{&defaultMemoryLimit()[0]}))
	fmt.Println(pod.Spec.Containers[0].Resources.Requests.Memory(), len(pod.Spec.Tolerations), *pod.Spec.Priority)
	// Output: 512Mi 2 0
}

func admit(template *corev1.PodTemplateSpec, namespace string, version release.Release, objects []runtime.Object) (*corev1.Pod, error) {
	chain, err := admission.New(admission.Config{Release: version, Complete: admission.Kinds()}, objects...)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = namespace
	return chain.Pod(pod)
}

// A selector converts in both directions, so one call can move at a time.
func Example_apimachinery() {
	theirs := must(labels.Parse("app=web,tier notin (cache)"))

	ours, err := selector.FromAPIMachinery(theirs)
	fmt.Println(ours.Implies(selector.FromMap(map[string]string{"app": "web"})), err)
	// Output: true <nil>
}

func Example_aDefaultLimitActsAsAMaximum() {
	_, err := limits.Admit(podRequesting("memory: 1Gi"), defaultMemoryLimit())
	if refusal := (*limits.Refusal)(nil); errors.As(err, &refusal) {
		fmt.Println(refusal.Violations[0])
	}
	// Output:
	// the memory request must not exceed the limit of 512Mi, but it is 1Gi (request from the author, limit from the default of LimitRange defaults)
}

func Example_gtComparesIntegers() {
	newer := must(selector.Parse("version>1"))
	fmt.Println(newer.Matches(map[string]string{"version": "010"}), newer.Matches(map[string]string{"version": "1.5"}))

	_, err := affinity.FromRequirements([]corev1.NodeSelectorRequirement{{Key: "version", Operator: "Gt", Values: []string{"1.5"}}})
	fmt.Println(err)
	// Output:
	// true false
	// requirements[0].values[0]: Invalid value: "1.5": the bound of Gt must be an integer that fits in 64 bits
}

func Example_existsIgnoresTheValue() {
	tolerations := []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	fmt.Println(taint.Tolerates(tolerations, must(taint.Parse("dedicated=payroll:NoSchedule"))))
	// Output: true
}

func Example_allocatableIsLessThanTheAdvertisedSize() {
	placement := must(planner().Place(podRequesting("cpu: 2")))
	fmt.Println(placement.Candidates.Names())
	// Output: [xlarge]
}

package sample

import (
	"fmt"
	"math/rand"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Sandbox is the RuntimeClass that drawn pods may name, to be given an overhead.
const Sandbox = "sandbox"

// PriorityClasses lists the classes that drawn pods name. Pods of the polite ones never preempt.
func PriorityClasses() []schedulingv1.PriorityClass {
	never := corev1.PreemptNever
	class := func(name string, value int32, policy *corev1.PreemptionPolicy) schedulingv1.PriorityClass {
		return schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, PreemptionPolicy: policy}
	}
	return []schedulingv1.PriorityClass{
		class("spare", -10, nil), class("low", 10, nil), class("high", 1000, nil), class("top", 100000, nil),
		class("polite-spare", -10, &never), class("polite-high", 1000, &never),
	}
}

// Scene is a cluster as its scheduler sees it.
type Scene struct {
	Nodes   []*corev1.Node                 `json:"nodes"`
	Pods    []*corev1.Pod                  `json:"pods"`
	Budgets []policyv1.PodDisruptionBudget `json:"budgets,omitempty"`
}

// LivelyScene is a [Cluster] with pods that have finished, are terminating or being resized, or are
// nominated to a node.
func LivelyScene(r *rand.Rand) Scene {
	var s Scene
	s.Nodes, s.Pods = Cluster(r)
	for _, node := range s.Nodes {
		if proptest.Chance(r, 0.7) {
			node.Status.Allocatable[corev1.ResourceEphemeralStorage] = oneAmount(r, "1Gi", "20Gi")
		}
		if proptest.Chance(r, 0.03) {
			delete(node.Status.Allocatable, proptest.Pick(r, corev1.ResourceCPU, corev1.ResourceMemory))
		}
	}
	s.animate(r)
	return s
}

// CrowdedScene is a few full nodes, with pods of several priorities under disruption budgets.
func CrowdedScene(r *rand.Rand) Scene {
	var s Scene
	s.Nodes, _ = Cluster(r)
	s.Nodes = s.Nodes[:min(len(s.Nodes), 5)]
	for _, node := range s.Nodes {
		node.Spec.Taints = node.Spec.Taints[:min(len(node.Spec.Taints), r.Intn(2))]
		node.Status.Allocatable[corev1.ResourceCPU] = oneAmount(r, "3", "4")
		node.Status.Allocatable[corev1.ResourceMemory] = oneAmount(r, "8Gi", "16Gi")
		node.Status.Allocatable[corev1.ResourcePods] = oneAmount(r, "110", "110", "4")
		for range 3 + r.Intn(4) {
			pod := needyPod(r, fmt.Sprintf("running-%d", len(s.Pods)))
			set(&pod.Spec.Containers[0].Resources.Requests, corev1.ResourceCPU, oneAmount(r, "250m", "500m", "1"))
			pod.Spec.NodeName, pod.Spec.Affinity = node.Name, PodAffinity(r, 0.04, 0)
			pod.Spec.PriorityClassName = proptest.Pick(r, "spare", "", "", "low", "low", "high")
			s.Pods = append(s.Pods, pod)
		}
	}
	s.animate(r)
	s.dropClashingPorts()
	for i := range r.Intn(5) {
		budget := policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("budget-%d", i), Namespace: proptest.Pick(r, s.Pods...).Namespace}}
		budget.Spec.Selector, _ = podSelector(r)
		budget.Status = policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: proptest.Pick[int32](r, 0, 0, 1, 2), DisruptedPods: map[string]metav1.Time{}}
		for _, pod := range proptest.Some(r, 0, 3, s.Pods...) {
			budget.Status.DisruptedPods[pod.Name] = metav1.Date(2025, time.February, 1, 0, 0, 0, 0, time.UTC)
		}
		s.Budgets = append(s.Budgets, budget)
	}
	return s
}

// dropClashingPorts leaves each port of a node to its first pod, as a kubelet refuses the later ones.
func (s *Scene) dropClashingPorts() {
	taken := map[string][]hostport.Port{}
	for _, pod := range s.Pods {
		spec := &pod.Spec
		if !hostport.Clash(taken[spec.NodeName], hostport.Of(spec)) {
			taken[spec.NodeName] = append(taken[spec.NodeName], hostport.Of(spec)...)
			continue
		}
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Ports = nil
			}
		}
	}
}

// animate gives the pods a status, and adds nominated ones. Start times differ, as the scheduler
// breaks ties among victims at random.
func (s *Scene) animate(r *rand.Rand) {
	for i, minute := range r.Perm(len(s.Pods)) {
		pod, started := s.Pods[i], metav1.Date(2025, time.January, 1, 0, minute, 0, 0, time.UTC)
		addRareNeeds(r, &pod.Spec)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started}
		switch r.Intn(20) {
		case 0:
			pod.Status.Phase = proptest.Pick(r, corev1.PodSucceeded, corev1.PodFailed)
		case 1, 2:
			pod.DeletionTimestamp = &started
		case 3, 4:
			addResize(r, pod)
		}
	}
	for i := range proptest.Pick(r, 0, 0, 1, 3) {
		// It can neither be placed nor preempt, so a scheduler leaves its nomination as it is.
		nominee := needyPod(r, fmt.Sprintf("nominee-%d", i))
		nominee.Spec.NodeSelector, nominee.Spec.Affinity = map[string]string{"absent": "label"}, PodAffinity(r, 0.2, 0.2)
		nominee.Spec.PriorityClassName = proptest.Pick(r, "polite-spare", "polite-high", "polite-high")
		nominee.Status.NominatedNodeName = proptest.Pick(r, s.Nodes...).Name
		s.Pods = append(s.Pods, nominee)
	}
}

func addResize(r *rand.Rand, pod *corev1.Pod) {
	some := func() (list corev1.ResourceList) {
		if proptest.Chance(r, 0.7) {
			set(&list, corev1.ResourceCPU, oneAmount(r, "50m", "700m", "2"))
		}
		if proptest.Chance(r, 0.5) {
			set(&list, corev1.ResourceMemory, oneAmount(r, "32Mi", "2Gi"))
		}
		return list
	}
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, c := range containers {
			all = append(all, corev1.ContainerStatus{Name: c.Name, AllocatedResources: some(), Resources: maybe(r, 0.8, corev1.ResourceRequirements{Requests: some()})})
		}
		return all
	}
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = statuses(pod.Spec.Containers), statuses(pod.Spec.InitContainers)
	addPendingResize(r, &pod.Status)
}

func addPendingResize(r *rand.Rand, status *corev1.PodStatus) {
	if why := proptest.Pick(r, "", corev1.PodReasonDeferred, corev1.PodReasonInfeasible); why != "" {
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: why}}
	}
}

// addRareNeeds may add an overhead, ephemeral storage or a pod-level request.
func addRareNeeds(r *rand.Rand, spec *corev1.PodSpec) {
	spec.RuntimeClassName = maybe(r, 0.1, Sandbox)
	if proptest.Chance(r, 0.05) {
		set(&spec.Containers[0].Resources.Requests, corev1.ResourceEphemeralStorage, oneAmount(r, "600Mi", "2Gi"))
	}
	if proptest.Chance(r, 0.1) {
		// The plain sum covers the containers' total, however they start.
		name, total := proptest.Pick(r, corev1.ResourceCPU, corev1.ResourceMemory), oneAmount(r, "0", "1")
		for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
			for _, list := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
				amount := list[name].DeepCopy()
				amount.RoundUp(resource.Milli)
				total.Add(amount)
			}
		}
		spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{name: total}}
	}
}

// Newcomer is a [Probe] that may have rarer needs.
func Newcomer(r *rand.Rand, name string) *corev1.Pod {
	pod := Probe(r, name)
	addRareNeeds(r, &pod.Spec)
	return pod
}

// Preemptor draws a pod that seldom fits a [CrowdedScene] as it is, and has a priority.
func Preemptor(r *rand.Rand, name string) *corev1.Pod {
	pod := Probe(r, name)
	if proptest.Chance(r, 0.8) {
		pod.Spec.NodeSelector, pod.Spec.Affinity.NodeAffinity = nil, nil
	}
	set(&pod.Spec.Containers[0].Resources.Requests, corev1.ResourceCPU, oneAmount(r, "500m", "1", "2", "2"))
	addRareNeeds(r, &pod.Spec)
	pod.Spec.PriorityClassName = proptest.Pick(r, "", "low", "low", "high", "high", "high", "top", "top", "top", "polite-high")
	return pod
}

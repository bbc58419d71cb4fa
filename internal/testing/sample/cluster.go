package sample

import (
	"fmt"
	"math/rand"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func nodeName(i int) string {
	return fmt.Sprintf("node-%d", i)
}

func oneAmount(r *rand.Rand, choices ...string) resource.Quantity {
	return resource.MustParse(proptest.Pick(r, choices...))
}

// Cluster draws valid nodes, and valid pods bound to them, which may overcommit them and break each
// other's rules.
func Cluster(r *rand.Rand) (nodes []*corev1.Node, running []*corev1.Pod) {
	mostTaints := r.Intn(3)
	for i := range 2 + r.Intn(11) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i), Labels: drawLabels(r, nodeLabels())}}
		node.Labels[corev1.LabelHostname] = node.Name
		node.Spec = corev1.NodeSpec{Taints: Taints(r, mostTaints), Unschedulable: proptest.Chance(r, 0.06)}
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU:    oneAmount(r, "1", "1930m", "4", "8"),
			corev1.ResourceMemory: oneAmount(r, "2Gi", "4G", "16Gi"),
			corev1.ResourcePods:   oneAmount(r, "110", "110", "110", "2"),
		}
		if proptest.Chance(r, 0.3) {
			node.Status.Allocatable[GPU] = oneAmount(r, "0", "1", "4")
		}
		nodes = append(nodes, node)
	}
	for i := range r.Intn(3 * len(nodes)) {
		pod := needyPod(r, fmt.Sprintf("running-%d", i))
		pod.Spec.NodeName = proptest.Pick(r, nodes...).Name
		pod.Spec.Affinity = PodAffinity(r, 0.04, 0.15)
		running = append(running, pod)
	}
	return nodes, running
}

// Probe draws a valid pod to place on a drawn cluster.
func Probe(r *rand.Rand, name string) *corev1.Pod {
	pod := needyPod(r, name)
	pod.Spec.Tolerations = proptest.List(r, 0, 3, Toleration)
	pod.Spec.Affinity = PodAffinity(r, 0.15, 0.3)
	if proptest.Chance(r, 0.4) {
		pod.Spec.Affinity.NodeAffinity = NodeAffinity(r)
	}
	if proptest.Chance(r, 0.15) {
		pod.Spec.NodeSelector = drawLabels(r, proptest.Some(r, 1, 2, nodeLabels()...))
	}
	if proptest.Chance(r, 0.35) {
		pod.Spec.TopologySpreadConstraints = Spread(r)
	}
	return pod
}

// needyPod has labels, requests and host ports.
func needyPod(r *rand.Rand, name string) *corev1.Pod {
	namespace := proptest.Pick(r, "default", proptest.Pick(r, Namespaces()...))
	pod, count := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: drawLabels(r, podLabels())}}, 0
	container := func(r *rand.Rand) corev1.Container {
		count++
		c := corev1.Container{Name: fmt.Sprintf("c%d", count), Image: "app"}
		if proptest.Chance(r, 0.6) {
			set(&c.Resources.Requests, corev1.ResourceCPU, oneAmount(r, "0", "100u", "70m", "250m", "500m", "1", "2"))
		}
		if proptest.Chance(r, 0.6) {
			set(proptest.Pick(r, &c.Resources.Requests, &c.Resources.Limits), corev1.ResourceMemory, oneAmount(r, "64Mi", "500M", "1Gi", "3Gi"))
		}
		if proptest.Chance(r, 0.05) {
			set(&c.Resources.Limits, GPU, oneAmount(r, "0", "1", "2"))
		}
		if port := int32(8000 + count); proptest.Chance(r, 0.2) {
			c.Ports = []corev1.ContainerPort{{
				ContainerPort: port, HostPort: proptest.Pick(r, port, port, 0),
				Protocol: proptest.Pick(r, "", "", corev1.ProtocolUDP), HostIP: proptest.Pick(r, "", "192.0.2.1", "192.0.2.2"),
			}}
		}
		return c
	}
	pod.Spec.Containers = proptest.List(r, 1, 2, container)
	pod.Spec.InitContainers = proptest.List(r, 0, proptest.Pick(r, 0, 0, 2), container)
	for i := range pod.Spec.InitContainers {
		pod.Spec.InitContainers[i].RestartPolicy = maybe(r, 0.5, corev1.ContainerRestartPolicyAlways)
	}
	pod.Spec.HostNetwork = proptest.Chance(r, 0.1)
	return pod
}

package main

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
)

// world is the cluster that the manifests describe. It completes the objects that were only
// written, as the API server and the controllers would.
type world struct {
	subjects []*subject

	ranges  map[string][]corev1.LimitRange // by namespace
	quotas  map[string][]corev1.ResourceQuota
	classes []schedulingv1.PriorityClass
	budgets []policyv1.PodDisruptionBudget

	cluster    *fit.Cluster
	namespaces []*corev1.Namespace
	nodes      []*corev1.Node
	pods       []*corev1.Pod // those that exist: bound, or stored

	catalog *instancetype.Catalog
	pools   []*nodepool.NodePool
	planner *nodepool.Planner
	// barePlanner reserves nothing for daemons, so that a daemon does not compete with itself.
	barePlanner *nodepool.Planner

	descriptions map[string]string
	warnings     []manifest.Warning
	input        input
}

func newWorld(set manifest.Set, catalog *instancetype.Catalog) (w *world, err error) {
	w = &world{
		cluster: fit.NewCluster(), catalog: catalog, warnings: set.Warnings,
		input: input{InstanceTypes: catalog.Len(), Skipped: set.Skipped},
	}
	if w.subjects, err = findSubjects(workloadsOf(set)); err != nil {
		return nil, err
	}
	w.addNamespaces(set)
	w.addRanges(manifest.All[*corev1.LimitRange](set))
	w.addClasses(manifest.All[*schedulingv1.PriorityClass](set))
	w.learnClasses(manifest.All[*corev1.Pod](set))
	w.addNodes(manifest.All[*corev1.Node](set))
	w.addPods(manifest.All[*corev1.Pod](set))
	w.addQuotas(manifest.All[*corev1.ResourceQuota](set))
	w.addBudgets(manifest.All[*policyv1.PodDisruptionBudget](set))
	return w, w.addPools(manifest.All[*nodepool.NodePool](set))
}

func (w *world) warn(about objectRef, format string, args ...any) {
	w.warnings = append(w.warnings, manifest.Warning{Where: about.String(), Message: fmt.Sprintf(format, args...)})
}

func (w *world) addNamespaces(set manifest.Set) {
	labels := map[string]map[string]string{}
	for _, object := range set.Objects {
		if name := object.(metav1.Object).GetNamespace(); name != "" && labels[name] == nil {
			labels[name] = map[string]string{}
		}
	}
	w.descriptions = map[string]string{}
	for _, namespace := range manifest.All[*corev1.Namespace](set) {
		labels[namespace.Name] = map[string]string{}
		maps.Copy(labels[namespace.Name], namespace.Labels)
		w.descriptions[namespace.Name] = namespace.Annotations["kubernetes.io/description"]
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		labels[name][corev1.LabelMetadataName] = name
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels[name]}}
		w.cluster.SetNamespace(namespace)
		w.namespaces = append(w.namespaces, namespace)
	}
}

func (w *world) addNodes(nodes []*corev1.Node) {
	for _, node := range nodes {
		if node.Status.Allocatable == nil {
			node.Status.Allocatable = node.Status.Capacity
		}
		if _, ok := node.Status.Allocatable[corev1.ResourcePods]; !ok {
			w.warn(objectRef{Kind: "Node", Name: node.Name}, "status.allocatable has no pods, so the node takes none")
		}
		w.cluster.SetNode(node)
	}
	w.nodes, w.input.Nodes = nodes, len(nodes)
}

func (w *world) addPods(pods []*corev1.Pod) {
	strays := map[string]int{}
	for _, pod := range pods {
		bound := pod.Spec.NodeName != ""
		if podspec.Finished(pod) || !bound && pod.DeletionTimestamp != nil {
			w.input.EndedPods++
		} else if bound {
			w.input.BoundPods++
			strays[pod.Spec.NodeName]++
		}
		if !isStored(pod) {
			if !bound {
				continue
			}
			w.store(pod)
		}
		w.setPriority(pod)
		w.cluster.SetPod(pod)
		w.pods = append(w.pods, pod)
	}
	for _, node := range w.nodes {
		delete(strays, node.Name)
	}
	if names := slices.Sorted(maps.Keys(strays)); len(names) > 0 {
		w.warn(objectRef{Kind: "Node", Name: names[0]}, "is not in the input, though pods are bound to it (%s missing in all)", cli.Count(len(names), "node"))
	}
}

// store gives a bound pod that was only written what admission would have given it.
func (w *world) store(pod *corev1.Pod) {
	admitted, err := w.create(pod)
	if err != nil {
		w.warn(objectRef{"Pod", pod.Namespace, pod.Name}, "counts as running, but would be refused: %v", err)
		pod.Spec = *limits.Default(&pod.Spec, w.ranges[pod.Namespace])
		return
	}
	*pod = *admitted
}

// makeRoomFor takes one pod of a workload that runs in full off its node, since a new one would
// only ever replace it. The function that it returns puts the pod back.
func (w *world) makeRoomFor(s *subject) (undo func()) {
	if !s.isComplete() || s.waiting > 0 {
		return func() {}
	}
	pod := s.bound[0]
	w.cluster.DeletePod(pod.Namespace, pod.Name)
	return func() { w.cluster.SetPod(pod) }
}

package main

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/taint"
)

// daemons returns a pod of each DaemonSet, of those that the input knows only by their pods too.
func (w *world) daemons() []*corev1.Pod {
	var daemons []*corev1.Pod
	seen := map[objectRef]bool{}
	for _, s := range w.subjects {
		if s.Kind != "DaemonSet" {
			continue
		}
		if pod, err := w.admit(s, s.written); err == nil {
			daemons, seen[s.ref()] = append(daemons, pod), true
		}
	}
	for _, pod := range w.pods {
		if ref := (objectRef{"DaemonSet", pod.Namespace, daemonSetOf(pod)}); ref.Name != "" && !seen[ref] {
			daemons, seen[ref] = append(daemons, unpinned(pod)), true
		}
	}
	return daemons
}

// unpinned returns a DaemonSet's pod without the ties to its node.
func unpinned(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = ""
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	return pod
}

// withNewDaemons returns the cluster once the DaemonSets that have no pods yet have started theirs.
func (b *biller) withNewDaemons() *fit.Cluster {
	cluster := b.cluster
	for _, s := range b.subjects {
		if s.Kind != "DaemonSet" || s.isComplete() || len(b.nodes) == 0 {
			continue
		}
		pod, err := b.admit(s, s.written)
		if err != nil {
			continue // Its entry says why.
		}
		if cluster == b.cluster {
			cluster = cluster.Clone()
		}
		b.startDaemon(cluster, s, pod)
	}
	return cluster
}

func (b *biller) startDaemon(cluster *fit.Cluster, s *subject, pod *corev1.Pod) {
	roomy := cluster.Check(pod).Feasible()
	for _, node := range b.nodes {
		_, hasRoom := slices.BinarySearch(roomy, node.Name)
		if !hasRoom {
			if isMeantFor(pod, node) {
				b.leaveOut(s.ref(), 1, fmt.Errorf("node %s has no room for its pod", node.Name))
			}
			continue
		}
		if err := b.ledger.admit(pod); err != nil {
			b.leaveOut(s.ref(), 1, err)
			continue
		}
		bound := *pod
		// No other pod's name has a slash.
		bound.Name, bound.Spec.NodeName = pod.Name+"/"+node.Name, node.Name
		cluster.SetPod(&bound)
		b.OnExistingNodes++
	}
}

// isMeantFor reports whether a DaemonSet makes a pod for the node, with or without room for it.
func isMeantFor(pod *corev1.Pod, node *corev1.Node) bool {
	_, untolerated := taint.Untolerated(pod.Spec.Tolerations, node.Spec.Taints)
	return !untolerated && affinity.CompileNode(&pod.Spec).Matches(node) && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name)
}

package workload

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

// DaemonRules says which nodes a DaemonSet is for, whether or not they have room.
type DaemonRules struct {
	nodeName    string
	nodes       affinity.NodeRules
	tolerations []corev1.Toleration
	option      taint.Option
}

// CompileDaemon reads the spec of a DaemonSet's template.
func CompileDaemon(spec *corev1.PodSpec, r release.Release) *DaemonRules {
	return &DaemonRules{spec.NodeName, affinity.CompileNode(spec), taint.ForDaemon(spec), taint.OptionFor(r)}
}

// ShouldRun reports whether the node gets a pod. A nil node does not.
func (d *DaemonRules) ShouldRun(node *corev1.Node) bool {
	if !d.selects(node) {
		return false
	}
	_, untolerated := taint.Untolerated(d.tolerations, node.Spec.Taints, d.option)
	return !untolerated
}

// ShouldContinueRunning reports whether the node keeps the pod that it has, which a NoSchedule
// taint does not change.
func (d *DaemonRules) ShouldContinueRunning(node *corev1.Node) bool {
	if !d.selects(node) {
		return false
	}
	for _, t := range node.Spec.Taints {
		if t.Effect == corev1.TaintEffectNoExecute && !taint.Tolerates(d.tolerations, t, d.option) {
			return false
		}
	}
	return true
}

func (d *DaemonRules) selects(node *corev1.Node) bool {
	return node != nil && (d.nodeName == "" || d.nodeName == node.Name) && d.nodes.Matches(node)
}

package affinity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/taint"
)

// DaemonRules gives the DaemonSet controller's two answers for a node. Neither depends on whether the
// node has room. The zero value has no node rules and tolerates nothing.
type DaemonRules struct {
	nodeName    string
	nodes       NodeRules
	tolerations []corev1.Toleration
	option      taint.Option
}

// CompileDaemon compiles the spec of a DaemonSet's template, with the tolerations that the controller
// adds. A nil spec is an empty one.
func CompileDaemon(spec *corev1.PodSpec, options ...taint.Option) DaemonRules {
	d := DaemonRules{nodes: CompileNode(spec), tolerations: taint.ForDaemon(spec)}
	if spec != nil {
		d.nodeName = spec.NodeName
	}
	for _, option := range options {
		d.option |= option
	}
	return d
}

// ShouldRun reports whether the controller makes a pod for the node. A nil node gets none.
func (d DaemonRules) ShouldRun(node *corev1.Node) bool {
	if !d.selects(node) {
		return false
	}
	_, untolerated := taint.Untolerated(d.tolerations, node.Spec.Taints, d.option)
	return !untolerated
}

// ShouldContinueRunning reports whether the controller leaves the node the pod that it has. A NoSchedule
// taint does not change that.
func (d DaemonRules) ShouldContinueRunning(node *corev1.Node) bool {
	return d.selects(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoExecute && !taint.Tolerates(d.tolerations, t, d.option)
	})
}

func (d *DaemonRules) selects(node *corev1.Node) bool {
	return d.nodes.Matches(node) && (d.nodeName == "" || d.nodeName == node.Name)
}

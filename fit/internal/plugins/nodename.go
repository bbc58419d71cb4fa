package plugins

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var (
	_ framework.NodeReader = (*nodeName)(nil)
	_ framework.SetFilter  = (*nodeName)(nil)
)

var (
	statusOtherName = &framework.Status{Code: reason.NodeNameMismatch, Text: "node(s) didn't match the requested node name"}
	statusOtherOS   = &framework.Status{Code: reason.LabelMismatch, Text: "node(s) didn't match the pod's OS", Order: 1}
	statusNoGroups  = &framework.Status{Code: reason.NodeFeatureMissing, Text: "node(s) didn't support SupplementalGroupsPolicy=Strict", Order: 2}
)

// nodeName keeps a pod to the node that it names, and makes the checks that only a kubelet makes.
type nodeName struct{ framework.NodeOnly }

// strictGroups marks a node whose runtime supports the supplemental groups policy Strict.
type strictGroups bool

func (*nodeName) AppendKey(key []byte, pod *corev1.Pod) []byte {
	if pod.Spec.NodeName == "" {
		return key
	}
	if wantsStrictGroups(&pod.Spec) {
		key = append(key, 0)
	}
	return framework.AppendMessage(framework.AppendText(key, pod.Spec.NodeName), pod.Spec.OS)
}

func (*nodeName) ReadNode(node *corev1.Node, _ runtime.Object, _ *framework.NodeInfo) (any, error) {
	if f := node.Status.Features; f != nil && f.SupplementalGroupsPolicy != nil && *f.SupplementalGroupsPolicy {
		return strictGroups(true), nil
	}
	return nil, nil
}

func wantsStrictGroups(spec *corev1.PodSpec) bool {
	s := spec.SecurityContext
	return s != nil && s.SupplementalGroupsPolicy != nil && *s.SupplementalGroupsPolicy == corev1.SupplementalGroupsPolicyStrict
}

func (p *nodeName) PreFilter(c *framework.Cycle) framework.Filter {
	if !c.Kubelet {
		return nil
	}
	return p
}

func (*nodeName) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	c.KeepNamed(nodes, c.Pod.Spec.NodeName)
	c.Tally(statusOtherName)
	c.FilterEach(nodes)
}

func (*nodeName) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if n.Name != c.Pod.Spec.NodeName {
		c.Fail(framework.Failure{Status: statusOtherName})
		return
	}
	if _, differs := otherOS(c.Pod, n); differs {
		c.Fail(framework.Failure{Status: statusOtherOS})
	}
	if wantsStrictGroups(&c.Pod.Spec) && !bool(framework.NodeData[strictGroups](n)) {
		c.Fail(framework.Failure{Status: statusNoGroups})
	}
}

// otherOS compares the node's system with the pod's own label for one, and with its spec.os.
func otherOS(pod *corev1.Pod, n *framework.NodeInfo) (r reason.Reason, differs bool) {
	has, known := n.Labels.Lookup(corev1.LabelOSStable)
	wants, set := pod.Labels[corev1.LabelOSStable]
	path := "metadata.labels[" + corev1.LabelOSStable + "]"
	if pod.Spec.OS != nil && (!set || wants == has) {
		wants, set, path = string(pod.Spec.OS.Name), true, "spec.os.name"
	}
	const key = corev1.LabelOSStable
	return reason.Reason{Code: reason.LabelMismatch, Field: path, Subject: key, Want: key + "=" + wants, Found: key + "=" + has}, known && set && wants != has
}

func (*nodeName) Reasons(c *framework.Cycle, n *framework.NodeInfo, f framework.Failure) []reason.Reason {
	switch f.Status {
	case statusOtherOS:
		r, _ := otherOS(c.Pod, n)
		return []reason.Reason{r}
	case statusNoGroups:
		return []reason.Reason{{Code: f.Code, Field: "spec.securityContext.supplementalGroupsPolicy", Subject: "SupplementalGroupsPolicy"}}
	}
	return []reason.Reason{{Code: f.Code, Field: "spec.nodeName", Want: "the node " + c.Pod.Spec.NodeName, Found: n.Name}}
}

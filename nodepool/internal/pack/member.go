package pack

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// nameOf returns the name of a member in a cluster. Pods need not have names of their own, but the
// claims of a stored pod go by its name.
func (g *podGroup) nameOf(member int) string {
	w := g.workload
	if w.hasClaims && member == w.indexes[0] && podspec.Admitted(w.pod) {
		return w.pod.Name
	}
	return w.pod.Name + madeUp + strconv.Itoa(member)
}

// next returns the group's next member, with the preferences that it still has made required.
func (g *podGroup) next() *corev1.Pod { return assumedPod(g.strict, g.nameOf(g.waiting()[0])) }

// plain returns a member without its preferences.
func (g *podGroup) plain(member int) *corev1.Pod { return assumedPod(g.workload.pod, g.nameOf(member)) }

// put binds a member as it is, as its preferences bind no other pod.
func (g *podGroup) put(cluster *fit.Cluster, member int, node string) {
	pod := g.plain(member)
	if g.checked() {
		cluster.Bind(pod, node)
		return
	}
	pod.Spec.NodeName = node
	cluster.SetPod(pod)
}

// accepts leaves a pod that names its node to that node's kubelet.
func accepts(cluster *fit.Cluster, pod *corev1.Pod, node string) bool {
	if pod.Spec.NodeName != "" {
		return cluster.Check(pod).Has(node)
	}
	return cluster.CheckOn(pod, node).Count() > 0
}

// refusalOn returns what the filters hold against one of the group's pods on some nodes. The hostname of a
// placeholder means nothing to the reader.
func (g *podGroup) refusalOn(cluster *fit.Cluster, pod *corev1.Pod, nodes []string, placeholders bool) *provision.Refusal {
	assumed := assumedPod(pod, pod.Name)
	var causes []reason.Reason
	for _, node := range nodes {
		for _, cause := range cluster.ExplainNode(assumed, node) {
			if placeholders && cause.Subject == corev1.LabelHostname && cause.Code != reason.SpreadSkew {
				cause.Found = "a new node"
			}
			causes = distinct.Append(causes, cause)
		}
	}
	if len(causes) == 0 || g.noRoom {
		causes = append(causes, noRoomBesideAffinity())
	}
	refusal := g.refusalFor(causes)
	if result := cluster.CheckOn(assumed, nodes...); result.Count() == 0 && result.Verdict() == reason.Unknown {
		refusal.NotChecked = result.NotChecked()
	}
	return refusal
}

func (g *podGroup) refusalFor(causes []reason.Reason) *provision.Refusal {
	return &provision.Refusal{Pod: g.data, Requests: g.workload.requests, Causes: causes}
}

package disruption

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// movablePod is a pod of a candidate, with what every trial would otherwise work out again.
type movablePod struct {
	*corev1.Pod
	cpu, memory int64
	// dependsOnOrder is set if placing other pods can open a node to this one.
	dependsOnOrder bool
	// leftOver is set if it found no place when its node was first drained. Room only shrinks after that.
	leftOver bool
	// data and requests are what it asks of a replacement. They are nil until one is sought.
	data     *provision.PodData
	requests provision.Resources
}

// largestPodsFirst returns the pods that the nodes' going would move.
func (c *consolidator) largestPodsFirst(nodes []*stateNode) (pods []*movablePod) {
	for _, n := range nodes {
		for _, pod := range n.reschedulablePods[len(n.movablePods):] {
			d, a := demand.Pending(pod, c.provisioner.Release), pod.Spec.Affinity
			n.movablePods = append(n.movablePods, &movablePod{
				Pod: pod, cpu: d.Standard[demand.CPU], memory: d.Standard[demand.Memory],
				dependsOnOrder: len(pod.Spec.TopologySpreadConstraints) > 0 || a != nil && a.PodAffinity != nil,
			})
		}
		pods = append(pods, n.movablePods...)
	}
	slices.SortStableFunc(pods, func(a, b *movablePod) int { return cmp.Or(cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.memory, a.memory)) })
	return pods
}

// splitLeftOver sets apart the pods that are known to need a replacement.
func splitLeftOver(pods []*movablePod) (leftOver, others []*movablePod) {
	for _, pod := range pods {
		if pod.leftOver {
			leftOver = append(leftOver, pod)
		} else {
			others = append(others, pod)
		}
	}
	return leftOver, others
}

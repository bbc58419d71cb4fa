// Package toyrule is a whole scheduling rule in one file, which tests add to a cluster to see every
// question obey it. A node has some seats, and some pods each need one.
package toyrule

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var _ framework.PodReader = seats{}

const (
	// SeatsLabel is the number of a node's seats. A node without it has none.
	SeatsLabel = "example.com/seats"
	// NeedsSeat is the annotation of a pod that needs one. No other rule reads annotations.
	NeedsSeat = "example.com/needs-seat"
	// NoSeat is the code of the rule's reason.
	NoSeat reason.Code = "NoSeat"
)

var statusNoSeat = &framework.Status{Code: NoSeat, Text: "node(s) had no free seat"}

var registration = framework.Registration{Name: "Seats", New: func(*framework.Config) framework.Plugin { return seats{} }}

// Clusters returns two empty clusters with the rule, by how they got it: as an extension, and as a line of
// the registry.
func Clusters() map[string]*fit.Cluster {
	extended, _ := fit.New(fit.Config{Extensions: []fit.Extension{framework.Wrap[fit.Extension](registration)}})
	plain := framework.Open(fit.NewCluster()).Snapshot()
	state, _ := framework.NewState(&framework.Config{Registry: append(slices.Clip(plain.Registry), registration)})
	registered := new(fit.Cluster)
	framework.Open(registered).Write(func() *framework.State { return state }, func(*framework.State) {})
	return map[string]*fit.Cluster{"extension": extended, "registry": registered}
}

type (
	seats  struct{}
	seated bool
)

func (seats) AppendKey(key []byte, pod *corev1.Pod) []byte {
	return append(key, pod.Annotations[NeedsSeat]...)
}

func (seats) ReadPod(pod *corev1.Pod) any { return seated(pod.Annotations[NeedsSeat] != "") }

func (p seats) PreFilter(c *framework.Cycle) framework.Filter {
	if c.Pod.Annotations[NeedsSeat] == "" {
		return nil
	}
	return p
}

func (seats) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	label, _ := n.Labels.Lookup(SeatsLabel)
	free, _ := strconv.Atoi(label)
	for _, p := range n.Pods {
		if framework.PodData[seated](p) {
			free--
		}
	}
	if free <= 0 {
		c.Fail(framework.Failure{Status: statusNoSeat, Resolvable: true})
	}
}

func (seats) Reasons(*framework.Cycle, *framework.NodeInfo, framework.Failure) []reason.Reason {
	return []reason.Reason{{Code: NoSeat, Field: "metadata.annotations"}}
}

package trial

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

const (
	mostModels = 6
	// mostSteps bounds the batches of nodes that are tried, and mostNodes the nodes in all.
	mostSteps = 24
	mostNodes = 5000
)

// addNodes advises more nodes like some that there are, where no pool would launch them.
func (a *adviser) addNodes() {
	if a.stuck == nil || !controller.MayBuyFor(a.stuck) || a.End.PoolCount() > 0 {
		return
	}
	models := a.models()
	best, reached := a.End, a.score(a.End)
	var added []*corev1.Node
	var names []string
	// The models take turns, as pods that spread need nodes in each zone.
	for step, failed, batch := 0, 0, 1; step < mostSteps && failed < len(models) && !reached.done; step++ {
		model, s := models[step%len(models)], best.Fork()
		nodes := copiesOf(model, len(added), min(batch, mostNodes-len(added)))
		if s.AddNodes(nodes, false) != nil {
			return
		}
		x, ok := a.run(s)
		if !ok {
			return
		}
		if !x.beats(reached) {
			failed, batch = failed+1, 1
			continue
		}
		if !slices.Contains(names, model.Name) {
			names = append(names, model.Name)
		}
		// The next batch is as large as is sure to be needed, at the rate of this one.
		perNode := max((x.places-reached.places+len(nodes)-1)/len(nodes), 1)
		best, reached, failed, batch = s, x, 0, max((x.of-x.places)/perNode/len(models)/2, 1)
		added = append(added, slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !reached.done && !isUsed(s, node) })...)
	}
	if len(added) == 0 {
		return
	}
	count := "one more node"
	if len(added) > 1 {
		count = strconv.Itoa(len(added)) + " more nodes"
	}
	a.offer(Fix{Summary: fmt.Sprintf("add %s like %s", count, strings.Join(names, " and ")), Fix: reason.Fix{Kind: reason.MoreCapacity}}, reached)
}

func isUsed(s *store.Store, node *corev1.Node) bool { return len(controller.ToEvict(s, node.Name)) > 0 }

// models returns nodes of different sizes or zones that would take the stuck pod but for the pods on them.
func (a *adviser) models() (models []*corev1.Node) {
	pod := a.stuck.Object()
	requests := resources.Totals{Release: a.End.Release}.Of(pod, resources.Request)
	seen := map[string]bool{}
	consider := func(node *corev1.Node) {
		for name, amount := range requests {
			if amount.Cmp(node.Status.Allocatable[name]) > 0 {
				return
			}
		}
		likeness := fmt.Sprint(node.Labels[corev1.LabelTopologyZone], node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory())
		if !seen[likeness] && len(models) < mostModels {
			seen[likeness], models = true, append(models, node)
		}
	}
	for _, name := range a.Gone {
		consider(a.Start.Node(name))
	}
	for _, n := range a.End.Cluster.Explain(pod).Nodes {
		if !slices.ContainsFunc(n.Reasons, liesInNode) {
			consider(a.End.Node(n.Node))
		}
	}
	return models
}

// liesInNode reports whether an empty copy of the node would be refused for the same reason.
func liesInNode(r reason.Reason) bool {
	switch r.Code {
	case reason.InsufficientResource, reason.TooManyPods, reason.HostPortTaken, reason.SpreadSkew,
		reason.PodAntiAffinityConflict, reason.RepelledByPod, reason.ReservedForNominee:
		return false
	}
	return true
}

func copiesOf(model *corev1.Node, first, count int) (nodes []*corev1.Node) {
	for i := range count {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: model.Spec.Taints}, Status: corev1.NodeStatus{Allocatable: model.Status.Allocatable}}
		node.Name, node.Labels = model.Name+"-copy-"+strconv.Itoa(first+i), maps.Clone(model.Labels)
		if _, ok := node.Labels[corev1.LabelHostname]; ok {
			node.Labels[corev1.LabelHostname] = node.Name
		}
		nodes = append(nodes, node)
	}
	return nodes
}

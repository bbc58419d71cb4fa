package trial

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/nodepool"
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

// addNodes advises more nodes like some that there are, and that no pool launches.
func (a *adviser) addNodes() {
	if a.stuck == nil || !controller.MayBuyFor(a.stuck) {
		return
	}
	models, but := a.models()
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
	a.offer(Fix{Summary: fmt.Sprintf("add %s like %s%s", count, strings.Join(names, " and "), but), Fix: reason.Fix{Kind: reason.MoreCapacity}}, reached)
}

func isUsed(s *store.Store, node *corev1.Node) bool { return len(controller.ToEvict(s, node.Name)) > 0 }

// models returns nodes of different sizes or zones that would take the stuck pod but for the pods on
// them. If all are too small, it returns a larger one, and a clause that says how large.
func (a *adviser) models() (models []*corev1.Node, but string) {
	suitable := a.suitableNodes()
	for _, node := range suitable {
		if len(a.lacks(node)) == 0 && len(models) < mostModels {
			models = append(models, node)
		}
	}
	if len(models) > 0 || len(suitable) == 0 || len(advice.Slips(&a.stuck.Admitted.Spec)) > 0 {
		return models, ""
	}
	larger := slices.MaxFunc(suitable, func(x, y *corev1.Node) int { return x.Status.Allocatable.Cpu().Cmp(*y.Status.Allocatable.Cpu()) }).DeepCopy()
	needed := a.lacks(larger)
	var sizes []string
	for _, name := range resources.Names(needed) {
		if !resources.IsBasic(name) {
			return nil, ""
		}
		size := roundedUp(name, amount.Of(name, needed[name]))
		resources.Put(&larger.Status.Allocatable, name, size)
		sizes = append(sizes, string(name)+" "+size.String())
	}
	return []*corev1.Node{larger}, ", but with at least " + strings.Join(sizes, " and ") + " allocatable"
}

// suitableNodes returns one of each size and zone among those that only lack room for the stuck pod.
func (a *adviser) suitableNodes() []*corev1.Node {
	pod := a.stuck.Object()
	var ordinary, others []*corev1.Node
	seen := map[string]bool{}
	consider := func(node *corev1.Node) {
		if node.Labels[nodepool.PoolLabel] != "" && a.End.PoolCount() > 0 || !advice.SuitsOS(&pod.Spec, node.Labels[corev1.LabelOSStable]) {
			return
		}
		list, isOrdinary := &others, advice.IsOrdinary(node, &pod.Spec)
		if isOrdinary {
			list = &ordinary
		}
		likeness := fmt.Sprint(isOrdinary, node.Labels[corev1.LabelTopologyZone], node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory())
		if !seen[likeness] {
			seen[likeness], *list = true, append(*list, node)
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
	if len(ordinary) == 0 {
		return others
	}
	return ordinary
}

// lacks returns what the stuck pod and the node's daemons request together, where that is more than the node has.
func (a *adviser) lacks(node *corev1.Node) corev1.ResourceList {
	totals := resources.Totals{Release: a.End.Release}
	needed := totals.Of(a.stuck.Object(), resources.Request).DeepCopy()
	for _, p := range a.Start.PodsOn(node.Name) {
		if p.Pin == "" {
			continue
		}
		for name, q := range totals.Of(p.Object(), resources.Request) {
			if resources.Has(needed, name) {
				resources.Add(needed, name, q)
			}
		}
	}
	maps.DeleteFunc(needed, func(name corev1.ResourceName, q resource.Quantity) bool {
		return amount.Compare(q, node.Status.Allocatable[name]) <= 0
	})
	return needed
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

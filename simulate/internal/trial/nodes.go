package trial

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/fix/pooledit"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

const (
	mostModels = 6
	// mostBatches bounds the batches of nodes that are tried, and mostNodes the nodes in all.
	mostBatches = 24
	mostNodes   = 5000
)

// takeOutOfService lets the pods of an unreachable node go without their kubelet.
func (a *adviser) takeOutOfService() {
	pods := a.Blocked
	if len(pods) == 0 {
		pods = append(a.workload.Terminating(), a.workload.Pods()...)
	}
	i := slices.IndexFunc(pods, func(p *store.Pod) bool { return a.End.Nodes.IsUnreachable(p.Node) })
	if i < 0 {
		return
	}
	node := a.End.Nodes.Get(pods[i].Node)
	edited := *node
	edited.Spec.Taints = append(slices.Clip(node.Spec.Taints), corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute})
	fix := reason.Fix{Kind: reason.LooserRule, Assumes: "the machine is really shut down"}
	a.tryEdit(node, &edited, fix, "taint the node "+node.Name+" as out of service, so that its pods are removed")
}

// addNodes advises more nodes like some that there are, and that no pool launches.
func (a *adviser) addNodes() {
	if a.stuck == nil || !controller.MayBuyFor(a.stuck) {
		return
	}
	models, but := a.models()
	best, reached := a.End, attempt{score: a.score(a.End)}
	added := 0
	var names []string
	// The models take turns, as pods that spread need nodes in each zone.
	for step, failed, batch := 0, 0, 1; step < mostBatches && failed < len(models) && !reached.done; step++ {
		model, s := models[step%len(models)], best.Fork()
		nodes := addCopies(s, model, step, min(batch, mostNodes-added))
		t := a.run(s)
		if t.manager == nil || len(nodes) == 0 {
			return
		}
		if !t.beats(reached.score) {
			failed, batch = failed+1, 1
			continue
		}
		names = distinct.Append(names, model.Name)
		// The next batch is as large as is sure to be needed, at the rate of this one.
		perNode := max((t.places-reached.places+len(nodes)-1)/len(nodes), 1)
		best, reached, failed, batch = t.manager.Store, t, 0, max((t.of-t.places)/perNode/len(models)/2, 1)
		added += len(slices.DeleteFunc(nodes, func(name string) bool { return !t.done && len(controller.ToEvict(best, name)) == 0 }))
	}
	if added == 0 {
		return
	}
	count := "one more node"
	if added > 1 {
		count = strconv.Itoa(added) + " more nodes"
	}
	a.offer(Fix{Summary: fmt.Sprintf("add %s like %s%s", count, strings.Join(names, " and "), but), Fix: reason.Fix{Kind: reason.MoreCapacity}}, reached)
}

// addCopies returns the names of the nodes that it could add.
func addCopies(s *store.Store, model store.NodeModel, batch, count int) (names []string) {
	for i := range count {
		if node, err := s.AddCopy(model, fmt.Sprintf("-copy-%d-%d", batch, i)); err == nil {
			names = append(names, node.Name)
		}
	}
	return names
}

// models returns nodes of different sizes or zones that would take the stuck pod but for the pods on
// them. If all are too small, it returns a larger one, and a clause that says how large.
func (a *adviser) models() (models []store.NodeModel, but string) {
	suitable := a.Start.Models(a.suitableNodes()...)
	for _, model := range suitable {
		if len(a.lacks(model.Node)) == 0 && len(models) < mostModels {
			models = append(models, model)
		}
	}
	if len(models) > 0 || len(suitable) == 0 || len(limits.Slips(a.stuck.Admitted)) > 0 {
		return models, ""
	}
	larger := slices.MaxFunc(suitable, func(x, y store.NodeModel) int { return x.Status.Allocatable.Cpu().Cmp(*y.Status.Allocatable.Cpu()) })
	larger.Node = larger.DeepCopy()
	needed := a.lacks(larger.Node)
	var sizes []string
	for _, name := range resources.Names(needed) {
		if !resources.IsBasic(name) || larger.Status.Allocatable == nil {
			return nil, ""
		}
		pooledit.RaiseLimit(larger.Status.Allocatable, name, amount.Of(name, needed[name]))
		sizes = append(sizes, string(name)+" "+amount.Text(larger.Status.Allocatable[name]))
	}
	return []store.NodeModel{larger}, ", but with at least " + strings.Join(sizes, " and ") + " allocatable"
}

// suitableNodes returns one of each size and zone among those of which an empty copy would lack nothing but
// room for the stuck pod.
func (a *adviser) suitableNodes() []string {
	pod, gone := a.stuck.Object(), sets.New(a.Gone...)
	rules := affinity.CompileNode(&pod.Spec)
	var ordinary, others []string
	seen := map[string]bool{}
	probe := a.End.Cluster.Clone()
	for _, name := range slices.Concat(a.Gone, a.Start.Cluster.Nodes()) {
		node := a.Start.Nodes.Get(name)
		isPools := node != nil && node.Labels[nodepool.PoolLabel] != "" && a.End.Pools.Len() > 0
		if node == nil || isPools || a.End.Pools.IsDown(node.Labels) || !rules.Matches(node) || !advice.SuitsOS(&pod.Spec, node.Labels[corev1.LabelOSStable]) {
			continue
		}
		isOrdinary := advice.IsOrdinary(node, &pod.Spec)
		likeness := fmt.Sprint(isOrdinary, node.Labels[corev1.LabelTopologyZone], node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory())
		if seen[likeness] || !gone.Has(name) && !lacksOnlyRoom(probe, a.End.EmptyCopy(node, "-empty"), pod) {
			continue
		}
		seen[likeness] = true
		if isOrdinary {
			ordinary = append(ordinary, name)
		} else {
			others = append(others, name)
		}
	}
	if len(ordinary) == 0 {
		return others
	}
	return ordinary
}

// lacksOnlyRoom asks the scheduler about an empty node, for a pod that needs no room and no devices.
func lacksOnlyRoom(cluster *fit.Cluster, empty *corev1.Node, pod *corev1.Pod) bool {
	small := *pod
	small.Spec.Containers, small.Spec.InitContainers, small.Spec.Resources, small.Spec.ResourceClaims = nil, nil, nil, nil
	// A node may be of use only together with those of other zones.
	small.Spec.TopologySpreadConstraints = nil
	cluster.SetNode(empty)
	defer cluster.DeleteNode(empty.Name)
	return cluster.CheckOn(&small, empty.Name).Count() > 0
}

// lacks returns what the stuck pod and the node's daemons request together, where that is more than the node has.
func (a *adviser) lacks(node *corev1.Node) corev1.ResourceList {
	totals := resources.Totals{Release: a.End.Release}
	own := totals.Of(a.stuck.Object(), resources.Request)
	lists := []corev1.ResourceList{own}
	for _, p := range a.Start.PodsOn(node.Name) {
		if p.Pin != "" {
			lists = append(lists, totals.Of(p.Object(), resources.Request))
		}
	}
	needed := resources.Plus(lists...)
	short := resources.Exceeds(needed, node.Status.Allocatable)
	maps.DeleteFunc(needed, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !resources.Has(own, name) || !slices.Contains(short, name)
	})
	return needed
}

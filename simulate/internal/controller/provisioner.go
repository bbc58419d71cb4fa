package controller

import (
	"context"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Launch is a machine that was bought.
type Launch struct {
	nodepool.Claim
	Node *corev1.Node
	// Owners holds the workload of each pod that it was bought for.
	Owners []workload.ID
}

// MayBuyFor reports whether a new node could help a pod, which it cannot if the pod is for one that exists.
func MayBuyFor(p *store.Pod) bool {
	return p.Owner.GroupKind != workload.DaemonSet && p.Admitted.Spec.NodeName == ""
}

// provision does Karpenter's work for the pods that wait, and reports whether it had any to try.
func (m *Manager) provision(ctx context.Context) (tried bool, err error) {
	var pods []*store.Pod
	for _, g := range m.queue.parked {
		if g.givenUp {
			continue
		}
		// A group gets a fresh start if one of its pods is placed.
		g.givenUp = true
		for _, p := range g.pods {
			if m.waits(p) && MayBuyFor(p) {
				pods = append(pods, p)
			}
		}
	}
	planner := m.Planner()
	if planner == nil || len(pods) == 0 {
		return false, nil
	}
	slices.SortFunc(pods, compareInQueue)
	if m.Catalog == nil {
		m.assumeMachines(pods)
		return true, nil
	}
	return true, m.launch(ctx, planner, pods)
}

func (m *Manager) launch(ctx context.Context, planner *nodepool.Planner, pods []*store.Pod) error {
	// Replicas share one object, which the planner then compiles once.
	specs, waiting := make([]*corev1.Pod, len(pods)), map[*corev1.Pod][]*store.Pod{}
	for i, p := range pods {
		specs[i], waiting[p.Admitted] = p.Admitted, append(waiting[p.Admitted], p)
	}
	plan, err := planner.Pack(ctx, specs, nodepool.PackOptions{Cluster: m.Cluster})
	if err != nil {
		return err
	}
	m.doubt(workload.ID{}, plan.NotChecked)
	if err := m.bringUp(planner, &plan, waiting); err != nil {
		return err
	}
	for i, pod := range plan.Unplaced {
		m.EditSet(waiting[pod][0].Owner).NoNewNode = plan.Refusals[i]
	}
	doubted := map[*corev1.Pod]bool{}
	for _, b := range plan.Bindings {
		p := waiting[b.Pod][0]
		if len(plan.NotChecked) > 0 && !doubted[b.Pod] {
			doubted[b.Pod] = true
			m.doubt(p.Owner, unchecked(planner, p, &plan))
		}
		waiting[b.Pod] = waiting[b.Pod][1:]
		m.bind(p, b.Node)
	}
	// Pack buys nothing from a pool whose cloud the catalog does not cover.
	for _, pod := range plan.Unplaced {
		if left := waiting[pod]; len(left) > 0 {
			if placement, err := planner.Place(pod); err == nil && placement.Candidates.Len() == 0 {
				m.assumeMachines(left)
			}
			delete(waiting, pod)
		}
	}
	return nil
}

// unchecked returns those of a plan's notes that are about this pod.
func unchecked(planner *nodepool.Planner, p *store.Pod, plan *nodepool.Plan) (notes []reason.Reason) {
	placement, _ := planner.Place(p.Admitted) // A refusal leaves it empty.
	for _, r := range placement.NotChecked {
		if slices.Contains(plan.NotChecked, r) {
			notes = append(notes, r)
		}
	}
	return notes
}

// bringUp adds the nodes that a plan buys, and those in flight that it uses.
func (m *Manager) bringUp(planner *nodepool.Planner, plan *nodepool.Plan, waiting map[*corev1.Pod][]*store.Pod) error {
	var launched []*corev1.Node
	for _, claim := range plan.Claims {
		node, err := planner.Node(claim)
		if err != nil {
			return err
		}
		l := Launch{Claim: claim, Node: node}
		for _, pod := range claim.Pods {
			l.Owners = append(l.Owners, waiting[pod][0].Owner)
		}
		launched, m.Launched, m.NewNodes[node.Name] = append(launched, node), append(m.Launched, l), true
	}
	used := map[string]bool{}
	for _, b := range plan.Bindings {
		used[b.Node] = true
	}
	arrived := slices.DeleteFunc(planner.InFlight(), func(node *corev1.Node) bool { return !used[node.Name] })
	return errors.Join(m.AddNodes(arrived, false), m.AddNodes(launched, true))
}

// assumeMachines stands in for launch where the machines for sale are not known: a pod that a pool's
// own rules allow is taken to get one.
func (m *Manager) assumeMachines(pods []*store.Pod) {
	refused := map[*corev1.Pod]bool{}
	for _, p := range pods {
		if refused[p.Admitted] {
			continue
		}
		placement, commit, err := m.PlaceUnknown(p.Admitted)
		if err != nil {
			refused[p.Admitted] = errors.As(err, &m.EditSet(p.Owner).NoNewNode)
			continue
		}
		commit()
		m.doubt(p.Owner, placement.NotChecked)
		node := "unknown-machine-" + strconv.Itoa(p.Serial)
		m.NewNodes[node] = true
		m.bind(p, node)
	}
}

package controller

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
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
	return p.Owner.GroupKind != kinds.DaemonSet && p.Admitted.Spec.NodeName == ""
}

// provision does Karpenter's work for the pods that wait, and reports whether it had any to try.
func (m *Manager) provision() (tried bool, err error) {
	var pods []*store.Pod
	for _, g := range m.queue.parked {
		if g.givenUp {
			continue
		}
		// A group gets a fresh start if one of its pods is placed.
		g.givenUp = true
		for _, p := range g.pods {
			if m.waits(p) && MayBuyFor(p) && !m.waitsForGang(p) {
				pods = append(pods, p)
			}
		}
	}
	planner := m.Pools.Planner()
	if planner == nil || len(pods) == 0 {
		return false, nil
	}
	slices.SortFunc(pods, compareInQueue)
	return true, m.launch(planner, pods)
}

func (m *Manager) launch(planner *nodepool.Planner, pods []*store.Pod) error {
	// Replicas share one object, which the planner then compiles once.
	specs, waiting := make([]*corev1.Pod, len(pods)), map[*corev1.Pod][]*store.Pod{}
	for i, p := range pods {
		specs[i], waiting[p.Admitted] = p.Admitted, append(waiting[p.Admitted], p)
	}
	plan, err := planner.Pack(m.ctx, specs, nodepool.PackOptions{Cluster: m.Cluster})
	if err != nil {
		return err
	}
	m.doubt(workload.ID{}, plan.NotChecked)
	renamed, err := m.bringUp(planner, &plan, waiting)
	if err != nil {
		return err
	}
	for i, pod := range plan.Unplaced {
		m.Workloads.Edit(waiting[pod][0].Owner).NoNewNode = plan.Refusals[i]
	}
	// Where a pool buys what is lacking, the room on the other nodes decides nothing.
	if len(plan.Unplaced) == 0 {
		m.chance.tight = false
	}
	doubted := map[*corev1.Pod]bool{}
	for _, b := range plan.Bindings {
		p := waiting[b.Pod][0]
		if len(plan.NotChecked) > 0 && !doubted[b.Pod] {
			doubted[b.Pod] = true
			m.doubt(p.Owner, notCheckedFor(planner, p, &plan))
		}
		waiting[b.Pod] = waiting[b.Pod][1:]
		m.bind(p, cmp.Or(renamed[b.Node], b.Node))
	}
	return nil
}

// notCheckedFor returns those of a plan's notes that are about this pod.
func notCheckedFor(planner *nodepool.Planner, p *store.Pod, plan *nodepool.Plan) []reason.Reason {
	placement, _ := planner.Place(p.Admitted) // A refusal leaves it empty.
	if placement.Candidates.Len() == 0 {
		return plan.NotChecked
	}
	return slices.DeleteFunc(placement.NotChecked, func(r reason.Reason) bool { return !slices.Contains(plan.NotChecked, r) })
}

// bringUp adds the nodes that a plan buys, and those in flight that it uses. A machine of unknown type only
// counts against its pool's limits, and gets a name that no later plan has.
func (m *Manager) bringUp(planner *nodepool.Planner, plan *nodepool.Plan, waiting map[*corev1.Pod][]*store.Pod) (renamed map[string]string, err error) {
	used := map[string]bool{}
	for _, b := range plan.Bindings {
		used[b.Node] = true
	}
	arrived := slices.DeleteFunc(planner.InFlight(), func(node *corev1.Node) bool { return !used[node.Name] })
	var bought []*corev1.Node
	renamed = map[string]string{}
	for _, claim := range plan.Claims {
		node, err := planner.Node(claim)
		if err != nil {
			return nil, err
		}
		if claim.InstanceType == "" {
			node.Name = fmt.Sprintf("unknown-machine-%d-%s", waiting[claim.Pods[0]][0].Serial, claim.Name)
			renamed[claim.Name] = node.Name
		} else {
			l := Launch{Claim: claim, Node: node}
			for _, pod := range claim.Pods {
				l.Owners = append(l.Owners, waiting[pod][0].Owner)
			}
			arrived, m.Launched = append(arrived, node), append(m.Launched, l)
		}
		bought, m.NewNodes[node.Name] = append(bought, node), true
	}
	m.Pools.Launch(bought)
	return renamed, m.AddNodes(arrived...)
}

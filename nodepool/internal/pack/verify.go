package pack

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// verifier replays moves with the real claims in place of the placeholders. A claim may open a domain
// that nothing stood in for, limits may have left pods out, and the packer knows nothing of some rules.
// Pods that the filters now refuse lose their place. Preferences are not asked again.
type verifier struct {
	call  *call
	buyer *buyer

	// The rest is for one replay. Claims are of one kind if their nodes differ only in name.
	cluster  *fit.Cluster
	accepted []move
	kinds    map[*NodeClaim]string
	asked    map[visit]bool
}

// verify sets the attempt's sequence to the moves that hold.
func (a *attempt) verify(moves []move) {
	if len(a.buyer.claims) > 0 || slices.ContainsFunc(moves, func(m move) bool { return m.placeholder != nil }) {
		v := verifier{call: a.call, buyer: a.buyer}
		moves = v.replayUntilValid(a.withUnsimulated(moves))
	}
	for _, m := range moves {
		a.sequence = append(a.sequence, m.pod)
	}
}

// withUnsimulated adds the pods that were packed without the filters, if those could object.
func (a *attempt) withUnsimulated(moves []move) []move {
	if !a.call.hasNodes && !slices.ContainsFunc(a.groups, (*podGroup).checked) {
		return moves
	}
	for _, g := range a.groups {
		for _, i := range g.waiting() {
			if a.buyer.outcomes[i].Claim != nil {
				moves = append(moves, move{pod: i, group: g, inferred: true})
			}
		}
	}
	return moves
}

func (v *verifier) replayUntilValid(moves []move) []move {
	for thorough := false; len(moves) > 0 && v.call.ctx.Err() == nil; thorough = true {
		moves = v.withoutRefused(moves)
		v.cluster, v.accepted, v.kinds, v.asked = v.call.base.Clone(), make([]move, 0, len(moves)), map[*NodeClaim]string{}, map[visit]bool{}
		for _, claim := range v.buyer.claims {
			node := claim.Node(claim.Name, claim.Offer)
			v.cluster.SetNode(node)
			delete(node.Labels, corev1.LabelHostname)
			v.kinds[claim] = string(framework.AppendLabels(nil, node.Labels))
		}
		refused := v.replay(moves, thorough)
		if len(refused) == 0 {
			return v.accepted
		}
		if thorough {
			v.unplace(refused)
		}
	}
	return nil
}

// withoutRefused drops the moves of pods that have no place, and withdraws what was inferred from them.
// A group that needs no other, and has lost only its last moves, needs only its new last round checked.
func (v *verifier) withoutRefused(moves []move) (kept []move) {
	lost, broken := map[*podGroup]bool{}, map[*podGroup]bool{}
	for _, m := range moves {
		if v.buyer.outcomes[m.pod].Refusal != nil {
			lost[m.group] = true
		} else {
			broken[m.group], kept = lost[m.group], append(kept, m)
		}
	}
	if len(lost) == 0 {
		return kept
	}
	later := map[*podGroup]int{}
	for i, m := range slices.Backward(kept) {
		if g := m.group; g.needsOthers || broken[g] || lost[g] && later[g] < m.period {
			kept[i].inferred = false
		}
		later[m.group]++
	}
	return kept
}

// visit is a group on a node, or on a kind of node.
type visit struct {
	group *podGroup
	node  string
}

// replay binds the pods in order, comes back to those that had to wait, and returns the ones that
// are left. Unless it is thorough, it trusts what was inferred, and gives up at the first refusal.
func (v *verifier) replay(moves []move, thorough bool) (refused []move) {
	for len(moves) > 0 && v.call.ctx.Err() == nil {
		refused = nil
		blocked := map[visit]int{} // and the number of moves when that was found
		for _, m := range moves {
			here := visit{m.group, v.buyer.outcomes[m.pod].Node()}
			at, wasBlocked := blocked[here]
			hopeless := v.call.ctx.Err() != nil || wasBlocked && at == len(v.accepted)
			if !hopeless && (!thorough && v.trusts(m) || accepts(v.cluster, m.group.plain(m.pod), here.node)) {
				v.accepted = append(v.accepted, m)
				m.group.put(v.cluster, m.pod, here.node)
				continue
			}
			refused, blocked[here] = append(refused, m), len(v.accepted)
			if !thorough {
				return refused
			}
		}
		if len(refused) == len(moves) {
			break
		}
		moves = refused
	}
	return refused
}

// trusts reports whether a move needs no check. Beside running pods, one member of a group on each kind
// of node is checked, and speaks for the others.
func (v *verifier) trusts(m move) bool {
	if !m.inferred || m.group.checked() {
		return false
	}
	if !v.call.hasNodes {
		return true
	}
	alike := visit{m.group, v.kinds[v.buyer.outcomes[m.pod].Claim]}
	trusted := v.asked[alike]
	v.asked[alike] = true
	return trusted
}

// unplace takes the pods out of the plan, and with them the claims that are then empty.
func (v *verifier) unplace(refused []move) {
	refusals := map[*podGroup]*provision.Refusal{}
	for _, m := range refused {
		g := m.group
		if refusals[g] == nil {
			refusals[g] = g.refusalOn(v.cluster, g.workload.pod, []string{v.buyer.outcomes[m.pod].Node()}, false)
			g.repelled = slices.ContainsFunc(refusals[g].Causes, func(cause reason.Reason) bool { return cause.Code == reason.RepelledByPod })
		}
		if claim := v.buyer.outcomes[m.pod].Claim; claim != nil {
			claim.requests, g.refusedOnClaim = claim.requests.Less(g.workload.requests), true
		}
		v.buyer.outcomes[m.pod] = Outcome{Refusal: refusals[g]}
	}
	v.buyer.claims = slices.DeleteFunc(v.buyer.claims, func(claim *NodeClaim) bool { return len(claim.requests) == 0 })
}

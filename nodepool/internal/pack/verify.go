package pack

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// verify replays the moves with the real claims in place of the placeholders. A claim may open a domain
// that nothing stood in for, limits may have left pods out, and the packer knows nothing of some rules.
// Pods that the filters now refuse lose their place. Preferences are not asked again.
func (r *simulation) verify() {
	moves := r.moves
	if len(r.claims) > 0 || slices.ContainsFunc(moves, func(m move) bool { return m.placeholder != nil }) {
		moves = r.replayUntilValid(r.withUnsimulated(moves))
	}
	for _, m := range moves {
		r.sequence = append(r.sequence, m.pod)
	}
}

// withUnsimulated adds the pods that were packed without the filters, if those could object.
func (r *simulation) withUnsimulated(moves []move) []move {
	if !r.hasNodes && !slices.ContainsFunc(r.groups, (*podGroup).checked) {
		return moves
	}
	for _, g := range r.groups {
		for _, i := range g.waiting() {
			if r.outcomes[i].Claim != nil {
				moves = append(moves, move{pod: i, group: g, inferred: true})
			}
		}
	}
	return moves
}

func (r *simulation) replayUntilValid(moves []move) []move {
	for thorough := false; len(moves) > 0 && r.ctx.Err() == nil; thorough = true {
		moves = r.withoutRefused(moves)
		r.restart()
		for _, claim := range r.claims {
			node := claim.Node(claim.Name, claim.Offer)
			r.cluster.SetNode(node)
			delete(node.Labels, corev1.LabelHostname)
			claim.kind = string(framework.AppendLabels(nil, node.Labels))
		}
		refused := r.replay(moves, thorough)
		if len(refused) == 0 {
			return r.moves
		}
		if thorough {
			r.unplace(refused)
		}
	}
	return nil
}

// withoutRefused drops the moves of pods that have no place, and withdraws what was inferred from them.
// A group that needs no other, and has lost only its last moves, needs only its new last round checked.
func (r *simulation) withoutRefused(moves []move) (kept []move) {
	lost, broken := map[*podGroup]bool{}, map[*podGroup]bool{}
	for _, m := range moves {
		if r.outcomes[m.pod].Refusal != nil {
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

func (r *simulation) nodeOf(pod int) string {
	if claim := r.outcomes[pod].Claim; claim != nil {
		return claim.Name
	}
	return r.outcomes[pod].Existing
}

// visit is a group on a node, or on a kind of node.
type visit struct {
	group *podGroup
	node  string
}

// replay binds the pods in order, comes back to those that had to wait, and returns the ones that
// are left. Unless it is thorough, it trusts what was inferred, and gives up at the first refusal.
func (r *simulation) replay(moves []move, thorough bool) (refused []move) {
	asked := map[visit]bool{}
	for len(moves) > 0 && r.ctx.Err() == nil {
		refused = nil
		blocked := map[visit]int{} // and the number of moves when that was found
		for _, m := range moves {
			v := visit{m.group, r.nodeOf(m.pod)}
			at, wasBlocked := blocked[v]
			hopeless := r.ctx.Err() != nil || wasBlocked && at == len(r.moves)
			if !hopeless && (!thorough && r.trusts(m, asked) || r.acceptsPod(m.assumed(), v.node)) {
				r.moves = append(r.moves, m)
				r.put(m.group, m.pod, v.node)
				continue
			}
			refused, blocked[v] = append(refused, m), len(r.moves)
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

func (m move) assumed() *corev1.Pod { return assumedPod(m.group.pod, m.group.nameOf(m.pod)) }

// trusts reports whether a move needs no check. Beside running pods, one member of a group on each kind
// of node is checked, and speaks for the others.
func (r *simulation) trusts(m move, asked map[visit]bool) bool {
	if !m.inferred || m.group.checked() {
		return false
	}
	if !r.hasNodes {
		return true
	}
	alike := visit{m.group, r.outcomes[m.pod].Claim.kind}
	trusted := asked[alike]
	asked[alike] = true
	return trusted
}

// unplace takes the pods out of the plan, and with them the claims that are then empty.
func (r *simulation) unplace(refused []move) {
	refusals := map[*podGroup]*provision.Refusal{}
	for _, m := range refused {
		g := m.group
		if refusals[g] == nil {
			causes := r.reasonsOn(g, m.assumed(), []string{r.nodeOf(m.pod)})
			refusals[g] = g.refusalFor(causes)
			g.repelled = slices.ContainsFunc(causes, func(cause reason.Reason) bool { return cause.Code == reason.RepelledByPod })
		}
		if claim := r.outcomes[m.pod].Claim; claim != nil {
			claim.requests, g.refusedOnClaim = claim.requests.Less(g.requests), true
		}
		r.outcomes[m.pod] = Outcome{Refusal: refusals[g]}
	}
	r.claims = slices.DeleteFunc(r.claims, func(claim *NodeClaim) bool { return len(claim.requests) == 0 })
}

// reasonsOn returns what the filters hold against a member of the group on those nodes.
func (r *simulation) reasonsOn(g *podGroup, pod *corev1.Pod, nodes []string) (causes []reason.Reason) {
	for _, node := range nodes {
		for _, cause := range r.cluster.ExplainNode(pod, node) {
			if cause := withRealNames(cause); !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if len(causes) == 0 || g.noRoom {
		causes = append(causes, noRoomBesideAffinity())
	}
	return causes
}

// withRealNames takes the made-up names out of a reason.
func withRealNames(cause reason.Reason) reason.Reason {
	if strings.Contains(cause.Object, "/"+madeUp) {
		cause.Found, cause.Object = strings.Replace(cause.Found, cause.Object, "a pod of the plan", 1), ""
	}
	if strings.Contains(cause.Found, `="`+madeUp) || strings.HasPrefix(cause.Found, madeUp) {
		cause.Found = "a new node"
	}
	if _, rest, generated := strings.Cut(cause.Subject, "-"); generated && strings.HasPrefix(cause.Subject, madeUp) {
		cause.Subject = "POD-" + rest // the claim of an ephemeral volume
	}
	return cause
}

package pack

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// verify replays the moves with the real claims in place of the placeholders. A claim may open a domain
// that nothing stood in for, and limits may have left pods out. Pods that the filters now refuse
// lose their place. It returns the groups that running pods repelled from a domain chosen blindly.
func (r *simulation) verify() (repelled []*podGroup) {
	script := slices.Clone(r.moves)
	if len(r.claims) == 0 && !slices.ContainsFunc(script, func(m move) bool { return m.placeholder != nil }) {
		r.keepSequence()
		return nil
	}
	script = r.withUnsimulated(script)
	if len(script) == 0 {
		return nil
	}
	r.undo(0)
	for thorough := false; r.ctx.Err() == nil; thorough = true {
		whole := len(script)
		script = slices.DeleteFunc(script, func(m move) bool { return r.outcomes[m.pod].refusal != nil })
		thorough = thorough || len(script) < whole
		for _, claim := range r.claims {
			node := claim.Node(claim.Name, claim.Offer)
			r.cluster.SetNode(node)
			if r.hasNodes {
				claim.kind = kindOfNode(node)
			}
		}
		refused := r.replay(script, thorough)
		if len(refused) == 0 {
			break
		}
		if thorough {
			repelled = append(repelled, r.unplace(refused)...)
		}
		for _, m := range r.moves {
			r.cluster.DeletePod(m.podGroup.pod.Namespace, podName(m.pod))
		}
		r.moves = nil
	}
	r.keepSequence()
	return repelled
}

// kindOfNode is equal for nodes whose labels differ only in the hostname.
func kindOfNode(node *corev1.Node) string {
	var kind fingerprint
	kind.labels(node.Labels, slices.DeleteFunc(slices.Sorted(maps.Keys(node.Labels)), func(key string) bool { return key == corev1.LabelHostname }))
	return string(kind.bytes)
}

func (r *simulation) keepSequence() {
	for _, m := range r.moves {
		r.sequence = append(r.sequence, m.pod)
	}
}

// withUnsimulated adds the pods that were packed without a look at the running ones. One of a group
// on each kind of node speaks for the others.
func (r *simulation) withUnsimulated(script []move) []move {
	if !r.hasNodes {
		return script
	}
	for _, c := range r.groups {
		for _, i := range c.waiting() {
			if r.outcomes[i].claim != nil {
				script = append(script, move{pod: i, podGroup: c, inferred: true})
			}
		}
	}
	return script
}

func (r *simulation) nodeOf(pod int) string {
	if claim := r.outcomes[pod].claim; claim != nil {
		return claim.Name
	}
	return r.outcomes[pod].existing
}

// replay binds the pods in order, comes back to those that had to wait, and returns the ones that
// are left. Unless it is thorough, it trusts what was inferred, and gives up at the first refusal.
func (r *simulation) replay(script []move, thorough bool) (refused []move) {
	type visit struct {
		podGroup *podGroup
		node     string
	}
	asked := map[visit]bool{}
	for len(script) > 0 && r.ctx.Err() == nil {
		refused = nil
		blocked := map[visit]int{} // and the number of moves when that was found
		for _, m := range script {
			v := visit{m.podGroup, r.nodeOf(m.pod)}
			trusted := m.inferred && !thorough
			if trusted && r.hasNodes {
				alike := visit{m.podGroup, r.outcomes[m.pod].claim.kind}
				trusted, asked[alike] = asked[alike], true
			}
			if at, known := blocked[v]; r.ctx.Err() != nil || known && at == len(r.moves) || !trusted && !r.accepts(m.podGroup, v.node) {
				refused, blocked[v] = append(refused, m), len(r.moves)
				if !thorough {
					return refused
				}
				continue
			}
			r.moves = append(r.moves, m)
			r.cluster.SetPod(assumedPod(m.podGroup.pod, podName(m.pod), v.node))
		}
		if len(refused) == len(script) {
			break
		}
		script = refused
	}
	return refused
}

// unplace takes the pods out of the plan, and with them the claims that are then empty.
func (r *simulation) unplace(refused []move) (repelled []*podGroup) {
	refusals := map[*podGroup]*provision.Refusal{}
	for _, m := range refused {
		c := m.podGroup
		if refusals[c] == nil {
			causes := r.reasonsOn(c, []string{r.nodeOf(m.pod)})
			refusals[c] = c.refusalFor(causes)
			if !c.needsZone && slices.ContainsFunc(causes, func(cause reason.Reason) bool { return cause.Code == reason.RepelledByPod }) {
				repelled = append(repelled, c)
			}
		}
		if claim := r.outcomes[m.pod].claim; claim != nil {
			claim.unload(c.requests)
		}
		r.outcomes[m.pod] = outcome{refusal: refusals[c]}
	}
	r.claims = slices.DeleteFunc(r.claims, func(claim *NodeClaim) bool {
		empty := len(claim.requests) == 0
		if empty {
			r.cluster.DeleteNode(claim.Name)
		}
		return empty
	})
	return repelled
}

func (p *NodeClaim) unload(u provision.Resources) {
	for i := range p.requests {
		p.requests[i].Amount -= u.Of(p.requests[i].Name)
	}
	p.requests = slices.DeleteFunc(p.requests, func(p provision.Resource) bool { return p.Amount == 0 })
}

// reasonsOn returns what the filters hold against a member of the group on those nodes.
func (r *simulation) reasonsOn(c *podGroup, nodes []string) (causes []reason.Reason) {
	for _, node := range r.cluster.Explain(assumedPod(c.pod, "?", "")).Nodes {
		if !slices.Contains(nodes, node.Node) {
			continue
		}
		for _, cause := range node.Reasons {
			cause = withRealNames(cause)
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if len(causes) == 0 || c.noRoom {
		causes = append(causes, noRoomBesideAffinity())
	}
	return causes
}

// withRealNames takes the simulation's made-up names out of a reason.
func withRealNames(cause reason.Reason) reason.Reason {
	if strings.Contains(cause.Object, "/?") {
		cause.Found, cause.Object = strings.Replace(cause.Found, cause.Object, "a pod of the plan", 1), ""
	}
	if strings.Contains(cause.Found, `="?`) {
		cause.Found = "a new node"
	}
	return cause
}

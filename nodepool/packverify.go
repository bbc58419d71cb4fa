package nodepool

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
)

// verify replays the moves with the real claims in place of the stand-ins. A claim may open a domain
// that nothing stood in for, and limits may have left pods out. Pods that the filters now refuse
// lose their place. It returns the cohorts that running pods repelled from a domain chosen blindly.
func (r *dryRun) verify() (repelled []*cohort) {
	script := slices.Clone(r.moves)
	if len(r.purchases) == 0 && !slices.ContainsFunc(script, func(m move) bool { return m.standIn != nil }) {
		r.keepSequence()
		return nil
	}
	script = r.withUnrehearsed(script)
	if len(script) == 0 {
		return nil
	}
	r.undo(0)
	for thorough := false; r.ctx.Err() == nil; thorough = true {
		whole := len(script)
		script = slices.DeleteFunc(script, func(m move) bool { return r.fates[m.pod].refusal != nil })
		thorough = thorough || len(script) < whole
		for _, bought := range r.purchases {
			node := bought.pool.nodeFor(&bought.claim, bought.offer.Type)
			r.cluster.SetNode(node)
			if r.inhabited {
				bought.kind = kindOfNode(node)
			}
		}
		refused := r.replay(script, thorough)
		if len(refused) == 0 {
			break
		}
		if thorough {
			repelled = append(repelled, r.strike(refused)...)
		}
		for _, m := range r.moves {
			r.cluster.DeletePod(m.cohort.pod.Namespace, podName(m.pod))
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

func (r *dryRun) keepSequence() {
	for _, m := range r.moves {
		r.sequence = append(r.sequence, m.pod)
	}
}

// withUnrehearsed adds the pods that were packed without a look at the running ones. One of a cohort
// on each kind of node speaks for the others.
func (r *dryRun) withUnrehearsed(script []move) []move {
	if !r.inhabited {
		return script
	}
	for _, c := range r.cohorts {
		for _, i := range c.waiting() {
			if r.fates[i].purchase != nil {
				script = append(script, move{pod: i, cohort: c, inferred: true})
			}
		}
	}
	return script
}

func (r *dryRun) nodeOf(pod int) string {
	if bought := r.fates[pod].purchase; bought != nil {
		return bought.claim.Name
	}
	return r.fates[pod].existing
}

// replay binds the pods in order, comes back to those that had to wait, and returns the ones that
// are left. Unless it is thorough, it trusts what was inferred, and gives up at the first refusal.
func (r *dryRun) replay(script []move, thorough bool) (refused []move) {
	type visit struct {
		cohort *cohort
		node   string
	}
	asked := map[visit]bool{}
	for len(script) > 0 && r.ctx.Err() == nil {
		refused = nil
		blocked := map[visit]int{} // and the number of moves when that was found
		for _, m := range script {
			v := visit{m.cohort, r.nodeOf(m.pod)}
			trusted := m.inferred && !thorough
			if trusted && r.inhabited {
				alike := visit{m.cohort, r.fates[m.pod].purchase.kind}
				trusted, asked[alike] = asked[alike], true
			}
			if at, known := blocked[v]; r.ctx.Err() != nil || known && at == len(r.moves) || !trusted && !r.accepts(m.cohort, v.node) {
				if refused, blocked[v] = append(refused, m), len(r.moves); !thorough {
					return refused
				}
				continue
			}
			r.moves = append(r.moves, m)
			r.cluster.SetPod(understudy(m.cohort.pod, podName(m.pod), v.node))
		}
		if len(refused) == len(script) {
			break
		}
		script = refused
	}
	return refused
}

// strike takes the pods out of the plan, and with them the claims that are then empty.
func (r *dryRun) strike(refused []move) (repelled []*cohort) {
	refusals := map[*cohort]*Refusal{}
	for _, m := range refused {
		c := m.cohort
		if refusals[c] == nil {
			causes := r.objections(c, []string{r.nodeOf(m.pod)})
			refusals[c] = c.refusalFor(causes)
			if !c.wary && slices.ContainsFunc(causes, func(cause reason.Reason) bool { return cause.Code == reason.RepelledByPod }) {
				repelled = append(repelled, c)
			}
		}
		if bought := r.fates[m.pod].purchase; bought != nil {
			bought.unload(c.usage)
		}
		r.fates[m.pod] = fate{refusal: refusals[c]}
	}
	r.purchases = slices.DeleteFunc(r.purchases, func(bought *purchase) bool {
		empty := len(bought.usage) == 0
		if empty {
			r.cluster.DeleteNode(bought.claim.Name)
		}
		return empty
	})
	return repelled
}

func (p *purchase) unload(u usage) {
	for i := range p.usage {
		p.usage[i].amount -= u.of(p.usage[i].name)
	}
	p.usage = slices.DeleteFunc(p.usage, func(p portion) bool { return p.amount == 0 })
	p.claim.Requests = p.requests().list()
}

// objections returns what the filters hold against a member of the cohort on those nodes.
func (r *dryRun) objections(c *cohort, nodes []string) (causes []reason.Reason) {
	for _, node := range r.cluster.Explain(understudy(c.pod, "?", "")).Nodes {
		if !slices.Contains(nodes, node.Node) {
			continue
		}
		for _, cause := range node.Reasons {
			if cause = withRealNames(cause); !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if len(causes) == 0 || c.crowdedOut {
		causes = append(causes, noRoomBesideAffinity())
	}
	return causes
}

// withRealNames takes the dry run's made-up names out of a reason.
func withRealNames(cause reason.Reason) reason.Reason {
	if strings.Contains(cause.Object, "/?") {
		cause.Found, cause.Object = strings.Replace(cause.Found, cause.Object, "a pod of the plan", 1), ""
	}
	if strings.Contains(cause.Found, `="?`) {
		cause.Found = "a new node"
	}
	return cause
}

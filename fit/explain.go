package fit

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Explanation says, node by node, why a pod does not fit.
type Explanation struct {
	// Message is that of [Result.Message].
	Message string `json:"message,omitempty"`
	// Nodes lists every node, sorted by name.
	Nodes []NodeReasons `json:"nodes"`
	// NotChecked is that of [Result.NotChecked].
	NotChecked []reason.Reason `json:"notChecked,omitempty"`
}

// NodeReasons is every rule that fails on one node. The pod fits if there are none.
type NodeReasons struct {
	Node    string          `json:"node"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
}

// CommonReason is a reason, and the number of nodes to which it applies.
type CommonReason struct {
	Reason reason.Reason `json:"reason"`
	Nodes  int           `json:"nodes"`
}

// Summary groups the reasons, most common first. It holds no name or detail of any node or of any
// other pod, so it can be shown to a tenant.
func (e Explanation) Summary() []CommonReason {
	var summary []CommonReason
	positions := map[reason.Reason]int{}
	for _, node := range e.Nodes {
		var seen []reason.Reason
		for _, r := range node.Reasons {
			if r = r.Redacted(); slices.Contains(seen, r) {
				continue
			}
			seen = append(seen, r)
			if _, known := positions[r]; !known {
				positions[r] = len(summary)
				summary = append(summary, CommonReason{Reason: r})
			}
			summary[positions[r]].Nodes++
		}
	}
	slices.SortStableFunc(summary, func(a, b CommonReason) int { return cmp.Compare(b.Nodes, a.Nodes) })
	return summary
}

// Explain returns every rule that fails on every node, where the scheduler stops at the first. It
// takes time for each node; call it when [Cluster.Check] has said no.
func (c *Cluster) Explain(pod *corev1.Pod) Explanation {
	var r Result
	r.start(pod)
	var nodes []NodeReasons
	c.read(pod, func(q *query) {
		s := q.check()
		r.finish(q, s)
		e := q.explainer()
		nodes = make([]NodeReasons, len(q.nodes.bySlot))
		for slot, n := range q.nodes.bySlot {
			if nodes[slot].Node = n.name; !s.feasible.Has(slot) {
				nodes[slot].Reasons = e.explain(n)
			}
		}
	})
	slices.SortFunc(nodes, func(a, b NodeReasons) int { return cmp.Compare(a.Node, b.Node) })
	return Explanation{Message: r.Message(), Nodes: nodes, NotChecked: r.NotChecked()}
}

// explainer words the faults of one query.
type explainer struct {
	*query
	nodeRules affinity.NodeRules
	selected  postings.Bits
	invalid   []reason.Reason
}

func (q *query) explainer() *explainer {
	e := &explainer{query: q, nodeRules: affinity.CompileNode(&q.pod.Spec), selected: q.everyNode()}
	q.keepNodeRules(e.selected)
	q.prepareTopology()
	if err := q.rules.Err(); err != nil {
		e.invalid = []reason.Reason{{Code: reason.InvalidTerm, Field: "spec", Want: err.Error()}}
	}
	return e
}

func (e *explainer) explain(n *nodeRecord) []reason.Reason {
	spec := &e.pod.Spec
	reasons := slices.Clone(e.invalid)
	if n.cordoned && !e.toleratesCordon() {
		reasons = append(reasons, reason.Reason{Code: reason.NodeCordoned, Field: "spec.tolerations"})
	}
	if spec.NodeName != "" && spec.NodeName != n.name {
		reasons = append(reasons, reason.Reason{Code: reason.NodeNameMismatch, Field: "spec.nodeName", Want: "the node " + spec.NodeName, Found: n.name})
	}
	reasons = append(reasons, taint.Explain(spec.Tolerations, n.taints, e.cluster.options...)...)
	if !e.selected.Has(n.slot) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: e.nodes.table.Row(n.slot).Labels()}}
		reasons = append(reasons, e.nodeRules.Explain(node)...)
	}
	t := e.try(n)
	faults := t.faults()
	for _, f := range faults {
		reasons = append(reasons, t.word(f)...)
	}
	if len(faults) == 0 && len(t.verdict()) > 0 {
		reasons = append(reasons, reason.Reason{Code: reason.ReservedForNominee})
	}
	return reasons
}

// word turns a fault of the node as it stands into reasons.
func (t *trial) word(f fault) []reason.Reason {
	r := reason.Reason{Code: wording[f.cause].code}
	switch top := t.q.topology; f.cause {
	case portTaken:
		return t.takenPorts()
	case repelled:
		return t.repellingTerms()
	case tooManyPods:
		r.Subject, r.Found = string(corev1.ResourcePods), strconv.FormatInt(t.node.maxPods, 10)
	case insufficient:
		name, want := t.q.demand.At(f.index)
		r.Field, r.Subject = requestField(&t.q.pod.Spec, name), string(name)
		r.Want, r.Found = amount.Quantity(name, want).String(), amount.Quantity(name, t.accounts[f.index].free()).String()
	case spreadKeyMissing, spreadSkewed:
		s, here := top.spreads[f.index], t.spreads[f.index]
		if r.Field, r.Subject = s.Field(), s.TopologyKey; here.domain != nil {
			r.Want, r.Found = strconv.Itoa(s.MaxSkew), strconv.Itoa(s.skew(here.domain, here.count))
		}
	case affinityUnmet:
		r = termReason(r.Code, top.attracts[f.index].term, t.attracts[f.index].domain)
	case antiAffinityBroken:
		r = termReason(r.Code, top.avoids[f.index].term, t.avoids[f.index].domain)
	}
	return []reason.Reason{r}
}

func termReason(code reason.Code, term affinity.PodTerm, domain *postings.Value) reason.Reason {
	r := reason.Reason{Code: reason.TopologyKeyMissing, Field: term.Field(), Subject: term.TopologyKey()}
	if domain != nil {
		r.Code, r.Want, r.Found = code, cmp.Or(term.Selector().String(), "any labels"), constraint.Label(r.Subject, domain.Text)
	}
	return r
}

// requestField returns the path of the request, or of the list of containers if several add up.
func requestField(spec *corev1.PodSpec, name corev1.ResourceName) string {
	var fields []string
	note := func(owner string, requirements *corev1.ResourceRequirements) {
		if _, ok := requirements.Requests[name]; ok {
			fields = append(fields, owner+".resources.requests["+string(name)+"]")
		}
	}
	if spec.Resources != nil {
		if note("spec", spec.Resources); fields != nil {
			return fields[0]
		}
	}
	for i := range spec.Containers {
		note("spec.containers["+strconv.Itoa(i)+"]", &spec.Containers[i].Resources)
	}
	for i := range spec.InitContainers {
		note("spec.initContainers["+strconv.Itoa(i)+"]", &spec.InitContainers[i].Resources)
	}
	if len(fields) == 1 {
		return fields[0]
	}
	return "spec.containers"
}

func (t *trial) takenPorts() []reason.Reason {
	var reasons []reason.Reason
	users := slices.SortedFunc(slices.Values(t.node.portUsers), byName)
	for _, port := range t.q.ports {
		for _, p := range users {
			if at := slices.IndexFunc(p.ports, port.Clashes); at >= 0 && p != t.q.mover {
				reasons = append(reasons, reason.Reason{
					Code: reason.HostPortTaken, Field: "spec.containers", Subject: port.String(), Found: p.ports[at].String(), Object: p.object(),
				})
				break
			}
		}
	}
	return reasons
}

// repellingTerms names each term that keeps the pod out, with the first pod that has it there.
func (t *trial) repellingTerms() []reason.Reason {
	var reasons []reason.Reason
	for _, held := range t.q.held {
		if p := t.q.repeller(held, t.node); p != nil {
			reasons = append(reasons, reason.Reason{
				Code: reason.RepelledByPod, Field: "metadata.labels", Object: p.object(),
				Found: p.object() + " avoids " + cmp.Or(held.Selector().String(), "every pod") + " in the same " + held.TopologyKey(),
			})
		}
	}
	slices.SortFunc(reasons, func(a, b reason.Reason) int { return cmp.Compare(a.Found, b.Found) })
	return reasons
}

// repeller returns the first pod, by name, whose term keeps the pod out of the node's domain.
func (q *query) repeller(held *heldTerm, n *nodeRecord) *podRecord {
	if !held.repels {
		return nil
	}
	key := q.nodes.table.Key(held.TopologyKey())
	if q.topology.firstRepellers[held] == nil {
		first := map[*postings.Value]*podRecord{}
		for host := range q.hostsOf(held) {
			domain := q.nodes.domain(host, key)
			for _, p := range host.pods {
				if domain != nil && p.rules.terms == held.set && p != q.mover && (first[domain] == nil || byName(p, first[domain]) < 0) {
					first[domain] = p
				}
			}
		}
		if q.topology.firstRepellers == nil {
			q.topology.firstRepellers = map[*heldTerm]map[*postings.Value]*podRecord{}
		}
		q.topology.firstRepellers[held] = first
	}
	return q.topology.firstRepellers[held][q.nodes.domain(n, key)]
}

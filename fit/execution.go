package fit

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Impact is what the state of a node means for one pod that runs on it.
type Impact struct {
	Pod types.NamespacedName `json:"pod"`
	// Broken lists the pod's required rules that do not hold: its nodeSelector, node affinity, pod
	// affinity, anti-affinity and spread. Kubernetes lets such a pod run on.
	Broken []reason.Reason `json:"broken,omitempty"`
	// Lost lists why preferred terms that hold on the node as stored no longer would.
	Lost []reason.Reason `json:"lost,omitempty"`
	// Evicted says whether the node's NoExecute taints evict the pod, and EvictAfter how long after
	// they appear.
	Evicted    bool          `json:"evicted,omitempty"`
	EvictAfter time.Duration `json:"evictAfter,omitempty"`
}

// CheckNode takes a node as it would be after a change of labels or taints, and returns what that
// means for the pods bound to it: those that are affected, sorted. The cluster does not change.
//
// Each pod is judged as if it were to be scheduled there again, among all the others. Rules that are
// broken already are listed too, so passing the node as it is audits its pods.
func (c *Cluster) CheckNode(node *corev1.Node) []Impact {
	if c == nil || node == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes.byName.Get(node.Name)
	if n == nil {
		return nil
	}
	pods := slices.SortedFunc(slices.Values(n.pods), byName)
	unmetBefore := make([]map[string][]reason.Reason, len(pods))
	if n.slot != noSlot {
		stored := c.nodes.export(n)
		for i, p := range pods {
			c.askAbout(p, func(q *query) { unmetBefore[i] = q.unmetPreferences(stored) })
		}
	}
	defer c.suppose(node)()

	var impacts []Impact
	for i, p := range pods {
		impact := Impact{Pod: p.name}
		c.askAbout(p, func(q *query) {
			impact.Broken = q.brokenRules(node)
			impact.Lost = newlyUnmet(unmetBefore[i], q.unmetPreferences(node))
			impact.EvictAfter, impact.Evicted = taint.EvictAfter(q.pod.Spec.Tolerations, node.Spec.Taints, c.options...)
		})
		if impact.Evicted || len(impact.Broken)+len(impact.Lost) > 0 {
			impacts = append(impacts, impact)
		}
	}
	return impacts
}

// askAbout runs a query for a stored pod, which does not count itself.
func (c *Cluster) askAbout(p *podRecord, use func(*query)) {
	q := c.ask(&corev1.Pod{
		// Stored terms are merged already, and a UID says so.
		ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name, UID: "stored", Labels: c.pods.row(p).Labels()},
		Spec:       p.rules.decode(),
	})
	q.move()
	use(q)
	q.done()
}

func (q *query) brokenRules(node *corev1.Node) []reason.Reason {
	reasons := affinity.CompileNode(&q.pod.Spec).Explain(node)
	q.prepareTopology()
	t := q.try(q.mover.node)
	for _, f := range t.faults() {
		if f.cause >= spreadKeyMissing && f.cause != repelled { // a repelling term is another pod's rule
			reasons = append(reasons, t.word(f)...)
		}
	}
	return reasons
}

// unmetPreferences returns why preferred terms do not hold on the pod's node, by their paths.
func (q *query) unmetPreferences(node *corev1.Node) map[string][]reason.Reason {
	unmet := map[string][]reason.Reason{}
	for _, term := range affinity.CompileNode(&q.pod.Spec).Preferred() {
		unmet[term.Field()] = term.Explain(node)
	}
	for _, term := range q.rules.Preferred() {
		key := q.nodes.table.Key(term.TopologyKey())
		domain, company := q.nodes.domain(q.mover.node, key), false
		for p := range q.selected(term) {
			company = company || domain != nil && q.nodes.domain(p.node, key) == domain
		}
		switch {
		case term.Weight() > 0 && !company:
			unmet[term.Field()] = []reason.Reason{termReason(reason.PodAffinityUnmet, term, domain)}
		case term.Weight() < 0 && company:
			unmet[term.Field()] = []reason.Reason{termReason(reason.PodAntiAffinityConflict, term, domain)}
		}
	}
	return unmet
}

// newlyUnmet returns nothing for a nil before: a node that was not there had no preference to lose.
func newlyUnmet(before, after map[string][]reason.Reason) (lost []reason.Reason) {
	for _, field := range slices.Sorted(maps.Keys(after)) {
		if before != nil && len(before[field]) == 0 {
			lost = append(lost, after[field]...)
		}
	}
	return lost
}

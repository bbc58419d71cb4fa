package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/taint"
)

// The filters here read the pod's own fields straight into set operations: compiling its rules
// first would take longer than running them over thousands of nodes.

func cordonTaint() corev1.Taint {
	return corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
}

func (q *query) toleratesCordon() bool {
	return taint.Tolerates(q.pod.Spec.Tolerations, cordonTaint(), q.cluster.options...)
}

// fewTaints is the number of distinct taints up to which asking about each is the quicker way.
const fewTaints = 64

// keepTolerated removes the nodes with a taint that blocks the pod, and reports whether there may be
// any. It overwrites spare[0].
func (q *query) keepTolerated(b postings.Bits) (removed bool) {
	if q.nodes.taints.Len() > fewTaints {
		q.keepToleratedOfMany(b)
		return true
	}
	for key, slots := range q.nodes.taints.All() {
		if !taint.Tolerates(q.pod.Spec.Tolerations, key.taint(), q.cluster.options...) {
			slots.RemoveFrom(b)
			removed = true
		}
	}
	return removed
}

// keepToleratedOfMany starts from the tolerations, and tests only the nodes that one might match.
func (q *query) keepToleratedOfMany(b postings.Bits) {
	hopeful := q.spare[0]
	clear(hopeful)
	add := func(nodes *postings.Set) {
		if nodes != nil {
			nodes.AddTo(hopeful)
		}
	}
	for _, t := range q.pod.Spec.Tolerations {
		switch {
		case t.Key == "":
			add(&q.nodes.tainted)
		case t.Operator == "" || t.Operator == corev1.TolerationOpEqual:
			add(q.nodes.taints.Get(taintKey{t.Key, t.Value, corev1.TaintEffectNoSchedule}))
			add(q.nodes.taints.Get(taintKey{t.Key, t.Value, corev1.TaintEffectNoExecute}))
		default:
			add(q.nodes.taintKeys.Get(t.Key))
		}
	}
	hopeful.And(b)
	q.nodes.tainted.RemoveFrom(b)
	for slot := range hopeful.All() {
		if _, blocked := taint.Untolerated(q.pod.Spec.Tolerations, q.nodes.bySlot[slot].taints, q.cluster.options...); !blocked {
			b.Add(slot)
		}
	}
}

func requiredTerms(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// keepNodeRules applies the nodeSelector and the required node affinity, and reports whether the pod
// has any.
func (q *query) keepNodeRules(b postings.Bits) bool {
	unread := len(q.pod.Spec.NodeSelector)
	for key, text := range q.pod.Spec.NodeSelector {
		if value := q.nodes.table.Key(key).Value(text); value != nil {
			value.Holders.KeepIn(b)
		} else {
			clear(b)
		}
		if unread--; unread == 0 {
			break // spares the iterator its search for a next entry
		}
	}
	required := requiredTerms(&q.pod.Spec)
	switch {
	case required == nil:
		return len(q.pod.Spec.NodeSelector) > 0
	case len(required.NodeSelectorTerms) == 1:
		q.keepTerm(b, &required.NodeSelectorTerms[0])
		return true
	}
	before, matching := q.spare[1], q.spare[2]
	copy(before, b)
	clear(b)
	for i := range required.NodeSelectorTerms {
		copy(matching, before)
		q.keepTerm(matching, &required.NodeSelectorTerms[i])
		b.Or(matching)
	}
	return true
}

// keepTerm overwrites spare[0].
func (q *query) keepTerm(b postings.Bits, term *corev1.NodeSelectorTerm) {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		clear(b)
	}
	var clause constraint.Clause
	for i := range term.MatchExpressions {
		e := &term.MatchExpressions[i]
		if clause.Borrow(e.Key, constraint.OperatorNamed(string(e.Operator)), e.Values) != constraint.NoFault {
			clear(b)
			return
		}
		q.nodes.table.Keep(b, e.Key, &clause.Constraint, q.spare[0])
	}
	for i := range term.MatchFields {
		q.keepField(b, &term.MatchFields[i])
	}
}

func (q *query) keepField(b postings.Bits, e *corev1.NodeSelectorRequirement) {
	in := e.Operator == corev1.NodeSelectorOpIn
	if len(e.Values) != 1 || !in && e.Operator != corev1.NodeSelectorOpNotIn {
		clear(b)
		return
	}
	// As in the scheduler, any other field is empty, and a node without a name always passes.
	switch value := e.Values[0]; {
	case e.Key != metav1.ObjectNameField:
		if in != (value == "") {
			q.keepNamed(b, "")
		}
	case in:
		q.keepNamed(b, "", value)
	case value != "":
		if n := q.nodes.present(value); n != nil {
			b.Remove(n.slot)
		}
	}
}

// keepNamed overwrites spare[0].
func (q *query) keepNamed(b postings.Bits, names ...string) {
	named := q.spare[0]
	clear(named)
	for _, name := range names {
		if n := q.nodes.present(name); n != nil {
			named.Add(n.slot)
		}
	}
	b.And(named)
}

// namedNodes returns the only nodes that the scheduler looks at, if every required term names some.
func namedNodes(spec *corev1.PodSpec) (names []string, narrowed bool) {
	required := requiredTerms(spec)
	if required == nil {
		return nil, false
	}
	for i := range required.NodeSelectorTerms {
		var common []string
		narrowed = false
		for _, e := range required.NodeSelectorTerms[i].MatchFields {
			switch {
			case e.Key != metav1.ObjectNameField || e.Operator != corev1.NodeSelectorOpIn:
			case narrowed:
				common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(e.Values, name) })
			default:
				common, narrowed = slices.Clone(e.Values), true
			}
		}
		if !narrowed {
			return nil, false
		}
		names = append(names, common...)
	}
	return names, narrowed
}

package nodepool

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

const (
	requirementsField   = "spec.template.spec.requirements"
	templateLabelsField = "spec.template.metadata.labels"
)

// pool is a NodePool, compiled against its catalog and the daemons.
type pool struct {
	// NodePool is the planner's own copy.
	*NodePool
	index *machines.Index
	// skipped says why the pool launches nothing, if that is so.
	skipped *reason.Reason
	// rules are its requirements, then its labels, then those that Karpenter adds.
	rules []rule
	// own says what the labels may be that the catalog does not decide. Nodes have no others.
	own       map[string]constraint.Constraint
	minValues []minValues
	// allowed is what the rules leave of the types on sale, and budget what its limits leave of those.
	allowed machines.Selection
	budget  budget
	// overheads divide the allowed types by the daemons that they run.
	overheads    []overhead
	taintOptions taint.Option
}

type minValues struct {
	*rule
	count int
}

// commonLabels are on the nodes of every cloud. Where a catalog lacks one, it is unknown, not absent.
var commonLabels = []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelTopologyRegion}

func compilePool(object *NodePool, index *machines.Index, daemons []*daemon, taintOptions taint.Option) *pool {
	p := &pool{NodePool: object, index: index, skipped: whySkipped(object), own: map[string]constraint.Constraint{}, taintOptions: taintOptions}
	p.compileRules()
	p.allowed = index.All()
	for _, key := range commonLabels {
		if !index.Decides(key) {
			p.own[key] = constraint.Constraint{Complement: true}
		}
	}
	for i := range p.rules {
		switch r := &p.rules[i]; {
		case index.Decides(r.Key):
			p.allowed.Keep(r.Clause)
		case p.mentions(r.Key):
			p.own[r.Key] = constraint.Intersect(p.own[r.Key], r.Constraint)
		default:
			p.own[r.Key] = r.Constraint
		}
	}
	for _, c := range p.own {
		if c.Empty() {
			clear(p.allowed.Types())
		}
	}
	p.allowed.KeepAvailable()
	p.addDaemons(daemons)
	p.budget = budgetOf(p)
	return p
}

func whySkipped(object *NodePool) *reason.Reason {
	conditions := object.Status.Conditions
	switch ready := meta.FindStatusCondition(conditions, "Ready"); {
	case object.DeletionTimestamp != nil:
		return &reason.Reason{Code: reason.PoolDeleting, Field: "metadata.deletionTimestamp"}
	case object.Spec.Replicas != nil:
		return &reason.Reason{Code: reason.PoolStatic, Field: "spec.replicas"}
	case ready == nil && len(conditions) > 0:
		return &reason.Reason{Code: reason.PoolNotReady, Field: "status.conditions"}
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return &reason.Reason{Code: reason.PoolNotReady, Field: "status.conditions", Found: ready.Message}
	}
	return nil
}

func (p *pool) compileRules() {
	template := &p.Spec.Template
	for i, r := range template.Spec.Requirements {
		p.rules = append(p.rules, rule{Clause: r.clause(), list: requirementsField, index: i})
	}
	p.rules = append(p.rules, labelRules(template.Metadata.Labels, templateLabelsField)...)
	added := map[string]string{PoolLabel: p.Name, registeredLabel: "true", initializedLabel: "true"}
	if ref := template.Spec.NodeClassRef; ref != nil {
		added[ref.labelKey()] = ref.Name
	}
	for _, r := range labelRules(added, "metadata.name") {
		r.name = ""
		p.rules = append(p.rules, r)
	}
	for i, r := range template.Spec.Requirements {
		if r.MinValues != nil {
			p.minValues = append(p.minValues, minValues{&p.rules[i], *r.MinValues})
		}
	}
}

// clause compiles a requirement. One that is invalid allows nothing.
func (r Requirement) clause() constraint.Clause {
	key, operator, values := stableKey(r.Key), constraint.OperatorNamed(string(r.Operator)), r.Values
	switch r.Operator {
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		values = nil // the CRD lets them have values, which Karpenter ignores
	case corev1.NodeSelectorOpNotIn:
		if len(values) == 0 { // Karpenter reads it so
			operator = constraint.Exists
		}
	case OpGte:
		operator = constraint.Gt
	case OpLte:
		operator = constraint.Lt
	}
	clause, fault := constraint.Compile(key, operator, values)
	switch {
	case fault != constraint.NoFault:
		return constraint.Clause{Key: key, Operator: constraint.In}
	case r.Operator == OpGte && clause.Min > clause.Max:
		clause.Constraint = constraint.Between(math.MaxInt64, math.MaxInt64)
	case r.Operator == OpGte:
		clause.Min--
	case r.Operator == OpLte:
		clause.Max++
	}
	return clause
}

func (p *pool) mentions(key string) bool {
	_, mentioned := p.own[key]
	return mentioned
}

func (p *pool) taints() []corev1.Taint { return p.Spec.Template.Spec.Taints }

func (p *pool) object() string { return reason.KindNodePool + "/" + p.Name }

func (p *pool) tolerated(tolerations []corev1.Toleration, lenient bool) bool {
	_, blocked := taint.Untolerated(tolerations, p.taints(), p.taintOptions)
	return !blocked && (lenient || taint.Penalty(tolerations, p.taints(), p.taintOptions) == 0)
}

// ownLabel returns what a label that the catalog does not decide may be under the pool and the rules.
func (p *pool) ownLabel(key string, rules []rule) constraint.Constraint {
	all, mentioned := p.own[key]
	if !mentioned {
		all = constraint.Constraint{Absent: true}
	}
	for i := range rules {
		if rules[i].Key == key {
			all = constraint.Intersect(all, rules[i].Constraint)
		}
	}
	return all
}

// permits reports whether the pool can label a node so that one of the rules holds with the others.
func (p *pool) permits(r *rule, rules []rule) bool {
	if r.Key == corev1.LabelHostname { // a new node has one, unlike any that a pod could name
		return r.Complement && !r.Bounded
	}
	all := p.ownLabel(r.Key, rules)
	return !all.Empty()
}

// narrow removes from the selection what fails the rules, and reports whether anything is left.
func (p *pool) narrow(s machines.Selection, rules []rule) bool {
	for i := range rules {
		if r := &rules[i]; p.index.Decides(r.Key) {
			s.Keep(r.Clause)
		} else if !p.permits(r, rules) {
			return false
		}
	}
	s.KeepAvailable()
	return !s.Empty()
}

// unmetMinValues returns the first minValues that the selection falls short of.
func (p *pool) unmetMinValues(s machines.Selection) *minValues {
	i := slices.IndexFunc(p.minValues, func(m minValues) bool { return !s.HasValues(m.Key, m.count) })
	if i < 0 {
		return nil
	}
	return &p.minValues[i]
}

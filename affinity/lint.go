package affinity

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// Lint returns what is wrong with a pod's placement rules whatever the cluster: terms that are
// invalid or that nothing can satisfy, affinity that its own anti-affinity forbids, and well-known
// keys and values that are misspelt.
func Lint(pod *corev1.Pod) []reason.Reason {
	if pod == nil {
		return nil
	}
	return append(CompileNode(&pod.Spec).lint(), CompilePod(pod).lint()...)
}

func (r NodeRules) lint() []reason.Reason {
	var warnings []reason.Reason
	for _, clause := range r.nodeSelector {
		warnings = append(warnings, at(nodeSelectorField(clause.Key), spelling.Check(clause.Key, clause.Values))...)
	}
	always := r.NodeSelector()
	impossible := always.Contradictions()
	for _, c := range impossible {
		c.Field = nodeSelectorField(c.Subject)
		warnings = append(warnings, c)
	}
	for _, t := range slices.Concat(r.required(), r.preferred()) {
		if !t.usable {
			warnings = append(warnings, t.defects()...)
			continue
		}
		for i, clause := range t.expressions {
			warnings = append(warnings, at(t.expressionField(i), spelling.Check(clause.Key, clause.Values))...)
		}
		if impossible == nil {
			warnings = append(warnings, at(t.Field(), always.And(t.Labels()).Contradictions())...)
		}
		if !t.someNameMatches() {
			warnings = append(warnings, t.nameContradiction())
		}
	}
	return warnings
}

func (t *NodeTerm) nameContradiction() reason.Reason {
	tests := texts("", t.fields)
	return reason.Reason{
		Code: reason.Contradiction, Field: t.Field(), Subject: t.fields[0].Key, Want: tests[0], Found: strings.Join(tests[1:], ","),
	}
}

func (r PodRules) lint() []reason.Reason {
	if r.faults != nil {
		return constraint.Reasons(r.faults)
	}
	var warnings []reason.Reason
	for _, t := range slices.Concat(r.affinity, r.antiAffinity, r.preferred) {
		warnings = append(warnings, at(t.Field()+".topologyKey", spelling.Check(t.topologyKey, nil))...)
		warnings = append(warnings, at(t.Field()+".labelSelector", t.pods.Contradictions())...)
	}
	for _, s := range r.spread {
		warnings = append(warnings, at(s.Field()+".topologyKey", spelling.Check(s.TopologyKey, nil))...)
		warnings = append(warnings, at(s.Field()+".labelSelector", s.Selector.Contradictions())...)
	}
	return slices.Concat(warnings, r.clashingAffinity(), r.forbiddenAffinity())
}

// clashingAffinity names, for each key, the first term that contradicts those before it. A running pod
// counts only if it matches every term.
func (r PodRules) clashingAffinity() (clashes []reason.Reason) {
	var clauses []constraint.Clause
	fields := map[string]string{} // of the first term that has a clause
	for _, t := range r.affinity {
		if !t.pods.Satisfiable() {
			continue
		}
		for _, clause := range constraint.Of(t.pods).Clauses() {
			text := clause.String()
			clauses, fields[text] = append(clauses, clause), cmp.Or(fields[text], t.Field())
		}
	}
	for culprit, why := range constraint.All(clauses).Culprits {
		why.Field = fields[culprit.String()]
		clashes = append(clashes, why)
	}
	return clashes
}

// forbiddenAffinity names, for each affinity term, the first anti-affinity term that forbids it.
func (r PodRules) forbiddenAffinity() (warnings []reason.Reason) {
	byTopologyKey := selector.NewReverseIndex[int]()
	for i, avoided := range r.antiAffinity {
		byTopologyKey.Set(i, avoided.topologyKey, avoided.pods)
	}
	for _, wanted := range r.affinity {
		// A term that forbids all the wanted pods matches this one.
		example, satisfiable := wanted.pods.Witness()
		if !satisfiable {
			continue
		}
		matches := byTopologyKey.AppendMatches(nil, wanted.topologyKey, example)
		slices.Sort(matches)
		if i := slices.IndexFunc(matches, func(i int) bool { return r.antiAffinity[i].forbids(wanted) }); i >= 0 {
			avoided := r.antiAffinity[matches[i]]
			warnings = append(warnings, reason.Reason{
				Code: reason.Contradiction, Field: avoided.Field(), Subject: avoided.topologyKey,
				Want: "affinity to " + wanted.target(), Found: "anti-affinity to " + avoided.target(),
			})
		}
	}
	return warnings
}

func (t PodTerm) target() string { return cmp.Or(t.pods.String(), "every pod") }

// forbids reports whether every pod that meets the affinity term breaks this anti-affinity term.
func (t PodTerm) forbids(wanted PodTerm) bool {
	everywhere := selector.Everything().Implies(t.namespaceSelector)
	covered := !slices.ContainsFunc(wanted.namespaces, func(name string) bool { return !slices.Contains(t.namespaces, name) })
	return t.topologyKey == wanted.topologyKey && wanted.pods.Implies(t.pods) &&
		(everywhere || covered && wanted.namespaceSelector.Implies(t.namespaceSelector))
}

func at(path string, reasons []reason.Reason) []reason.Reason {
	for i := range reasons {
		reasons[i].Field = path
	}
	return reasons
}

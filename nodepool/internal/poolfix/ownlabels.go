package poolfix

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// settleOwnLabels chooses a value for each label that the catalog does not decide and on which the
// rules disagree. One side yields where it can, and the other where it cannot.
func (s *routeFinder) settleOwnLabels(poolYields bool) (labels map[string]labelLookup, all blockers, ok bool) {
	labels = map[string]labelLookup{}
	for _, key := range slices.Sorted(maps.Keys(s.ofPool)) {
		var best *blockerList
		for _, label := range s.ownLabelChoices(key) {
			l := s.judgeOwnLabel(key, label)
			if !l.blocked && (best == nil || cmp.Or(
				cmp.Compare(l.blockers.onSide(!poolYields), best.blockers.onSide(!poolYields)), l.blockers.compare(best.blockers)) < 0) {
				best, labels[key] = &l, label
			}
		}
		if best == nil {
			return nil, nil, false
		}
		all = append(all, best.blockers...)
	}
	return labels, all, true
}

// ownLabelChoices returns absence, and a value that suits all rules, the pod's, the pool's, or each one.
func (s *routeFinder) ownLabelChoices(key string) []labelLookup {
	if key == corev1.LabelHostname {
		return []labelLookup{{}}
	}
	ofPod, ofPool := constraint.Any(), constraint.Any()
	var each []constraint.Constraint
	for _, r := range s.ofPool[key] {
		each = append(each, r.Constraint)
		if r.pool == "" {
			ofPod = constraint.Intersect(ofPod, r.Constraint)
		} else {
			ofPool = constraint.Intersect(ofPool, r.Constraint)
		}
	}
	choices := []labelLookup{{}}
	for _, c := range append([]constraint.Constraint{constraint.Intersect(ofPod, ofPool), ofPod, ofPool}, each[:min(len(each), maxValuesTried)]...) {
		if value, found := c.Example(); found {
			choices = append(choices, labelLookup{value, true})
		}
	}
	return choices
}

func (s *routeFinder) judgeOwnLabel(key string, label labelLookup) (l blockerList) {
	rules := s.ofPool[key]
	for _, r := range rules {
		if key != corev1.LabelHostname || !s.Permits(r.Requirement, nil) {
			l.judge(r, label)
		}
	}
	// The catalog does not decide this label, so a change to the pool relabels its nodes.
	l.blocked = l.blocked || !s.LeftToMachine(key) && !advice.MayLabel(key, label.value) &&
		slices.ContainsFunc(l.blockers, func(b blocker) bool { return b.change == widenPoolRule })
	// Nodes have the label only while some rule of the pool names it.
	named := slices.ContainsFunc(rules, func(r editable) bool {
		return r.pool != "" && !slices.ContainsFunc(l.blockers, func(b blocker) bool { return b.change == dropPoolRule && b.requirement == r.Requirement })
	})
	switch {
	case slices.Contains(provision.CommonLabels, key):
		l.blocked = l.blocked || !label.present
	case label.present && !named && !s.LeftToMachine(key):
		l.add(blocker{change: addPoolRule, pool: s.Name, subject: key, risk: moreCapacity}, 0)
		// A made-up value is of no use to a pod that spreads over the key, or that asks for another.
		l.blocked = l.blocked || l.blockers.onSide(false) > 0 || !s.mayDefine(key, label.value) || !slices.ContainsFunc(rules, func(r editable) bool { return !r.fixed })
	}
	return l
}

// mayDefine also refuses the keys that belong to Kubernetes or to the node class's provider, as Karpenter does.
func (s *routeFinder) mayDefine(key, value string) bool {
	domain, _, _ := strings.Cut(key, "/")
	owners := []string{"kubernetes.io"}
	if ref := s.NodeClass; ref != nil {
		owners = append(owners, ref.Group)
	}
	return advice.MayLabel(key, value) && !slices.ContainsFunc(owners, func(owner string) bool { return strings.HasSuffix("."+domain, "."+owner) })
}

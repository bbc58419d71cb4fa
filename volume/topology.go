package volume

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// NodeRules returns the nodes that a volume's node affinity allows. Ask it with
// [affinity.NodeRules.MatchesLabels]: the scheduler tests a volume against labels only. The volume's
// [ZoneRules] must hold too.
func NodeRules(pv *corev1.PersistentVolume) affinity.NodeRules {
	return affinity.CompileNodeSelector(requiredAffinity(pv), field.NewPath("spec", "nodeAffinity", "required"))
}

func requiredAffinity(pv *corev1.PersistentVolume) *corev1.NodeSelector {
	if pv == nil || pv.Spec.NodeAffinity == nil {
		return nil
	}
	return pv.Spec.NodeAffinity.Required
}

// zoneLabels pairs each label that places a volume with the one that replaced it, if any.
var zoneLabels = [...]struct{ key, stable string }{
	{corev1.LabelTopologyZone, ""}, {corev1.LabelTopologyRegion, ""},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone}, {corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// ZoneRules returns the nodes that a volume's zone and region labels allow, as the scheduler's
// VolumeZone filter reads them. A label may list several, as in a__b. A node without a deprecated
// label is asked for the stable one, and a node with no such label at all is allowed.
func ZoneRules(pv *corev1.PersistentVolume) affinity.NodeRules {
	if pv == nil {
		return affinity.NodeRules{}
	}
	terms := []corev1.NodeSelectorTerm{{}}
	var unplaced corev1.NodeSelectorTerm
	for _, label := range zoneLabels {
		absent := corev1.NodeSelectorRequirement{Key: label.key, Operator: corev1.NodeSelectorOpDoesNotExist}
		unplaced.MatchExpressions = append(unplaced.MatchExpressions, absent)
		places := strings.Split(pv.Labels[label.key], intree.ZoneSeparator)
		if slices.Contains(places, "") {
			continue // the scheduler skips a label that it cannot read
		}
		places = slices.DeleteFunc(places, func(place string) bool { return !syntax.IsValue(place) })
		narrowed := and(terms, oneOf(label.key, places))
		if label.stable != "" {
			narrowed = append(narrowed, and(terms, absent, oneOf(label.stable, places))...)
		}
		terms = narrowed
	}
	if terms[0].MatchExpressions == nil {
		return affinity.NodeRules{}
	}
	return affinity.CompileNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: append(terms, unplaced)}, field.NewPath("metadata", "labels"))
}

func oneOf(key string, values []string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func and(terms []corev1.NodeSelectorTerm, more ...corev1.NodeSelectorRequirement) []corev1.NodeSelectorTerm {
	narrowed := make([]corev1.NodeSelectorTerm, len(terms))
	for i := range terms {
		narrowed[i].MatchExpressions = slices.Concat(terms[i].MatchExpressions, more)
	}
	return narrowed
}

// ClassRules returns the nodes that a class's allowedTopologies allow it to provision for.
func ClassRules(class *storagev1.StorageClass) affinity.NodeRules {
	if class == nil || len(class.AllowedTopologies) == 0 {
		return affinity.NodeRules{}
	}
	terms := make([]corev1.NodeSelectorTerm, len(class.AllowedTopologies))
	for i, topology := range class.AllowedTopologies {
		for _, e := range topology.MatchLabelExpressions {
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, oneOf(e.Key, e.Values))
		}
	}
	return affinity.CompileNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms}, field.NewPath("allowedTopologies"))
}

// conflict says that a node's labels fail the rules that the source sets for a claim.
func conflict(code reason.Code, claim *corev1.PersistentVolumeClaim, source string, rules affinity.NodeRules, labels map[string]string) reason.Reason {
	compared := map[string]string{}
	for _, term := range rules.Required() {
		for key := range term.Labels().Keys() {
			if value, present := labels[key]; present {
				compared[key] = value
			}
		}
	}
	return reason.Reason{Code: code, Subject: claim.Name, Want: rules.String(), Found: selector.FromMap(compared).String(), Source: source}
}

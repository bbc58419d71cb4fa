package provision

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// The fields of a pod that requirements come from.
const (
	NodeSelectorField    = "spec.nodeSelector"
	RequiredTermsField   = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	PodAffinityField     = "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	preferredTermsField  = "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"
	podAntiAffinityField = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	spreadField          = "spec.topologySpreadConstraints"
)

// PodData is what a pod asks of a node, apart from room. It shares no memory with the pod.
type PodData struct {
	// Always holds the nodeSelector, and the labels by which required topology rules group nodes.
	Always Term
	// Required has at least one term, of which one must hold. preferred has the highest weight first.
	Required, preferred []Term
	Tolerations         []corev1.Toleration
	Ports               []hostport.Port
	// Volumes has at least one list of requirements, of which one must hold to reach the pod's volumes,
	// and to suit its scheduler's profile.
	Volumes [][]Requirement
	// Outside keeps the node out of the domains that are down.
	Outside   []Requirement
	conflicts []conflict
	// OtherRules, if set, returns what the scheduler's rules that have no filter here hold against a node.
	OtherRules func(*corev1.Node) []reason.Reason
	// NotChecked lists the parts of the pod that bear on a new node, and that nothing judges.
	NotChecked []reason.Reason
}

// Term is one node selector term. If it has a flaw, no new node matches it.
type Term struct {
	// Requirements are its valid expressions, and Invalid says where the others are.
	Requirements, Invalid []Requirement
	Flaw                  *reason.Reason
}

// PodData reads a pod.
func (p *Provisioner) PodData(pod *corev1.Pod) *PodData {
	d := newPodData(&pod.Spec)
	if p.IgnorePreferences {
		d.preferred = nil
	}
	d.Outside = avoiding(p.Down)
	p.addProfile(d, pod)
	p.addConflicts(d, pod)
	d.Always.Flaw = cmp.Or(notProvisionable(pod), d.Always.Flaw)
	d.addVolumes(pod, p.storage)
	return d
}

// notProvisionable says why Karpenter launches nothing for a pod, whatever the pools are.
func notProvisionable(pod *corev1.Pod) *reason.Reason {
	refuse := func(field, because string) *reason.Reason {
		return &reason.Reason{Code: reason.NotProvisionable, Field: field, Want: because}
	}
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return refuse("spec.schedulingGates", "has scheduling gates")
	case DaemonSetOf(pod) != "":
		return refuse("metadata.ownerReferences", "belongs to a DaemonSet")
	case hasResourceClaims(&pod.Spec):
		return refuse("spec.resourceClaims", "has resource claims")
	}
	return nil
}

func hasResourceClaims(spec *corev1.PodSpec) bool {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			if len(list[i].Resources.Claims) > 0 {
				return true
			}
		}
	}
	return len(spec.ResourceClaims) > 0
}

func newPodData(spec *corev1.PodSpec) *PodData {
	d := &PodData{Volumes: anywhere, Ports: hostport.Of(spec), Tolerations: slices.Clone(spec.Tolerations), Required: requiredTerms(nodeterm.Required(spec))}
	for i := range d.Tolerations {
		d.Tolerations[i].TolerationSeconds = nil
	}
	d.Always.Requirements = append(labelRequirements(spec.NodeSelector, NodeSelectorField), topologyKeys(spec)...)
	if spec.NodeName != "" {
		d.Always.Flaw = namedNode("spec.nodeName", spec.NodeName)
	}
	preferred := slices.Clone(nodeterm.Preferred(spec))
	slices.SortStableFunc(preferred, func(a, b corev1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	for i := range preferred {
		d.preferred = append(d.preferred, compileTerm(&preferred[i].Preference, preferredTermsField))
	}
	return d
}

func namedNode(field, name string) *reason.Reason {
	return &reason.Reason{Code: reason.NodeNameMismatch, Field: field, Want: constraint.Label(metav1.ObjectNameField, name), Found: "a new one"}
}

func requiredTerms(selector *corev1.NodeSelector) []Term {
	if selector == nil {
		return []Term{{}}
	}
	if len(selector.NodeSelectorTerms) == 0 {
		return []Term{{Flaw: &reason.Reason{Code: reason.MatchesNothing, Field: RequiredTermsField}}}
	}
	terms := make([]Term, len(selector.NodeSelectorTerms))
	for i := range terms {
		t, path := &selector.NodeSelectorTerms[i], field.NewPath(RequiredTermsField).Index(i).String()
		terms[i] = compileTerm(t, path)
		if nodeterm.Empty(t) {
			terms[i].Flaw = &reason.Reason{Code: reason.MatchesNothing, Field: path}
		}
	}
	return terms
}

func compileTerm(t *corev1.NodeSelectorTerm, path string) Term {
	term, list := Term{Requirements: make([]Requirement, 0, len(t.MatchExpressions))}, path+".matchExpressions"
	for i := range t.MatchExpressions {
		clause, valid := nodeterm.Compile(&t.MatchExpressions[i])
		clause.Key = StableKey(clause.Key)
		if r := (Requirement{Clause: clause, List: list, Index: i}); valid {
			term.Requirements = append(term.Requirements, r)
		} else {
			term.Invalid = append(term.Invalid, r)
		}
	}
	invalid := len(term.Invalid) > 0
	for i := range t.MatchFields {
		f, valid := nodeterm.ReadField(&t.MatchFields[i])
		invalid = invalid || !valid
		if valid && !f.Passes(unknownName) && term.Flaw == nil {
			term.Flaw = namedNode(field.NewPath(path, "matchFields").Index(i).String(), f.Value)
		}
	}
	if invalid {
		err := nodeterm.Errors(t, field.NewPath(path))[0]
		term.Flaw = &reason.Reason{Code: reason.InvalidTerm, Field: err.Field, Want: err.ErrorBody()}
	}
	return term
}

// unknownName stands for the name of a new node, which no pod can know.
const unknownName = "?"

// topologyKeys asks for the labels without which a node fails required spread or pod affinity.
func topologyKeys(spec *corev1.PodSpec) (requirements []Requirement) {
	exists := func(key, list string, index int) {
		clause := constraint.Clause{Key: StableKey(key), Operator: constraint.Exists, Constraint: constraint.Constraint{Complement: true}}
		requirements = append(requirements, Requirement{Clause: clause, List: list, Index: index})
	}
	for i := range spec.TopologySpreadConstraints {
		if c := &spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			exists(c.TopologyKey, spreadField, i)
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAffinity != nil {
		for i, t := range spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			exists(t.TopologyKey, PodAffinityField, i)
		}
	}
	return requirements
}

// Key is equal for equal data. There is none for a pod whose volumes or other rules make it one of a kind.
func (d *PodData) Key() (key string, ok bool) {
	if d.OtherRules != nil || len(d.conflicts) > 0 || len(d.Volumes) > 1 || len(d.Volumes[0]) > 0 || len(d.NotChecked) > 0 {
		return "", false
	}
	b := framework.AppendMessages(strconv.AppendInt(make([]byte, 0, 256), int64(len(d.Required)), 10), d.Tolerations)
	for _, port := range d.Ports {
		b = framework.AppendText(b, port.String())
	}
	for _, terms := range [][]Term{{d.Always}, d.Required, d.preferred} {
		for _, t := range terms {
			if t.Flaw != nil {
				return "", false
			}
			b = append(b, 0)
			for _, r := range t.Requirements {
				b = framework.AppendText(append(b, 1, byte(r.Operator)), r.Key, r.List, r.Name, strconv.Itoa(r.Index))
				b = framework.AppendText(binary.AppendVarint(binary.AppendVarint(b, r.Min), r.Max), strconv.Itoa(len(r.Values)))
				b = framework.AppendText(b, r.Values...)
			}
		}
	}
	return string(b), true
}

// Alternatives returns the ways to meet what the pod requires, and why no node of any pool could
// meet its other terms.
func (d *PodData) Alternatives() (alternatives [][]Requirement, flaws []reason.Reason) {
	for _, t := range d.Required {
		for _, volumes := range d.Volumes {
			requirements := slices.Concat(d.Always.Requirements, t.Requirements, volumes)
			found := contradictions(requirements)
			if flaw := cmp.Or(d.Always.Flaw, t.Flaw); flaw != nil {
				found = []reason.Reason{*flaw}
			}
			if len(found) == 0 {
				alternatives = append(alternatives, requirements)
			}
			flaws = append(flaws, found...)
		}
	}
	return alternatives, distinct.Append(nil, flaws...)
}

// Relaxations yields Karpenter's attempts in its order: it gives up required terms but the last, then
// preferences, then PreferNoSchedule taints. After those come the earlier required terms on their
// own, which Karpenter never goes back to, though Kubernetes would accept them.
func (d *PodData) Relaxations() iter.Seq[Request] {
	return func(yield func(Request) bool) {
		done := d.Always.Flaw != nil
		try := func(required, preferred []Term, lenient bool) {
			for i := 0; i < len(required) && !done; i++ {
				for j := 0; j < len(preferred) && !done; j++ {
					if required[i].Flaw == nil && preferred[j].Flaw == nil {
						requirements := slices.Concat(d.Always.Requirements, required[i].Requirements, preferred[j].Requirements, d.Outside)
						done = !yield(Request{Pod: d, Requirements: requirements, Lenient: lenient})
					}
				}
			}
		}
		earlier, last, none := d.Required[:len(d.Required)-1], d.Required[len(d.Required)-1:], []Term{{}}
		if len(d.preferred) == 0 {
			try(d.Required, none, false)
			try(last, none, true)
		} else {
			try(earlier, d.preferred[:1], false)
			try(last, d.preferred, false)
			try(last, none, false)
			try(last, none, true)
			try(earlier, none, false)
		}
		try(earlier, none, true)
	}
}

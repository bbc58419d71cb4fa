package provision

import (
	"cmp"
	"slices"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/reason"
)

// Diagnosis is how far a catalog came through the filters.
type Diagnosis struct {
	// Reasons is empty if the request is served, by the types that are Left.
	Reasons []reason.Reason
	// NotChecked lists what could overturn them.
	NotChecked []reason.Reason
	Left       machines.Selection
	Funnel     []Step
	NearMiss   *NearMiss
	passed     int
}

// Step is one rule, and the number of types that were left after it.
type Step struct {
	Rule, Field string
	Left        int
}

// step records a rule if it removed types, and reports whether it removed the last.
func (d *Diagnosis) step(rule, field string) (emptied bool) {
	left := d.Left.Types().Count()
	if len(d.Funnel) == 0 || left < d.Funnel[len(d.Funnel)-1].Left {
		d.Funnel = append(d.Funnel, Step{rule, field, left})
	}
	return left == 0
}

// fail adds a reason, and returns the verdict of a filter that has one.
func (d *Diagnosis) fail(r reason.Reason) bool {
	d.Reasons = append(d.Reasons, r)
	return false
}

// Refusal is all that is needed to say why no pool launches a node for a pod.
type Refusal struct {
	Pools    []*Pool
	Pod      *PodData
	Requests Resources
	// Remaining holds what a plan left of the pools' limits, if there is a plan.
	Remaining map[*Pool]Remaining
	// Causes, if set, are rules about other pods. They stand in place of the pools' reasons.
	Causes []reason.Reason
	// NotChecked lists what could overturn the causes.
	NotChecked []reason.Reason
}

// Explain returns the reasons that belong to no pool, and for each pool a diagnosis of the pod's alternative
// that came nearest. There is no diagnosis when the cause lies in the pod alone, or in its rules about other pods.
func (r *Refusal) Explain() (ofPod []reason.Reason, diagnoses []*Diagnosis) {
	if len(r.Causes) > 0 {
		return slices.Clone(r.Causes), nil
	}
	alternatives, ofPod := r.Pod.Alternatives()
	if len(r.Pools) == 0 {
		ofPod = append(ofPod, reason.Reason{Code: reason.NoPools})
	}
	if len(alternatives) == 0 {
		return ofPod, nil
	}
	for _, p := range r.Pools {
		d := r.diagnose(p, alternatives)
		for _, reasons := range [][]reason.Reason{d.Reasons, d.NotChecked} {
			for i := range reasons {
				reasons[i].Object = cmp.Or(reasons[i].Object, p.Object())
			}
		}
		diagnoses = append(diagnoses, d)
	}
	return ofPod, diagnoses
}

func (r *Refusal) diagnose(p *Pool, alternatives [][]Requirement) (nearest *Diagnosis) {
	if p.Skipped != nil {
		return &Diagnosis{Reasons: []reason.Reason{*p.Skipped}}
	}
	remaining, planned := r.Remaining[p]
	if !planned {
		remaining = p.Remaining
	}
	for _, requirements := range alternatives {
		request := Request{Pod: r.Pod, Requirements: requirements, Resources: r.Requests, Remaining: &remaining, FirstPod: true}
		d := p.Diagnose(request)
		if len(d.Reasons) == 0 && len(r.Pod.Outside) > 0 {
			d = p.diagnoseOutage(request)
		}
		d.NotChecked = p.doubts(d, requirements)
		if nearest == nil || d.passed > nearest.passed {
			nearest = d
		}
	}
	if nearest.passed == len(filters) || p.NoCatalog {
		nearest.Funnel = nil
	}
	return nearest
}

// doubts returns what could overturn a refusal: only what it says of types can be in doubt.
func (p *Pool) doubts(d *Diagnosis, requirements []Requirement) []reason.Reason {
	certain := slices.ContainsFunc(d.Reasons, func(r reason.Reason) bool {
		return r.Code == reason.TaintNotTolerated || r.Code == reason.Contradiction || r.Code == reason.NodeNameMismatch
	})
	if certain || len(d.Reasons) == 0 || p.NoCatalog {
		return nil
	}
	return append(p.uncheckedTypes(requirements), p.uncheckedSize(d)...)
}

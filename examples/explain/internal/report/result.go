package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// part is the answer to one part of the question.
type part struct {
	verdict reason.Verdict
	// why is for a Yes or a No.
	why        string
	notChecked []reason.Reason
}

// decide sets the result: No if any part of the question gets No, and Yes if all get Yes.
func (r *Report) decide(q Question, review simulate.Review) {
	var parts []part
	if i := slices.IndexFunc(q.Warnings, func(w manifest.Warning) bool { return w.Invalid }); i >= 0 {
		parts = append(parts, part{verdict: reason.No, why: q.Warnings[i].Where + ": " + q.Warnings[i].Message})
	}
	var asked []part
	if r.AboutManifests {
		asked = append(asked, part{review.Result, r.whyOfManifests(review.Result), review.NotChecked})
	}
	for i := range r.Workloads {
		if w := &r.Workloads[i]; w.Asked && !r.AboutManifests {
			asked = append(asked, part{w.Result, whyOfWorkload(w), w.NotChecked})
			asked = append(asked, r.refusedIn(w.Namespace)...)
		}
	}
	for _, removal := range r.Removals {
		asked = append(asked, part{removal.Result, removal.why(), slices.Concat(removal.NotChecked, removal.Bill.NotChecked)})
	}
	r.HasQuestion = asked != nil
	if asked == nil {
		asked = []part{{review.Result, r.whyOfAll(review.Result), review.NotChecked}}
	}
	r.combine(append(parts, asked...))
}

// refusedIn leaves open whether a workload runs without the manifests of its namespace that are refused.
func (r *Report) refusedIn(namespace string) (parts []part) {
	for _, refused := range r.Refused {
		if refused.Namespace == namespace {
			doubt := reason.Reason{Code: reason.NotChecked, Subject: "whether a workload needs " + refused.String() + ", which is refused"}
			parts = append(parts, part{verdict: reason.Unknown, notChecked: []reason.Reason{doubt}})
		}
	}
	return parts
}

func (r *Report) combine(parts []part) {
	whys := map[reason.Verdict][]string{}
	for _, p := range parts {
		whys[p.verdict] = append(whys[p.verdict], p.why)
		if p.verdict == reason.Unknown {
			r.NotChecked = distinct.Append(r.NotChecked, p.notChecked...)
		}
	}
	switch {
	case whys[reason.No] != nil:
		r.Result, r.Why = reason.No, firstOf(whys[reason.No])
	case whys[reason.Unknown] != nil:
		r.unsettle(r.NotChecked...)
	default:
		r.Result, r.Why = reason.Yes, firstOf(whys[reason.Yes])
	}
}

// unsettle makes the result Unknown.
func (r *Report) unsettle(by ...reason.Reason) {
	r.NotChecked = distinct.Append(slices.Clone(by), r.NotChecked...)
	r.Result, r.Why = reason.Unknown, "it depends on "+firstOf(Subjects(r.NotChecked))
}

// Subjects names, once each, what some reasons are about.
func Subjects(reasons []reason.Reason) (subjects []string) {
	for _, r := range reasons {
		subjects = distinct.Append(subjects, r.Subject)
	}
	return subjects
}

// forgetVerdicts is for a cluster whose rules are not known, so that no verdict holds.
func (r *Report) forgetVerdicts(why reason.Reason) {
	r.unsettle(why)
	for i := range r.Workloads {
		w := &r.Workloads[i]
		w.Result, w.NotChecked = reason.Unknown, append(w.NotChecked, why)
		if w.Rollout != nil {
			w.Rollout.Completes = reason.Unknown
		}
	}
	for _, removal := range r.Removals {
		removal.Result, removal.Completes, removal.NotChecked = reason.Unknown, reason.Unknown, append(removal.NotChecked, why)
	}
}

// firstOf joins a few clauses, and counts the rest. The workloads of one object are neighbours, and may share a clause.
func firstOf(clauses []string) string {
	const few = 2
	clauses = slices.Compact(slices.Clone(clauses))
	if len(clauses) <= few {
		return strings.Join(clauses, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(clauses[:few], "; "), len(clauses)-few)
}

func whyOfWorkload(w *Workload) string {
	state := "does not run all its replicas"
	switch {
	case w.Result == reason.Yes:
		state = "runs"
	case w.Displaced:
		state = "is displaced, and does not recover"
	case w.Verdict == simulate.Refused:
		state = "is refused"
	case w.NotReady != nil:
		state = "has a pod that is not ready"
	case w.Rollout != nil:
		state = "stalls in its rollout"
	case w.Unplaced != nil:
		state = "has " + cli.Count(w.Unplaced.Replicas, "pod") + " that cannot start"
	}
	return w.String() + " " + state
}

// failing says why of each workload that passes a test and does not run. A pod is left to its owner.
func (r *Report) failing(counts func(*Workload) bool) (whys []string) {
	for i := range r.Workloads {
		if w := &r.Workloads[i]; counts(w) && w.Result == reason.No && w.ShownAs() == "" {
			whys = append(whys, whyOfWorkload(w))
		}
	}
	return whys
}

func (r *Report) whyOfManifests(verdict reason.Verdict) string {
	switch {
	case verdict == reason.Yes && len(r.Losses) > 0:
		return "the manifests would be accepted, and their workloads would run by preempting other pods"
	case verdict == reason.Yes:
		return "the manifests would be accepted, and their workloads would run"
	}
	var whys []string
	for _, refused := range r.Refused {
		whys = append(whys, refused.String()+" is refused")
	}
	whys = append(whys, r.failing(func(w *Workload) bool { return w.Applied || w.Displaced })...)
	return cmp.Or(firstOf(append(whys, lostPods(r.Losses)...)), "in every order of events that was tried, some workload does not run")
}

func (r *Report) whyOfAll(verdict reason.Verdict) string {
	if verdict == reason.Yes {
		return "every workload runs"
	}
	return cmp.Or(firstOf(r.failing(func(*Workload) bool { return true })), "there is no workload to check")
}

func lostPods(losses []reason.Reason) (whys []string) {
	for _, loss := range losses {
		if loss.Code == reason.PodNotRecreated {
			whys = append(whys, loss.String())
		}
	}
	return whys
}

func (r *Removal) why() string {
	switch losesData := slices.ContainsFunc(r.Losses, func(loss reason.Reason) bool { return loss.Code != reason.Preempted }); {
	case r.Result == reason.Yes && losesData:
		return "every workload recovers from the " + r.Name + ", but data that is kept on the nodes is lost"
	case r.Result == reason.Yes:
		return "no workload is worse off after the " + r.Name
	}
	var whys []string
	for _, stall := range r.Stalls {
		if r.Name == "loss" {
			whys = append(whys, stall.String()+" does not recover")
		} else {
			whys = append(whys, "the "+r.Name+" stalls on "+stall.String())
		}
	}
	for _, stall := range r.Displaced {
		whys = append(whys, stall.String()+" is worse off after the "+r.Name)
	}
	return firstOf(append(whys, lostPods(r.OtherLosses())...))
}

// OtherLosses leaves out those that are the cause of a stall.
func (r *Removal) OtherLosses() []reason.Reason {
	causes := map[reason.Reason]bool{}
	for _, stall := range r.Stalls {
		for _, hold := range stall.Holds {
			causes[hold] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Losses), func(loss reason.Reason) bool { return causes[loss] })
}

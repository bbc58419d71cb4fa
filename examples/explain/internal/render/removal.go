package render

import (
	"slices"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

var (
	verbs      = map[string]string{"drain": "Draining ", "loss": "Losing ", "upgrade": "Upgrading "}
	endings    = map[reason.Verdict]string{reason.Yes: "finishes", reason.No: "stalls", reason.Unknown: "may or may not finish"}
	recoveries = map[reason.Verdict]string{
		reason.Yes: "every workload recovers", reason.No: "not every workload recovers", reason.Unknown: "the workloads may or may not recover",
	}
)

func (p *page) removal(r *report.Removal) {
	remark := endings[r.Completes]
	switch {
	case r.Name == "loss":
		remark = recoveries[r.Completes]
	case r.StalledAt != "":
		remark += " at " + r.StalledAt
	case r.Completes != reason.No && r.Displaced != nil:
		remark += "; some workloads are then worse off"
	}
	p.heading(verbs[r.Name]+some(r.Nodes, namesShown, len(r.Nodes)), remark)
	statuses, explained := map[simulate.Ref]simulate.Status{}, map[simulate.Ref]bool{}
	for _, s := range r.Workloads {
		statuses[simulate.Ref{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}] = s
	}
	for i, stall := range slices.Concat(r.Stalls, r.Displaced) {
		state := "stalls"
		if r.Name == "loss" || i >= len(r.Stalls) {
			state = "does not recover"
		}
		p.stall(stall, state, statuses[stall.Ref])
		explained[stall.Ref] = true
	}
	p.line()
	p.placements("moved pods", &r.Bill, explained)
	p.lossRows(r.OtherLosses())
	switch {
	case r.LeastSurge != nil && *r.LeastSurge == 0:
		p.row("surge", plain.of("it needs no spare node to finish (-surge 0)"))
	case r.LeastSurge != nil:
		p.row("surge", plain.of("it needs %s to finish (-surge %d)", cli.Count(*r.LeastSurge, "spare node"), *r.LeastSurge))
	case r.Name == "upgrade":
		p.row("surge", plain.of("more spare nodes would not help"))
	}
	if r.Bill.OnNewNodes > 0 {
		p.row("machines", span{plain, purchase(&r.Bill)})
	}
	p.machines(&r.Bill)
}

func (p *page) losses(losses []reason.Reason) {
	if len(losses) > 0 {
		p.heading("Preempted pods", "")
		p.line()
		p.lossRows(losses)
	}
}

func (p *page) lossRows(losses []reason.Reason) {
	for _, loss := range losses[:min(len(losses), rowsShown)] {
		p.row("lost", yellow.of("%s", loss))
	}
	p.more(len(losses)-rowsShown, "pod")
}

func (p *page) stall(s report.Stall, state string, status simulate.Status) {
	headline := []span{badges[simulate.Pending], plain.of(" %s ", s.Kind), bold.of("%s/%s", s.Namespace, s.Name), yellow.of("  %s", state)}
	if status.Desired > 0 && s.Kind != reason.KindPod {
		headline = append(headline, faint.of("  %d of %d running", status.Running, status.Desired))
	}
	p.line()
	p.line(headline...)
	if s.Pod != "" && s.Kind != reason.KindPod {
		p.row("stuck pod", plain.of("%s", s.Pod))
	}
	switch {
	// The reasons then say why the other pods under the PodDisruptionBudget are not ready.
	case slices.ContainsFunc(s.Holds, func(r reason.Reason) bool { return r.Code == reason.EvictionBlocked }):
		p.withFields("not ready", s.Reasons)
	case s.Message != "":
		p.sentences("cause", s.Message)
	default:
		p.withFields("cause", s.Reasons)
	}
	p.withFields("blocked by", s.Holds)
	p.fixes(s.Fixes)
}

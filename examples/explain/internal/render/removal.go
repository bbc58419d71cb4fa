package render

import (
	"slices"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

var (
	drainEndings = map[reason.Verdict]string{reason.Yes: "finishes", reason.No: "stalls", reason.Unknown: "may finish, but not all was checked"}
	lossEndings  = map[reason.Verdict]string{
		reason.Yes: "every workload recovers", reason.No: "not every workload recovers", reason.Unknown: "the workloads may recover, but not all was checked",
	}
)

func (p *page) removals(r *report.Report) {
	p.removal("Draining ", r.Drain, drainEndings)
	p.removal("Losing ", r.Lose, lossEndings)
}

func (p *page) removal(verb string, r *report.Removal, endings map[reason.Verdict]string) {
	if r == nil {
		return
	}
	remark := endings[r.Completes]
	if r.Completes != reason.No && len(r.Bill.Unplaced) > 0 {
		remark += "; some pods then have no place"
	}
	p.heading(verb+some(r.Nodes, namesShown, len(r.Nodes)), remark)
	statuses := map[simulate.Ref]simulate.Status{}
	for _, s := range r.Workloads {
		statuses[simulate.Ref{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}] = s
	}
	explained := map[simulate.Ref]bool{}
	for _, stall := range r.Stalls {
		p.stall(stall, statuses[stall.Ref])
		explained[stall.Ref] = true
	}
	p.line()
	p.placements("moved pods", &r.Bill, explained)
	for _, loss := range r.Losses[:min(len(r.Losses), rowsShown)] {
		p.row("lost", yellow.of("%s", loss))
	}
	p.more(len(r.Losses)-rowsShown, "pod")
	p.notChecked(r.NotChecked)
	if r.Bill.OnNewNodes > 0 {
		p.row("machines", span{plain, purchase(&r.Bill)})
	}
	p.machines(&r.Bill)
}

func (p *page) stall(s report.Stall, status simulate.Status) {
	headline := []span{badges[simulate.Pending], plain.of(" %s ", s.Kind), bold.of("%s/%s", s.Namespace, s.Name), yellow.of("  stalls")}
	if status.Desired > 0 {
		headline = append(headline, faint.of("  %d of %d running", status.Running, status.Desired))
	}
	p.line()
	p.line(headline...)
	if s.Pod != "" {
		p.row("stuck pod", plain.of("%s", s.Pod))
	}
	if s.Message != "" {
		p.sentences("message", s.Message)
	} else {
		p.withFields("cause", s.Reasons)
	}
	p.withFields("held by", s.Holds)
	if slices.ContainsFunc(s.Holds, func(r reason.Reason) bool { return r.Code == reason.EvictionBlocked }) {
		p.withFields("other pods", s.Reasons)
	}
	p.fixes(s.Fixes)
}

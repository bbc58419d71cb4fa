package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// namesShown is how many nodes, types or pods a line lists.
const namesShown = 6

func (p *page) entry(e *entry) {
	badge := badges[e.Verdict]
	p.line()
	p.line(badge, plain.of(" %s ", e.Kind), bold.of("%s", e.Name), badge.style.of("  %s", e.Verdict), span{faint, e.size()})
	p.admission(e.Admission)
	if e.Nodes != nil && e.Nodes.Total > 0 {
		p.nodes(e)
	}
	if e.Preemption != nil {
		p.preemption(e.Preemption)
	}
	if e.NewNode != nil {
		p.newNode(e)
	}
	if e.NoNewNode != nil {
		p.noNewNode(e)
	}
	p.fixes(e)
	if e.Owner != nil && e.Verdict == pending && len(e.Fixes) == 0 {
		p.row("fix", plain.of("see %s %s", e.Owner.Kind, e.Owner.Name))
	}
	for _, r := range e.NotChecked {
		p.row("not checked", plain.of("%s", r.Subject), fieldOf(r))
	}
	for _, r := range e.Warnings {
		p.row("warning", yellow.of("%s", r), fieldOf(r))
	}
}

func fieldOf(r reason.Reason) span {
	if r.Field == "" {
		return span{}
	}
	return faint.of("  [%s]", r.Field)
}

func (e *entry) size() (text string) {
	switch {
	case e.siblings > 0:
		return "  with " + cli.Count(e.siblings, "more pod") + " like it"
	case e.Kind == "Pod":
		return ""
	case e.Kind == "DaemonSet":
		text = "  one pod on each node"
	default:
		text = "  " + cli.Count(e.Replicas, "replica")
	}
	if e.Bound > 0 {
		text += fmt.Sprintf(", %d running", e.Bound)
	}
	return text
}

func (p *page) admission(a *admission) {
	for _, v := range a.Defaults {
		p.row("defaults", plain.of("%s: %s %s %s", containerName(v.Container), v.Resource, v.Side, &v.Amount), faint.of(", from %s", v.Source))
	}
	if a.QOS != "" {
		traits := string(a.QOS)
		if a.Priority != 0 {
			traits += fmt.Sprintf(", priority %d", a.Priority)
		}
		p.row("requests", plain.of("%s", amounts(a.Requests)), faint.of(" (%s)", traits))
	}
	for _, r := range a.Reasons {
		p.row("admission", plain.of("%s", r), fieldOf(r))
	}
	if a.Refusal != "" {
		p.row("message", plain.of("%s", a.Refusal))
	}
}

func containerName(name string) string {
	if name == "" {
		return "the pod"
	}
	return name
}

func amounts(list corev1.ResourceList) string {
	if len(list) == 0 {
		return "nothing"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount := list[name]
		parts = append(parts, string(name)+" "+amount.String())
	}
	return strings.Join(parts, ", ")
}

func (p *page) nodes(e *entry) {
	n := e.Nodes
	if n.Fit == 0 {
		p.row("nodes", plain.of("%s", n.Message))
		for _, node := range n.Nearest {
			p.reasons("nearest", node.Node, node.Reasons)
		}
		return
	}
	text := fmt.Sprintf("%d of %d fit", n.Fit, n.Total)
	if len(n.Best) > 0 {
		var names []string
		for _, score := range n.Best {
			names = append(names, score.Node)
		}
		text += ": " + some(names, namesShown, n.Fit)
	}
	if e.Kind != "Pod" && e.Kind != "DaemonSet" {
		text += "; room for " + cli.Count(n.Room, "new replica")
	}
	p.row("nodes", span{plain, text})
	if len(n.Best) > 1 && e.Kind != "DaemonSet" {
		p.row("best", bold.of("%s", n.Best[0].Node), span{plain, lead(n.Best[0], n.Best[1])})
	}
}

// reasons lists what a node or a pool holds against the pod, naming it once.
func (p *page) reasons(label, name string, reasons []reason.Reason) {
	opening := name + ": "
	for _, r := range reasons {
		p.row(label, span{bold, opening}, plain.of("%s", r))
		opening = strings.Repeat(" ", len(opening))
	}
}

// lead says on which scores the best node beats the next.
func lead(best, next fit.NodeScore) string {
	if best.Total == next.Total {
		return fmt.Sprintf(" scores %d, as does %s", best.Total, next.Node)
	}
	var ahead []string
	for _, part := range []struct {
		name   string
		margin int64
	}{
		{"node affinity", best.NodeAffinity - next.NodeAffinity},
		{"soft taints", best.TaintToleration - next.TaintToleration},
		{"pod affinity", best.InterPodAffinity - next.InterPodAffinity},
		{"spread", best.PodTopologySpread - next.PodTopologySpread},
		{"free resources", best.NodeResourcesFit - next.NodeResourcesFit},
		{"balance", best.BalancedAllocation - next.BalancedAllocation},
	} {
		if part.margin > 0 {
			ahead = append(ahead, part.name)
		}
	}
	return fmt.Sprintf(" scores %d to %s's %d, ahead on %s", best.Total, next.Node, next.Total, strings.Join(ahead, ", "))
}

func (p *page) preemption(found *preemption) {
	text := ", by evicting " + strings.Join(found.Victims, ", ")
	if found.BudgetViolations > 0 {
		text += fmt.Sprintf("; %d of them against a disruption budget", found.BudgetViolations)
	}
	p.row("preemption", plain.of("makes room on "), bold.of("%s", found.Node), span{plain, text})
}

func (p *page) newNode(e *entry) {
	n := e.NewNode
	if e.Kind == "DaemonSet" {
		p.row("new node", plain.of("runs on the nodes that pool %s buys for other pods", n.Pool))
		return
	}
	p.row("new node", bold.of("%s", n.InstanceType), plain.of(" at %s, %s, from pool %s", cli.Price(n.Offering.Price, n.Offering.PriceUnknown), where(n.Offering), n.Pool))
	p.row("new node", faint.of("%s would serve: %s", cli.Count(n.TypeCount, "type"), some(n.Types, namesShown, n.TypeCount)))
}

func where(o instancetype.Offering) string {
	if o.Zone == "" {
		return o.CapacityType
	}
	return o.CapacityType + " in " + o.Zone
}

func (p *page) noNewNode(e *entry) {
	if e.Nodes.Total == 0 {
		p.row("nodes", plain.of("the input has none"))
	}
	pools := e.NoNewNode.Pools()
	if len(pools) == 0 {
		for _, r := range e.NoNewNode.Reasons() {
			p.row("new node", plain.of("%s", r), fieldOf(r))
		}
	}
	for _, pool := range pools {
		p.reasons("new node", "pool "+pool.Pool, pool.Reasons)
		p.funnel(pool.Funnel)
	}
}

func (p *page) funnel(funnel nodepool.Funnel) {
	if len(funnel) < 2 {
		return
	}
	width := len(fmt.Sprint(funnel[0].Left))
	for i, step := range funnel {
		arrow := "→"
		if i == 0 {
			arrow = " "
		}
		p.row("new node", faint.of("  %s %*d  %s", arrow, width, step.Left, step.Rule))
	}
}

func (p *page) fixes(e *entry) {
	note := ""
	for i, f := range e.Fixes {
		label := "fix"
		if i > 0 {
			label = "or"
		}
		p.label = ""
		p.row(label, plain.of("%s", f.Summary), span{faint, outcome(f.Outcome)})
		for _, command := range f.Commands {
			p.row(label, cyan.of("%s", command))
		}
		if f.Note != "" {
			note = f.Note
		}
	}
	if note != "" {
		p.row("note", faint.of("%s", note))
	}
}

func outcome(o reason.Outcome) string {
	switch {
	case o.InstanceType != "":
		return fmt.Sprintf("  → %s at %s", o.InstanceType, cli.Price(o.Price, o.PriceUnknown))
	case o.Nodes > 0:
		return "  → fits " + cli.Count(o.Nodes, "node")
	}
	return ""
}

package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// namesShown is how many nodes, types or pods a line lists.
const namesShown = 6

func (p *page) workload(w shown) {
	p.line()
	p.line(w.headline(w.Name)...)
	if w.Admission != nil {
		p.admission(w.Admission)
		p.refusal(w.Admission.Reasons, w.Admission.Refusal, w.recorded == w.Admission.Refusal)
	}
	// The nodes of a displaced workload are those that it had before.
	if w.Nodes != nil && w.Nodes.Total > 0 && (!w.Displaced || w.Nodes.Fit == 0) {
		p.nodes(w)
	}
	if w.recorded != "" && (w.Admission == nil || w.recorded != w.Admission.Refusal) {
		p.row("its status", yellow.of("the cluster said: "), plain.of("%s", w.recorded))
	}
	p.withFields("not ready", w.NotReady)
	if w.Preemption != nil {
		p.preemption(w.Preemption)
	}
	if w.NewNode != nil {
		p.newNode(w)
	}
	if w.NoNewNode != nil && !w.lacksNodes() {
		p.noNewNode(w)
	}
	if fallsShort(w.Workload) {
		if _, rest, more := strings.Cut(w.Unplaced.Message, ". "); more {
			p.sentences("not placed", strings.TrimPrefix(rest, "Also, "))
		}
	}
	if w.Unplaced != nil && len(w.Unplaced.Nodes) > 0 {
		p.row("not placed", plain.of("on %s", some(w.Unplaced.Nodes, namesShown, len(w.Unplaced.Nodes))))
	}
	if w.Rollout != nil {
		p.rollout(w.Rollout)
	}
	p.fixes(w.Fixes)
	for _, r := range w.Warnings {
		p.row("warning", yellow.of("%s", r), fieldOf(r))
	}
}

// fallsShort reports whether one more pod would have a place, but not all of them.
func fallsShort(w *report.Workload) bool {
	return w.Unplaced != nil && (w.Verdict == simulate.Fits || w.Verdict == simulate.Provisions)
}

// lacksNodes reports whether the input has no node and no NodePool for it.
func (w shown) lacksNodes() bool {
	return w.Nodes != nil && w.Nodes.Total == 0 && slices.ContainsFunc(w.NoNewNode.Reasons(), func(r reason.Reason) bool { return r.Code == reason.NoPools })
}

func (w shown) headline(name string) []span {
	if w.Group != "" {
		name += " (" + w.Group + ")"
	}
	badge, verdict, detail := badges[w.Verdict], string(w.Verdict), span{faint, w.size()}
	if w.Verdict == simulate.Provisions {
		verdict = "needs a new node"
	}
	switch {
	case w.lacksNodes():
		verdict = "admitted, but the input has no nodes"
	case w.Kind == "DaemonSet" && w.Replicas == 0 && w.Nodes != nil && w.Nodes.Fit == 0 && w.Verdict == simulate.Fits:
		verdict, detail = "has no node to run on", span{}
	case w.Healthy && w.Verdict == simulate.Provisions:
		badge, verdict = badges[simulate.Fits], "runs, and a replacement pod would need a new node"
	case w.Healthy && w.Verdict != simulate.Fits:
		badge, verdict = badges[simulate.Fits], "runs, but a replacement pod would be "+verdict
	case w.Rollout != nil && w.Rollout.Completes == reason.No:
		badge, verdict = badges[simulate.Pending], "rollout stalls"
	case w.Rollout != nil && w.Rollout.Updated < w.Rollout.Desired:
		verdict = "rollout may stall"
	case w.NotReady != nil:
		badge, verdict = badges[simulate.Pending], "not ready"
	case w.Verdict == simulate.Pending && w.Runs() && w.Preemption != nil:
		badge, verdict = badges[simulate.Fits], "preempts other pods"
	case fallsShort(w.Workload):
		badge, verdict, detail = badges[simulate.Pending], "does not fit with the other workloads", plain.of(": %s", cause(w.Unplaced))
		if placed := w.Replicas - w.Unplaced.Replicas; placed > 0 {
			verdict = fmt.Sprintf("only %d of %d replicas fit", placed, w.Replicas)
		}
	}
	switch {
	case w.Result == reason.Unknown && w.lacksNodes():
		badge = unknownBadge
	case w.Result == reason.Unknown:
		badge, verdict = unknownBadge, verdict+", as far as was checked"
	case w.Result == reason.No && badge.style != red:
		badge = badges[simulate.Pending]
	}
	if w.Displaced {
		verdict = "displaced; " + verdict
	}
	return []span{badge, plain.of(" %s ", w.Kind), bold.of("%s", name), badge.style.of("  %s", verdict), detail}
}

func (p *page) rollout(r *simulate.Rollout) {
	ending := map[reason.Verdict]string{reason.Yes: "finishes", reason.No: "stops", reason.Unknown: "may end"}[r.Completes]
	p.row("rollout", plain.of("%s with %d of %d updated, and %d running", ending, r.Updated, r.Desired, r.Running))
	p.withFields("blocked by", r.Holds)
}

func (p *page) withFields(label string, reasons []reason.Reason) {
	for _, r := range reasons {
		p.row(label, plain.of("%s", r), fieldOf(r))
	}
}

// unchecked says in few words what was not checked, if anything.
func (p *page) unchecked(label string, reasons []reason.Reason) {
	if subjects := report.Subjects(reasons); subjects != nil {
		p.row(label, faint.of("not checked: %s", some(subjects, namesShown, len(subjects))))
	}
}

func fieldOf(r reason.Reason) span {
	if r.Field == "" {
		return span{}
	}
	return faint.of("  [%s]", r.Field)
}

func (w shown) size() (text string) {
	switch {
	case w.siblings > 0:
		return "  with " + cli.Count(w.siblings, "more pod") + " like it"
	case w.Kind == "Pod", w.Kind == "Job" && w.Replicas == 0:
		return ""
	case w.Kind == "DaemonSet":
		text = "  one pod on each node"
	default:
		text = "  " + cli.Count(w.Replicas, "replica")
	}
	if w.Bound > 0 {
		text += fmt.Sprintf(", %d running", w.Bound)
	}
	return text
}

func (p *page) admission(a *simulate.Admission) {
	for _, v := range a.Defaults {
		p.row("defaults", plain.of("%s: %s %s %s", cmp.Or(v.Container, "the pod"), v.Resource, v.Side, &v.Amount), faint.of(", from %s", v.Source))
	}
	if a.QOS != "" {
		traits := string(a.QOS)
		if a.Priority != 0 {
			traits += fmt.Sprintf(", priority %d", a.Priority)
		}
		p.row("requests", plain.of("%s", amounts(a.Requests)), faint.of(" (%s)", traits))
	}
}

// refusal gives the causes. The message only repeats them, unless the cluster has recorded it, or a real
// server wrote it and it says something new.
func (p *page) refusal(reasons []reason.Reason, message string, isRecorded bool) {
	p.withFields("admission", reasons)
	isQuoted := slices.ContainsFunc(reasons, func(r reason.Reason) bool { return r.Code == reason.ServerRefused })
	isNew := p.askedServer && !p.messages[message] && !listsOnly(message, reasons)
	if message != "" && !isQuoted && (isRecorded || isNew || len(reasons) == 0) {
		p.row("message", plain.of("%s", message))
	}
	p.messages[message] = true
}

// listsOnly reports whether a message is the one that the server makes of just these invalid fields.
func listsOnly(message string, reasons []reason.Reason) bool {
	var faults []string
	for _, r := range reasons {
		faults = append(faults, r.Field+": "+r.Want)
	}
	list := strings.Join(faults, ", ")
	if len(faults) > 1 {
		list = "[" + list + "]"
	}
	return strings.HasSuffix(message, " is invalid: "+list)
}

func amounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount := list[name]
		parts = append(parts, string(name)+" "+amount.String())
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

func (p *page) nodes(w shown) {
	n := w.Nodes
	if n.Fit == 0 {
		p.row("nodes", plain.of("%s", n.Message))
		p.nearest(n.Nearest)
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
	if w.Kind != "Pod" && w.Kind != "DaemonSet" {
		text += "; room for " + cli.Count(n.Room, "new replica")
	}
	p.row("nodes", span{plain, text})
	if len(n.Best) > 1 && w.Kind != "DaemonSet" {
		p.row("best", bold.of("%s", n.Best[0].Node), span{plain, lead(n.Best[0], n.Best[1])})
	}
}

// nearest names together the nodes that have the same reasons.
func (p *page) nearest(nodes []fit.NodeReasons) {
	var names []string
	for i, node := range nodes {
		names = append(names, node.Node)
		if i+1 == len(nodes) || !slices.Equal(node.Reasons, nodes[i+1].Reasons) {
			p.reasons("nearest", strings.Join(names, ", "), node.Reasons)
			names = nil
		}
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
		{"images", best.ImageLocality - next.ImageLocality},
		{"storage", best.VolumeBinding - next.VolumeBinding},
		{"devices", best.DynamicResources - next.DynamicResources},
	} {
		if part.margin > 0 {
			ahead = append(ahead, part.name)
		}
	}
	return fmt.Sprintf(" scores %d to %s's %d, ahead on %s", best.Total, next.Node, next.Total, strings.Join(ahead, ", "))
}

func (p *page) preemption(found *simulate.Preemption) {
	text := ", by evicting " + strings.Join(found.Victims, ", ")
	if found.BudgetViolations > 0 {
		text += fmt.Sprintf("; %d of them against a PodDisruptionBudget", found.BudgetViolations)
	}
	p.row("preemption", plain.of("makes room on "), bold.of("%s", found.Node), span{plain, text})
}

func (p *page) newNode(w shown) {
	switch n := w.NewNode; {
	case w.Kind == "DaemonSet":
		p.row("new node", plain.of("runs on the nodes that pool %s buys for other pods", n.Pool))
	case n.InFlight != "":
		p.row("new node", bold.of("%s", n.InFlight), plain.of(" is starting already"))
	case n.InstanceType == "":
		p.row("new node", plain.of("the rules of pool "), bold.of("%s", n.Pool), plain.of(" allow one"))
	default:
		p.row("new node", bold.of("%s", n.InstanceType), plain.of(" at %s, %s, from pool %s", cli.Price(n.Offering.Price, n.Offering.PriceUnknown), where(n.Offering), n.Pool))
		p.row("new node", faint.of("%s would do: %s", cli.Count(n.TypeCount, "instance type"), some(n.Types, namesShown, n.TypeCount)))
	}
}

func where(o instancetype.Offering) string {
	if o.Zone == "" {
		return o.CapacityType
	}
	return o.CapacityType + " in " + o.Zone
}

func (p *page) noNewNode(w shown) {
	if w.Nodes != nil && w.Nodes.Total == 0 {
		p.row("nodes", plain.of("the input has none"))
	}
	pools := w.NoNewNode.Pools()
	if len(pools) == 0 {
		p.withFields("new node", slices.DeleteFunc(slices.Clone(w.NoNewNode.Reasons()), w.isShownForANode))
	}
	for _, pool := range pools {
		p.reasons("new node", "pool "+pool.Pool, pool.Reasons)
		p.funnel(pool.Funnel)
		p.unchecked("new node", pool.NotChecked)
	}
}

// isShownForANode reports whether the row of the nearest nodes has given this cause already.
func (w shown) isShownForANode(r reason.Reason) bool {
	return w.Nodes != nil && w.Nodes.Fit == 0 && slices.ContainsFunc(w.Nodes.Nearest, func(n fit.NodeReasons) bool { return slices.Contains(n.Reasons, r) })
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

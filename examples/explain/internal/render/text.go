// Package render prints a report, as text or as JSON. Either way, no control character of the
// input reaches the terminal.
package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

const (
	// inFullUpTo is how many workloads are all shown in full, whether they run or not.
	inFullUpTo = 30
	// warningsShown keeps a fault that every pod of a dump shares from burying the answer.
	warningsShown = 50
)

var (
	badges = map[simulate.Fate]span{
		simulate.Fits:       {green, "✓"},
		simulate.Provisions: {blue, "+"},
		simulate.Pending:    {yellow, "…"},
		simulate.Refused:    {red, "✗"},
	}
	unknownBadge = span{magenta, "?"}
	results      = map[reason.Verdict]span{reason.Yes: {green, "Pass"}, reason.No: {red, "Fail"}, reason.Unknown: {magenta, "Unknown"}}
)

// Text prints the report for a person: what was asked first, and the result last. Beside a question, the rest
// is shown only if all is set.
func Text(w io.Writer, r *report.Report, all, colour bool) error {
	p := &page{out: bufio.NewWriter(w), colour: colour, askedServer: r.Input.DryRuns > 0, messages: map[string]bool{}}
	all = all || !r.HasQuestion
	for _, removal := range r.Removals {
		p.removal(removal)
	}
	p.refused(r.Refused)
	asked, others := split(r.Workloads)
	p.workloads(asked, r.Descriptions)
	if all {
		p.workloads(others, r.Descriptions)
	}
	if all || r.AboutManifests {
		p.losses(r.Losses)
	}
	if all || r.AboutManifests && len(r.Bill.Machines) > 0 {
		p.bill(r)
	}
	if all {
		p.consolidation(r.Consolidation)
		p.drift(r.Drift)
	}
	p.warnings(r, all)
	p.notChecked(r, all)
	p.line()
	p.input(r.Input)
	if all || r.Result == reason.Unknown {
		p.withoutCatalog(r.Input)
	}
	if !all {
		p.notShown(others)
	}
	p.line()
	end := "."
	if strings.HasSuffix(r.Why, "?") {
		end = ""
	}
	p.line(results[r.Result], plain.of(": %s%s", r.Why, end))
	return p.out.Flush()
}

// shown is a workload with what its own pods add to it.
type shown struct {
	*report.Workload
	// siblings is the number of pods that it stands for besides.
	siblings int
	// recorded is what the cluster says of it, or of a pod of it.
	recorded string
}

// split leaves out the pods that another entry stands for, and sets apart what was asked about.
func split(workloads []report.Workload) (asked, others []shown) {
	siblings, recorded := map[[2]string]int{}, map[simulate.Ref]string{}
	for i := range workloads {
		w := &workloads[i]
		siblings[[2]string{w.Namespace, w.SameAs}]++
		if w.Owner != nil {
			recorded[*w.Owner] = cmp.Or(recorded[*w.Owner], w.RecordedMessage)
		}
	}
	for i := range workloads {
		s := shown{Workload: &workloads[i], recorded: cmp.Or(workloads[i].RecordedMessage, recorded[workloads[i].Ref])}
		if s.Kind == "Pod" {
			s.siblings = siblings[[2]string{s.Namespace, s.Name}]
		}
		switch {
		case s.ShownAs() != "":
		case s.Asked:
			asked = append(asked, s)
		default:
			others = append(others, s)
		}
	}
	return asked, others
}

// workloads shows all in full, unless there are too many. Then those that do not run come first, then those
// that have warnings, and the rest get a line each.
func (p *page) workloads(workloads []shown, descriptions map[string]string) {
	if len(workloads) <= inFullUpTo {
		p.inFull(byNamespace(workloads), descriptions)
		return
	}
	var troubled, warned, running []shown
	for _, w := range workloads {
		switch {
		case !w.Runs() || w.recorded != "" || w.Preemption != nil:
			troubled = append(troubled, w)
		case len(w.Warnings) > 0:
			warned = append(warned, w)
		default:
			running = append(running, w)
		}
	}
	p.inFull(append(troubled, warned...), descriptions)
	if running != nil {
		p.inBrief(running)
	}
}

// byNamespace puts first the namespaces that the manifests change, and among those the ones with a failure.
func byNamespace(workloads []shown) []shown {
	rank := map[string]int{}
	for _, w := range workloads {
		own := 0
		if w.Applied {
			own -= 2
		}
		if w.Result == reason.No {
			own--
		}
		rank[w.Namespace] = min(rank[w.Namespace], own)
	}
	return slices.SortedStableFunc(slices.Values(workloads), func(a, b shown) int { return rank[a.Namespace] - rank[b.Namespace] })
}

func (p *page) inFull(workloads []shown, descriptions map[string]string) {
	namespace := ""
	for _, w := range workloads {
		if w.Namespace != namespace {
			namespace = w.Namespace
			p.heading("Namespace "+namespace, descriptions[namespace])
		}
		p.workload(w)
	}
}

// inBrief gives a line to each workload that has pods to start, and one to all the healthy ones.
func (p *page) inBrief(workloads []shown) {
	p.heading("More workloads", "-o json has the details")
	p.line()
	var healthy []string
	for _, w := range workloads {
		if name := w.Namespace + "/" + w.Name; w.Healthy && w.Result == reason.Yes {
			healthy = append(healthy, name)
		} else {
			p.line(w.headline(name)...)
		}
	}
	if len(healthy) > 0 {
		p.line(badges[simulate.Fits], plain.of(" %s with nothing to do", cli.Count(len(healthy), "healthy workload")), faint.of("  %s", some(healthy, namesShown, len(healthy))))
	}
}

func (p *page) refused(stalls []report.Stall) {
	if len(stalls) > 0 {
		p.heading("Refused", "")
	}
	for _, s := range stalls {
		p.line()
		p.line(badges[simulate.Refused], plain.of(" %s ", s.Kind), bold.of("%s", strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")), red.of("  refused"))
		p.refusal(s.Reasons, s.Message, false)
		p.fixes(s.Fixes)
	}
}

func (p *page) warnings(r *report.Report, all bool) {
	warnings := slices.DeleteFunc(slices.Clone(r.Warnings), func(w manifest.Warning) bool {
		return r.Unasked[w] && (!all || w.Invalid && r.Refused != nil)
	})
	if len(warnings) == 0 {
		return
	}
	p.heading("Warnings", "")
	p.line()
	for _, w := range warnings[:min(len(warnings), warningsShown)] {
		badge := yellow.of("! ")
		if w.Invalid {
			badge = red.of("✗ ")
		}
		p.line(badge, bold.of("%s: ", w.Where), plain.of("%s", w.Message))
	}
	p.more(len(warnings)-warningsShown, "warning")
}

// notChecked names each thing once, with the workloads that depend on it.
func (p *page) notChecked(r *report.Report, all bool) {
	var subjects []string
	names, fields := map[string][]string{}, map[string]reason.Reason{}
	add := func(reasons []reason.Reason, name string) {
		for _, doubt := range reasons {
			if _, seen := fields[doubt.Subject]; !seen {
				subjects, fields[doubt.Subject] = append(subjects, doubt.Subject), doubt
			}
			if known := names[doubt.Subject]; name != "" && (known == nil || known[len(known)-1] != name) {
				names[doubt.Subject] = append(known, name)
			}
		}
	}
	add(r.NotChecked, "")
	for _, removal := range r.Removals {
		add(slices.Concat(removal.NotChecked, removal.Bill.NotChecked), "")
	}
	for i := range r.Workloads {
		if w := &r.Workloads[i]; (all || w.Asked) && w.Owner == nil && w.Result != reason.Yes {
			add(w.NotChecked, w.Name)
		}
	}
	if subjects == nil {
		return
	}
	p.heading("Not checked", "")
	p.line()
	for _, subject := range subjects[:min(len(subjects), warningsShown)] {
		spans := []span{unknownBadge, plain.of(" %s", subject), fieldOf(fields[subject])}
		if known := names[subject]; known != nil {
			spans = append(spans, faint.of("  for %s", some(known, namesShown, len(known))))
		}
		p.line(spans...)
	}
	p.more(len(subjects)-warningsShown, "thing")
	if r.Input.Nodes+r.Input.Pools == 0 && r.Input.Context == "" {
		p.line(plain.of("  To check where the pods would run, add -cluster, or a dump of the cluster with its nodes and pods."))
	}
	if slices.ContainsFunc(subjects, func(subject string) bool { return isWebhookOrPolicy(fields[subject]) }) {
		p.line(plain.of("  A dry run would settle this. It needs -cluster, the right to make the change, and manifests that do not create or change the namespace or its policies."))
		p.line(plain.of("  -trust NAME assumes that a webhook or policy changes nothing and refuses nothing."))
	}
}

func isWebhookOrPolicy(doubt reason.Reason) bool {
	return strings.HasPrefix(doubt.Object, "Mutating") || strings.HasPrefix(doubt.Object, "Validating")
}

func (p *page) notShown(others []shown) {
	if len(others) == 0 {
		return
	}
	text := fmt.Sprintf("-all shows %s", cli.Count(len(others), "other workload"))
	if troubled := len(slices.DeleteFunc(slices.Clone(others), func(w shown) bool { return w.Runs() })); troubled > 0 {
		text += fmt.Sprintf(" (%d failing)", troubled)
	}
	p.line(faint.of("%s.", text))
}

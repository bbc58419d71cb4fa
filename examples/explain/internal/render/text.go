// Package render prints a report, as text or as JSON. Either way, no control character of the
// input reaches the terminal.
package render

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/simulate"
)

const (
	// inFullUpTo is how many workloads are all shown in full, whether they run or not.
	inFullUpTo = 30
	// warningsShown keeps a fault that every pod of a dump shares from burying the answer.
	warningsShown = 50
)

var badges = map[simulate.Fate]span{
	simulate.Fits:       {green, "✓"},
	simulate.Provisions: {blue, "+"},
	simulate.Pending:    {yellow, "…"},
	simulate.Refused:    {red, "✗"},
}

// Text prints the report for a person.
func Text(w io.Writer, r *report.Report, colour bool) error {
	p := &page{out: bufio.NewWriter(w), colour: colour}
	p.input(r.Input)
	problems, others := sortOut(r.Workloads)
	p.inFull(problems, r.Descriptions)
	if len(others) > 0 {
		p.removals(r)
		p.warnings(r.Warnings)
		p.inBrief(others)
	}
	p.bill(r)
	p.consolidation(r.Consolidation)
	p.drift(r.Drift)
	if len(others) == 0 {
		p.removals(r)
		p.warnings(r.Warnings)
	}
	p.tally(r)
	return p.out.Flush()
}

func (p *page) input(in report.Input) {
	read := []string{cli.Count(in.Nodes, "node"), cli.Count(in.BoundPods, "running pod"), cli.Count(in.Pools, "pool")}
	if in.SampleCatalog {
		read = append(read, cli.Count(in.InstanceTypes, "instance type")+" (a sample; see -catalog)")
	} else if in.InstanceTypes > 0 {
		read = append(read, cli.Count(in.InstanceTypes, "instance type"))
	}
	p.line(plain.of("Read %s and %s.", strings.Join(read[:len(read)-1], ", "), read[len(read)-1]))
	p.line(plain.of("The answer is for Kubernetes %s, %s.", in.Kubernetes, sources[in.KubernetesFrom]))

	var skipped []string
	if in.EndedPods > 0 {
		skipped = append(skipped, cli.Count(in.EndedPods, "ended pod"))
	}
	for _, kind := range slices.Sorted(maps.Keys(in.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", in.Skipped[kind], kind))
	}
	if len(skipped) > 0 {
		p.line(faint.of("Skipped %s.", strings.Join(skipped, ", ")))
	}
	if len(in.NotListed) > 0 {
		p.line(yellow.of("You may not list these kinds, so the answer lacks their objects: %s.", strings.Join(in.NotListed, ", ")))
	}
	if in.Pools > 0 && in.InstanceTypes == 0 {
		p.line(plain.of("Without a catalog, only the pools' own rules are checked, and no machine or price is named. To make one for -catalog:"))
		p.line(cyan.of("  go run %s aws -region REGION > catalog.json", catalogCommand), faint.of("  # or az in place of aws"))
	}
}

const catalogCommand = "github.com/kubematch/kubematch/examples/catalog@latest"

var sources = map[report.Source]string{
	report.FromFlag:    "as -kubernetes says",
	report.FromCluster: "which the cluster runs",
	report.FromNodes:   "going by the newest node",
	report.FromDefault: "the newest known; -kubernetes chooses another",
}

// shown is a workload with the number of pods that it stands for besides.
type shown struct {
	*report.Workload
	siblings int
}

// sortOut sets apart the workloads that simply run, if there are too many to show all in full.
// Those that do not run then come before those that only have warnings.
func sortOut(workloads []report.Workload) (inFull, inBrief []shown) {
	siblings := map[[2]string]int{}
	for i := range workloads {
		siblings[[2]string{workloads[i].Namespace, workloads[i].SameAs}]++
	}
	var all, warned []shown
	for i := range workloads {
		s := shown{Workload: &workloads[i]}
		if s.SameAs != "" {
			continue
		}
		if s.Kind == "Pod" {
			s.siblings = siblings[[2]string{s.Namespace, s.Name}]
		}
		all = append(all, s)
		switch {
		case !s.Runs() || s.RecordedMessage != "" || s.Preemption != nil:
			inFull = append(inFull, s)
		case len(s.Warnings) > 0:
			warned = append(warned, s)
		default:
			inBrief = append(inBrief, s)
		}
	}
	if len(all) <= inFullUpTo {
		return all, nil
	}
	return append(inFull, warned...), inBrief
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
	p.heading("Workloads that run", "-o json has the details")
	p.line()
	var healthy []string
	for _, w := range workloads {
		name := w.Namespace + "/" + w.Name
		if w.Healthy {
			healthy = append(healthy, name)
			continue
		}
		p.line(append(w.headline(name), uncheckedIn(w.NotChecked, "  "))...)
	}
	if len(healthy) > 0 {
		p.line(badges[simulate.Fits], plain.of(" %s with nothing to do", cli.Count(len(healthy), "healthy workload")), faint.of("  %s", some(healthy, namesShown, len(healthy))))
	}
}

func (p *page) warnings(warnings []manifest.Warning) {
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

func (p *page) tally(r *report.Report) {
	p.line()
	if r.IsEmpty() {
		p.line(yellow.of("There is no workload to check."))
		return
	}
	counts, failing := map[simulate.Fate]int{}, 0
	for i := range r.Workloads {
		w := &r.Workloads[i]
		counts[w.Verdict]++
		if !w.Runs() {
			failing++
		}
	}
	spans, separator := []span{bold.of("%s", cli.Count(len(r.Workloads), "workload"))}, ": "
	for _, fate := range []simulate.Fate{simulate.Fits, simulate.Provisions, simulate.Pending, simulate.Refused} {
		if counts[fate] > 0 {
			spans, separator = append(spans, span{plain, separator}, badges[fate].style.of("%s %d", fate, counts[fate])), ", "
		}
	}
	if failing > 0 {
		spans = append(spans, span{plain, "; "}, yellow.of("%d cannot run in full", failing))
	}
	p.line(spans...)
}

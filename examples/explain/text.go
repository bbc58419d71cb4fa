package main

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/internal/cli"
)

// warningsShown keeps a fault that every pod of a dump shares from burying the answer.
const warningsShown = 50

var badges = map[verdict]span{
	fits:       {green, "✓"},
	provisions: {blue, "+"},
	pending:    {yellow, "…"},
	refused:    {red, "✗"},
}

func printText(w io.Writer, r *report, colour bool) error {
	p := &page{out: bufio.NewWriter(w), colour: colour}
	p.input(r.Input)
	namespace := ""
	for _, e := range r.Workloads {
		if e.SameAs != "" {
			continue
		}
		if e.Namespace != namespace {
			namespace = e.Namespace
			p.heading("Namespace "+namespace, r.descriptions[namespace])
		}
		p.entry(e)
	}
	p.bill(r)
	p.consolidation(r.Consolidation)
	p.drift(r.Drift)
	p.warnings(r)
	p.tally(r)
	return p.out.Flush()
}

func (p *page) input(in input) {
	catalog := ""
	if in.SampleCatalog {
		catalog = " (a sample; see -catalog)"
	}
	p.line(plain.of("Read %s, %s, %s and %s%s.", cli.Count(in.Nodes, "node"), cli.Count(in.BoundPods, "running pod"),
		cli.Count(in.Pools, "pool"), cli.Count(in.InstanceTypes, "instance type"), catalog))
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
}

func (p *page) warnings(r *report) {
	if len(r.Warnings) == 0 {
		return
	}
	p.heading("Warnings", "")
	p.line()
	for _, w := range r.Warnings[:min(len(r.Warnings), warningsShown)] {
		p.line(yellow.of("! "), bold.of("%s: ", w.Where), plain.of("%s", w.Message))
	}
	p.more(len(r.Warnings)-warningsShown, "warning")
}

func (p *page) tally(r *report) {
	counts := map[verdict]int{}
	for _, e := range r.Workloads {
		counts[e.Verdict]++
	}
	spans, separator := []span{bold.of("%s", cli.Count(len(r.Workloads), "workload"))}, ": "
	for _, v := range []verdict{fits, provisions, pending, refused} {
		if counts[v] > 0 {
			spans, separator = append(spans, span{plain, separator}, badges[v].style.of("%s %d", v, counts[v])), ", "
		}
	}
	p.line()
	p.line(spans...)
}

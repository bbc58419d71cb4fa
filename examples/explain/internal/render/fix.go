package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
)

func (p *page) fixes(fixes []report.Fix) {
	for i, f := range fixes {
		label := "fix"
		if i > 0 {
			label = "or"
		}
		p.label = ""
		// A summary that is itself the change would stand twice.
		if len(f.Changes) != 1 || !strings.HasSuffix(f.Changes[0], f.Summary) {
			p.row(label, plain.of("%s", f.Summary), span{faint, outcome(f.Outcome)})
		}
		for _, step := range slices.Concat(f.Changes, f.Commands) {
			p.row(label, cyan.of("%s", step))
		}
		if f.Note != "" && (i == 0 || f.Note != fixes[i-1].Note) {
			p.row(label, faint.of("%s", f.Note))
		}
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

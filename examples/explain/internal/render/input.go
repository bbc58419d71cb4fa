package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/release"
)

const catalogCommand = "github.com/kubematch/kubematch/examples/catalog@latest"

var sources = map[report.Source]string{
	report.FromFlag:    "as -kubernetes says",
	report.FromCluster: "the version of the cluster",
	report.FromNodes:   "the version of the newest node",
	report.FromDefault: "the newest that is known; -kubernetes chooses another",
	report.FromOldest:  "the oldest that is known; to accept its answer, name it with -kubernetes",
}

// input says what was read, and what was assumed.
func (p *page) input(in report.Input) {
	read := []string{cli.Count(in.Nodes, "node"), cli.Count(in.BoundPods, "running pod")}
	if in.Pools > 0 {
		read = append(read, cli.Count(in.Pools, "NodePool"))
	}
	if in.SampleCatalog {
		read = append(read, cli.Count(in.InstanceTypes, "instance type")+" (a sample; see -catalog)")
	} else if in.InstanceTypes > 0 {
		read = append(read, cli.Count(in.InstanceTypes, "instance type"))
	}
	from := ""
	if in.Sample {
		from = " from the built-in sample"
	} else if in.Context != "" {
		from = " with the context " + in.Context
	}
	p.line(faint.of("Read %s and %s%s.", strings.Join(read[:len(read)-1], ", "), read[len(read)-1], from))
	p.line(faint.of("The answer is for Kubernetes %s, %s.", in.Kubernetes, sources[in.KubernetesFrom]))
	if !in.Kubernetes.Known() {
		p.line(plain.of("The rules of that version are not known yet. To use those of %s, add -kubernetes %[1]s.", release.Newest()))
	}
	if in.Provider != "" {
		p.line(faint.of("The nodes belong to %s, so the answer assumes its admission plugins %v; -admission-plugins overrides that.", in.Provider, in.AdmissionPlugins))
	}
	if in.Trusted != nil {
		p.line(faint.of("Assumed to change nothing and refuse nothing: %s.", strings.Join(in.Trusted, ", ")))
	}
	if in.DryRuns > 0 {
		p.line(faint.of("The server was asked for %s, and nothing was written; -list-only turns dry runs off.", cli.Count(in.DryRuns, "dry run")))
	}
	p.skipped(in)
	if len(in.NotListed) > 0 {
		p.line(yellow.of("These kinds could not be listed in all namespaces: %s.", strings.Join(in.NotListed, ", ")))
	}
}

func (p *page) withoutCatalog(in report.Input) {
	if in.Pools > 0 && in.InstanceTypes == 0 {
		p.line(plain.of("Without a catalog, only the NodePools' own rules are checked, and no machine or price is named. To make one for -catalog:"))
		p.line(cyan.of("  go run %s aws -region REGION > catalog.json", catalogCommand), faint.of("  # or az in place of aws"))
	}
}

func (p *page) skipped(in report.Input) {
	var skipped []string
	for _, kind := range slices.Sorted(maps.Keys(in.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", in.Skipped[kind], kind))
	}
	if len(skipped) > 0 {
		p.line(faint.of("Not simulated: %s.", strings.Join(skipped, ", ")))
	}
}

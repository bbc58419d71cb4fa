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
	report.FromCluster: "going by the cluster",
	report.FromNodes:   "going by the newest node",
	report.FromDefault: "the newest known; -kubernetes chooses another",
}

// input says what the answer rests on.
func (p *page) input(in report.Input) {
	read := []string{cli.Count(in.Nodes, "node"), cli.Count(in.BoundPods, "running pod"), cli.Count(in.Pools, "pool")}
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
		p.line(plain.of("Its rules are not known yet. -kubernetes %s gives the answer of the newest version that is.", release.Newest()))
	}
	if in.Provider != "" {
		p.line(faint.of("The nodes show %s, so admission is taken to run %v; -admission-plugins names others.", in.Provider, in.AdmissionPlugins))
	}
	if in.Trusted != nil {
		p.line(faint.of("Taken to change and refuse nothing: %s.", strings.Join(in.Trusted, ", ")))
	}
	if in.DryRuns > 0 {
		p.line(faint.of("The server was asked for %s, which change nothing; -list-only asks for none.", cli.Count(in.DryRuns, "dry run")))
	}
	p.skipped(in)
	if len(in.NotListed) > 0 {
		p.line(yellow.of("These kinds could not be listed in all namespaces: %s.", strings.Join(in.NotListed, ", ")))
	}
	if in.Pools > 0 && in.InstanceTypes == 0 {
		p.line(plain.of("Without a catalog, only the pools' own rules are checked, and no machine or price is named. To make one for -catalog:"))
		p.line(cyan.of("  go run %s aws -region REGION > catalog.json", catalogCommand), faint.of("  # or az in place of aws"))
	}
}

func (p *page) skipped(in report.Input) {
	var skipped []string
	for _, kind := range slices.Sorted(maps.Keys(in.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", in.Skipped[kind], kind))
	}
	if len(skipped) > 0 {
		p.line(faint.of("These have no bearing on where pods run: %s.", strings.Join(skipped, ", ")))
	}
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/release"
)

const help = `Usage: explain [flags] [FILE|DIR|-]...

Says where each workload would run and whether its rollout finishes, or why not and what would
fix that. It changes nothing.

  explain                            a built-in sample
  explain -cluster                   the cluster that kubectl reaches
  explain -cluster deploy/           what applying these manifests to it would do
  explain -cluster -drain NODE       whether that node can be drained
  explain -cluster -upgrade pool=a   whether those nodes can be replaced, one after another
  explain -cluster -only shop/web    why that workload does or does not run
  explain dump.yaml deploy/          the same from files, with no cluster

The last line says Pass, Fail or Unknown. It exits 0 once it has answered, and 2 on unreadable
input. With -strict it exits 1 on Fail, and 3 on Unknown.

Flags:
`

type options struct {
	// Question is what the flags ask. The method read adds what the files and the cluster hold.
	report.Question

	paths                    []string
	cluster                  bool
	kubeContext, namespace   string
	catalog, schedulerConfig string

	output               string
	all, strict, version bool
}

func parseOptions(flags *flag.FlagSet, args []string) (options, error) {
	o := options{Question: report.Question{Now: time.Now()}}
	flags.BoolVar(&o.cluster, "cluster", false, "read the live cluster that kubectl reaches, and ask it for dry runs; nothing is written")
	flags.StringVar(&o.kubeContext, "context", "", "the `name` of the kubeconfig context for -cluster (default: the current one)")
	flags.BoolVar(&o.ListOnly, "list-only", false, "with -cluster, only list objects, and do not ask the server for dry runs")
	flags.BoolVar(&o.Sample, "sample", false, "read the built-in sample")
	flags.StringVar(&o.namespace, "namespace", "", "the `namespace` of objects that name none (default: the context's with -cluster, else default)")
	flags.StringVar(&o.namespace, "n", "", "short for -`namespace`")
	flags.StringVar(&o.catalog, "catalog", "", "the `file` of instance types and prices, or \"sample\" for a few EC2 types (default: none)")
	flags.StringVar(&o.schedulerConfig, "scheduler-config", "", "a `file` with a KubeSchedulerConfiguration (default: the default scheduler)")
	flags.Func("kubernetes", "the `version` to answer for, with any feature gates, as in 1.36,DRADeviceTaints=false\n(default: that of the cluster, else of the newest node, else "+release.Newest().String()+")", func(text string) error {
		o.Release = &release.Release{}
		return o.Release.UnmarshalText([]byte(text))
	})
	flags.Func("drain", "say whether these `nodes` can be drained: comma-separated names, or a label selector", appendTo(&o.Drain))
	flags.Func("lose", "say what happens if these `nodes` vanish: comma-separated names, or a label selector", appendTo(&o.Lose))
	flags.Func("upgrade", "say whether these `nodes` can be replaced one after another: comma-separated names, or a label selector", appendTo(&o.Upgrade))
	flags.IntVar(&o.Surge, "surge", 1, "how many spare `nodes` -upgrade has")
	flags.Func("only", "ask only whether the workloads of this `namespace`, or the one at namespace/name, would run", appendTo(&o.Only))
	flags.Func("trust", "assume that the webhook, webhook configuration or policy of this `name` changes nothing and refuses nothing", appendTo(&o.Trusted))
	flags.Func("admission-plugins", "the optional admission `plugins` that the API server runs, separated by commas, or none\n(default: those of the provider that the nodes belong to)", func(text string) error {
		o.Plugins = []admission.Plugin{}
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name != "none" {
				o.Plugins = append(o.Plugins, admission.Plugin(name))
			}
		}
		return nil
	})
	flags.Func("now", "the `time` at which to judge consolidation, such as 2026-01-31T09:00:00Z (default: now)", func(text string) error {
		return o.Now.UnmarshalText([]byte(text))
	})
	flags.StringVar(&o.output, "o", "text", "the output `format`: text or json")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 on Fail, and 3 on Unknown")
	flags.BoolVar(&o.all, "all", false, "also show the workloads that were not asked about, consolidation and drift")
	flags.BoolVar(&o.version, "version", false, "print the version, and exit")

	var err error
	o.paths, err = cli.Parse(flags, args)
	if err != nil {
		return o, fmt.Errorf("%w; see -h", err)
	}
	return o, o.validate()
}

func appendTo(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, text)
		return nil
	}
}

// hasQuestion reports whether a flag asks about nodes or workloads.
func (o options) hasQuestion() bool {
	return len(o.Drain)+len(o.Lose)+len(o.Upgrade)+len(o.Only) > 0
}

// readersOfStdin counts the files that are given as "-".
func (o options) readersOfStdin() (count int) {
	for _, path := range append([]string{o.catalog, o.schedulerConfig}, o.paths...) {
		if path == "-" {
			count++
		}
	}
	return count
}

func (o options) validate() error {
	faults := validation.IsDNS1123Label(object.Namespace(o.namespace))
	switch {
	case o.output != "text" && o.output != "json":
		return fmt.Errorf("-o must be text or json, but is %q", o.output)
	case o.readersOfStdin() > 1:
		return errors.New("standard input can be read only once: give the others as files")
	case o.kubeContext != "" && !o.cluster:
		return errors.New("-context needs -cluster")
	case o.ListOnly && !o.cluster:
		return errors.New("-list-only needs -cluster")
	case o.Sample && o.cluster:
		return errors.New("-sample and -cluster cannot both be given")
	case o.Surge < 0 || o.Surge != 1 && o.Upgrade == nil:
		return errors.New("-surge needs -upgrade, and must not be negative")
	case len(faults) > 0:
		return fmt.Errorf("-namespace %q: %s", o.namespace, strings.Join(faults, "; "))
	}
	return nil
}

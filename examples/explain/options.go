package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/release"
)

const help = `Usage: explain [flags] [FILE|DIR|-]...

Says where each workload would run and whether its rollout finishes, or why not and what would
fix that. It changes nothing.

  explain                            a built-in sample
  explain -cluster                   the cluster that kubectl reaches
  explain -cluster deploy/           what applying these manifests to it would do
  explain -cluster -drain NODE       whether that node can be drained
  explain dump.yaml deploy/          the same from files, with no cluster

Exits 0 once it has answered, 1 if -strict finds a fault, and 2 on unreadable input.

Flags:
`

type options struct {
	paths       []string
	cluster     bool
	kubeContext string
	namespace   string

	catalog, schedulerConfig string
	release                  *release.Release

	drain, lose []string
	now         time.Time

	output string
	strict bool
}

func parseOptions(flags *flag.FlagSet, args []string) (options, error) {
	o := options{now: time.Now()}
	flags.BoolVar(&o.cluster, "cluster", false, "read a live cluster with kubectl get, before any files")
	flags.StringVar(&o.kubeContext, "context", "", "the `name` of the kubeconfig context for -cluster (default: the current one)")
	flags.StringVar(&o.namespace, "namespace", "default", "the `namespace` of objects that name none")
	flags.StringVar(&o.namespace, "n", "default", "short for -`namespace`")
	flags.StringVar(&o.catalog, "catalog", "", "the `file` of instance types and prices, or \"sample\" for a few EC2 types (default: none)")
	flags.StringVar(&o.schedulerConfig, "scheduler-config", "", "a `file` with a KubeSchedulerConfiguration (default: the default scheduler)")
	flags.Func("kubernetes", "the `version` to answer for, with any gates, as in 1.36,DRADeviceTaints=false\n(default: that of the cluster, else of the newest node, else "+release.Newest().String()+")", func(text string) error {
		o.release = &release.Release{}
		return o.release.UnmarshalText([]byte(text))
	})
	flags.Func("drain", "say whether these `nodes` can be drained: names with commas between, or a label selector", appendTo(&o.drain))
	flags.Func("lose", "say what happens if these `nodes` vanish: names with commas between, or a label selector", appendTo(&o.lose))
	flags.Func("now", "the `time` at which to judge consolidation, such as 2026-01-31T09:00:00Z (default: now)", func(text string) error {
		return o.now.UnmarshalText([]byte(text))
	})
	flags.StringVar(&o.output, "o", "text", "the output `format`: text or json")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 if a replica gets no place, a change stalls, a manifest is invalid, or there is nothing to check")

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

func (o options) validate() error {
	fromStdin := 0
	for _, path := range append([]string{o.catalog, o.schedulerConfig}, o.paths...) {
		if path == "-" {
			fromStdin++
		}
	}
	faults := validation.IsDNS1123Label(o.namespace)
	switch {
	case o.output != "text" && o.output != "json":
		return fmt.Errorf("-o must be text or json, but is %q", o.output)
	case fromStdin > 1:
		return errors.New("standard input can be read only once: give the others as files")
	case o.kubeContext != "" && !o.cluster:
		return errors.New("-context needs -cluster")
	case len(faults) > 0:
		return fmt.Errorf("-namespace %q: %s", o.namespace, strings.Join(faults, "; "))
	}
	return nil
}

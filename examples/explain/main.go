// Explain says, for each workload in some manifests, whether it is admitted, which nodes take it,
// which machine would be bought for it, or else why it stays pending and what would fix that. It
// needs no cluster. See docs/explain.md, or run it with -h.
package main

import (
	"bytes"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/instancetype"
)

const help = `Usage: explain [flags] [FILE|DIR|-]...

Says where each workload in the manifests would run, or why not and what would fix that.
With no file it explains a built-in sample. For a live cluster:

  kubectl get nodes,pods,ns,limitranges,quota,pdb,nodepools -A -o yaml | explain -

Exits 0 once it has answered, 1 under -strict if a workload cannot run, and 2 on unreadable input.

Flags:
`

const (
	exitCannotRun = 1
	exitBadInput  = 2
)

var (
	//go:embed sample/*.yaml
	sample embed.FS
	//go:embed catalog.json
	sampleCatalog []byte
)

type options struct {
	paths                      []string
	catalog, namespace, output string
	strict                     bool
	now                        time.Time
}

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	flags := flag.NewFlagSet("explain", flag.ContinueOnError)
	o, err := parseOptions(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		cli.Usage(stdout, help, flags)
		return 0
	}
	var r *report
	if err == nil {
		r, err = explain(o, stdin, newProgress(stderr, time.Now))
	}
	if err == nil {
		err = o.print(r, stdout)
	}
	switch {
	case err != nil:
		cli.Say(stderr, "explain", err.Error())
		return exitBadInput
	case o.strict && !r.allRun():
		return exitCannotRun
	}
	return 0
}

func parseOptions(flags *flag.FlagSet, args []string) (o options, err error) {
	flags.StringVar(&o.catalog, "catalog", "", "the `file` of instance types (default: a built-in sample of EC2 types)")
	flags.StringVar(&o.namespace, "namespace", "default", "the `namespace` of objects that name none")
	flags.StringVar(&o.namespace, "n", "default", "short for -`namespace`")
	flags.StringVar(&o.output, "o", "text", "the output `format`: text or json")
	flags.BoolVar(&o.strict, "strict", false, "exit 1 if a workload is refused or pending, misses its own template, or has replicas without a place")
	o.now = time.Now()
	flags.Func("now", "the `time` at which to judge consolidation, such as 2026-01-31T09:00:00Z (default: now)", func(text string) error {
		return o.now.UnmarshalText([]byte(text))
	})
	if o.paths, err = cli.Parse(flags, args); err != nil {
		return o, fmt.Errorf("%w; see -h", err)
	}
	if o.output != "text" && o.output != "json" {
		return o, fmt.Errorf("-o must be text or json, but is %q", o.output)
	}
	if o.catalog == "-" && slices.Contains(o.paths, "-") {
		return o, errors.New("standard input can be read only once: give the catalog or the manifests as a file")
	}
	if faults := validation.IsDNS1123Label(o.namespace); len(faults) > 0 {
		return o, fmt.Errorf("-namespace %q: %s", o.namespace, strings.Join(faults, "; "))
	}
	return o, nil
}

func explain(o options, stdin io.Reader, p *progress) (*report, error) {
	catalog, err := o.readCatalog(stdin)
	if err != nil {
		return nil, err
	}
	loader := manifest.Loader{Namespace: o.namespace, Progress: func(objects int) { p.say("read %d objects", objects) }}
	if len(o.paths) == 0 {
		err = readSample(&loader)
	} else {
		err = loader.ReadPaths(o.paths, stdin)
	}
	if err != nil {
		return nil, err
	}
	w, err := newWorld(loader.Set(), catalog)
	if err != nil {
		return nil, err
	}
	w.input.SampleCatalog = o.catalog == ""
	return w.report(o.now, p)
}

func (o options) readCatalog(stdin io.Reader) (*instancetype.Catalog, error) {
	if o.catalog == "" {
		return instancetype.Read(bytes.NewReader(sampleCatalog))
	}
	return manifest.ReadWith(instancetype.Read, o.catalog, stdin)
}

func readSample(loader *manifest.Loader) error {
	return fs.WalkDir(sample, "sample", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := sample.ReadFile(name)
		if err != nil {
			return err
		}
		return loader.Read(name, bytes.NewReader(text))
	})
}

func (o options) print(r *report, w io.Writer) error {
	if o.output == "json" {
		return printJSON(w, r)
	}
	return printText(w, r, cli.IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

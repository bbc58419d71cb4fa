// Explain says, for each workload in some manifests or in a cluster, whether it is admitted, which
// nodes take it, which machine would be bought for it, and whether its rollout or a drain finishes;
// or else why not, and what would fix that. It changes nothing. See docs/explain.md, or run it with -h.
//
// The command holds no rule of Kubernetes. It reads (manifest, kubectl), asks package simulate
// (report), and prints (render).
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/kubematch/kubematch/examples/explain/internal/render"
	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

const exitBadInput = 2

// strictExitCodes are those of -strict.
var strictExitCodes = map[reason.Verdict]int{reason.Yes: 0, reason.No: 1, reason.Unknown: 3}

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
	if err == nil && o.version {
		_, _ = fmt.Fprintln(stdout, "explain", version(), "for Kubernetes", release.Oldest(), "to", release.Newest())
		return 0
	}
	if err == nil {
		stdin, err = o.chooseInput(stdin, stderr)
	}
	var r *report.Report
	if err == nil {
		r, err = explain(context.Background(), o, stdin, newProgress(stderr, time.Now))
	}
	if err == nil {
		err = o.print(r, stdout)
	}
	switch {
	case err != nil:
		cli.Say(stderr, "explain", err.Error())
		return exitBadInput
	case o.strict:
		return strictExitCodes[r.Result]
	}
	return 0
}

func explain(ctx context.Context, o options, stdin io.Reader, p *progress) (*report.Report, error) {
	question, err := o.read(ctx, stdin, p)
	if err != nil {
		return nil, err
	}
	p.say("simulating %d objects", len(question.Objects))
	return report.Ask(ctx, question)
}

func (o options) print(r *report.Report, w io.Writer) error {
	if o.output == "json" {
		return render.JSON(w, r)
	}
	return render.Text(w, r, o.all || o.Sample && !o.hasQuestion(), cli.IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// version is that of the module from which the command was built.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

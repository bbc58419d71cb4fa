// Catalog converts what you have into a kubematch catalog, and lists the types of one by price.
// See docs/catalogs.md, or run it with -h.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/internal/amount"
)

const help = `Usage:
  catalog ec2 [flags] FILE...    convert replies of the AWS CLI
  catalog kwok FILE              convert the file of Karpenter's KWOK provider
  catalog nodes FILE|DIR...      convert the output of kubectl get nodes -o yaml
  catalog list [flags] CATALOG   list types, cheapest first

A conversion writes the catalog to standard output. A FILE of - is standard input.
"catalog COMMAND -h" shows a command's flags.
`

type streams struct {
	in       io.Reader
	out, err io.Writer
}

// command declares its flags, and returns what to run once they are parsed.
type command func(*flag.FlagSet, streams) func(files []string) error

func main() {
	os.Exit(run(os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr}))
}

func run(args []string, s streams) (exitCode int) {
	flags := flag.NewFlagSet("catalog", flag.ContinueOnError)
	switch err := dispatch(flags, args, s); {
	case errors.Is(err, flag.ErrHelp):
		cli.Usage(s.out, help, flags)
	case err != nil:
		cli.Say(s.err, "catalog", err.Error())
		return 2
	}
	return 0
}

func dispatch(flags *flag.FlagSet, args []string, s streams) error {
	commands := map[string]command{"ec2": fromEC2, "kwok": fromKWOK, "nodes": fromNodes, "list": list}
	if len(args) == 0 || commands[args[0]] == nil {
		if _, err := cli.Parse(flags, args); errors.Is(err, flag.ErrHelp) {
			return err
		}
		return errors.New("the first argument must be ec2, kwok, nodes or list; see -h")
	}
	action := commands[args[0]](flags, s)
	files, err := cli.Parse(flags, args[1:])
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New("name a file, or - for standard input")
	}
	return action(files)
}

// readManifests reads Kubernetes objects, and passes on the warnings.
func (s streams) readManifests(paths []string) (manifest.Set, error) {
	var loader manifest.Loader
	err := loader.ReadPaths(paths, s.in)
	set := loader.Set()
	for _, w := range set.Warnings {
		s.warn("%s: %s", w.Where, w.Message)
	}
	return set, err
}

func (s streams) warn(format string, args ...any) {
	cli.Say(s.err, "catalog", "warning: "+fmt.Sprintf(format, args...))
}

func resourcesFlag(flags *flag.FlagSet, list *corev1.ResourceList, name, usage string) {
	*list = corev1.ResourceList{}
	flags.Func(name, usage+", as a `list` such as cpu=500m,memory=1Gi", func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			resourceName, quantity, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("%q must be NAME=AMOUNT", pair)
			}
			q, err := amount.Parse(strings.TrimSpace(quantity))
			if err != nil {
				return err
			}
			(*list)[corev1.ResourceName(strings.TrimSpace(resourceName))] = q
		}
		return nil
	})
}

// Catalog makes a kubematch catalog from your cloud or from saved files, and lists the types of one by price.
// See docs/catalogs.md, or run it with -h.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
)

const help = `Usage:
  catalog aws -region REGION     make one by running your own AWS CLI
  catalog az -region REGION      make one by running your own Azure CLI
  catalog ec2 [flags] FILE...    convert saved replies of the AWS CLI
  catalog azure [flags] FILE...  convert Azure's saved sizes and retail prices
  catalog kwok FILE              convert the file of Karpenter's KWOK provider
  catalog nodes FILE|DIR...      convert the output of kubectl get nodes -o yaml
  catalog list [flags] CATALOG   list types, cheapest first

A new catalog goes to standard output. A FILE of - is standard input.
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
	commands := map[string]command{
		"aws": fromAWS, "az": fromAZ, "ec2": onFiles(fromEC2), "azure": onFiles(fromAzure), "kwok": onFiles(fromKWOK), "nodes": onFiles(fromNodes), "list": onFiles(list),
	}
	if len(args) == 0 || commands[args[0]] == nil {
		if _, err := cli.Parse(flags, args); errors.Is(err, flag.ErrHelp) {
			return err
		}
		return errors.New("the first argument must be aws, az, ec2, azure, kwok, nodes or list; see -h")
	}
	action := commands[args[0]](flags, s)
	files, err := cli.Parse(flags, args[1:])
	if err != nil {
		return err
	}
	return action(files)
}

// onFiles makes a command refuse to run on none.
func onFiles(c command) command {
	return func(flags *flag.FlagSet, s streams) func([]string) error {
		action := c(flags, s)
		return func(files []string) error {
			if len(files) == 0 {
				return errors.New("name a file, or - for standard input")
			}
			return action(files)
		}
	}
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

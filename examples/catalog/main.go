// Catalog makes a kubematch catalog from your cloud or from saved files, and lists the types of one by price.
// See docs/catalogs.md, or run it with -h.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/instancetype/azure"
	"github.com/kubematch/kubematch/instancetype/ec2"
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

// action declares the flags of a command, and returns what to run once they are parsed.
type action func(*flag.FlagSet, streams) func(files []string) error

// commands holds each one's action, and the most files that it reads. One that reads any needs at least one.
var commands = map[string]struct {
	action    action
	mostFiles int
}{
	"aws":   {fromAWS, 0},
	"az":    {fromAZ, 0},
	"ec2":   {fromReplies(ec2Flags, ec2.Read), math.MaxInt},
	"azure": {fromReplies(azureFlags, azure.Read), math.MaxInt},
	"kwok":  {fromKWOK, 1},
	"nodes": {fromNodes, math.MaxInt},
	"list":  {list, 1},
}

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
	if len(args) == 0 || commands[args[0]].action == nil {
		if _, err := cli.Parse(flags, args); errors.Is(err, flag.ErrHelp) {
			return err
		}
		return errors.New("the first argument must be aws, az, ec2, azure, kwok, nodes or list; see -h")
	}
	command := commands[args[0]]
	do := command.action(flags, s)
	switch files, err := cli.Parse(flags, args[1:]); {
	case err != nil:
		return err
	case command.mostFiles == 0 && len(files) > 0:
		return fmt.Errorf("this command reads no file, but was given %q", files[0])
	case command.mostFiles > 0 && len(files) == 0:
		return errors.New("name a file, or - for standard input")
	case len(files) > command.mostFiles:
		return errors.New("name only one file")
	default:
		return do(files)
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

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/ec2"
	"github.com/kubematch/kubematch/instancetype/kwok"
	"github.com/kubematch/kubematch/internal/amount"
)

var errOneFile = errors.New("name only one file")

func fromEC2(flags *flag.FlagSet, s streams) func([]string) error {
	var o ec2.Options
	flags.StringVar(&o.Region, "region", "", "keep only the zones and prices of this `region`, and label the types with it")
	o.VMMemoryOverhead = flags.Float64("vm-memory-overhead", 0.075, "the `share` of memory that the machine keeps")
	flags.Func("root-volume", "the `size` of the disk behind ephemeral-storage (default 20Gi)", func(text string) (err error) {
		o.RootVolume, err = amount.Parse(text)
		return err
	})
	countFlag(flags, &o.MaxPods, "max-pods", "the `number` of pods on a node (default: what its interfaces allow)")
	countFlag(flags, &o.PodsPerCore, "pods-per-core", "the most pods for each vCPU, as a `number`")
	countFlag(flags, &o.ReservedENIs, "reserved-enis", "the `number` of interfaces that are not for pods")
	resourcesFlag(flags, &o.KubeReserved, "kube-reserved", "what the kubelet keeps")
	resourcesFlag(flags, &o.SystemReserved, "system-reserved", "what the system keeps")
	resourcesFlag(flags, &o.EvictionHard, "eviction-hard", "the eviction thresholds")

	return func(paths []string) error {
		var replies []io.Reader
		for _, path := range paths {
			f, err := manifest.Open(path, s.in)
			if err != nil {
				return err
			}
			defer f.Close()
			replies = append(replies, f)
		}
		return s.write(ec2.Read(o, replies...))
	}
}

func countFlag(flags *flag.FlagSet, count *int32, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("must be a whole number, 0 or more")
		}
		*count = int32(n)
		return nil
	})
}

func fromKWOK(_ *flag.FlagSet, s streams) func([]string) error {
	return func(paths []string) error {
		if len(paths) > 1 {
			return errOneFile
		}
		return s.write(manifest.ReadWith(kwok.Read, paths[0], s.in))
	}
}

func fromNodes(_ *flag.FlagSet, s streams) func([]string) error {
	return func(paths []string) error {
		set, err := s.readManifests(paths)
		if err != nil {
			return err
		}
		catalog, unused, err := instancetype.FromNodes(manifest.All[*corev1.Node](set))
		if len(unused) > 0 {
			s.warn("left out for lack of resources or of the label %s: %s", corev1.LabelInstanceTypeStable, strings.Join(unused, ", "))
		}
		return s.write(catalog, err)
	}
}

func (s streams) write(catalog *instancetype.Catalog, err error) error {
	if err != nil {
		return err
	}
	if catalog.Len() == 0 {
		return errors.New("the input holds no instance type")
	}
	var unoffered, unpriced int
	for _, t := range catalog.Types() {
		if len(t.Offerings) == 0 {
			unoffered++
		} else if !slices.ContainsFunc(t.Offerings, func(o instancetype.Offering) bool { return !o.PriceUnknown }) {
			unpriced++
		}
	}
	cli.Say(s.err, "catalog", fmt.Sprintf("%s; %d without a price, %d offered nowhere", cli.Count(catalog.Len(), "type"), unpriced, unoffered))
	return catalog.Write(s.out)
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/kwok"
)

// fromReplies converts the saved replies of a provider, with the options that its flags give.
func fromReplies[O any](declare func(*flag.FlagSet) *O, read func(O, ...io.Reader) (*instancetype.Catalog, error)) action {
	return func(flags *flag.FlagSet, s streams) func([]string) error {
		options := declare(flags)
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
			return s.write(read(*options, replies...))
		}
	}
}

func fromKWOK(_ *flag.FlagSet, s streams) func([]string) error {
	return func(paths []string) error {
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
	var unoffered int
	unpriced := map[string]int{}
	for _, t := range catalog.Types() {
		if len(t.Offerings) == 0 {
			unoffered++
		}
		priced := map[string]bool{}
		for _, o := range t.Offerings {
			priced[o.CapacityType] = priced[o.CapacityType] || !o.PriceUnknown
		}
		for capacityType, known := range priced {
			if !known {
				unpriced[capacityType]++
			}
		}
	}
	summary := fmt.Sprintf("%s; %d without an on-demand price, %d without a spot price, %d offered nowhere",
		cli.Count(catalog.Len(), "type"), unpriced[instancetype.OnDemand], unpriced[instancetype.Spot], unoffered)
	cli.Say(s.err, "catalog", summary)
	return catalog.Write(s.out)
}

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/selector"
)

func list(flags *flag.FlagSet, s streams) func([]string) error {
	var requests corev1.ResourceList
	poolFile := flags.String("pool", "", "list what each NodePool in this `file` allows")
	selectorText := flags.String("l", "", "list what this label `selector` allows")
	resourcesFlag(flags, &requests, "requests", "what a type must have room for")

	return func(paths []string) error {
		wanted, err := selector.Parse(*selectorText)
		if err != nil {
			return fmt.Errorf("-l: %w", err)
		}
		catalog, err := manifest.ReadWith(instancetype.Read, paths[0], s.in)
		if err != nil {
			return err
		}
		switch {
		case *poolFile == "":
			return s.print("Available:", catalog, catalog.Filter(wanted, requests))
		case *selectorText != "" || len(requests) > 0:
			return errors.New("-pool cannot be combined with -l or -requests")
		}
		return s.listPools(*poolFile, catalog)
	}
}

func (s streams) listPools(path string, catalog *instancetype.Catalog) error {
	set, err := s.readManifests([]string{path})
	if err != nil {
		return err
	}
	pools := manifest.All[*nodepool.NodePool](set)
	if len(pools) == 0 {
		return fmt.Errorf("%s: holds no NodePool", path)
	}
	objects := slices.DeleteFunc(set.Objects, func(o runtime.Object) bool {
		return !slices.Contains(nodepool.Kinds(), o.GetObjectKind().GroupVersionKind().GroupKind())
	})
	planner, err := nodepool.New(nodepool.Config{Catalog: catalog, Pools: pools, Objects: objects})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, why := range planner.IgnoredOverlays() {
		s.warn("%s", why)
	}
	for _, pool := range pools {
		if planner.Catalog(pool.Name) == nil {
			s.warn("NodePool %s is of another cloud than the catalog", pool.Name)
		}
		allowed, _ := planner.Allowed(pool.Name)
		if err := s.print("NodePool "+pool.Name+" allows", cmp.Or(planner.Catalog(pool.Name), catalog), allowed); err != nil {
			return err
		}
	}
	return nil
}

func (s streams) print(subject string, catalog *instancetype.Catalog, candidates instancetype.Candidates) error {
	rows := []string{fmt.Sprintf("%s %d of %s.", cli.Escape(subject), candidates.Len(), cli.Count(catalog.Len(), "type"))}
	if candidates.Len() > 0 {
		rows = append(rows, "TYPE\tCPU\tMEMORY\tPODS\tPRICE\tCAPACITY\tZONE")
	}
	for _, why := range candidates.Explain() {
		rows = append(rows, "Why: "+cli.Escape(why.String())+".")
	}
	for name, o := range candidates.ByPrice() {
		t, _ := catalog.Type(name)
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s", name, t.Allocatable.Cpu(), t.Allocatable.Memory(), t.Allocatable.Pods(),
			cli.Price(o.Price, o.PriceUnknown), cmp.Or(o.CapacityType, "-"), cmp.Or(o.Zone, "-")))
	}
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

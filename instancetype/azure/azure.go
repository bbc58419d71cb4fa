// Package azure builds a catalog from Azure's list of machine sizes and its retail prices, with the
// labels and the allocatable that Karpenter gives the nodes of AKS. It needs no network and no SDK.
//
// [Read] makes the catalog, and [ForNodeClass] gives the view of it that an AKSNodeClass has. A
// price that no reply gives is unknown, never free.
package azure

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
)

// Options are the settings of Karpenter and of the cluster that shape a node. The zero value is
// their defaults.
type Options struct {
	// Region, such as eastus, may be left empty when the sizes are all of one region.
	Region string
	// VMMemoryOverhead is the share of memory that the machine keeps from the kubelet. Nil means 0.075.
	VMMemoryOverhead *float64
	// MaxPods is the default of the cluster's network plugin. Zero means 250, which is right for an
	// overlay network and for no plugin. With a node subnet it is 30, and otherwise 110.
	MaxPods int32
}

// Read builds a catalog from the JSON replies of these two, of which only the first is needed:
//
//	az vm list-skus --location REGION --resource-type virtualMachines
//	the Azure Retail Prices API, for the service Virtual Machines
//
// Each reader holds at most 256 MiB of UTF-8: pages, or bare lists of items, of either kind. It is
// an error if every page of one kind points to a next. Sizes that Karpenter never launches are left
// out: those under 2 vCPUs or 3.5 GiB, constrained or confidential ones, and those with a GPU that it
// does not know.
func Read(options Options, readers ...io.Reader) (*instancetype.Catalog, error) {
	if options.MaxPods < 0 {
		return nil, errors.New("MaxPods must not be negative")
	}
	if err := resources.CheckOverhead(options.VMMemoryOverhead); err != nil {
		return nil, err
	}
	r := &replies{jsonfile.Pages{}, map[string]map[string]*sku{}, map[listing]quote{}}
	if err := jsonfile.Each(readers, r.addPage); err != nil {
		return nil, err
	}
	if kind, found := r.pages.Unfinished(); found {
		return nil, fmt.Errorf("the reply with %s is one page of several; add the pages that its link leads to", kind)
	}
	region, err := r.region(options.Region)
	if err != nil {
		return nil, err
	}
	var types []instancetype.Type
	for _, name := range slices.Sorted(maps.Keys(r.skus[region])) {
		s := r.skus[region][name]
		if s.supported() && !s.restrictedIn(region) {
			t := s.instanceType(region, options)
			t.Offerings = r.offerings(s, region)
			types = append(types, t)
		}
	}
	return instancetype.NewCatalog(types)
}

func (r *replies) region(wanted string) (string, error) {
	wanted, regions := strings.ToLower(wanted), slices.Sorted(maps.Keys(r.skus))
	switch {
	case len(regions) == 0:
		return "", errors.New("no machine size is described; add the reply of az vm list-skus")
	case wanted == "" && len(regions) > 1:
		return "", fmt.Errorf("the sizes are of %d regions, such as %.40q and %.40q; name one", len(regions), regions[0], regions[1])
	case wanted != "" && r.skus[wanted] == nil:
		return "", fmt.Errorf("no size is of the region %.40q; some are of %.40q", wanted, regions[0])
	}
	return cmp.Or(wanted, regions[0]), nil
}

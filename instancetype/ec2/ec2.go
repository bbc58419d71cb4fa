// Package ec2 builds a catalog from saved replies of the AWS CLI, with the labels and the
// allocatable that Karpenter gives its nodes. It needs no network and no SDK.
//
// [Read] makes the catalog, and [ForNodeClass] gives the view of it that a node class has. A price
// that no reply gives is unknown, never free. The result depends on the order of the replies only
// where two describe the same thing, and then the later one counts.
package ec2

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
)

// Read builds a catalog from the JSON replies of these commands, of which only the first is needed:
//
//	aws ec2 describe-instance-types
//	aws ec2 describe-instance-type-offerings --location-type availability-zone
//	aws ec2 describe-availability-zones
//	aws ec2 describe-capacity-reservations
//	aws ec2 describe-spot-price-history
//	aws pricing get-products --service-code AmazonEC2
//
// Each reader holds at most 256 MiB of UTF-8: one page or several, of any of the commands. It is an
// error if every page of one command has a NextToken. An error names the reader by its Name method,
// which a file has, or else by its place in the list.
//
// The nodes are those of Amazon Linux 2023. Types that cannot run Linux on amd64 or arm64, such as
// Macs, are left out. Once any price of a capacity type is given, an offering of that capacity type
// without one is not available, as in Karpenter.
func Read(options Options, readers ...io.Reader) (*instancetype.Catalog, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	r := newReplies(options.Region)
	if err := jsonfile.Each(readers, r.addPage); err != nil {
		return nil, err
	}
	if kind, found := r.pages.Unfinished(); found {
		return nil, fmt.Errorf("the reply with %s has a NextToken, so it is one page of several; add the others, or ask without --max-items and --no-paginate", kind)
	}
	if len(r.descriptions) == 0 {
		return nil, errors.New("no instance type is described; add the reply of aws ec2 describe-instance-types")
	}
	var types []instancetype.Type
	for _, name := range slices.Sorted(maps.Keys(r.descriptions)) {
		d := r.descriptions[name]
		if d.architecture() == "" {
			continue
		}
		offerings, err := r.offerings(d)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		t := instancetype.Type{Name: name, Labels: d.labels(options.Region), Traits: d.traits(options), Capacity: d.capacity(options).List(), Offerings: offerings}
		settings.apply(&t)
		types = append(types, t)
	}
	return instancetype.NewCatalog(types)
}

// Package ec2 builds a catalog from saved replies of the AWS CLI, with the labels and the
// allocatable that Karpenter gives Linux nodes. It needs no network and no SDK.
//
// A price that no reply gives is unknown, never free. The result depends on the order of the
// replies only where two describe the same type, and then the later one counts.
package ec2

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
)

// Options are the settings of Karpenter and of an EC2NodeClass that shape a node. The zero value is
// their defaults.
type Options struct {
	// Region keeps only that region's zones and prices, and becomes the label
	// topology.kubernetes.io/region.
	Region string
	// VMMemoryOverhead is the share of memory that the machine keeps from the kubelet. Nil means 0.075.
	VMMemoryOverhead *float64
	// RootVolume is the size of the disk behind ephemeral-storage. Zero means 20Gi.
	RootVolume resource.Quantity
	// MaxPods replaces the number of pods that the network interfaces allow, and PodsPerCore caps
	// it. ReservedENIs is how many interfaces are not for pods. Zero turns each off.
	MaxPods, PodsPerCore, ReservedENIs int32
	// KubeReserved and EvictionHard replace the default for each resource that they name.
	// SystemReserved has no default. All three are taken from the capacity.
	KubeReserved, SystemReserved, EvictionHard corev1.ResourceList
}

// Read builds a catalog from the JSON replies of these commands, of which only the first is needed:
//
//	aws ec2 describe-instance-types
//	aws ec2 describe-instance-type-offerings --location-type availability-zone
//	aws ec2 describe-spot-price-history
//	aws pricing get-products --service-code AmazonEC2
//
// Each reader holds at most 256 MiB of UTF-8: one page or several, of any of the commands. An error
// names the reader by its Name method, which a file has, or else by its place in the list. Types
// that cannot run Linux on amd64 or arm64, such as Macs, are left out.
func Read(options Options, readers ...io.Reader) (*instancetype.Catalog, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	r := newReplies(options.Region)
	for i, reader := range readers {
		if err := jsonfile.Values(reader, r.addPage); err != nil {
			return nil, fmt.Errorf("%s: %w", nameOf(reader, i), err)
		}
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
		capacity := d.capacity(options)
		types = append(types, instancetype.Type{
			Name: name, Labels: d.labels(options.Region), Offerings: offerings,
			Capacity: capacity.list(), Allocatable: capacity.allocatable(options).list(),
		})
	}
	return instancetype.NewCatalog(types)
}

func nameOf(r io.Reader, i int) string {
	var name string
	if file, ok := r.(interface{ Name() string }); ok && !isNilFile(r) {
		name = file.Name()
	}
	return cmp.Or(name, fmt.Sprintf("reply %d", i+1))
}

// isNilFile guards against the file that a failed os.Open returns, whose Name panics.
func isNilFile(r io.Reader) bool { return r == io.Reader((*os.File)(nil)) }

func (o Options) validate() error {
	if share := o.VMMemoryOverhead; share != nil && !(*share >= 0 && *share < 1) {
		return fmt.Errorf("VMMemoryOverhead: must be a share from 0 to below 1, such as 0.075, but is %v", *share)
	}
	if min(o.MaxPods, o.PodsPerCore, o.ReservedENIs) < 0 || o.RootVolume.Sign() < 0 {
		return errors.New("MaxPods, PodsPerCore, ReservedENIs and RootVolume must not be negative")
	}
	for _, list := range []corev1.ResourceList{o.KubeReserved, o.SystemReserved, o.EvictionHard} {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if q := list[name]; q.Sign() < 0 {
				return fmt.Errorf("the reserve of %s must not be negative", name)
			}
		}
	}
	return nil
}

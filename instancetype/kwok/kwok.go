// Package kwok reads the instance types file of Karpenter's KWOK provider, and gives each type the
// labels, defaults and overhead that the provider gives it.
package kwok

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
)

// These keep what a short file can expand to within what a catalog may hold.
const (
	maxTypes     = 50_000
	maxOfferings = 1024
)

type entry struct {
	Name             string
	Architecture     string
	OperatingSystems []string
	Resources        map[corev1.ResourceName]json.RawMessage
	Offerings        []struct {
		Price              *float64
		Zone, CapacityType string
		Requirements       []corev1.NodeSelectorRequirement
	}
}

// Read reads a file of at most 256 MiB of UTF-8.
//
// An entry with several operating systems becomes a type for each, and entries may share a name.
// The first such type keeps the name, and the others are named NAME-OS or, if that is taken,
// NAME-OS-ARCHITECTURE. All have the entry's name as their instance-type label.
//
// Every offering is available, as it is in the provider. Of an offering's requirements only zone and
// capacity type can be kept, so any other is an error. Where they are silent, the offering's fields
// zone and capacityType count, which the provider's own example has.
func Read(r io.Reader) (*instancetype.Catalog, error) {
	var types []instancetype.Type
	taken := map[string]bool{}
	add := func(e entry) error {
		if len(types)+len(e.OperatingSystems) > maxTypes {
			return fmt.Errorf("a catalog may have at most %d types", maxTypes)
		}
		more, err := e.types(taken)
		types = append(types, more...)
		return err
	}
	if err := jsonfile.Values(r, func(list json.RawMessage) error { return jsonfile.Items("types", list, add) }); err != nil {
		return nil, err
	}
	return instancetype.NewCatalog(types)
}

func (e entry) types(taken map[string]bool) ([]instancetype.Type, error) {
	if e.Name == "" || len(e.OperatingSystems) == 0 || len(e.Resources) == 0 {
		return nil, errors.New("needs name, operatingSystems and resources")
	}
	capacity, err := jsonfile.Amounts("resources", e.Resources)
	if err != nil {
		return nil, err
	}
	if _, listed := capacity[corev1.ResourcePods]; !listed {
		capacity[corev1.ResourcePods] = resource.MustParse("110")
	}
	offerings, err := e.offerings()
	if err != nil {
		return nil, err
	}
	allocatable := resources.Of(capacity).Less(resources.Amounts{corev1.ResourceCPU: 100, corev1.ResourceMemory: 10 << 20}).List()
	var types []instancetype.Type
	for _, system := range e.OperatingSystems {
		name := e.Name
		for _, suffix := range []string{system, e.Architecture} {
			if taken[name] {
				name += "-" + suffix
			}
		}
		taken[name] = true
		types = append(types, instancetype.Type{Name: name, Labels: e.labels(capacity, system), Capacity: capacity, Allocatable: allocatable, Offerings: offerings})
	}
	return types, nil
}

var ec2Name = regexp.MustCompile(`^\w+\.(\d*xlarge|large|medium|metal|micro|nano|small)$`)

func (e entry) labels(capacity corev1.ResourceList, system string) map[string]string {
	const prefix = "karpenter.kwok.sh/instance-"
	family, size := e.Name[:1], capacity.Cpu().String()
	if end := strings.IndexAny(e.Name, ".-"); end >= 0 {
		family = e.Name[:end]
	}
	if parts := ec2Name.FindStringSubmatch(e.Name); parts != nil {
		size = parts[1]
	}
	return map[string]string{
		corev1.LabelInstanceTypeStable: e.Name,
		corev1.LabelArchStable:         e.Architecture,
		corev1.LabelOSStable:           system,
		prefix + "family":              family,
		prefix + "size":                size,
		prefix + "cpu":                 capacity.Cpu().String(),
		prefix + "memory":              capacity.Memory().String(),
	}
}

func (e entry) offerings() ([]instancetype.Offering, error) {
	var offerings []instancetype.Offering
	for i, o := range e.Offerings {
		values := map[string][]string{instancetype.ZoneLabel: {""}, instancetype.CapacityTypeLabel: {""}}
		for j, r := range o.Requirements {
			if !slices.Equal(values[r.Key], []string{""}) || r.Operator != corev1.NodeSelectorOpIn || len(r.Values) == 0 {
				return nil, fmt.Errorf("offerings[%d].Requirements[%d]: must be the one In list of %s or %s", i, j, instancetype.ZoneLabel, instancetype.CapacityTypeLabel)
			}
			values[r.Key] = r.Values
		}
		for _, zone := range values[instancetype.ZoneLabel] {
			for _, capacityType := range values[instancetype.CapacityTypeLabel] {
				if len(offerings) == maxOfferings {
					return nil, fmt.Errorf("a type may have at most %d offerings", maxOfferings)
				}
				offerings = append(offerings, instancetype.Offering{
					Zone: cmp.Or(zone, o.Zone), CapacityType: cmp.Or(capacityType, o.CapacityType),
					Price: *cmp.Or(o.Price, new(float64)), PriceUnknown: o.Price == nil, Free: o.Price != nil, Available: true,
				})
			}
		}
	}
	return offerings, nil
}

package instancetype

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
)

// The limits on a catalog. Its index has a column for each distinct name, as long as the catalog.
const (
	maxTypes         = 50_000
	maxDistinctNames = 1024 // each of: label keys, resources, markets
)

const typesField = "instanceTypes"

// validateTypes returns the first fault, as a *field.Error.
func validateTypes(types []Type) error {
	if len(types) > maxTypes {
		return field.TooMany(field.NewPath(typesField), len(types), maxTypes)
	}
	v := newValidator()
	for i, t := range types {
		if err := v.check(t, field.NewPath(typesField).Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// validator remembers what has passed, to find repeats and to check each text once.
type validator struct {
	names, keys, values map[string]bool
	resources           map[corev1.ResourceName]bool
	markets             map[machines.Offering]bool
	listed              map[[3]string]bool // zone, capacity type and reservation, of the type at hand
}

func newValidator() validator {
	return validator{
		names:     map[string]bool{},
		keys:      map[string]bool{},
		values:    map[string]bool{},
		resources: map[corev1.ResourceName]bool{},
		markets:   map[machines.Offering]bool{},
		listed:    map[[3]string]bool{},
	}
}

func (v validator) check(t Type, path *field.Path) *field.Error {
	switch {
	case t.Name == "":
		return field.Required(path.Child("name"), "")
	case v.names[t.Name]:
		return field.Duplicate(path.Child("name"), t.Name)
	}
	v.names[t.Name] = true
	if err := v.checkValue(t.Name, path.Child("name")); err != nil {
		return err
	}
	if err := v.checkLabels(t.Labels, path.Child("labels")); err != nil {
		return err
	}
	if err := v.checkResources(t.Capacity, path.Child("capacity")); err != nil {
		return err
	}
	if err := v.checkResources(t.Allocatable, path.Child("allocatable")); err != nil {
		return err
	}
	return v.checkOfferings(t.Offerings, path.Child("offerings"))
}

func (v validator) checkOfferings(offerings []Offering, path *field.Path) *field.Error {
	clear(v.listed)
	for i, o := range offerings {
		if err := v.checkOffering(o, path.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (v validator) checkLabels(labels map[string]string, path *field.Path) *field.Error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key == ZoneLabel || key == CapacityTypeLabel {
			return field.Forbidden(path.Key(key), "this label comes from the offerings")
		}
		if err := checkName(v.keys, key, path); err != nil {
			return err
		}
		if err := v.checkValue(labels[key], path.Key(key)); err != nil {
			return err
		}
	}
	return nil
}

func (v validator) checkResources(list corev1.ResourceList, path *field.Path) *field.Error {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if err := checkName(v.resources, name, path); err != nil {
			return err
		}
		if q := amount.Tame(list[name]); q.Sign() < 0 {
			return field.Invalid(path.Key(string(name)), q.String(), "must not be negative")
		}
	}
	return nil
}

func (v validator) checkOffering(o Offering, path *field.Path) *field.Error {
	if !o.PriceUnknown && (o.Price < 0 || math.IsNaN(o.Price) || math.IsInf(o.Price, 0)) {
		return field.Invalid(path.Child("price"), o.Price, "must be a finite number, 0 or more")
	}
	if err := checkReservation(o, path); err != nil {
		return err
	}
	place := [3]string{o.Zone, o.CapacityType, o.ReservationID}
	if v.listed[place] {
		return field.Duplicate(path, o.CapacityType+" in "+o.Zone)
	}
	v.listed[place] = true
	return v.checkMarket((*machines.Offering)(&o).Terms(), path)
}

func checkReservation(o Offering, path *field.Path) *field.Error {
	switch {
	case o.ReservationID == "" && (o.ReservationCapacity != 0 || o.ReservationType != "" || o.Interruptible):
		return field.Required(path.Child("reservationID"), "the offering describes a reservation")
	case o.ReservationID != "" && o.CapacityType != Reserved:
		return field.Invalid(path.Child("capacityType"), o.CapacityType, "must be "+Reserved+" for a reservation")
	case o.ReservationCapacity < 0:
		return field.Invalid(path.Child("reservationCapacity"), o.ReservationCapacity, "must not be negative")
	}
	return nil
}

func (v validator) checkMarket(terms machines.Offering, path *field.Path) *field.Error {
	if v.markets[terms] {
		return nil
	}
	v.markets[terms] = true
	if len(v.markets) > maxDistinctNames {
		return field.Forbidden(path, tooManyDistinct("combinations of zone, capacity type and reservation"))
	}
	return cmp.Or(
		v.checkValue(terms.Zone, path.Child("zone")),
		v.checkValue(terms.CapacityType, path.Child("capacityType")),
		v.checkValue(terms.ZoneID, path.Child("zoneID")),
		v.checkValue(terms.ReservationID, path.Child("reservationID")),
		v.checkValue(terms.ReservationType, path.Child("reservationType")))
}

func (v validator) checkValue(value string, path *field.Path) *field.Error {
	if v.values[value] {
		return nil
	}
	if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		return field.Invalid(path, value, strings.Join(faults, "; "))
	}
	v.values[value] = true
	return nil
}

func checkName[Name ~string](seen map[Name]bool, name Name, path *field.Path) *field.Error {
	if seen[name] {
		return nil
	}
	if faults := validation.IsQualifiedName(string(name)); len(faults) > 0 {
		return field.Invalid(path, string(name), strings.Join(faults, "; "))
	}
	seen[name] = true
	if len(seen) > maxDistinctNames {
		return field.Forbidden(path.Key(string(name)), tooManyDistinct("names of this kind"))
	}
	return nil
}

func tooManyDistinct(what string) string {
	return fmt.Sprintf("a catalog may have at most %d distinct %s", maxDistinctNames, what)
}

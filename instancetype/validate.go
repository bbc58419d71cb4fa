package instancetype

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/syntax"
)

// The limits on a catalog. Its index has a column for each distinct name, as long as the catalog.
const (
	maxTypes         = 50_000
	maxDistinctNames = 1024 // each of: label keys, resources, markets
)

const (
	typesField  = "instanceTypes"
	marketsName = "combinations of zone, capacity type and reservation"
)

// validateTypes returns the first fault, as a *field.Error.
func validateTypes(types []Type) error {
	if len(types) > maxTypes {
		return field.TooMany(field.NewPath(typesField), len(types), maxTypes)
	}
	v := newValidator()
	for i := range types {
		if err := v.check(&types[i]); err != nil {
			return under(field.NewPath(typesField).Index(i).String(), err)
		}
	}
	return nil
}

// under puts the start of its path before an error, which may be nil. Paths are built from the inside
// out, so that valid input costs none.
func under(parent string, err *field.Error) *field.Error {
	if err != nil {
		err.Field = parent + strings.TrimPrefix(err.Field, (*field.Path)(nil).String())
	}
	return err
}

// validator remembers what has passed, to find repeats and to check each text once.
type validator struct {
	names, keys map[string]bool
	resources   map[corev1.ResourceName]bool
	markets     map[machines.Offering]bool
	listed      map[[3]string]bool // zone, capacity type and reservation, of the type at hand
	// previous are the last offerings that passed. Most types are offered in the same places.
	previous []Offering
}

func newValidator() *validator {
	return &validator{
		names: map[string]bool{}, keys: map[string]bool{},
		resources: map[corev1.ResourceName]bool{}, markets: map[machines.Offering]bool{}, listed: map[[3]string]bool{},
	}
}

func (v *validator) check(t *Type) *field.Error {
	switch {
	case t.Name == "":
		return under(".name", field.Required(nil, ""))
	case v.names[t.Name]:
		return under(".name", field.Duplicate(nil, t.Name))
	}
	v.names[t.Name] = true
	return cmp.Or(
		under(".name", checkValue(t.Name)),
		under(".labels", firstFault(t.Labels, v.checkLabel)),
		under(".capacity", firstFault(t.Capacity, v.checkResource)),
		under(".allocatable", firstFault(t.Allocatable, v.checkResource)),
		under(".offerings", v.checkOfferings(t.Offerings)))
}

// firstFault returns that of the least key.
func firstFault[K ~string, V any](entries map[K]V, check func(K, V) *field.Error) (first *field.Error) {
	var least K
	for key, value := range entries {
		if first == nil || key < least {
			if err := check(key, value); err != nil {
				first, least = err, key
			}
		}
	}
	return first
}

func (v *validator) checkLabel(key, value string) *field.Error {
	if err := checkName(v.keys, key); err != nil {
		return err
	}
	err := checkValue(value)
	if key == ZoneLabel || key == CapacityTypeLabel {
		err = field.Forbidden(nil, "this label comes from the offerings")
	}
	if err != nil {
		return under("["+key+"]", err)
	}
	return nil
}

func (v *validator) checkResource(name corev1.ResourceName, q resource.Quantity) *field.Error {
	if err := checkName(v.resources, name); err != nil || q.Sign() >= 0 {
		return err
	}
	tamed := amount.Tame(q)
	return under("["+string(name)+"]", field.Invalid(nil, tamed.String(), "must not be negative"))
}

func (v *validator) checkOfferings(offerings []Offering) *field.Error {
	known := slices.EqualFunc(offerings, v.previous, func(a, b Offering) bool { return termsOf(&a) == termsOf(&b) })
	clear(v.listed)
	for i := range offerings {
		err := checkNumbers(&offerings[i])
		if err == nil && !known {
			err = v.checkPlace(&offerings[i])
		}
		if err != nil {
			return under("["+strconv.Itoa(i)+"]", err)
		}
	}
	v.previous = offerings
	return nil
}

func termsOf(o *Offering) machines.Offering { return (*machines.Offering)(o).Terms() }

func checkNumbers(o *Offering) *field.Error {
	switch {
	case !o.PriceUnknown && (o.Price < 0 || math.IsNaN(o.Price) || math.IsInf(o.Price, 0)):
		return under(".price", field.Invalid(nil, o.Price, "must be a finite number, 0 or more"))
	case o.ReservationID == "" && (o.ReservationCapacity != 0 || o.ReservationType != "" || o.Interruptible):
		return under(".reservationID", field.Required(nil, "the offering describes a reservation"))
	case o.ReservationID != "" && o.CapacityType != Reserved:
		return under(".capacityType", field.Invalid(nil, o.CapacityType, "must be "+Reserved+" for a reservation"))
	case o.ReservationCapacity < 0:
		return under(".reservationCapacity", field.Invalid(nil, o.ReservationCapacity, "must not be negative"))
	}
	return nil
}

func (v *validator) checkPlace(o *Offering) *field.Error {
	place := [3]string{o.Zone, o.CapacityType, o.ReservationID}
	if v.listed[place] {
		return field.Duplicate(nil, o.CapacityType+" in "+o.Zone)
	}
	v.listed[place], v.markets[termsOf(o)] = true, true
	if len(v.markets) > maxDistinctNames {
		return field.Forbidden(nil, tooManyDistinct(marketsName))
	}
	return cmp.Or(
		under(".zone", checkValue(o.Zone)),
		under(".capacityType", checkValue(o.CapacityType)),
		under(".zoneID", checkValue(o.ZoneID)),
		under(".reservationID", checkValue(o.ReservationID)),
		under(".reservationType", checkValue(o.ReservationType)))
}

func checkValue(value string) *field.Error {
	if syntax.IsValue(value) {
		return nil
	}
	return field.Invalid(nil, value, strings.Join(validation.IsValidLabelValue(value), "; "))
}

func checkName[Name ~string](seen map[Name]bool, name Name) *field.Error {
	if seen[name] {
		return nil
	}
	if faults := validation.IsQualifiedName(string(name)); len(faults) > 0 {
		return field.Invalid(nil, string(name), strings.Join(faults, "; "))
	}
	seen[name] = true
	if len(seen) > maxDistinctNames {
		return field.Forbidden(nil, tooManyDistinct("names of this kind"))
	}
	return nil
}

func tooManyDistinct(what string) string {
	return fmt.Sprintf("a catalog may have at most %d distinct %s", maxDistinctNames, what)
}

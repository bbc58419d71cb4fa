package instancetype_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/selector"
)

func TestNewCatalogNamesTheFault(t *testing.T) {
	type offerings = []instancetype.Offering
	for want, bad := range map[string]instancetype.Type{
		"name: Required value":                       {},
		"name: Duplicate value":                      {Name: "first"},
		"name: Invalid value":                        {Name: "two words"},
		`labels: Invalid value: "a b"`:               {Name: "a", Labels: map[string]string{"a b": ""}},
		"labels[a]: Invalid value":                   {Name: "a", Labels: map[string]string{"a": "-"}},
		"labels[" + pt.Zone + "]: Forbidden":         {Name: "a", Labels: map[string]string{pt.Zone: "z1"}},
		"capacity[cpu]: Invalid value":               {Name: "a", Capacity: pt.Amounts("cpu=-1e999999999")},
		"offerings[0].price: Invalid value: -1":      {Name: "a", Offerings: offerings{{Price: -1}}},
		"offerings[0].price: Invalid value: NaN":     {Name: "a", Offerings: offerings{{Price: math.NaN()}}},
		"offerings[0].price: Invalid value: +Inf":    {Name: "a", Offerings: offerings{{Price: math.Inf(1)}}},
		"offerings[0].reservationID: Required":       {Name: "a", Offerings: offerings{{ReservationCapacity: 1}}},
		"offerings[0].capacityType: Invalid value":   {Name: "a", Offerings: offerings{{ReservationID: "r"}}},
		"offerings[0].reservationCapacity: Invalid":  {Name: "a", Offerings: offerings{{CapacityType: "reserved", ReservationID: "r", ReservationCapacity: -1}}},
		"offerings[0].zone: Invalid value":           {Name: "a", Offerings: offerings{{Zone: "z 1"}}},
		`offerings[1]: Duplicate value: "spot in z"`: {Name: "a", Offerings: offerings{{Zone: "z", CapacityType: "spot"}, {Zone: "z", CapacityType: "spot"}}},
	} {
		_, err := instancetype.NewCatalog([]instancetype.Type{{Name: "first"}, bad})
		assert.ErrorContains(t, err, "instanceTypes[1]."+want)
	}
}

func TestCatalogLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		vary  func(t *instancetype.Type)
	}{
		"types":      {50_000, func(*instancetype.Type) {}},
		"label keys": {1024, func(t *instancetype.Type) { t.Labels = map[string]string{t.Name: ""} }},
		"resources":  {1024, func(t *instancetype.Type) { t.Capacity = pt.Amounts(t.Name + "=1") }},
		"zones":      {1024, func(t *instancetype.Type) { t.Offerings = []instancetype.Offering{{Zone: t.Name}} }},
	} {
		types := make([]instancetype.Type, c.limit+1)
		for i := range types {
			types[i].Name = fmt.Sprint("t", i)
			c.vary(&types[i])
		}
		assert.Equal(t, c.limit, pt.Catalog(t, types[1:]).Len(), name)
		_, err := instancetype.NewCatalog(types)
		assert.ErrorContains(t, err, fmt.Sprint("at most ", c.limit), name)
	}
}

func TestCatalogSharesNothing(t *testing.T) {
	types := pt.Types()
	catalog := pt.Catalog(t, types)
	assert.Equal(t, pt.Types(), types)
	want := written(t, catalog)
	one, _ := catalog.Type("c2")
	for _, held := range append(append(types, catalog.Types()...), one) {
		clear(held.Labels)
		clear(held.Capacity)
		clear(held.Allocatable)
		clear(held.Offerings)
	}
	assert.Equal(t, want, written(t, catalog))
}

func TestWithOfferings(t *testing.T) {
	catalog, everything := pt.Catalog(t, pt.Types()), selector.FromMap(nil)
	bargain := []instancetype.Offering{{Zone: "z9", Price: 0.001, Available: true}}
	fresh, err := catalog.WithOfferings(map[string][]instancetype.Offering{"r16": bargain, "c2": nil})
	require.NoError(t, err)
	clear(bargain)

	name, offering, _ := fresh.Filter(everything, nil).Cheapest()
	assert.Equal(t, "r16 z9", name+" "+offering.Zone)
	assert.Equal(t, 8, fresh.Filter(everything, nil).Len())
	name, _, _ = catalog.Filter(everything, nil).Cheapest()
	assert.Equal(t, "c2", name, "the first catalog is as it was")

	_, err = catalog.WithOfferings(map[string][]instancetype.Offering{"x9": nil})
	require.EqualError(t, err, `offerings: Not found: "x9"`)
	_, err = catalog.WithOfferings(map[string][]instancetype.Offering{"c2": {{}, {}}})
	require.ErrorContains(t, err, "offerings[c2][1]: Duplicate value")
}

func TestNilAndZeroCatalogsAreEmpty(t *testing.T) {
	for _, catalog := range []*instancetype.Catalog{nil, {}, pt.Catalog(t, nil)} {
		assert.Empty(t, catalog.Types())
		_, found := catalog.Type("c2")
		assert.False(t, found)
		require.Error(t, catalog.Write(nil))
		fresh, err := catalog.WithOfferings(nil)
		require.NoError(t, err)
		assert.Zero(t, read(t, written(t, fresh)).Len())

		for _, none := range []instancetype.Candidates{{}, catalog.Filter(selector.FromMap(map[string]string{pt.Zone: "z1", "a": "b"}), corev1.ResourceList{"cpu": {}})} {
			_, _, ok := none.Cheapest()
			assert.False(t, ok || none.Contains("c2"))
			assert.Empty(t, none.Names())
			for name := range none.ByPrice() {
				assert.Fail(t, "an empty set yields "+name)
			}
		}
	}
}

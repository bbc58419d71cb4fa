package instancetype_test

import (
	"fmt"
	"math"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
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

func TestAPlainOfferingDoesWhatItSays(t *testing.T) {
	type offerings = []instancetype.Offering
	catalog, everything := pt.Catalog(t, pt.Types()), selector.FromMap(nil)
	c2, _ := catalog.Type("c2")
	soldOut := c2.Offerings[0]
	soldOut.Available = false
	for name, c := range map[string]struct {
		given map[string]offerings
		// want is the cheapest type and its price, or part of the error.
		want string
	}{
		"a new price without Available": {map[string]offerings{"c2": {{Zone: "z1", CapacityType: "spot", Price: 0.01}}}, "offerings[c2][0].Available: Required value"},
		"a new place without Available": {map[string]offerings{"c2": {{Zone: "z9", Price: 0.01}}}, "offerings[c2][0].Available: Required value"},
		"sold out at the old price":     {map[string]offerings{"c2": {soldOut}}, "m2 0.0502"},
		"sold out without a price":      {map[string]offerings{"c2": {{Zone: "z1", CapacityType: "spot"}}}, "m2 0.0502"},
		"a list that knows the field":   {map[string]offerings{"c2": {{Price: 0.01}}, "r2": {{Price: 0.02, Available: true}}}, "r2 0.02"},
		"no price is not free":          {map[string]offerings{"c2": {{Zone: "z1", Available: true}}}, "m2 0.0502"},
		"unless it says so":             {map[string]offerings{"r2": {{Free: true, Available: true}}}, "r2 0"},
		"or is reserved":                {map[string]offerings{"r2": {{CapacityType: instancetype.Reserved, Available: true}}}, "r2 0"},
		"a price beats Free":            {map[string]offerings{"r2": {{Price: 0.03, Free: true, Available: true}}}, "r2 0.03"},
	} {
		fresh, err := catalog.WithOfferings(c.given)
		if err != nil {
			require.ErrorContains(t, err, c.want, name)
			continue
		}
		for _, same := range []*instancetype.Catalog{fresh, pt.Catalog(t, fresh.Types()), read(t, written(t, fresh))} {
			cheapest, offering, _ := same.Filter(everything, nil).Cheapest()
			assert.Equal(t, c.want, fmt.Sprint(cheapest, " ", offering.Price), name)
		}
	}

	gone, err := catalog.WithOfferings(map[string]offerings{"c2": {soldOut}})
	require.NoError(t, err)
	soldOut.Price *= 2
	_, err = gone.WithOfferings(map[string]offerings{"c2": {soldOut}})
	assert.NoError(t, err, "what is sold out may change its price")
}

func TestWithOfferingsEqualsANewCatalog(t *testing.T) {
	inOrder := func(c instancetype.Candidates) (offers []map[string]instancetype.Offering) {
		for name, offering := range c.ByPrice() {
			offers = append(offers, map[string]instancetype.Offering{name: offering})
		}
		return offers
	}
	draw := func(r *rand.Rand) [2][]instancetype.Type {
		return [2][]instancetype.Type{pt.DrawTypes(r, 9), pt.DrawTypes(r, 5)}
	}
	proptest.ForAll(t, 100, draw, func(t require.TestingT, in [2][]instancetype.Type) {
		want, changes := slices.Clone(in[0]), map[string][]instancetype.Offering{}
		for i := range min(len(in[0]), len(in[1])) {
			want[i].Offerings = append(slices.Clip(in[1][i].Offerings), instancetype.Offering{Zone: "new", Price: 9, Available: true})
			changes[want[i].Name] = want[i].Offerings
		}
		got, err := pt.Catalog(t, in[0]).WithOfferings(changes)
		require.NoError(t, err)
		for _, zone := range []string{"z1", "z2", "new"} {
			s := selector.FromMap(map[string]string{pt.Zone: zone})
			assert.Equal(t, inOrder(pt.Catalog(t, want).Filter(s, nil)), inOrder(got.Filter(s, nil)))
		}
		assert.Equal(t, written(t, pt.Catalog(t, want)), written(t, got))
	})
}

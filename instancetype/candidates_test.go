package instancetype_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/selector"
)

func filter(t require.TestingT, catalog *instancetype.Catalog, text, requests string) instancetype.Candidates {
	s, err := selector.Parse(text)
	require.NoError(t, err)
	return catalog.Filter(s, pt.Amounts(requests))
}

func TestFilter(t *testing.T) {
	catalog := read(t, fileText(t, "testdata/version1.json"))
	for _, c := range []struct{ selector, requests, want string }{
		{"", "", "gpu.large metal"},
		{"", "cpu=7910m example.com/gpu=1", "gpu.large"},
		{"", "cpu=7911m", "metal"},
		{"", "example.com/other=0", "gpu.large metal"},
		{"", "example.com/other=1", ""},
		{"", "memory=1e999999999", ""},
		{"node.kubernetes.io/instance-type=metal", "", "metal"},
		{"example.com/storage=", "", "gpu.large"},
		{"kubernetes.io/arch!=arm64", "", "metal"},
		{"!" + pt.Zone, "", "metal"},
		{pt.Zone + "=b," + pt.CapacityType + "=spot", "", "gpu.large"},
		{pt.Zone + "=b," + pt.CapacityType + "=on-demand", "", ""}, // each holds, but for another offering
		{pt.Zone + "=a," + pt.CapacityType + "=spot", "", ""},      // sold out
	} {
		assert.Equal(t, c.want, strings.Join(filter(t, catalog, c.selector, c.requests).Names(), " "), "%+v", c)
	}
	assert.Zero(t, catalog.Filter(selector.Selector{}, nil).Len())
}

type filterInput struct {
	Types              []instancetype.Type
	Selector, Requests string
}

func drawFilterInput(r *rand.Rand) filterInput {
	clauses := proptest.Some(r, 0, 3,
		"disk=ssd", "disk=", "disk!=hdd", "disk", "!disk", "cores>2", "cores<11", "cores in (8,many)", "rack!=r1",
		pt.Zone+"=z1", pt.Zone+" notin (z1,z2)", "!"+pt.Zone, pt.CapacityType+"=spot", corev1.LabelInstanceTypeStable+" notin (t0,t64)")
	requests := proptest.Some(r, 0, 2, "cpu="+proptest.Pick(r, "0", "930m", "931m", "4"), "memory="+proptest.Pick(r, "3796Mi", "3980394497", "8Gi"), "pods=8", "example.com/gpu=1")
	// The largest catalogs outgrow the sets that Filter keeps on the stack.
	most := proptest.Pick(r, 4, 20, 200)
	if proptest.Chance(r, 0.02) {
		most = 4000
	}
	return filterInput{pt.DrawTypes(r, most), strings.Join(clauses, ","), strings.Join(requests, " ")}
}

type pricedType struct {
	name     string
	offering instancetype.Offering
}

func (p pricedType) price() float64 {
	if p.offering.PriceUnknown {
		return math.Inf(1)
	}
	return p.offering.Price
}

// model tries every offering of every type with apimachinery's selector, and keeps each type's cheapest.
func (in filterInput) model(t require.TestingT) (found []pricedType) {
	s, err := labels.Parse(in.Selector)
	require.NoError(t, err)
	for _, machine := range in.Types {
		roomy := true
		for name, q := range pt.Amounts(in.Requests) {
			roomy = roomy && q.Cmp(machine.Allocatable[name]) <= 0
		}
		for _, o := range machine.Offerings {
			set := labels.Set{corev1.LabelInstanceTypeStable: machine.Name, pt.Zone: o.Zone, pt.CapacityType: o.CapacityType}
			maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
			if maps.Copy(set, machine.Labels); roomy && o.Available && s.Matches(set) {
				found = append(found, pricedType{machine.Name, o})
			}
		}
	}
	slices.SortFunc(found, func(a, b pricedType) int {
		return cmp.Or(cmp.Compare(a.price(), b.price()), cmp.Compare(a.name, b.name),
			cmp.Compare(a.offering.Zone, b.offering.Zone), cmp.Compare(a.offering.CapacityType, b.offering.CapacityType))
	})
	seen := map[string]int{}
	return slices.DeleteFunc(found, func(p pricedType) bool { seen[p.name]++; return seen[p.name] > 1 })
}

func TestFilterAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 400, drawFilterInput, func(t require.TestingT, in filterInput) {
		want, got := in.model(t), filter(t, pt.Catalog(t, in.Types), in.Selector, in.Requests)
		var byPrice []pricedType
		names := []string{}
		for name, offering := range got.ByPrice() {
			byPrice, names = append(byPrice, pricedType{name, offering}), append(names, name)
		}
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(byPrice))
		slices.Sort(names)
		assert.Equal(t, names, got.Names())
		assert.Equal(t, len(want), got.Len())
		assert.Equal(t, slices.Contains(names, "t1"), got.Contains("t1"))
		name, offering, ok := got.Cheapest()
		if assert.Equal(t, len(want) > 0, ok) && ok {
			got := pricedType{name, offering}
			assert.Equal(t, want[0], got)
		}
	})
}

func TestFilterAllocatesOnlyItsResult(t *testing.T) {
	catalog, requests := pt.Catalog(t, pt.Types()), pt.Amounts("cpu=2 memory=4Gi")
	s, err := selector.Parse("family in (c,m),cores>2," + pt.Zone + "=z1")
	require.NoError(t, err)
	assert.LessOrEqual(t, testing.AllocsPerRun(20, func() { catalog.Filter(s, requests) }), 1.0)
}

package instancetype_test

import (
	"cmp"
	"encoding/json"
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
	"github.com/kubematch/kubematch/reason"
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

// matches tries every offering of every type with apimachinery's selector.
func (in filterInput) matches(t require.TestingT) (found []pricedType, nodes []labels.Set) {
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
			maps.Copy(set, machine.Labels)
			if roomy && o.Available && s.Matches(set) {
				found, nodes = append(found, pricedType{machine.Name, o}), append(nodes, set)
			}
		}
	}
	return found, nodes
}

func (in filterInput) values(t require.TestingT, key string) []string {
	_, nodes := in.matches(t)
	seen := map[string]bool{}
	for _, node := range nodes {
		if node.Has(key) {
			seen[node[key]] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// model keeps each type's cheapest match.
func (in filterInput) model(t require.TestingT) []pricedType {
	found, _ := in.matches(t)
	slices.SortFunc(found, func(a, b pricedType) int {
		return cmp.Or(cmp.Compare(a.price(), b.price()), cmp.Compare(a.name, b.name),
			cmp.Compare(a.offering.Zone, b.offering.Zone), cmp.Compare(a.offering.CapacityType, b.offering.CapacityType))
	})
	seen := map[string]int{}
	return slices.DeleteFunc(found, func(p pricedType) bool { seen[p.name]++; return seen[p.name] > 1 })
}

func TestFilterAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 200, drawFilterInput, func(t require.TestingT, in filterInput) {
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
		assert.Equal(t, len(want) == 0, len(got.Explain()) > 0, "exactly the empty results have a reason")
		for _, key := range []string{"disk", "cores", "rack", pt.Zone, pt.CapacityType, corev1.LabelInstanceTypeStable} {
			assert.Equal(t, in.values(t, key), got.Values(key), key)
		}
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

func TestExplainNamesWhatRemovedTheLastType(t *testing.T) {
	catalog := read(t, fileText(t, "testdata/version1.json"))
	for _, c := range []struct{ selector, requests, want string }{
		{"kubernetes.io/arch=amd64", "", "no type is left that has kubernetes.io/arch=amd64; they have arm64"},
		{pt.Zone + "=c", "", "no type is left that has " + pt.Zone + "=c; they have a, b"},
		{"node.kubernetes.io/instance-type=bare", "", "no type that matches is offered in an allowed zone and capacity type"},
		{"", "cpu=8 example.com/gpu=1", "no type that matches has room for example.com/gpu 1; the nearest is metal, with 0 allocatable"},
		{"", "memory=1Ti", "no type that matches has room for memory 1Ti; the nearest is metal, with 256Gi allocatable"},
		{pt.Zone + "=a," + pt.CapacityType + "=spot", "", "every offering that would serve is sold out: gpu.large"},
	} {
		assert.Equal(t, "["+c.want+"]", fmt.Sprint(filter(t, catalog, c.selector, c.requests).Explain()))
	}
	assert.Equal(t, reason.Contradiction, filter(t, catalog, "a=1,a=2", "").Explain()[0].Code)
	assert.Equal(t, []reason.Reason{{Code: reason.MatchesNothing}}, catalog.Filter(selector.Selector{}, nil).Explain())
	assert.Equal(t, []reason.Reason{{Code: reason.EmptyCatalog}}, filter(t, nil, "", "").Explain())
	assert.Empty(t, instancetype.Candidates{}.Explain())

	requests := pt.Amounts("memory=1Ti")
	none := catalog.Filter(selector.Everything(), requests)
	clear(requests)
	assert.Equal(t, "1Ti", none.Explain()[0].Want, "the requests were copied")
}

func TestCandidatesSurviveJSON(t *testing.T) {
	want := filter(t, pt.Catalog(t, pt.Types()), "family!=c", "")
	text, err := json.Marshal(want)
	require.NoError(t, err)
	var got instancetype.Candidates
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, want.Names(), got.Names())
	assert.True(t, got.Contains("m4"))
	assert.Equal(t, "m16, m2, m4, r16, r2 and 1 more", got.String())
	require.ErrorContains(t, json.Unmarshal([]byte(`["a", "a"]`), &got), "Duplicate value")
}

func TestProvidersLabelTheirOfferings(t *testing.T) {
	const aws, azure = "karpenter.k8s.aws/", "kubernetes.azure.com/"
	catalogs := map[string]*instancetype.Catalog{
		"aws": read(t, fileText(t, "testdata/version2.json")),
		"azure": read(t, `{"instanceTypes": [{"name": "a", "labels": {"karpenter.azure.com/sku-cpu": "2"}, "offerings": [
			{"zone": "0", "capacityType": "on-demand"}, {"zone": "eastus-1", "capacityType": "spot"}]}]}`),
		"none": pt.Catalog(t, pt.Types()),
	}
	for _, c := range []struct{ catalog, selector, key, want string }{
		{"aws", "topology.k8s.aws/zone-id=use1-az2", pt.Zone, "us-east-1b"},
		{"aws", "topology.ebs.csi.aws.com/zone=us-east-1a", "topology.k8s.aws/zone-id", "use1-az6"},
		{"aws", "", aws + "capacity-reservation-id", "cr-1"}, // cr-2 is full
		{"aws", aws + "capacity-reservation-interruptible=true", aws + "capacity-reservation-type", "default"},
		{"aws", "!" + aws + "capacity-reservation-id", pt.CapacityType, "on-demand"},
		{"azure", "topology.disk.csi.azure.com/zone=", pt.Zone, "0"},
		{"azure", azure + "scalesetpriority=spot", "topology.disk.csi.azure.com/zone", "eastus-1"},
		{"azure", azure + "priority=regular", "karpenter.azure.com/placement-scope", "regional"},
		{"none", "topology.ebs.csi.aws.com/zone=z1", pt.Zone, ""},
	} {
		assert.Equal(t, c.want, strings.Join(filter(t, catalogs[c.catalog], c.selector, "").Values(c.key), " "), "%+v", c)
	}
}

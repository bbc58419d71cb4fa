package kwok_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/kwok"
	"github.com/kubematch/kubematch/selector"
)

const file = `[{
  "name": "m9.xlarge", "architecture": "amd64", "operatingSystems": ["linux", "windows"],
  "resources": {"cpu": 4, "memory": "16Gi"},
  "offerings": [
    {"Price": 0.2, "Available": false, "Requirements": [
      {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a", "b"]},
      {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}]},
    {"Requirements": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]}]}]
}]`

func ExampleRead() {
	catalog, err := kwok.Read(strings.NewReader(file))
	if err != nil {
		panic(err)
	}
	for _, t := range catalog.Types() {
		fmt.Println(t.Name, t.Allocatable.Cpu(), t.Allocatable.Memory(), t.Allocatable.Pods())
	}
	// Output:
	// m9.xlarge 3900m 16374Mi 110
	// m9.xlarge-windows 3900m 16374Mi 110
}

func TestLabelsAndOfferings(t *testing.T) {
	catalog, err := kwok.Read(strings.NewReader("\ufeff" + file))
	require.NoError(t, err)
	windows, _ := catalog.Type("m9.xlarge-windows")
	assert.Equal(t, map[string]string{
		"node.kubernetes.io/instance-type": "m9.xlarge", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "windows",
		"karpenter.kwok.sh/instance-family": "m9", "karpenter.kwok.sh/instance-size": "xlarge",
		"karpenter.kwok.sh/instance-cpu": "4", "karpenter.kwok.sh/instance-memory": "16Gi",
	}, windows.Labels)
	assert.ElementsMatch(t, []instancetype.Offering{
		{Zone: "a", CapacityType: "on-demand", Price: 0.2, Available: true},
		{Zone: "b", CapacityType: "on-demand", Price: 0.2, Available: true},
		{CapacityType: "spot", PriceUnknown: true, Available: true},
	}, windows.Offerings)
}

func TestRepeatedNamesAndFlatOfferings(t *testing.T) {
	entry := func(architecture, system string) string {
		return fmt.Sprintf(`{"name": "t2.small", "architecture": %q, "operatingSystems": [%q], "resources": {"cpu": "1"}, "offerings": [
			{"zone": "a", "capacityType": "spot", "price": 1}, {"zone": "b", "capacityType": "spot", "price": 2}]}`, architecture, system)
	}
	entries := []string{entry("x86_64", "linux"), entry("x86_64", "windows"), entry("i386", "linux"), entry("i386", "windows")}
	catalog, err := kwok.Read(strings.NewReader("[" + strings.Join(entries, ",") + "]"))
	require.NoError(t, err)
	inZoneB := catalog.Filter(selector.FromMap(map[string]string{instancetype.ZoneLabel: "b", "node.kubernetes.io/instance-type": "t2.small"}), nil)
	assert.Equal(t, []string{"t2.small", "t2.small-linux", "t2.small-windows", "t2.small-windows-i386"}, inZoneB.Names())
	_, offering, _ := inZoneB.Cheapest()
	assert.Equal(t, instancetype.Offering{Zone: "b", CapacityType: "spot", Price: 2, Available: true}, offering)
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "the file is empty",
		"\xff\xfe[\x00":      "save it as UTF-8",
		"{}":                 "types: must be a list",
		"[\n{]":              "line 2: not valid JSON",
		"[{}]":               "types[0]: needs name",
		`[{"Offerings": 1}]`: "types[0].Offerings: must be a list",
		strings.Replace(file, "16Gi", "1e-999999999", 1):                `resources["memory"]: the exponent`,
		strings.Replace(file, "topology.kubernetes.io/zone", "rack", 1): "offerings[0].Requirements[0]: must be",
		strings.Replace(file, `"In"`, `"NotIn"`, 1):                     "offerings[0].Requirements[0]: must be",
	} {
		_, err := kwok.Read(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
	_, err := kwok.Read(nil)
	assert.ErrorContains(t, err, "nil")
}

func TestTheProvidersOwnFile(t *testing.T) {
	text, err := os.ReadFile("../../../shared/data/kwok-instance-types.json")
	if err != nil {
		t.Skip("the provider's file is not here:", err)
	}
	catalog, err := kwok.Read(bytes.NewReader(text))
	require.NoError(t, err)
	assert.Equal(t, 144, catalog.Len())
	got, _ := catalog.Type("s-1x-arm64-linux")
	assert.Equal(t, "s", got.Labels["karpenter.kwok.sh/instance-family"])
	assert.Equal(t, "1", got.Labels["karpenter.kwok.sh/instance-size"])
	assert.Equal(t, "16", got.Allocatable.Pods().String())
	assert.Len(t, got.Offerings, 8)
}

func FuzzRead(f *testing.F) {
	f.Add(file)
	f.Fuzz(func(t *testing.T, text string) {
		catalog, err := kwok.Read(strings.NewReader(text))
		if err != nil {
			return
		}
		var saved bytes.Buffer
		require.NoError(t, catalog.Write(&saved))
		again, err := instancetype.Read(&saved)
		require.NoError(t, err)
		assert.Equal(t, catalog.Len(), again.Len())
	})
}

package azure_test

import (
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/azure"
)

// sku returns a list of one size in eastus. The capabilities replace those of a plain one.
func sku(name, capabilities, restrictions string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq("vCPUs=4 MemoryGB=16 CpuArchitectureType=x64 LowPriorityCapable=True " + capabilities) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, fmt.Sprintf(`{"name": %q, "value": %q}`, key, values[key]))
	}
	return fmt.Sprintf(`[{"resourceType": "virtualMachines", "name": %q, "locationInfo": [{"location": "EastUS", "zones": ["2", "1"]}],
		"capabilities": [%s], "restrictions": [%s]}]`, name, strings.Join(list, ","), restrictions)
}

// priced returns a page in which the fields replace those of a plain price.
func priced(price float64, fields string) string {
	return fmt.Sprintf(`{"NextPageLink": null, "Items": [{"armSkuName": "Standard_D4s_v5", "armRegionName": "eastus", "type": "Consumption", "serviceName": "Virtual Machines",
		"productName": "Virtual Machines Dsv5 Series", "skuName": "D4s v5", "effectiveStartDate": "2026-01-01T00:00:00Z", "retailPrice": %v %s}]}`, price, fields)
}

var d4s = sku("Standard_D4s_v5", "", "")

func read(options azure.Options, replies ...string) (*instancetype.Catalog, error) {
	var readers []io.Reader
	for _, reply := range replies {
		readers = append(readers, strings.NewReader(reply))
	}
	return azure.Read(options, readers...)
}

func catalogOf(t *testing.T, replies ...string) *instancetype.Catalog {
	t.Helper()
	catalog, err := read(azure.Options{}, replies...)
	require.NoError(t, err)
	return catalog
}

func offerings(t instancetype.Type) (texts []string) {
	for _, o := range t.Offerings {
		text := o.Zone + " " + o.CapacityType
		if !o.PriceUnknown {
			text += fmt.Sprint(" ", o.Price)
		}
		texts = append(texts, text)
	}
	return texts
}

func ExampleRead() {
	catalog, err := azure.Read(azure.Options{}, strings.NewReader(`[{
		"resourceType": "virtualMachines", "name": "Standard_D4s_v5", "locationInfo": [{"location": "eastus", "zones": ["1"]}],
		"capabilities": [{"name": "vCPUs", "value": "4"}, {"name": "MemoryGB", "value": "16"}, {"name": "CpuArchitectureType", "value": "x64"}]}]`))
	if err != nil {
		log.Fatal(err)
	}
	t, _ := catalog.Type("Standard_D4s_v5")
	fmt.Println(t.Allocatable.Cpu(), t.Allocatable.Memory().Value()>>20, t.Allocatable.Pods(), t.Offerings[1].Zone)
	// Output: 3860m 11743 250 eastus-1
}

func ExampleForNodeClass() {
	catalog, err := azure.Read(azure.Options{}, strings.NewReader(d4s))
	if err != nil {
		log.Fatal(err)
	}
	class := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte(`{kind: AKSNodeClass, spec: {osDiskSizeGB: 64, maxPods: 30, imageFamily: AzureLinux}}`), class); err != nil {
		log.Fatal(err)
	}
	view, notChecked, err := azure.ForNodeClass(catalog, class)
	t, _ := view.Type("Standard_D4s_v5")
	fmt.Println(t.Allocatable.StorageEphemeral().Value(), t.Allocatable.Pods(), t.Labels["kubernetes.azure.com/os-sku"], notChecked, err)
	// Output: 64000000000 30 AzureLinux [] <nil>
}

func TestEveryLabel(t *testing.T) {
	got := catalogOf(t, sku("Standard_NC24ads_A100_v4", `vCPUs=24 MemoryGB=220.5 GPUs=1 PremiumIO=True HyperVGenerations=V1,V2
		EphemeralOSDiskSupported=True CachedDiskBytes=274877906944 MaxResourceVolumeMB=65536 NvmeDiskSizeInMiB=915527`, "")).Types()[0]
	want := map[string]string{
		"node.kubernetes.io/instance-type": got.Name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "topology.kubernetes.io/region": "eastus",
		"kubernetes.azure.com/sku-cpu": "24", "kubernetes.azure.com/sku-memory": "225792",
	}
	for pair := range strings.FieldsSeq(`name=Standard_NC24ads_A100_v4 family=N series=NCads_v4 version=4 cpu=24 memory=225792 gpu-count=1 gpu-name=A100
		gpu-manufacturer=nvidia networking-accelerated=false storage-premium-capable=true storage-ephemeralos-maxsize=274 hyperv-generation=2`) {
		key, value, _ := strings.Cut(pair, "=")
		want["karpenter.azure.com/sku-"+key] = value
	}
	assert.Equal(t, want, got.Labels)
	// The reserves are 60+40+40+200 millicores, and 1+0.8+0.8+6.72+1.85 GiB. 220 GiB less 7.5% is 208384 MiB.
	assert.Equal(t, "23660m 196196Mi 1", fmt.Sprint(got.Allocatable.Cpu(), got.Allocatable.Memory(), got.Allocatable.Name("nvidia.com/gpu", "")))
}

func TestSizesThatKarpenterNeverLaunches(t *testing.T) {
	for _, reply := range []string{
		sku("Standard_D1_v2", "vCPUs=1", ""), sku("Standard_B2ts_v2", "MemoryGB=1", ""), sku("Basic_A3", "", ""), sku("Standard_E4-2s_v5", "", ""),
		sku("Standard_DC4as_v5", "", ""), sku("Standard_NV4as_v4", "GPUs=1", ""), sku("Standard_D4_v2", "MemoryGB=NaN", ""),
		sku("Standard_D4_v3", "", `{"type": "Location", "values": ["eastus"]}`), `[{"resourceType": "disks", "name": "Premium_LRS"}]`,
	} {
		assert.Equal(t, 1, catalogOf(t, d4s, reply).Len(), reply)
	}
}

func TestOfferingsInAnyOrderOfPages(t *testing.T) {
	pages := []string{
		sku("Standard_D4s_v5", "", `{"type": "Zone", "values": ["eastus"], "restrictionInfo": {"zones": ["2"]}}`),
		priced(0.192, ""), priced(0.03, `, "skuName": "D4s v5 Spot"`), priced(1, `, "effectiveStartDate": "2025-01-01T00:00:00Z"`),
		priced(2, `, "productName": "Virtual Machines Dsv5 Series Windows"`), priced(3, `, "meterName": "D4s v5 Low Priority"`), priced(4, `, "type": "Reservation"`),
		priced(5, `, "productName": "Dsv5 Series Cloud Services"`), priced(6, `, "productName": "Dsv5 Series CloudServices"`), priced(7, `, "armRegionName": "westus"`),
	}
	want := []string{"0 on-demand 0.192", "0 spot 0.03", "eastus-1 on-demand 0.192", "eastus-1 spot 0.03"}
	assert.Equal(t, want, offerings(catalogOf(t, pages...).Types()[0]))
	slices.Reverse(pages)
	assert.Equal(t, want, offerings(catalogOf(t, "\ufeff"+strings.Join(pages, "\r\n")).Types()[0]))
	assert.Equal(t, []string{"0 on-demand", "eastus-1 on-demand", "eastus-2 on-demand"}, offerings(catalogOf(t, sku("Standard_B4ms", "LowPriorityCapable=False", "")).Types()[0]))
}

func TestErrors(t *testing.T) {
	firstPage := strings.Replace(priced(1, ""), "null", `"next"`, 1)
	for reply, want := range map[string]string{
		"ResourceType Name":                         "reply 2: line 1: not valid JSON",
		`[{"name": "Standard_D2"}]`:                 "without --query",
		`{"InstanceTypes": []}`:                     "no reply of az vm list-skus",
		`[{"resourceType": "virtualMachines"}]`:     "items[0]: needs name",
		priced(-1, ""):                              "Items[0]: retailPrice: must not be negative",
		firstPage:                                   "the reply with prices is one page of several",
		`{"value": [], "nextLink": "next"}`:         "the reply with sizes is one page of several",
		strings.Replace(d4s, "EastUS", "westus", 1): "the sizes are of 2 regions",
	} {
		_, err := read(azure.Options{}, d4s, reply)
		require.ErrorContains(t, err, want)
	}
	assert.Equal(t, 1, catalogOf(t, d4s, firstPage, priced(1, "")).Len())
	_, err := read(azure.Options{Region: "westus"}, d4s)
	require.ErrorContains(t, err, `no size is of the region "westus"`)
	_, err = read(azure.Options{}, priced(1, ""))
	require.ErrorContains(t, err, "add the reply of az vm list-skus")
	_, err = read(azure.Options{MaxPods: -1}, d4s)
	require.ErrorContains(t, err, "must not be negative")
}

func TestWhatAClassCannotLaunch(t *testing.T) {
	catalog := catalogOf(t,
		sku("Standard_D2ps_v5", "vCPUs=2 CpuArchitectureType=Arm64 EncryptionAtHostSupported=True", ""),
		sku("Standard_NC4as_T4_v3", "GPUs=1", ""), sku("Standard_NV6", "GPUs=1", ""), sku("Standard_NV4ads_V710_v5", "GPUs=1", ""))
	for spec, want := range map[string]string{
		`{}`:                                   "D2ps_v5 NC4as_T4_v3 NV6",
		`{imageFamily: AzureLinux}`:            "D2ps_v5 NC4as_T4_v3",
		`{gpu: {mode: None}}`:                  "D2ps_v5 NC4as_T4_v3 NV4ads_V710_v5 NV6",
		`{security: {encryptionAtHost: true}}`: "D2ps_v5",
		`{artifactStreaming: {enabled: true}}`: "NC4as_T4_v3 NV6",
		`{localDNS: {mode: Required}}`:         "NC4as_T4_v3 NV6",
	} {
		class := new(unstructured.Unstructured)
		require.NoError(t, yaml.Unmarshal([]byte("spec: "+spec), &class.Object))
		view, notChecked, err := azure.ForNodeClass(catalog, class)
		require.NoError(t, err)
		assert.Empty(t, notChecked)
		var names []string
		for _, got := range view.Types() {
			names = append(names, strings.TrimPrefix(got.Name, "Standard_"))
		}
		assert.Equal(t, want, strings.Join(names, " "), spec)
	}
	_, _, err := azure.ForNodeClass(catalog, &unstructured.Unstructured{Object: map[string]any{"kind": "EC2NodeClass"}})
	require.ErrorContains(t, err, "kind: must be AKSNodeClass")
}

func TestRealReplies(t *testing.T) {
	var replies []string
	for _, name := range []string{"azure-skus-eastus.json", "azure-retail-price-items.json"} {
		text, err := os.ReadFile("../../../shared/data/clouds/" + name)
		if err != nil {
			t.Skip("the real replies are not here:", err)
		}
		replies = append(replies, string(text))
	}
	types := catalogOf(t, replies...).Types()
	require.Len(t, types, 3, "the fourth is closed to the subscription")
	assert.Equal(t, "Ds_v3", types[1].Labels["karpenter.azure.com/sku-series"])
	assert.Len(t, types[1].Offerings, 8)
	assert.Equal(t, []string{"0 on-demand", "0 spot"}, offerings(types[2]), "its zones are closed")
}

func FuzzRead(f *testing.F) {
	f.Add(d4s + priced(1, ""))
	f.Fuzz(func(t *testing.T, text string) {
		catalog, _ := read(azure.Options{}, text)
		for _, got := range catalog.Types() {
			for name, left := range got.Allocatable {
				assert.LessOrEqual(t, left.Cmp(got.Capacity[name]), 0)
			}
		}
	})
}

func viewOf(t *testing.T, catalog *instancetype.Catalog, spec string) (names, notChecked []string) {
	t.Helper()
	class := new(unstructured.Unstructured)
	require.NoError(t, yaml.Unmarshal([]byte("spec: "+spec), &class.Object))
	view, reasons, err := azure.ForNodeClass(catalog, class)
	require.NoError(t, err)
	for _, got := range view.Types() {
		names = append(names, strings.TrimPrefix(got.Name, "Standard_"))
	}
	for _, r := range reasons {
		notChecked = append(notChecked, r.Field)
	}
	return names, notChecked
}

func TestTrustedLaunch(t *testing.T) {
	catalog := catalogOf(t,
		sku("Standard_D2s_v3", "HyperVGenerations=V1,V2", ""), sku("Standard_D2_v2", "HyperVGenerations=V1", ""),
		sku("Standard_F4s_v2", "HyperVGenerations=V2 TrustedLaunchDisabled=True", ""))
	for fields, want := range map[string]int{"vtpm: true": 1, "secureBoot: true": 1, "vtpm: false": 3} {
		names, notChecked := viewOf(t, catalog, "{security: {trustedLaunch: {"+fields+"}}}")
		assert.Len(t, names, want, fields)
		assert.Contains(t, names, "D2s_v3")
		assert.Empty(t, notChecked)
	}

	older, err := instancetype.NewCatalog([]instancetype.Type{{Name: "Standard_D2s_v3"}})
	require.NoError(t, err)
	_, notChecked := viewOf(t, older, "{security: {trustedLaunch: {vtpm: true}}}")
	assert.Equal(t, []string{"spec.security.trustedLaunch"}, notChecked)
}

func TestAFieldThatNoRuleReadsIsNamed(t *testing.T) {
	_, notChecked := viewOf(t, catalogOf(t, d4s), "{tags: {a: b}, windows: {}, unset: null, security: {confidential: true}, kubelet: {podPidsLimit: 9, kubeReserved: {cpu: 1}}}")
	assert.Equal(t, []string{"spec.kubelet.kubeReserved", "spec.security.confidential", "spec.windows"}, notChecked)
}

func TestSizesThatTheProviderSinglesOut(t *testing.T) {
	catalog := catalogOf(t, sku("Standard_NV6ads_A10_v5", "GPUs=1", ""), sku("Standard_E64i_v3", "", ""), sku("Standard_E64is_v3", "", ""), sku("Standard_E64s_v3", "", ""))
	names, _ := viewOf(t, catalog, "{imageFamily: AzureLinux}")
	assert.Equal(t, []string{"E64s_v3", "NV6ads_A10_v5"}, names)
}

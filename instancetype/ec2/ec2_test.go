package ec2_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/ec2"
)

const m5Large = `{"InstanceTypes": [{
  "InstanceType": "m5.large", "Hypervisor": "nitro", "SupportedUsageClasses": ["on-demand", "spot"],
  "VCpuInfo": {"DefaultVCpus": 2}, "MemoryInfo": {"SizeInMiB": 8192},
  "ProcessorInfo": {"SupportedArchitectures": ["x86_64"]},
  "NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10}}]}`

// everything is an invented type with every trait.
const everything = `{"InstanceTypes": [{
  "InstanceType": "trn9g-flex.metal-2xl", "VCpuInfo": {"DefaultVCpus": 8}, "MemoryInfo": {"SizeInMiB": 16384},
  "ProcessorInfo": {"SupportedArchitectures": ["arm64"], "Manufacturer": "AWS", "SustainedClockSpeedInGhz": 2.3},
  "NetworkInfo": {"MaximumNetworkInterfaces": 10, "Ipv4AddressesPerInterface": 15, "DefaultNetworkCardIndex": 1,
    "EncryptionInTransitSupported": true, "EfaInfo": {"MaximumEfaInterfaces": 2},
    "NetworkCards": [{"NetworkCardIndex": 0, "MaximumNetworkInterfaces": 6, "BaselineBandwidthInGbps": 0.75},
                     {"NetworkCardIndex": 1, "MaximumNetworkInterfaces": 4, "BaselineBandwidthInGbps": 2.083}]},
  "EbsInfo": {"EbsOptimizedSupport": "default", "EbsOptimizedInfo": {"MaximumBandwidthInMbps": 4750}},
  "InstanceStorageInfo": {"NvmeSupport": "required", "TotalSizeInGB": 118},
  "GpuInfo": {"Gpus": [{"Name": "Radeon Pro V520", "Manufacturer": "AMD", "Count": 2, "MemoryInfo": {"SizeInMiB": 8192}}]},
  "NeuronInfo": {"NeuronDevices": [{"Name": "Trainium", "Count": 3, "CoreInfo": {"Count": 2}}]}}]}`

func offered(zone string) string {
	return fmt.Sprintf(`{"InstanceTypeOfferings": [{"InstanceType": "m5.large", "LocationType": "availability-zone", "Location": %q}]}`, zone)
}

func spot(zone, system, price string, day int) string {
	return fmt.Sprintf(`{"SpotPriceHistory": [{"InstanceType": "m5.large", "AvailabilityZone": %q, "ProductDescription": %q,
		"SpotPrice": %q, "Timestamp": "2026-01-%02dT00:00:00+00:00"}]}`, zone, system, price, day)
}

// listed returns a price list in which the attributes replace those of plain Linux.
func listed(region, price, attributes string) string {
	product, _ := json.Marshal(fmt.Sprintf(`{"product": {"attributes": {"instanceType": "m5.large", "regionCode": %q, "operatingSystem": "Linux", "tenancy": "Shared"%s}},
		"terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"unit": "Hrs", "pricePerUnit": {"USD": %q}}}}}}}`, region, attributes, price))
	return fmt.Sprintf(`{"PriceList": [%s]}`, product)
}

func read(options ec2.Options, replies ...string) (*instancetype.Catalog, error) {
	var readers []io.Reader
	for _, reply := range replies {
		readers = append(readers, strings.NewReader(reply))
	}
	return ec2.Read(options, readers...)
}

func readType(t *testing.T, options ec2.Options, replies ...string) instancetype.Type {
	t.Helper()
	catalog, err := read(options, replies...)
	require.NoError(t, err)
	require.Equal(t, 1, catalog.Len())
	return catalog.Types()[0]
}

func texts(list corev1.ResourceList) map[string]string {
	all := map[string]string{}
	for name, q := range list {
		all[string(name)] = q.String()
	}
	return all
}

func prices(t instancetype.Type) map[string]float64 {
	all := map[string]float64{}
	for _, o := range t.Offerings {
		all[o.Zone+" "+o.CapacityType] = o.Price
		if o.PriceUnknown {
			all[o.Zone+" "+o.CapacityType] = unknown
		}
	}
	return all
}

const unknown = -1

func ExampleRead() {
	catalog, err := ec2.Read(ec2.Options{}, strings.NewReader(m5Large))
	if err != nil {
		panic(err)
	}
	t, _ := catalog.Type("m5.large")
	fmt.Println(t.Allocatable.Cpu(), t.Allocatable.Memory(), t.Allocatable.Pods(), t.Allocatable.StorageEphemeral())
	// Output: 1930m 6903Mi 29 17Gi
}

func TestEveryTrait(t *testing.T) {
	got := readType(t, ec2.Options{Region: "eu-west-1"}, everything)
	want := map[string]string{
		"node.kubernetes.io/instance-type": "trn9g-flex.metal-2xl", "kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux", "topology.kubernetes.io/region": "eu-west-1",
	}
	for trait := range strings.FieldsSeq(`family=trn9g-flex size=metal-2xl category=trn generation=9 capability-flex=true hypervisor= cpu=8 memory=16384
		cpu-manufacturer=aws cpu-sustained-clock-speed-mhz=2300 encryption-in-transit-supported=true network-bandwidth=2833 ebs-bandwidth=4750
		local-nvme=118 gpu-name=radeon-pro-v520 gpu-manufacturer=amd gpu-count=2 gpu-memory=8192
		accelerator-name=trainium accelerator-manufacturer=aws accelerator-count=3`) {
		key, value, _ := strings.Cut(trait, "=")
		want["karpenter.k8s.aws/instance-"+key] = value
	}
	assert.Equal(t, want, got.Labels)
	assert.Equal(t, map[string]string{
		"cpu": "7910m", "memory": "14103Mi", "pods": "58", "ephemeral-storage": "17Gi", "amd.com/gpu": "2",
		"aws.amazon.com/neuron": "3", "aws.amazon.com/neuroncore": "6", "vpc.amazonaws.com/efa": "2",
	}, texts(got.Allocatable))
}

func TestOverheadOptions(t *testing.T) {
	memory := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{"memory": resource.MustParse(amount)}
	}
	for _, c := range []struct {
		options ec2.Options
		want    string
	}{
		{ec2.Options{MaxPods: 110}, "6903Mi 110 17Gi"},
		{ec2.Options{PodsPerCore: 5}, "6903Mi 10 17Gi"},
		{ec2.Options{ReservedENIs: 1}, "6903Mi 20 17Gi"},
		{ec2.Options{ReservedENIs: 3}, "6903Mi 0 17Gi"},
		{ec2.Options{VMMemoryOverhead: new(float64), RootVolume: resource.MustParse("100Gi")}, "7518Mi 29 89Gi"},
		{ec2.Options{KubeReserved: memory("1000Mi"), SystemReserved: memory("77Mi"), EvictionHard: memory("500Mi")}, "6000Mi 29 17Gi"},
		{ec2.Options{EvictionHard: corev1.ResourceList{"memory.available": resource.MustParse("200Mi"), "nodefs.available": resource.MustParse("4Gi")}}, "6803Mi 29 15Gi"},
		{ec2.Options{EvictionHardPercent: map[corev1.ResourceName]float64{"memory": 100, "nodefs.available": 25}}, "7003Mi 29 14Gi"},
		{ec2.Options{InstanceStoreRAID0: true}, "6903Mi 29 17Gi"},
		{ec2.Options{SystemReserved: memory("1e999999999")}, "0 29 17Gi"},
	} {
		left := readType(t, c.options, m5Large).Allocatable
		assert.Equal(t, c.want, fmt.Sprint(left.Memory(), left.Pods(), left.StorageEphemeral()))
	}
}

func TestOfferingsInAnyOrderOfPages(t *testing.T) {
	pages := []string{
		m5Large, offered("us-west-2a"), offered("us-west-2b"), offered("us-west-2-lax-1a"), offered("eu-west-1a"),
		spot("us-west-2a", "Linux/UNIX", "0.05", 1), spot("us-west-2a", "Linux/UNIX", "0.04", 2), spot("us-west-2a", "Windows", "0.2", 3),
		spot("us-west-2b", "Linux/UNIX (Amazon VPC)", "0.03", 1),
		listed("us-west-2", "0.096", ""), listed("us-west-2-lax-1", "0.115", ""), listed("eu-west-1", "0.0000", ""),
		listed("us-west-2", "1", `,"operatingSystem": "RHEL"`), listed("us-west-2", "2", `,"tenancy": "Dedicated"`), listed("us-west-2", "3", `,"preInstalledSw": "SQL Web"`),
		listed("us-west-2", "4", `,"capacitystatus": "UnusedCapacityReservation"`), listed("us-west-2", "5", `,"marketoption": "CapacityBlock"`),
	}
	want := map[string]float64{
		"us-west-2a on-demand": 0.096, "us-west-2a spot": 0.04, "us-west-2b on-demand": 0.096, "us-west-2b spot": 0.03,
		"us-west-2-lax-1a on-demand": 0.115, "us-west-2-lax-1a spot": unknown, "eu-west-1a on-demand": unknown, "eu-west-1a spot": unknown,
	}
	assert.Equal(t, want, prices(readType(t, ec2.Options{}, pages...)))
	slices.Reverse(pages)
	assert.Equal(t, want, prices(readType(t, ec2.Options{}, strings.Join(pages, "\r\n"))))
	assert.Len(t, readType(t, ec2.Options{Region: "eu-west-1"}, pages...).Offerings, 2)
}

func TestASpotPriceAddsNoZoneToTheOfferings(t *testing.T) {
	elsewhere := spot("b", "Linux/UNIX", "0.04", 1)
	assert.Equal(t, []string{"a on-demand"}, onSale(readType(t, ec2.Options{}, m5Large, offered("a"), elsewhere)))
	assert.Equal(t, []string{"b on-demand", "b spot"}, onSale(readType(t, ec2.Options{}, m5Large, elsewhere)))
}

func TestWithoutZones(t *testing.T) {
	replies := []string{m5Large, listed("us-east-1", "0.096", ""), listed("eu-west-1", "0.107", "")}
	assert.Equal(t, map[string]float64{" on-demand": 0.107, " spot": unknown}, prices(readType(t, ec2.Options{Region: "eu-west-1"}, replies...)))
	_, err := read(ec2.Options{}, replies...)
	require.ErrorContains(t, err, "m5.large: the on-demand price is both 0.096 and 0.107")
	assert.Empty(t, readType(t, ec2.Options{}, everything, offered("us-east-1a")).Offerings, "the offerings do not list it")
}

func onSale(t instancetype.Type) (offerings []string) {
	for _, o := range t.Offerings {
		if o.Available {
			offerings = append(offerings, strings.TrimSpace(o.Zone+" "+o.CapacityType+" "+o.ReservationID))
		}
	}
	return offerings
}

func TestUnpricedIsUnavailableOnceSuchPricesAreRead(t *testing.T) {
	replies := []string{m5Large, offered("a"), offered("b")}
	assert.Len(t, onSale(readType(t, ec2.Options{}, replies...)), 4)
	replies = append(replies, spot("a", "Linux/UNIX", "0.04", 1))
	assert.Equal(t, []string{"a on-demand", "a spot", "b on-demand"}, onSale(readType(t, ec2.Options{}, replies...)))
	replies = append(replies, listed("b", "0.1", ""))
	assert.Equal(t, []string{"a spot", "b on-demand"}, onSale(readType(t, ec2.Options{}, replies...)))
}

func TestOnePageOfSeveralIsRefused(t *testing.T) {
	first := func(page string) string { return strings.Replace(page, "{", `{"NextToken": "x", `, 1) }
	_, err := read(ec2.Options{}, first(m5Large), offered("a"))
	require.ErrorContains(t, err, "InstanceTypes has a NextToken, so it is one page of several")
	_, err = read(ec2.Options{}, m5Large, first(offered("a")), first(offered("b")))
	require.ErrorContains(t, err, "InstanceTypeOfferings has a NextToken")
	assert.Len(t, readType(t, ec2.Options{}, m5Large, offered("b"), first(offered("a"))).Offerings, 4)
}

const reservations = `{"AvailabilityZones": [{"ZoneName": "a", "ZoneId": "use1-az6"}]}
{"CapacityReservations": [
  {"CapacityReservationId": "cr-1", "InstanceType": "m5.large", "AvailabilityZone": "a", "State": "active", "AvailableInstanceCount": 2},
  {"CapacityReservationId": "cr-2", "InstanceType": "m5.large", "AvailabilityZone": "a", "State": "active", "AvailableInstanceCount": 1},
  {"CapacityReservationId": "cr-3", "InstanceType": "m5.large", "AvailabilityZone": "a", "State": "cancelled"}]}`

func TestZoneIDsAndReservations(t *testing.T) {
	got := readType(t, ec2.Options{}, m5Large, offered("a"), listed("a", "0.5", ""), reservations)
	assert.Equal(t, []string{"a on-demand", "a spot", "a reserved cr-1", "a reserved cr-2"}, onSale(got))
	assert.Equal(t, instancetype.Offering{
		Zone: "a", ZoneID: "use1-az6", CapacityType: instancetype.Reserved, Price: 5e-8, Available: true,
		ReservationID: "cr-1", ReservationType: "default", ReservationCapacity: 2,
	}, got.Offerings[2])
}

func TestMacsAreLeftOut(t *testing.T) {
	assert.Equal(t, "m5.large", readType(t, ec2.Options{}, m5Large, strings.Replace(everything, "arm64", "arm64_mac", 1)).Name)
}

func TestErrors(t *testing.T) {
	for reply, want := range map[string]string{
		"INSTANCETYPES True": "reply 2: line 1: not valid JSON",
		`["m5.large"]`:       "without --query",
		`{"InstanceTypes": [{"InstanceType": "m5.large"}]}`:             "InstanceTypes[0]: needs InstanceType, VCpuInfo",
		strings.Replace(m5Large, "8192", `"8 GiB"`, 1):                  "MemoryInfo.SizeInMiB: must be a whole number",
		strings.Replace(offered("a"), "availability-zone", "region", 1): "--location-type availability-zone",
		spot("a", "Linux/UNIX", "-1", 1):                                `SpotPriceHistory[0]: SpotPrice: "-1" is not a price`,
		listed("a", "1e999", ""):                                        `PriceList[0]: terms.OnDemand: "1e999" is not a price`,
	} {
		_, err := read(ec2.Options{}, m5Large, reply)
		require.ErrorContains(t, err, want)
	}
	_, err := read(ec2.Options{}, offered("a"))
	require.ErrorContains(t, err, "describe-instance-types")
	_, err = ec2.Read(ec2.Options{}, (*os.File)(nil))
	require.ErrorContains(t, err, "reply 1")
	percent, notANumber := 7.5, math.NaN()
	for _, options := range []ec2.Options{
		{VMMemoryOverhead: &percent}, {VMMemoryOverhead: &notANumber}, {MaxPods: -1}, {KubeReserved: corev1.ResourceList{"cpu": resource.MustParse("-1")}},
	} {
		_, err := read(options, m5Large)
		assert.ErrorContains(t, err, "must")
	}
}

func TestRealRepliesAgreeWithKarpenter(t *testing.T) {
	const data = "../../../shared/data/"
	published, err := os.ReadFile(data + "ec2-catalog.json")
	if err != nil {
		t.Skip("the real replies are not here:", err)
	}
	karpenter, err := instancetype.Read(bytes.NewReader(published))
	require.NoError(t, err)
	files, err := filepath.Glob(data + "aws-cli/*.json")
	require.NoError(t, err)
	replies := []string{m5Large, offered("us-east-1f")} // the saved offerings are of another region than the spot prices
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		replies = append(replies, string(text))
	}
	catalog, err := read(ec2.Options{}, replies...)
	require.NoError(t, err)

	compared := 0
	for _, got := range catalog.Types() {
		want, ok := karpenter.Type(got.Name)
		if !ok {
			continue
		}
		compared++
		// No reply tells the number of branch interfaces.
		delete(want.Capacity, "vpc.amazonaws.com/pod-eni")
		delete(want.Allocatable, "vpc.amazonaws.com/pod-eni")
		assert.Equal(t, texts(want.Capacity), texts(got.Capacity), got.Name)
		assert.Equal(t, texts(want.Allocatable), texts(got.Allocatable), got.Name)
		assert.Subset(t, want.Labels, got.Labels, got.Name)
	}
	t.Log(compared, "types compared")
	assert.Greater(t, compared, 20)
	m5, _ := catalog.Type("m5.large")
	assert.Subset(t, prices(m5), map[string]float64{"us-east-1f on-demand": 0.096, "us-east-1f spot": 0.0437})
}

func FuzzRead(f *testing.F) {
	f.Add(everything + m5Large + offered("a") + spot("a", "Linux/UNIX", "1", 1) + listed("a", "2", "") + reservations)
	f.Fuzz(func(t *testing.T, text string) {
		catalog, err := read(ec2.Options{}, text)
		if err != nil {
			return
		}
		for _, got := range catalog.Types() {
			for name, left := range got.Allocatable {
				assert.LessOrEqual(t, left.Cmp(got.Capacity[name]), 0)
			}
			for _, o := range got.Offerings {
				assert.True(t, o.PriceUnknown || o.Price > 0 || o.ReservationID != "")
			}
		}
	})
}

package shopping

import (
	"fmt"
	"math/rand"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/ec2"
)

// Zones are those of [Catalog].
var Zones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

// category is a line of invented families, one for each generation and suffix.
type category struct {
	name                  string
	gibibytesPerCore      int
	firstGeneration, gpus int
	suffixes              string
}

var categories = []category{
	{"c", 2, 4, 0, "i id in a ad g gd gn"},
	{"m", 4, 4, 0, "i id in a ad g gd gn"},
	{"r", 8, 4, 0, "i id in a ad g gd gn"},
	{"t", 4, 7, 0, "i g"},
	{"i", 8, 6, 0, "id ad gd"},
	{"x", 16, 6, 0, "i id g"},
	{"g", 4, 6, 1, "id ad"},
	{"p", 8, 8, 8, "id"},
}

// Catalog returns invented types, like those of an EC2 region in number, labels, sizes and prices:
// some 1,400, with some 7,500 offerings in three zones. It is always the same.
func Catalog(t require.TestingT) *instancetype.Catalog {
	r := rand.New(rand.NewSource(1))
	var descriptions []string
	offerings := map[string][]instancetype.Offering{}
	for _, c := range categories {
		for generation := c.firstGeneration; generation <= 8; generation++ {
			for suffix := range strings.FieldsSeq(c.suffixes) {
				perCore := c.pricePerCore(suffix) * (0.9 + 0.2*r.Float64())
				for _, cores := range []int{1, 2, 4, 8, 16, 32, 48, 64, 96, 192} {
					if cores == 1 && suffix[0] != 'g' || cores == 192 && generation < 6 {
						continue
					}
					name := fmt.Sprintf("%s%d%s.%s", c.name, generation, suffix, sizeName(cores))
					descriptions = append(descriptions, c.describe(name, suffix, cores))
					offerings[name] = drawOfferings(r, perCore*float64(cores))
				}
			}
		}
	}
	catalog, err := ec2.Read(ec2.Options{}, strings.NewReader(`{"InstanceTypes": [`+strings.Join(descriptions, ",")+`]}`))
	require.NoError(t, err)
	catalog, err = catalog.WithOfferings(offerings)
	require.NoError(t, err)
	return catalog
}

func sizeName(cores int) string {
	if cores <= 4 {
		return []string{"medium", "large", "xlarge"}[cores/2]
	}
	return fmt.Sprint(cores/4, "xlarge")
}

// pricePerCore is lower on AMD (a) and Arm (g), and higher with disks (d) or more bandwidth (n).
func (c category) pricePerCore(suffix string) float64 {
	price := 0.035 + 0.0035*float64(c.gibibytesPerCore) + 0.08*float64(c.gpus)
	factors := map[rune]float64{'i': 1, 'a': 0.9, 'g': 0.8, 'd': 1.2, 'n': 1.3}
	for _, letter := range suffix {
		price *= factors[letter]
	}
	return price
}

// describe returns an item of describe-instance-types.
func (c category) describe(name, suffix string, cores int) string {
	architecture, maker := "x86_64", map[byte]string{'i': "Intel", 'a': "AMD", 'g': "AWS"}[suffix[0]]
	if maker == "AWS" {
		architecture = "arm64"
	}
	text := fmt.Sprintf(`{"InstanceType": %q, "Hypervisor": "nitro", "VCpuInfo": {"DefaultVCpus": %d}, "MemoryInfo": {"SizeInMiB": %d},
		"ProcessorInfo": {"SupportedArchitectures": [%q], "Manufacturer": %q, "SustainedClockSpeedInGhz": 3.1},
		"EbsInfo": {"EbsOptimizedSupport": "default", "EbsOptimizedInfo": {"MaximumBandwidthInMbps": %d}},
		"NetworkInfo": {"Ipv4AddressesPerInterface": %d, "EncryptionInTransitSupported": %t, "NetworkCards": [{"MaximumNetworkInterfaces": %d, "BaselineBandwidthInGbps": %v}]}`,
		name, cores, cores*c.gibibytesPerCore*1024, architecture, maker, 4750+cores*150, min(6+2*cores, 50), strings.Contains(suffix, "n"), min(3+cores/4, 15), 0.375*float64(cores))
	if strings.Contains(suffix, "d") {
		text += fmt.Sprintf(`, "InstanceStorageInfo": {"NvmeSupport": "required", "TotalSizeInGB": %d}`, 59*cores)
	}
	if c.gpus > 0 {
		text += fmt.Sprintf(`, "GpuInfo": {"Gpus": [{"Name": "%s100", "Manufacturer": "NVIDIA", "Count": %d, "MemoryInfo": {"SizeInMiB": 24576}}]}`, c.name, c.gpus*(1+cores/48))
	}
	return text + "}"
}

func drawOfferings(r *rand.Rand, price float64) (offerings []instancetype.Offering) {
	for _, zone := range Zones {
		if r.Float64() < 0.9 {
			offerings = append(offerings,
				instancetype.Offering{Zone: zone, CapacityType: instancetype.OnDemand, Price: price, Available: true},
				instancetype.Offering{Zone: zone, CapacityType: instancetype.Spot, Price: price * (0.25 + 0.4*r.Float64()), Available: r.Float64() < 0.9})
		}
	}
	return offerings
}

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fake makes a shell script the only program on the PATH. It answers by the cases, which match all
// its arguments, and fails on any other.
func fake(t *testing.T, program, cases string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the fake programs are shell scripts")
	}
	folder := t.TempDir()
	script := "#!/bin/sh\ncase \"$*\" in\n" + cases + "\n*) echo \"Access\n denied\" >&2; exit 254;;\nesac\n"
	require.NoError(t, os.WriteFile(filepath.Join(folder, program), []byte(script), 0o700))
	t.Setenv("PATH", folder)
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
}

func answer(arguments, text string) string {
	return `"` + strings.NewReplacer("*", `"*"`, "$", `\$`).Replace(arguments) + ` --output json") echo '` + text + "';;\n"
}

func listing(t *testing.T, converted string, flags ...string) string {
	t.Helper()
	stdout, stderr, code := catalog(converted, append([]string{"list", "-"}, flags...)...)
	require.Zero(t, code, stderr)
	return strings.Join(strings.Fields(stdout), " ")
}

var awsTypes = answer("ec2 describe-instance-types --region eu-west-1*", m5Large) +
	answer("ec2 describe-instance-type-offerings --region eu-west-1 --location-type availability-zone*",
		`{"InstanceTypeOfferings": [{"InstanceType": "m5.large", "LocationType": "availability-zone", "Location": "eu-west-1a"}]}`)

func TestAWSInOneStep(t *testing.T) {
	fake(t, "aws", awsTypes+
		answer("ec2 describe-availability-zones --region eu-west-1 --profile=work", `{"AvailabilityZones": [{"ZoneName": "eu-west-1a", "ZoneId": "euw1-az2"}]}`)+
		answer("ec2 describe-capacity-reservations *", `{"CapacityReservations": []}`)+
		answer("ec2 describe-spot-price-history --region eu-west-1 --product-descriptions Linux/UNIX --start-time 2*Z --profile=work",
			`{"SpotPriceHistory": [{"InstanceType": "m5.large", "AvailabilityZone": "eu-west-1a", "ProductDescription": "Linux/UNIX", "SpotPrice": "0.04"}]}`)+
		answer("pricing get-products --region us-east-1 --service-code AmazonEC2 --filters Type=TERM_MATCH,Field=regionCode,Value=eu-west-1 *",
			`{"PriceList": [{"product": {"attributes": {"instanceType": "m5.large", "regionCode": "eu-west-1", "operatingSystem": "Linux", "tenancy": "Shared"}},
			"terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"unit": "Hrs", "pricePerUnit": {"USD": "0.107"}}}}}}}]}`))
	converted, stderr, code := catalog("", "aws", "-region", "eu-west-1", "-profile", "work")
	require.Zero(t, code, stderr)
	assert.NotContains(t, stderr, "warning")
	assert.Contains(t, listing(t, converted, "-l", "topology.k8s.aws/zone-id=euw1-az2"), "m5.large 1930m 6903Mi 29 0.0400/h spot eu-west-1a")
	assert.Contains(t, listing(t, converted, "-l", "karpenter.sh/capacity-type=on-demand"), "0.1070/h")
}

func TestAWSWithoutPermissionForPrices(t *testing.T) {
	fake(t, "aws", awsTypes)
	t.Setenv("AWS_REGION", "eu-west-1")
	converted, stderr, code := catalog("", "aws")
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "warning: the catalog has no on-demand prices, as aws pricing get-products failed: Access denied")
	assert.Contains(t, listing(t, converted), "price unknown")
}

func TestAZInOneStep(t *testing.T) {
	price := func(name, price, next string) string {
		return `{"NextPageLink": ` + next + `, "Items": [{"armSkuName": "Standard_D4s_v5", "armRegionName": "eastus", "type": "Consumption",
			"serviceName": "Virtual Machines", "skuName": "` + name + `", "retailPrice": ` + price + `}]}`
	}
	sizes := answer("vm list-skus --location eastus --resource-type virtualMachines", d4s)
	firstPage := answer("rest * and armRegionName eq 'eastus' $skip=0", price("D4s v5", "0.192", `"next"`))
	fake(t, "az", sizes+firstPage+answer("rest * $skip=1", price("D4s v5 Spot", "0.03", "null")))
	converted, stderr, code := catalog("", "az", "-region", "EastUS")
	require.Zero(t, code, stderr)
	assert.Contains(t, listing(t, converted), "250 0.0300/h spot")
	assert.Contains(t, listing(t, converted, "-l", "kubernetes.azure.com/priority=regular"), "0.1920/h")

	fake(t, "az", sizes+firstPage)
	converted, stderr, code = catalog("", "az", "-region", "eastus")
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "warning: the catalog has no prices, as az rest failed")
	assert.Contains(t, listing(t, converted), "price unknown", "half of the pages is no price list")
}

func TestCloudErrors(t *testing.T) {
	fake(t, "aws", answer("ec2 describe-instance-type* --region us-west-1*", "INSTANCETYPES"))
	for want, args := range map[string][]string{
		"name a region, as in -region eu-west-1":                  {"aws"},
		"name a region, as in -region westeurope":                 {"az", "-region", "a' or 1"},
		`reads no file, but was given "types.json"`:               {"aws", "types.json"},
		"aws ec2 describe-instance-types failed: Access denied":   {"aws", "-region", "eu-west-1"},
		"aws ec2 describe-instance-types: line 1: not valid JSON": {"aws", "-region", "us-west-1"},
		"cannot run az": {"az", "-region", "eastus"},
	} {
		stdout, stderr, code := catalog("", args...)
		assert.Equal(t, 2, code, want)
		assert.Contains(t, stderr, want)
		assert.Empty(t, stdout)
	}
}

func TestAWSRepliesThatHoldNothing(t *testing.T) {
	spot := answer("ec2 describe-spot-price-history *", `{"SpotPriceHistory": [{"InstanceType": "m5.large", "AvailabilityZone": "eu-west-1b", "ProductDescription": "Linux/UNIX", "SpotPrice": "0.04"}]}`)
	for want, cases := range map[string]string{
		"warning: the catalog has no on-demand prices, as aws pricing get-products listed nothing":           answer("pricing get-products *", "{\n \"PriceList\": [\n ],\n \"FormatVersion\": \"aws_v1\"}"),
		"warning: the catalog has no zone IDs, as aws ec2 describe-availability-zones printed nothing":       answer("ec2 describe-availability-zones *", ""),
		"warning: zones are guessed from spot prices, as aws ec2 describe-instance-type-offerings listed no": answer("ec2 describe-instance-type-offerings *", `{"InstanceTypeOfferings": []}`),
		"1 type; 1 without an on-demand price, 0 without a spot price":                                       answer("ec2 describe-instance-type-offerings *", `{"InstanceTypeOfferings": []}`),
	} {
		fake(t, "aws", cases+spot+awsTypes)
		_, stderr, code := catalog("", "aws", "-region", "eu-west-1")
		assert.Zero(t, code, stderr)
		assert.Contains(t, stderr, want)
	}
}

func TestAZPagesThatEndOddly(t *testing.T) {
	sizes := answer("vm list-skus *", d4s)
	fake(t, "az", sizes+answer("rest * $skip=0", `{"Items": []}`))
	_, stderr, code := catalog("", "az", "-region", "eastus")
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "warning: the catalog has no prices, as az rest listed nothing")

	last := `{"Items": [{"armSkuName": "Standard_D4s_v5", "armRegionName": "eastus", "type": "Consumption", "serviceName": "Virtual Machines", "skuName": "D4s v5", "retailPrice": 0.192}]}`
	other := strings.TrimSuffix(strings.TrimPrefix(strings.Replace(last, "D4s_v5", "D8s_v5", 1), `{"Items": [`), "]}")
	fake(t, "az", sizes+answer("rest * $skip=0", `{"Items": [`+strings.Repeat(other+",", 99)+other+`]}`)+answer("rest * $skip=100", last))
	converted, stderr, code := catalog("", "az", "-region", "eastus")
	require.Zero(t, code, stderr)
	assert.Contains(t, listing(t, converted), "0.1920/h", "a full page without a link is not the last")
}

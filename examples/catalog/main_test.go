package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const sampleCatalog = "../explain/catalog.json"

const m5Large = `{"InstanceTypes": [{"InstanceType": "m5.large",
	"VCpuInfo": {"DefaultVCpus": 2}, "MemoryInfo": {"SizeInMiB": 8192}, "ProcessorInfo": {"SupportedArchitectures": ["x86_64"]},
	"NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10}}]}`

const d4s = `[{"resourceType": "virtualMachines", "name": "Standard_D4s_v5", "locationInfo": [{"location": "eastus", "zones": ["1"]}], "capabilities": [
	{"name": "vCPUs", "value": "4"}, {"name": "MemoryGB", "value": "16"}, {"name": "CpuArchitectureType", "value": "x64"}, {"name": "LowPriorityCapable", "value": "True"}]}]`

func catalog(stdin string, args ...string) (stdout, stderr string, exitCode int) {
	var out, err strings.Builder
	exitCode = run(args, streams{strings.NewReader(stdin), &out, &err})
	return out.String(), err.String(), exitCode
}

func TestConvertedCatalogsCanBeListed(t *testing.T) {
	for _, c := range []struct {
		args        []string
		input, want string
	}{
		{[]string{"ec2", "-", "-max-pods", "110", "-system-reserved", "cpu=30m, memory=3Mi"}, m5Large, "m5.large 1900m 6900Mi 110 price unknown"},
		{[]string{"ec2", "-", "-eviction-hard", "memory.available=100%, nodefs.available=1Gi"}, m5Large, "m5.large 1930m 7003Mi 29"},
		{[]string{"azure", "-", "-max-pods", "30", "-vm-memory-overhead", "0"}, d4s, "Standard_D4s_v5 3860m 12972Mi 30 price unknown on-demand 0"},
		{[]string{"kwok", "-"}, `[{"name": "tiny", "operatingSystems": ["linux"], "resources": {"cpu": "1", "memory": "1Gi"}, "offerings": [{"Price": 0.5}]}]`,
			"tiny 900m 1014Mi 110 0.5000/h - -"},
		{[]string{"nodes", "-"}, "apiVersion: v1\nkind: Node\nmetadata: {name: a, labels: {node.kubernetes.io/instance-type: cx22}}\nstatus: {capacity: {cpu: 2, memory: 4Gi, pods: 9}}",
			"cx22 2 4Gi 9 price unknown on-demand -"},
	} {
		fromPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.input)
		require.NoError(t, err)
		converted, stderr, code := catalog(fromPowerShell, c.args...)
		require.Zero(t, code, stderr)
		assert.Contains(t, stderr, "1 type;")
		assert.Contains(t, listing(t, converted), c.want)
	}
}

func listedTypes(listing string) (names []string) {
	for _, row := range strings.Split(strings.TrimSpace(listing), "\n")[2:] {
		names = append(names, strings.Fields(row)[0])
	}
	return names
}

func TestListIsCheapestFirst(t *testing.T) {
	listing, stderr, _ := catalog("", "list", "-pool", "../explain/sample/cluster.yaml", sampleCatalog)
	require.Empty(t, stderr)
	assert.Equal(t, []string{"t3.large", "c5.large", "m5.large", "t3.xlarge", "c5.xlarge", "m5.xlarge"}, listedTypes(listing))

	listing, _, _ = catalog("", "list", "-l", "kubernetes.io/arch=arm64,karpenter.sh/capacity-type=on-demand", "-requests", "cpu=4", sampleCatalog)
	assert.Equal(t, []string{"m6g.2xlarge", "m6g.4xlarge"}, listedTypes(listing))
	assert.Contains(t, listing, "0.3080/h")

	listing, _, _ = catalog("", "list", "-l", "kubernetes.io/arch=arm", sampleCatalog)
	assert.Contains(t, listing, "Why: no type is left that has kubernetes.io/arch=arm; they have amd64, arm64.")
}

func TestAPoolIsListedThroughItsClass(t *testing.T) {
	stdout, stderr, _ := catalog(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: dense}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: dense}
      requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}]
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: dense}, spec: {amiFamily: AL2023, kubelet: {maxPods: 110}}}
`, "list", "-pool", "-", sampleCatalog)
	require.Empty(t, stderr)
	assert.Contains(t, strings.Join(strings.Fields(stdout), " "), "m5.large 1930m 6903Mi 110")
}

func TestErrors(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken.json")
	require.NoError(t, os.WriteFile(broken, []byte(`{"version": 7}`), 0o600))
	for want, args := range map[string][]string{
		"must be aws, az, ec2, azure, kwok, nodes or list": nil,
		"name a file":                              {"ec2"},
		"name only one file":                       {"kwok", "a", "b"},
		"broken.json: this is no reply":            {"ec2", broken},
		`broken.json: version: catalog format "7"`: {"list", broken},
		"holds no instance type":                   {"nodes", "../explain/sample/cluster.yaml"},
		"holds no NodePool":                        {"list", "-pool", "../explain/sample/taints.yaml", sampleCatalog},
		"-l: ":                                     {"list", "-l", "a in", sampleCatalog},
		"must be NAME=AMOUNT":                      {"list", "-requests", "cpu", sampleCatalog},
	} {
		stdout, stderr, code := catalog("", args...)
		assert.Equal(t, 2, code, want)
		assert.Contains(t, stderr, want)
		assert.Empty(t, stdout)
	}
}

func TestHelp(t *testing.T) {
	stdout, _, code := catalog("", "ec2", "-h")
	assert.Zero(t, code)
	assert.Contains(t, stdout, "-max-pods")
}

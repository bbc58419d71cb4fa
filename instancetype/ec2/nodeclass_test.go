package ec2_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/ec2"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/reason"
)

func ExampleForNodeClass() {
	catalog, err := ec2.Read(ec2.Options{}, strings.NewReader(m5Large))
	if err != nil {
		log.Fatal(err)
	}
	class := new(unstructured.Unstructured)
	err = yaml.Unmarshal([]byte(`
kind: EC2NodeClass
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
  kubelet: {maxPods: 110}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}]`), class)
	if err != nil {
		log.Fatal(err)
	}
	view, notChecked, err := ec2.ForNodeClass(catalog, class)
	t, _ := view.Type("m5.large")
	fmt.Println(t.Allocatable.Memory(), t.Allocatable.Pods(), t.Allocatable.StorageEphemeral(), notChecked, err)
	// Output: 6903Mi 110 179Gi [] <nil>
}

// class takes the fields of an EC2NodeClass, in YAML's flow style.
func class(t require.TestingT, fields string) *unstructured.Unstructured {
	object := new(unstructured.Unstructured)
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &object.Object))
	object.SetName("default")
	return object
}

func catalogOf(t *testing.T, replies ...string) *instancetype.Catalog {
	t.Helper()
	catalog, err := read(ec2.Options{}, replies...)
	require.NoError(t, err)
	return catalog
}

// inFormat1 drops the traits.
func inFormat1(t *testing.T, catalog *instancetype.Catalog) *instancetype.Catalog {
	t.Helper()
	types := catalog.Types()
	for i := range types {
		types[i].Traits = nil
	}
	return pt.Catalog(t, types)
}

func viewOf(t *testing.T, catalog *instancetype.Catalog, fields string) (instancetype.Type, []reason.Reason) {
	t.Helper()
	view, notChecked, err := ec2.ForNodeClass(catalog, class(t, fields))
	require.NoError(t, err, fields)
	return view.Types()[0], notChecked
}

func TestClassesShapeNodes(t *testing.T) {
	const two = `blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 10Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 100Gi}}]`
	catalog := catalogOf(t, m5Large)
	for fields, want := range map[string]string{
		`spec: {amiFamily: AL2023}`:                                                                  "1930m 6903Mi 29 17Gi",
		`spec: {amiFamily: AL2, kubelet: {maxPods: 110, podsPerCore: 20}}`:                           "1930m 6903Mi 40 17Gi",
		`spec: {amiFamily: Bottlerocket, kubelet: {maxPods: 110, podsPerCore: 20}}`:                  "1930m 6012Mi 110 17Gi",
		`spec: {amiSelectorTerms: [{id: a}, {alias: windows2022@latest}]}`:                           "1930m 6012Mi 110 44Gi",
		`spec: {amiFamily: AL2023, ` + two + `}`:                                                     "1930m 6903Mi 29 8Gi",
		`spec: {amiFamily: Bottlerocket, ` + two + `}`:                                               "1930m 6903Mi 29 89Gi",
		`spec: {amiFamily: Custom, ` + two + `}`:                                                     "1930m 6903Mi 29 89Gi",
		`spec: {amiFamily: AL2, blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 30Gi}}]}`: "1930m 6903Mi 29 26Gi",
		`spec: {kubelet: {kubeReserved: {cpu: 1}, systemReserved: {memory: 903Mi}}}`:                 "1 6000Mi 29 17Gi",
		`spec: {kubelet: {evictionHard: {memory.available: 50%, nodefs.available: 100%}}}`:           "1930m 3291648Ki 29 19Gi",
		`spec: {kubelet: {evictionHard: {memory.available: 1003Mi, imagefs.available: 50%}}}`:        "1930m 6000Mi 29 17Gi",
		`spec: {kubelet: {evictionSoft: {memory.available: 1Gi}}, instanceStorePolicy: RAID0}`:       "1930m 6903Mi 29 17Gi",
		`kind: NodeClass`: "1930m 6903Mi 29 71Gi",
		`kind: NodeClass, spec: {ephemeralStorage: {size: 160Gi}}`: "1930m 6903Mi 29 143Gi",
	} {
		for _, from := range []*instancetype.Catalog{catalog, inFormat1(t, catalog)} {
			got, notChecked := viewOf(t, from, fields)
			left := got.Allocatable
			assert.Equal(t, want, fmt.Sprint(left.Cpu(), left.Memory(), left.Pods(), left.StorageEphemeral()), fields)
			assert.Empty(t, notChecked, fields)
		}
	}
}

func TestAClassReplacesTheOptionsThatItHas(t *testing.T) {
	catalog, err := read(ec2.Options{MaxPods: 110, SystemReserved: pt.Amounts("cpu=1"), ReservedENIs: 1}, m5Large)
	require.NoError(t, err)
	got, _ := viewOf(t, catalog, `spec: {}`)
	assert.Equal(t, "1930m 6903Mi 20", fmt.Sprint(got.Allocatable.Cpu(), got.Allocatable.Memory(), got.Allocatable.Pods()))

	catalog, err = read(ec2.Options{MaxPods: 110}, m5Large)
	require.NoError(t, err)
	got, _ = viewOf(t, inFormat1(t, catalog), `spec: {}`)
	assert.Equal(t, "6903Mi 29", fmt.Sprint(got.Allocatable.Memory(), got.Allocatable.Pods()), "the reserve tells the interfaces")
}

func TestInstanceStoreAndInterfaces(t *testing.T) {
	catalog := catalogOf(t, everything)
	for _, fields := range []string{`spec: {instanceStorePolicy: RAID0}`, `kind: NodeClass`} {
		for _, from := range []*instancetype.Catalog{catalog, inFormat1(t, catalog)} {
			got, _ := viewOf(t, from, fields)
			assert.Equal(t, int64(118e9), got.Capacity.StorageEphemeral().Value(), fields)
		}
	}
	got, _ := viewOf(t, catalog, `spec: {networkInterfaces: [{interfaceType: interface}, {deviceIndex: 1, interfaceType: efa-only}]}`)
	assert.Subset(t, texts(got.Allocatable), map[string]string{"pods": "44", "memory": "14257Mi", "vpc.amazonaws.com/efa": "1"})
}

func TestLabelsOfWindowsAndAutoMode(t *testing.T) {
	windows, _ := viewOf(t, catalogOf(t, m5Large), `spec: {amiFamily: Windows2025}`)
	assert.Subset(t, windows.Labels, map[string]string{corev1.LabelOSStable: "windows", corev1.LabelWindowsBuild: "10.0.26100"})
	assert.Equal(t, "9", texts(windows.Allocatable)["vpc.amazonaws.com/PrivateIPv4Address"])

	auto, _ := viewOf(t, catalogOf(t, m5Large), `kind: NodeClass`)
	assert.Subset(t, auto.Labels, map[string]string{"eks.amazonaws.com/instance-category": "m", "eks.amazonaws.com/compute-type": "auto"})
	assert.NotContains(t, auto.Labels, "karpenter.k8s.aws/instance-category")
}

func TestWhatAClassCannotLaunch(t *testing.T) {
	a1, small := strings.Replace(m5Large, "m5", "a1", 1), strings.Replace(m5Large, "m5.large", "t3.small", 1)
	enclaves := strings.Replace(m5Large, `"Hypervisor"`, `"NitroEnclavesSupport": "supported", "Hypervisor"`, 1)
	const efa = `{networkCardIndex: 1, deviceIndex: 3, interfaceType: efa-only}`
	const amd64Image = `status: {amis: [{requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]}`
	assert.Empty(t, onSale(readType(t, ec2.Options{}, a1)))
	for _, c := range []struct {
		reply, fields string
		want          bool
	}{
		{a1, `spec: {amiFamily: AL2023}`, false},
		{a1, `spec: {amiFamily: AL2}`, true},
		{everything, `spec: {amiFamily: Windows2022}`, false},
		{small, `kind: NodeClass`, false},
		{m5Large, `spec: {enclaveOptions: {enabled: true}}`, false},
		{enclaves, `spec: {enclaveOptions: {enabled: true}}`, true},
		{m5Large, `spec: {cpuOptions: {nestedVirtualization: enabled}}`, false},
		{m5Large, `spec: {connectionTracking: {}}`, true},
		{everything, `spec: {connectionTracking: {}}`, false},
		{everything, `spec: {networkInterfaces: [` + efa + `]}`, true},
		{everything, `spec: {networkInterfaces: [` + efa + `,` + efa + `,` + efa + `]}`, false},
		{everything, `spec: {networkInterfaces: [{networkCardIndex: 1, deviceIndex: 4}]}`, false},
		{everything, `spec: {networkInterfaces: [{networkCardIndex: 2}]}`, false},
		{m5Large, amd64Image, true},
		{everything, amd64Image, false},
	} {
		got, notChecked := viewOf(t, catalogOf(t, c.reply), c.fields)
		assert.Equal(t, c.want, len(onSale(got)) > 0, "%s: %s", got.Name, c.fields)
		assert.Empty(t, notChecked)
	}
}

func TestSubnetsAndReservations(t *testing.T) {
	catalog := catalogOf(t, m5Large, offered("a"), offered("b"), reservations)
	got, _ := viewOf(t, catalog, `status: {subnets: [{zone: b, zoneID: use1-az2}, {zone: c}]}`)
	assert.Equal(t, []string{"b on-demand", "b spot"}, onSale(got))
	assert.Equal(t, "use1-az2", got.Offerings[3].ZoneID)

	held := func(id, state string) string {
		return fmt.Sprintf(`status: {capacityReservations: [{id: %s, instanceType: m5.large, availabilityZone: a, state: %s}]}`, id, state)
	}
	for fields, want := range map[string]string{
		`spec: {}`:               "[] 0",
		held("cr-1", "active"):   "[cr-1:2] 0",
		held("cr-1", "expiring"): "[] 0",
		held("cr-9", "active"):   "[cr-9:0] 1",
		`spec: {capacityReservationSelectorTerms: [{id: cr-2}]}`:     "[cr-2:1] 0",
		`spec: {capacityReservationSelectorTerms: [{tags: {a: b}}]}`: "[] 1",
	} {
		got, notChecked := viewOf(t, catalog, fields)
		var free []string
		for _, o := range got.Offerings {
			if o.Available && o.ReservationID != "" {
				free = append(free, fmt.Sprint(o.ReservationID, ":", o.ReservationCapacity))
			}
		}
		assert.Equal(t, want, fmt.Sprint(free, len(notChecked)), fields)
	}
}

func TestWhatIsNotChecked(t *testing.T) {
	catalog := inFormat1(t, catalogOf(t, m5Large))
	for fields, want := range map[string]string{
		`spec: {kubelet: {maxPods: "vcpus * 8"}}`:                 "spec.kubelet.maxPods",
		`spec: {kubelet: {kubeReserved: {cpu: "vcpus * 30"}}}`:    "spec.kubelet.kubeReserved[cpu]",
		`spec: {placementGroupSelector: {name: a}}`:               "spec.placementGroupSelector",
		`spec: {enclaveOptions: {enabled: true}}`:                 "spec.enclaveOptions",
		`spec: {networkInterfaces: [{interfaceType: interface}]}`: "spec.networkInterfaces",
		`status: {subnets: [{zone: a}]}`:                          "status.subnets",
	} {
		got, notChecked := viewOf(t, catalog, fields)
		require.Len(t, notChecked, 1, fields)
		assert.Equal(t, "EC2NodeClass/default "+want, notChecked[0].Object+" "+notChecked[0].Field)
		assert.NotEmpty(t, onSale(got))
	}
}

func TestBadClasses(t *testing.T) {
	for fields, want := range map[string]string{
		`kind: Pod`:                 "kind: must be EC2NodeClass",
		`spec: {amiFamily: Ubuntu}`: `spec.amiFamily: "Ubuntu" is no AMI family`,
		`spec: {amiSelectorTerms: [{alias: al3@latest}]}`:                            "spec.amiSelectorTerms[0].alias",
		`spec: {kubelet: {maxPods: -1}}`:                                             "spec.kubelet.maxPods: must not be negative",
		`spec: {kubelet: {podsPerCore: many}}`:                                       "PerCore: must be a whole number",
		`spec: {kubelet: {evictionHard: {memory.available: 101%}}}`:                  "spec.kubelet.evictionHard[memory.available]",
		`spec: {blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 20GB}}]}`: "spec.blockDeviceMappings[0].ebs.volumeSize",
	} {
		_, _, err := ec2.ForNodeClass(nil, class(t, fields))
		require.ErrorContains(t, err, want)
	}
	_, _, err := ec2.ForNodeClass(nil, nil)
	require.ErrorContains(t, err, "nil")
	_, _, err = ec2.ForNodeClass(nil, (*unstructured.Unstructured)(nil))
	require.ErrorContains(t, err, "nil")
}

func FuzzForNodeClass(f *testing.F) {
	f.Add(`{"spec": {"kubelet": {"maxPods": 9, "evictionHard": {"memory.available": "5%"}}, "networkInterfaces": [{}]}, "status": {"subnets": [{"zone": "a"}]}}`)
	catalog, err := read(ec2.Options{}, m5Large, everything, offered("a"), reservations)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		object := new(unstructured.Unstructured)
		if yaml.Unmarshal([]byte(text), &object.Object) != nil {
			return
		}
		view, _, _ := ec2.ForNodeClass(catalog, object)
		for _, got := range view.Types() {
			for name, left := range got.Allocatable {
				assert.LessOrEqual(t, left.Cmp(got.Capacity[name]), 0)
			}
		}
	})
}

package device_test

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var v137 = version("1.37")

func version(text string) (r release.Release) {
	if err := r.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return r
}

// setup is a node with four H100s, and a claim for one of them.
type setup struct {
	device.Inventory
	node    *corev1.Node
	slice   *resourcev1.ResourceSlice
	claims  []*resourcev1.ResourceClaim
	claim   *resourcev1.DeviceClaim
	request *resourcev1.ExactDeviceRequest
}

func allocate(r release.Release, edit func(*setup)) device.Result {
	slice, claim := devicetest.Cards("n", 4, "h100", "80Gi"), devicetest.Claim("c", devicetest.Request("r", "gpu", 1))
	s := setup{
		Inventory: device.Inventory{Release: r, Classes: []*resourcev1.DeviceClass{devicetest.Class("gpu", devicetest.GPU)}, Slices: []*resourcev1.ResourceSlice{slice}},
		node:      devicetest.Node("n"), slice: slice, claims: []*resourcev1.ResourceClaim{claim}, claim: &claim.Spec.Devices, request: claim.Spec.Devices.Requests[0].Exactly,
	}
	edit(&s)
	return device.Allocate(s.Inventory, s.node, s.claims...)
}

func (s *setup) selecting(expression string) {
	s.request.Selectors = devicetest.Selectors(devicetest.Attributes + expression)
}

func (s *setup) constrain(attribute resourcev1.FullyQualifiedName, distinct bool) {
	constraint := resourcev1.DeviceConstraint{MatchAttribute: &attribute}
	if distinct {
		constraint = resourcev1.DeviceConstraint{DistinctAttribute: &attribute}
	}
	s.claim.Constraints = append(s.claim.Constraints, constraint)
}

func (s *setup) hold(devices ...string) {
	s.Claims = append(s.Claims, devicetest.Holding("held", s.slice, devices...))
}

func (s *setup) askForMemory(amount string) {
	s.request.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse(amount)}}
}

func (s *setup) taintAll() {
	for i := range s.slice.Spec.Devices {
		s.slice.Spec.Devices[i].Taints = []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	}
}

// shareOneCounter lets only one of the devices be used at a time.
func (s *setup) shareOneCounter() {
	one := map[string]resourcev1.Counter{"engines": {Value: resource.MustParse("1")}}
	s.slice.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "set", Counters: one}}
	for i := range s.slice.Spec.Devices {
		s.slice.Spec.Devices[i].ConsumesCounters = devicetest.Consuming("set", 1)
	}
}

func TestARefusalNamesTheRuleThatLeftTooFew(t *testing.T) {
	const request, start = "spec.devices.requests[0].exactly", "4 on the node, 4 of class gpu"
	for _, c := range []struct {
		edit         func(*setup)
		code         reason.Code
		field, found string
	}{
		{func(s *setup) { s.Slices = nil }, reason.NoDeviceMatches, request, "0 on the node"},
		{func(s *setup) { s.request.Count = 5 }, reason.NoDeviceMatches, request + ".deviceClassName", start},
		{func(s *setup) { s.request.DeviceClassName = "tpu" }, reason.DeviceClassMissing, request + ".deviceClassName", ""},
		{func(s *setup) { s.selecting(".index > 3") }, reason.NoDeviceMatches, request + ".selectors[0]", start + ", 0 with device.attributes['gpu.example.com'].index > 3"},
		{func(s *setup) { s.askForMemory("1e99999") }, reason.NoDeviceMatches, request + ".capacity", start + ", 0 that can give memory 1e300"},
		{(*setup).taintAll, reason.DeviceTainted, request + ".tolerations", start + ", 0 without the taint hot:NoSchedule"},
		{func(s *setup) { s.request.Count = 4; s.hold("gpu-2") }, reason.DevicesInUse, request, start + ", 3 not in use"},
		{func(s *setup) { s.request.AllocationMode = "All"; s.hold("gpu-2") }, reason.DevicesInUse, request, start + ", 3 not in use"},
		{func(s *setup) { s.shareOneCounter(); s.hold("gpu-2") }, reason.DevicesInUse, request, start + ", 3 not in use, 0 with enough shared counters left"},
		{func(s *setup) { s.shareOneCounter(); s.request.Count = 2 }, reason.DevicesConflict, request, start},
		{func(s *setup) { s.request.Count = 3; s.constrain(devicetest.PCIeRoot, false) }, reason.DeviceConstraint, "spec.devices.constraints[0]", start + ", 2 with the same " + devicetest.PCIeRoot},
		{func(s *setup) { s.request.Count = 3; s.constrain(devicetest.PCIeRoot, true) }, reason.DeviceConstraint, "spec.devices.constraints[0]", start + ", 2 with a distinct " + devicetest.PCIeRoot},
		{func(s *setup) { s.claim.Requests = append(s.claim.Requests, devicetest.Request("more", "gpu", 4)) }, reason.DevicesConflict, "spec.devices.requests[1].exactly", start},
		{func(s *setup) {
			s.claim.Requests = append(s.claim.Requests, devicetest.Request("more", "gpu", 2))
			s.constrain(devicetest.PCIeRoot, false)
		}, reason.DeviceConstraint, "spec.devices.constraints[0]", start + ", 2 with the same " + devicetest.PCIeRoot},
	} {
		result := allocate(v137, c.edit)
		assert.Equal(t, reason.No, result.Verdict())
		require.NoError(t, result.Err())
		require.Len(t, result.Reasons(), 1, result)
		got := result.Reasons()[0]
		assert.Equal(t, []string{string(c.code), "ResourceClaim/default/c", c.field, c.found}, []string{string(got.Code), got.Object, got.Field, got.Found})
	}
}

func TestASlipThatIsNoErrorIsPointedOutToo(t *testing.T) {
	for want, edit := range map[string]func(*setup){
		"model":    func(s *setup) { s.selecting(".?modell.orValue('') == 'h100'") },
		"pcieRoot": func(s *setup) { s.constrain("resource.kubernetes.io/pciRoot", false) },
	} {
		reasons := allocate(v137, edit).Reasons()
		require.Len(t, reasons, 2)
		assert.Equal(t, []string{string(reason.Misspelling), want}, []string{string(reasons[1].Code), reasons[1].Want})
	}
}

func TestErrors(t *testing.T) {
	for want, edit := range map[string]func(*setup){
		"claim default/c: request r: selector #0 on device gpu.example.com/n/gpu-0: no such key: modell; did you mean model?": func(s *setup) { s.selecting(".modell == 'x'") },
		"class gpu: selector #0: ERROR":          func(s *setup) { s.Classes[0].Spec.Selectors = devicetest.Selectors("(") },
		"exceeds the limit of 32 devices":        func(s *setup) { s.request.Count = 1 << 62 },
		"has a negative count":                   func(s *setup) { s.request.Count = -1 },
		`unknown allocationMode "all"`:           func(s *setup) { s.request.AllocationMode = "all" },
		"has neither exactly nor firstAvailable": func(s *setup) { s.claim.Requests[0].Exactly = nil },
		"has neither matchAttribute nor":         func(s *setup) { s.claim.Constraints = make([]resourcev1.DeviceConstraint, 1) },
		"is incomplete: it has 1 of 2 slices":    func(s *setup) { s.request.AllocationMode, s.slice.Spec.Pool.ResourceSliceCount = "All", 2 },
		"gpu-2 does not have the same":           func(s *setup) { s.request.AllocationMode = "All"; s.constrain(devicetest.PCIeRoot, false) },
		"cannot be rounded up": func(s *setup) {
			zero := &resource.Quantity{}
			s.askForMemory("1")
			s.slice.Spec.Devices[0].Capacity["memory"] = resourcev1.DeviceCapacity{
				RequestPolicy: &resourcev1.CapacityRequestPolicy{ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: zero, Step: zero}},
			}
		},
	} {
		result := allocate(v137, edit)
		require.ErrorContains(t, result.Err(), want)
		assert.Equal(t, reason.No, result.Verdict())
		assert.Equal(t, result.Reasons(), reason.Of(result.Err()))
	}
}

func TestOnlyWhatTheSearchReachesCounts(t *testing.T) {
	for _, c := range []struct {
		expression string
		verdict    reason.Verdict
	}{{devicetest.Attributes + ".ecc", reason.No}, {"isURL(device.driver)", reason.Unknown}} {
		good, bad := devicetest.Request("good", "gpu", 1), devicetest.Request("bad", "gpu", 1, c.expression)
		result := allocate(v137, func(s *setup) { s.claim.Requests[0] = devicetest.FirstOf("r", good, bad) })
		assert.Equal(t, reason.Yes, result.Verdict())
		assert.EqualValues(t, 8, result.Score())

		result = allocate(v137, func(s *setup) { s.claim.Requests[0] = devicetest.FirstOf("r", bad, good) })
		assert.Equal(t, c.verdict, result.Verdict())
		assert.Equal(t, c.verdict == reason.No, result.Err() != nil)
		assert.Equal(t, "spec.devices.requests[0].firstAvailable[0].selectors[0]", result.Reasons()[0].Field)
	}
}

func TestTheSearchIsBounded(t *testing.T) {
	oneTooMany := func(s *setup) {
		s.Slices[0], s.claim.Requests = devicetest.Cards("n", 20, "h100", "80Gi"), nil
		for i := range 21 {
			s.claim.Requests = append(s.claim.Requests, devicetest.Request(fmt.Sprint("r", i), "gpu", 1))
		}
	}
	assert.Equal(t, reason.No, allocate(v137, oneTooMany).Verdict(), "like devices are tried once")

	result := allocate(v137, func(s *setup) { oneTooMany(s); s.constrain(devicetest.GPU+"/uuid", true) })
	assert.Equal(t, reason.Unknown, result.Verdict())
	assert.Equal(t, reason.NotChecked, result.Reasons()[0].Code)
	require.NoError(t, result.Err())
}

func TestEachReleaseHasItsOwnRules(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*setup)
		want string // from 1.34 to 1.37
	}{
		"taints":            {(*setup).taintAll, "yes yes no no"},
		"capacity requests": {func(s *setup) { s.askForMemory("1Ti") }, "yes yes no no"},
		"partitions":        {(*setup).shareOneCounter, "no no yes yes"},
		"incomplete pool":   {func(s *setup) { s.slice.Spec.Pool.ResourceSliceCount = 2 }, "yes no no no"},
		"invalid pool":      {func(s *setup) { s.slice.Spec.Devices[1].Name = "gpu-0" }, "error no no no"},
		"distinct":          {func(s *setup) { s.request.Count = 2; s.constrain(devicetest.PCIeRoot, true) }, "error error yes yes"},
		"distinct from all but the last": {func(s *setup) {
			s.request.Count, s.slice.Spec.Devices[3].Attributes = 3, s.slice.Spec.Devices[0].Attributes
			s.constrain(devicetest.PCIeRoot, true)
		}, "error error yes no"},
		"binding conditions": {func(s *setup) { s.request.Count, s.slice.Spec.Devices[0].BindingConditions = 4, []string{"Ready"} }, "no no yes yes"},
		"admin access to devices in use": {func(s *setup) {
			s.request.Count, s.request.AdminAccess = 4, devicetest.Ptr(true)
			s.hold("gpu-0")
		}, "yes yes yes yes"},
		"admin access before another claim": {func(s *setup) {
			s.request.Count, s.request.AdminAccess = 4, devicetest.Ptr(true)
			s.claims = append(s.claims, devicetest.Claim("other", devicetest.Request("r", "gpu", 1)))
		}, "no yes yes no"},
	} {
		var got []any
		for _, text := range []string{"1.34", "1.35", "1.36", "1.37"} {
			if result := allocate(version(text), c.edit); result.Err() != nil {
				got = append(got, "error")
			} else {
				got = append(got, result.Verdict())
			}
		}
		assert.Equal(t, c.want+"\n", fmt.Sprintln(got...), name)
	}
	for _, text := range []string{"1.33", "1.99", "1.37,DRAListTypeAttributes=true"} {
		result := allocate(version(text), func(*setup) {})
		assert.Equal(t, reason.Unknown, result.Verdict())
		assert.Equal(t, reason.NotChecked, result.Reasons()[0].Code)
	}
}

func TestACounterWithoutAValueIsUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		counter string
		edit    func(*setup)
		want    reason.Verdict
	}{
		"a draw of 0 is known":          {`{"value": "0"}`, func(*setup) {}, reason.Yes},
		"the chosen device":             {`{"valueFrom": {"capacityName": "memory"}}`, func(*setup) {}, reason.Unknown},
		"a device in use":               {`{"valueFrom": {"capacityName": "memory"}}`, func(s *setup) { s.hold("gpu-0") }, reason.Unknown},
		"an idle device that is passed": {`{}`, func(s *setup) { s.selecting(".index == 1") }, reason.Yes},
		"too few even for a draw of 0":  {`{}`, func(s *setup) { s.request.Count = 3 }, reason.No},
	} {
		result := allocate(v137, func(s *setup) {
			s.shareOneCounter()
			first := &s.slice.Spec.Devices[0]
			first.ConsumesCounters = nil
			require.NoError(t, json.Unmarshal([]byte(`[{"counterSet": "set", "counters": {"engines": `+c.counter+`}}]`), &first.ConsumesCounters))
			c.edit(s)
		})
		assert.Equal(t, c.want, result.Verdict(), name)
	}
}

func TestWithoutAReleaseTheObjectsAreFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*setup)
		want reason.Verdict
	}{
		"an ordinary claim":  {func(*setup) {}, reason.Yes},
		"taints":             {(*setup).taintAll, reason.No},
		"capacity requests":  {func(s *setup) { s.askForMemory("1Ti") }, reason.No},
		"one partition":      {(*setup).shareOneCounter, reason.Yes},
		"two partitions":     {func(s *setup) { s.shareOneCounter(); s.request.Count = 2 }, reason.No},
		"distinct":           {func(s *setup) { s.request.Count = 2; s.constrain(devicetest.PCIeRoot, true) }, reason.Yes},
		"an incomplete pool": {func(s *setup) { s.slice.Spec.Pool.ResourceSliceCount = 2 }, reason.Yes},
		"an incomplete pool with a taint": {func(s *setup) {
			s.taintAll()
			s.slice.Spec.Pool.ResourceSliceCount, s.slice.Spec.Devices[0].Taints = 2, nil
		}, reason.No},
		"a later kubelet": {func(s *setup) { s.node.Status.NodeInfo.KubeletVersion = "v1.36.2-eks-1" }, reason.Yes},
		"an incomplete pool and a later kubelet": {func(s *setup) {
			s.slice.Spec.Pool.ResourceSliceCount, s.node.Status.NodeInfo.KubeletVersion = 2, "v1.35.0"
		}, reason.No},
	} {
		assert.Equal(t, c.want, allocate(release.Release{}, c.edit).Verdict(), name)
	}
}

func TestASelectorThatFailedToCompileMatchesNothing(t *testing.T) {
	for _, expression := range []string{"device.driver ==", "", "device.driver.noSuchFunction()"} {
		failed, err := device.Compile(expression)
		require.Error(t, err)
		matches, again := failed.Matches(devicetest.GPU, &resourcev1.Device{})
		assert.False(t, matches)
		assert.Equal(t, err, again)
	}
}

func TestAConstraintOnAnEmptyNameIsMetByNoDevice(t *testing.T) {
	for _, distinct := range []bool{false, true} {
		assert.Equal(t, reason.No, allocate(v137, func(s *setup) { s.constrain("", distinct) }).Verdict())
	}
}

func TestZeroValues(t *testing.T) {
	var result device.Result
	assert.Equal(t, "unknown", result.String())
	assert.Empty(t, result.Allocations())
	assert.Empty(t, result.Funnels())
	assert.Empty(t, result.Message())
	assert.Zero(t, result.Score())
	require.NoError(t, result.Err())
	assert.Equal(t, reason.Unknown, (*device.Allocator)(nil).Allocate(nil).Verdict())
	assert.Equal(t, reason.Yes, new(device.Allocator).Allocate(nil, nil, new(device.Pool).Using(resourcev1.DeviceRequestAllocationResult{})).Verdict())

	nothing := device.Inventory{Classes: []*resourcev1.DeviceClass{nil}, Slices: []*resourcev1.ResourceSlice{nil, {}}, Claims: []*resourcev1.ResourceClaim{nil}}
	assert.Equal(t, reason.Yes, device.Allocate(nothing, nil, nil).Verdict())

	matches, err := device.Selector{}.Matches("", &resourcev1.Device{})
	require.NoError(t, err)
	assert.True(t, matches)
	_, err = device.Selector{}.Matches("", nil)
	require.Error(t, err)
}

func TestAnAllocatorIsSafeToShare(t *testing.T) {
	allocator := device.NewAllocator(v137, []device.Class{device.CompileClass(devicetest.Class("gpu", devicetest.GPU))},
		device.CompileClaim(devicetest.Claim("c", devicetest.Request("r", "gpu", 3, devicetest.Capacity+".memory.isGreaterThan(quantity('1.5Gi'))"))))
	var group sync.WaitGroup
	for count := range 8 {
		group.Add(1)
		go func() {
			defer group.Done()
			result := allocator.Allocate(devicetest.Node("n"), device.CompilePools(v137, devicetest.Cards("n", count, "l4", "2.5Gi"))...)
			assert.Equal(t, count < 3, len(result.Reasons()) > 0)
		}()
	}
	group.Wait()
}

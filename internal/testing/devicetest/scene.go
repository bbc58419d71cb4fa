package devicetest

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Scene is a small cluster with devices, and the claims of one pod.
type Scene struct {
	Nodes     []*corev1.Node
	Classes   []*resourcev1.DeviceClass
	Slices    []*resourcev1.ResourceSlice
	Allocated []*resourcev1.ResourceClaim
	Pending   []*resourcev1.ResourceClaim
}

// Objects returns all that the scene holds.
func (s Scene) Objects() []runtime.Object {
	return slices.Concat(proptest.Objects(s.Nodes), proptest.Objects(s.Classes), proptest.Objects(s.Slices),
		proptest.Objects(s.Allocated), proptest.Objects(s.Pending))
}

const unhealthy = "example.com/unhealthy"

// DrawScene draws a scene. Its nodes are often alike but for one detail.
func DrawScene(r *rand.Rand) Scene {
	s := Scene{Classes: []*resourcev1.DeviceClass{
		Class("gpu", GPU, Attributes+".type == 'gpu'"), Class("part", GPU, Attributes+".type == 'part'"), Class("nic", NIC),
	}}
	s.Classes[0].Spec.Config = []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: config("class")}}
	seeds := proptest.List(r, 1, 2, (*rand.Rand).Int63)
	for i := range 2 + r.Intn(4) {
		node := Node(fmt.Sprintf("n%d", i))
		node.Labels[corev1.LabelTopologyZone] = proptest.Pick(r, "a", "b")
		s.Nodes = append(s.Nodes, node)
		like := rand.New(rand.NewSource(proptest.Pick(r, seeds...)))
		own := append(drawGPUs(like, node.Name), drawNICs(like, node.Name)...)
		if len(own) > 0 && proptest.Chance(r, 0.5) {
			disturb(r, proptest.Pick(r, own...))
		}
		s.Slices = append(s.Slices, own...)
	}
	s.Slices = append(s.Slices, drawFabric(r, s.Nodes)...)
	for i := range r.Intn(5) {
		s.hold(r, i)
	}
	for i := range proptest.Pick(r, 1, 1, 2) {
		s.Pending = append(s.Pending, DrawClaim(r, fmt.Sprintf("pending%d", i)))
	}
	r.Shuffle(len(s.Slices), func(i, j int) { s.Slices[i], s.Slices[j] = s.Slices[j], s.Slices[i] })
	return s
}

func config(text string) resourcev1.DeviceConfiguration {
	return resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{
		Driver: GPU, Parameters: runtime.RawExtension{Raw: fmt.Appendf(nil, `{"from":%q}`, text)},
	}}
}

// Consuming draws on the counter "engines" of a set. It is decoded, as its Go type differs between versions.
func Consuming(set string, engines int64) (draws []resourcev1.DeviceCounterConsumption) {
	_ = json.Unmarshal(fmt.Appendf(nil, `[{"counterSet": %q, "counters": {"engines": {"value": %d}}}]`, set, engines), &draws)
	return draws
}

func drawGPUs(r *rand.Rand, node string) []*resourcev1.ResourceSlice {
	model := proptest.Pick(r, [2]string{"l4", "24Gi"}, [2]string{"a100", "40Gi"}, [2]string{"h100", "80Gi"})
	if proptest.Chance(r, 0.65) {
		slice := Cards(node, proptest.Pick(r, 1, 2, 4, 4, 6), model[0], model[1])
		if proptest.Chance(r, 0.1) {
			stale := Cards(node, 8, "h100", "80Gi")
			stale.Name, stale.Spec.Pool.Generation = slice.Name+"-old", 1
			return []*resourcev1.ResourceSlice{slice, stale}
		}
		return []*resourcev1.ResourceSlice{slice}
	}
	devices, counters := Slice(GPU, node), Slice(GPU, node)
	counters.Name += "-counters"
	devices.Spec.Pool.ResourceSliceCount, counters.Spec.Pool.ResourceSliceCount = 2, 2
	for i := range 1 + r.Intn(2) {
		set := fmt.Sprintf("%s-%d", node, i)
		counters.Spec.SharedCounters = append(counters.Spec.SharedCounters, resourcev1.CounterSet{Name: set, Counters: map[string]resourcev1.Counter{"engines": {Value: resource.MustParse("4")}}})
		for k, size := range []int64{4, 2, 2, 1} {
			d := Card(node, i, model[0], model[1])
			if k > 0 {
				d.Name += fmt.Sprintf("-part%d", k)
				d.Attributes["type"] = resourcev1.DeviceAttribute{StringValue: Ptr("part")}
			}
			d.ConsumesCounters = Consuming(set, size)
			devices.Spec.Devices = append(devices.Spec.Devices, d)
		}
	}
	return []*resourcev1.ResourceSlice{devices, counters}
}

func drawNICs(r *rand.Rand, node string) []*resourcev1.ResourceSlice {
	quantity := func(text string) *resource.Quantity { return Ptr(resource.MustParse(text)) }
	slice := Slice(NIC, node)
	for i := range r.Intn(3) {
		d := resourcev1.Device{
			Name:       fmt.Sprintf("nic-%d", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{PCIeRoot: {StringValue: Ptr(proptest.Pick(r, "pci0", "pci1"))}},
		}
		bandwidth := resourcev1.DeviceCapacity{Value: *quantity(proptest.Pick(r, "40", "100"))}
		if proptest.Chance(r, 0.7) {
			d.AllowMultipleAllocations = Ptr(true)
			bandwidth.RequestPolicy = proptest.Pick(r, nil,
				&resourcev1.CapacityRequestPolicy{Default: quantity("10"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: quantity("10"), Step: quantity("10")}},
				&resourcev1.CapacityRequestPolicy{Default: quantity("1"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: quantity("500m"), Max: quantity("30"), Step: quantity("250m")}},
				&resourcev1.CapacityRequestPolicy{Default: quantity("8"), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: quantity("8")}},
				&resourcev1.CapacityRequestPolicy{Default: quantity("10"), ValidValues: []resource.Quantity{*quantity("10"), *quantity("40")}})
		}
		d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": bandwidth}
		slice.Spec.Devices = append(slice.Spec.Devices, d)
	}
	return []*resourcev1.ResourceSlice{slice}
}

// disturb changes one thing about a slice.
func disturb(r *rand.Rand, slice *resourcev1.ResourceSlice) {
	if len(slice.Spec.Devices) == 0 {
		return
	}
	d := &slice.Spec.Devices[r.Intn(len(slice.Spec.Devices))]
	switch r.Intn(16) {
	case 0, 1, 2:
		effect := proptest.Pick[resourcev1.DeviceTaintEffect](r, "NoSchedule", "NoExecute", "None")
		d.Taints = []resourcev1.DeviceTaint{{Key: unhealthy, Value: proptest.Pick(r, "", "hot"), Effect: effect}}
	case 3, 4:
		d.Attributes["ecc"] = resourcev1.DeviceAttribute{BoolValue: Ptr(proptest.Chance(r, 0.5))}
	case 5:
		d.Attributes["model"] = resourcev1.DeviceAttribute{StringValue: Ptr("h100")}
	case 6:
		d.Attributes[PCIeRoot] = resourcev1.DeviceAttribute{StringValue: Ptr("pci1")}
	case 7:
		delete(d.Attributes, proptest.Pick[resourcev1.QualifiedName](r, PCIeRoot, "index"))
	case 8:
		d.AllowMultipleAllocations = Ptr(true)
	case 9:
		d.BindingConditions, d.BindingFailureConditions = []string{"Attached"}, []string{"Failed"}
	case 10:
		slice.Spec.Pool.ResourceSliceCount++
	case 11:
		d.Name = slice.Spec.Devices[0].Name
	case 12:
		d.ConsumesCounters = Consuming(*slice.Spec.NodeName+"-0", 3)
	default:
		for name, capacity := range d.Capacity {
			capacity.Value.Add(capacity.Value)
			d.Capacity[name] = capacity
		}
	}
	if slice.Spec.Pool.ResourceSliceCount == 3 {
		// Upstream believes whichever slice it sees first, so those of one pool must agree.
		slice.Spec.Pool.ResourceSliceCount = 2
	}
}

// drawFabric draws a pool whose slices serve several nodes, in each of the ways that they can.
func drawFabric(r *rand.Rand, nodes []*corev1.Node) (fabric []*resourcev1.ResourceSlice) {
	place := func(name **string, all **bool, selector **corev1.NodeSelector) {
		switch r.Intn(3) {
		case 0:
			*name = Ptr(proptest.Pick(r, nodes...).Name)
		case 1:
			*all = Ptr(true)
		default:
			*selector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{proptest.Pick(r, "a", "b")}},
			}}}}
		}
	}
	count := r.Intn(3)
	for i := range count {
		slice := Slice(NIC, "fabric")
		slice.Name, slice.Spec.NodeName, slice.Spec.Pool.ResourceSliceCount = fmt.Sprintf("fabric-%d", i), nil, int64(count)
		slice.Spec.Pool.Generation += proptest.Pick[int64](r, 0, 0, 0, 0, 0, 0, 0, 1)
		perDevice := proptest.Chance(r, 0.3)
		if perDevice {
			slice.Spec.PerDeviceNodeSelection = Ptr(true)
		} else {
			place(&slice.Spec.NodeName, &slice.Spec.AllNodes, &slice.Spec.NodeSelector)
		}
		for k := range 2 {
			d := resourcev1.Device{Name: fmt.Sprintf("link-%d-%d", i, k), BindsToNode: proptest.Pick(r, nil, nil, nil, Ptr(true))}
			if perDevice {
				place(&d.NodeName, &d.AllNodes, &d.NodeSelector)
			}
			slice.Spec.Devices = append(slice.Spec.Devices, d)
		}
		fabric = append(fabric, slice)
	}
	return fabric
}

// hold allocates one device, or a share of it, to a new claim.
func (s *Scene) hold(r *rand.Rand, index int) {
	slice := proptest.Pick(r, s.Slices...)
	if len(slice.Spec.Devices) == 0 {
		return
	}
	d := proptest.Pick(r, slice.Spec.Devices...)
	claim := Holding(fmt.Sprintf("held%d", index), slice, d.Name)
	result := &claim.Status.Allocation.Devices.Results[0]
	if d.AllowMultipleAllocations != nil && proptest.Chance(r, 0.9) {
		result.ShareID = Ptr(types.UID(claim.Name))
		result.ConsumedCapacity = map[resourcev1.QualifiedName]resource.Quantity{}
		for name := range d.Capacity {
			result.ConsumedCapacity[name] = resource.MustParse(proptest.Pick(r, "10", "30"))
		}
	}
	if proptest.Chance(r, 0.1) {
		result.AdminAccess = Ptr(true)
	}
	s.Allocated = append(s.Allocated, claim)
}

var gpuSelectors = []string{
	Attributes + ".model == 'h100'",
	Attributes + ".model in ['a100', 'h100']",
	Attributes + ".model != 'l4' || " + Attributes + ".index == 1",
	Attributes + ".index < 2",
	Attributes + ".?index.orValue(0) % 2 == 0",
	Attributes + ".?ecc.orValue(true)",
	Attributes + ".uuid != 'n1-0'",
	Attributes + ".size() == 5",
	Attributes + ".all(name, name != 'ecc')",
	Capacity + ".memory.compareTo(quantity('40Gi')) >= 0",
	Capacity + ".memory.isLessThan(quantity('100Gi'))",
	"!device.allowMultipleAllocations",
}

func drawRequest(r *rand.Rand, name string) resourcev1.DeviceRequest {
	class := proptest.Pick(r, "gpu", "gpu", "gpu", "gpu", "gpu", "part", "nic", "nic")
	request := Request(name, class, proptest.Pick[int64](r, 1, 1, 1, 1, 1, 1, 2, 2, 3))
	exact := request.Exactly
	switch {
	case class != "nic":
		exact.Selectors = Selectors(proptest.Some(r, 0, 1, gpuSelectors...)...)
	case proptest.Chance(r, 0.5):
		amount := resource.MustParse(proptest.Pick(r, "100m", "600m", "5", "25", "60"))
		exact.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": amount}}
	}
	switch chance := r.Float64(); {
	case chance < 0.08:
		exact.AllocationMode, exact.Count = resourcev1.DeviceAllocationModeAll, 0
	case chance < 0.1:
		exact.Count = proptest.Pick[int64](r, 31, 32, 33)
	}
	if proptest.Chance(r, 0.1) {
		exact.AdminAccess = Ptr(true)
	}
	if proptest.Chance(r, 0.3) {
		exact.Tolerations = []resourcev1.DeviceToleration{proptest.Pick(r,
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpExists},
			resourcev1.DeviceToleration{Key: unhealthy, Operator: resourcev1.DeviceTolerationOpEqual, Value: "hot"},
			resourcev1.DeviceToleration{Key: unhealthy, Operator: resourcev1.DeviceTolerationOpExists, Effect: resourcev1.DeviceTaintEffectNoExecute})}
	}
	return request
}

// DrawClaim draws a pending claim for the classes of a drawn scene.
func DrawClaim(r *rand.Rand, name string) *resourcev1.ResourceClaim {
	claim := Claim(name)
	spec := &claim.Spec.Devices
	var names []string
	for i := range proptest.Pick(r, 1, 1, 1, 2, 2, 3) {
		request := drawRequest(r, fmt.Sprintf("r%d", i))
		if proptest.Chance(r, 0.3) {
			request = FirstOf(request.Name, drawRequest(r, "first"), drawRequest(r, "second"))
			names = append(names, request.Name+"/second")
		}
		spec.Requests, names = append(spec.Requests, request), append(names, request.Name)
	}
	for range proptest.Pick(r, 0, 0, 0, 1, 1, 2) {
		constraint := resourcev1.DeviceConstraint{Requests: proptest.Some(r, 0, 1, names...)}
		attribute := Ptr(proptest.Pick[resourcev1.FullyQualifiedName](r, PCIeRoot, PCIeRoot, GPU+"/uuid", GPU+"/model"))
		if proptest.Chance(r, 0.7) {
			constraint.MatchAttribute = attribute
		} else {
			constraint.DistinctAttribute = attribute
		}
		spec.Constraints = append(spec.Constraints, constraint)
	}
	if proptest.Chance(r, 0.2) {
		spec.Config = []resourcev1.DeviceClaimConfiguration{{Requests: proptest.Some(r, 0, 1, names...), DeviceConfiguration: config("claim")}}
	}
	return claim
}

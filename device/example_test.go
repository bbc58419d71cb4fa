package device_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/release"
)

func ExampleCompile() {
	gpu := &resourcev1.Device{Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("80Gi")}}}
	for _, expression := range []string{
		`device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))`,
		`device.capacity["gpu.example.com"].memroy.isGreaterThan(quantity("40Gi"))`,
	} {
		selector, err := device.Compile(expression)
		if err != nil {
			panic(err)
		}
		fmt.Println(selector.Matches("gpu.example.com", gpu))
	}
	// Output:
	// true <nil>
	// false no such key: memroy; did you mean memory?
}

func parse[T any](text string) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		panic(err)
	}
	return object
}

var (
	gpuClass = parse[resourcev1.DeviceClass](`
metadata: {name: gpu}
spec: {selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}`)

	gpuSlice = parse[resourcev1.ResourceSlice](`
spec:
  driver: gpu.example.com
  nodeName: node-1
  pool: {name: node-1, resourceSliceCount: 1}
  devices:
  - {name: gpu-0, attributes: {model: {string: l4}}}
  - {name: gpu-1, attributes: {model: {string: h100}}}`)

	h100Claim = parse[resourcev1.ResourceClaim](`
metadata: {name: trainer}
spec:
  devices:
    requests:
    - name: gpu
      exactly:
        deviceClassName: gpu
        selectors: [{cel: {expression: "device.attributes['gpu.example.com'].model == 'h100'"}}]`)
)

func ExampleSelector_Matches() {
	h100, err := device.Compile(`device.attributes["gpu.example.com"].model == "h100"`)
	if err != nil {
		panic(err)
	}
	fmt.Println(h100.Matches(gpuSlice.Spec.Driver, &gpuSlice.Spec.Devices[1]))
	// Output: true <nil>
}

func ExampleAllocate() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
	inventory := device.Inventory{
		Release: release.Newest(),
		Classes: []*resourcev1.DeviceClass{gpuClass},
		Slices:  []*resourcev1.ResourceSlice{gpuSlice},
	}
	result := device.Allocate(inventory, node, h100Claim)
	fmt.Println(result.Verdict(), result.Allocations()[0].Devices.Results[0].Device)
	// Output: yes gpu-1
}

// Allocate one claim again and again, until the node has no device left for it.
func ExampleAllocator() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
	pool := device.CompilePools(release.Newest(), gpuSlice)[0]
	allocator := device.NewAllocator(release.Newest(), []device.Class{device.CompileClass(gpuClass)}, device.CompileClaim(h100Claim))
	for {
		result := allocator.Allocate(node, pool)
		fmt.Println(result)
		if result.Allocations() == nil {
			break
		}
		pool = pool.Using(result.Allocations()[0].Devices.Results...)
	}
	// Output:
	// yes
	// no: request gpu needs 1 device, and too few are free: 2 on the node, 2 of class gpu, 1 with device.attributes['gpu.example.com'].model == 'h100', 0 not in use
}

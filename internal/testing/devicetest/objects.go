// Package devicetest builds and draws the objects of dynamic resource allocation. Only tests import it.
package devicetest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The drivers, and how a selector reads the devices of the first.
const (
	GPU = "gpu.example.com"
	NIC = "nic.example.com"

	Attributes = "device.attributes['" + GPU + "']"
	Capacity   = "device.capacity['" + GPU + "']"
)

// PCIeRoot is an attribute that both drivers publish.
const PCIeRoot = "resource.kubernetes.io/pcieRoot"

// Ptr returns a pointer to a copy of value.
func Ptr[T any](value T) *T { return &value }

// Node returns a node with room for many pods.
func Node(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"), corev1.ResourcePods: resource.MustParse("500"),
		}},
	}
}

// Selectors returns a CEL selector for each expression.
func Selectors(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// Class returns the class of a driver's devices that match the expressions.
func Class(name, driver string, expressions ...string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourcev1.DeviceClassSpec{Selectors: Selectors(append([]string{"device.driver == '" + driver + "'"}, expressions...)...)},
	}
}

// Card returns the GPU of a node that has this index. Each pair of them shares a PCIe root.
func Card(node string, index int, model, memory string) resourcev1.Device {
	return resourcev1.Device{
		Name: fmt.Sprintf("gpu-%d", index),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"type":          {StringValue: Ptr("gpu")},
			"model":         {StringValue: &model},
			"index":         {IntValue: Ptr(int64(index))},
			"uuid":          {StringValue: Ptr(fmt.Sprintf("%s-%d", node, index))},
			"driverVersion": {VersionValue: Ptr("570.86.15")},
			PCIeRoot:        {StringValue: Ptr(fmt.Sprintf("pci%d", index/2))},
		},
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse(memory)}},
	}
}

// Slice returns a whole pool, named after the one node that it is for.
func Slice(driver, node string, devices ...resourcev1.Device) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + driver},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: driver, NodeName: &node, Devices: devices,
			Pool: resourcev1.ResourcePool{Name: node, Generation: 2, ResourceSliceCount: 1},
		},
	}
}

// Cards returns a node's pool of like GPUs.
func Cards(node string, count int, model, memory string) *resourcev1.ResourceSlice {
	slice := Slice(GPU, node)
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, Card(node, i, model, memory))
	}
	return slice
}

// Request asks for count devices of a class that match the expressions.
func Request(name, class string, count int64, expressions ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count, Selectors: Selectors(expressions...),
	}}
}

// FirstOf returns a request that has the exact requests as its alternatives.
func FirstOf(name string, alternatives ...resourcev1.DeviceRequest) resourcev1.DeviceRequest {
	request := resourcev1.DeviceRequest{Name: name}
	for _, a := range alternatives {
		request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{
			Name: a.Name, DeviceClassName: a.Exactly.DeviceClassName, Selectors: a.Exactly.Selectors, AllocationMode: a.Exactly.AllocationMode,
			Count: a.Exactly.Count, Tolerations: a.Exactly.Tolerations, Capacity: a.Exactly.Capacity,
		})
	}
	return request
}

// Claim returns a pending claim in the namespace default.
func Claim(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name)},
		Spec:       resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}},
	}
}

// Holding returns a claim that is allocated to the named devices of a slice.
func Holding(name string, slice *resourcev1.ResourceSlice, devices ...string) *resourcev1.ResourceClaim {
	claim := Claim(name, Request("held", "gpu", int64(len(devices))))
	claim.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: slice.Spec.NodeSelector.DeepCopy()}
	if node := slice.Spec.NodeName; node != nil {
		claim.Status.Allocation.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{*node}}},
		}}}
	}
	for _, device := range devices {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results,
			resourcev1.DeviceRequestAllocationResult{Request: "held", Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device})
	}
	return claim
}

// Pod returns a pod in the namespace default that uses the named claims.
func Pod(name string, claims ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}
	for _, claim := range claims {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: claim, ResourceClaimName: &claim})
	}
	return pod
}

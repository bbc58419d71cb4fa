package dra_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/release"
)

const dump = `
{apiVersion: v1, kind: Node, metadata: {name: node-1}, status: {allocatable: {pods: "110"}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: node-1-gpus},
 spec: {driver: gpu.example.com, nodeName: node-1, pool: {name: node-1, resourceSliceCount: 1}, devices: [{name: gpu-0}, {name: gpu-1}, {name: gpu-2}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: two-gpus},
 spec: {spec: {devices: {requests: [{name: gpus, exactly: {deviceClassName: gpu, count: 2}}]}}}}`

func ExampleExtension() {
	cluster, err := fit.New(fit.Config{Release: release.Newest(), Complete: fit.Kinds(), Extensions: []fit.Extension{dra.Extension()}})
	if err != nil {
		panic(err)
	}
	for text := range strings.SplitSeq(dump, "---") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			panic(err)
		}
		if err := cluster.Set(&object); err != nil {
			panic(err)
		}
	}

	template := "two-gpus"
	pod := &corev1.Pod{Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &template}}}}
	pod.Name = "first"
	fmt.Println(cluster.Check(pod).Verdict(), cluster.Replicas(pod))

	cluster.Bind(pod, "node-1")
	pod.Name = "second"
	fmt.Println(cluster.Check(pod).Message())
	fmt.Println(cluster.ExplainNode(pod, "node-1")[0])
	// Output:
	// yes 1
	// 0/1 nodes are available: 1 cannot allocate all claims.
	// request gpus needs 2 devices, and too few are free: 3 on the node, 3 of class gpu, 1 not in use
}

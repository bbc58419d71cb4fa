// Package sample draws the objects that properties and conformance tests run on. Only tests import it.
//
// Values come from small pools, so that objects often meet, and often land just beside a bound.
package sample

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Resources beside the basic ones. Neither can be overcommitted.
const (
	GPU       corev1.ResourceName = "example.com/gpu"
	HugePages corev1.ResourceName = "hugepages-2Mi"
)

// Scales holds, for some resources, the ascending amounts that the objects of one case draw from.
type Scales []scale

type scale struct {
	name  corev1.ResourceName
	steps []string
}

// DrawScales picks the resources of a case, and their orders of magnitude.
func DrawScales(r *rand.Rand) Scales {
	const (
		cores = "10m 50m 100m 250m 403m 0.5 1 1500m 2 4 8"
		bytes = "4Mi 64Mi 100M 128Mi 256Mi 5e8 0.5Gi 1Gi 1.1Gi 2G 4Gi 16Gi"
	)
	var scales Scales
	add := func(name corev1.ResourceName, chance float64, ladders ...string) {
		if proptest.Chance(r, chance) {
			scales = append(scales, scale{name, strings.Fields(proptest.Pick(r, ladders...))})
		}
	}
	add(corev1.ResourceMemory, 0.7, bytes, bytes, bytes, bytes, "0 1m 500m 1 1500m 2 1k 1.5Ki", "1Gi 1T 1Pi 8Pi 9P 10P 100Pi")
	add(corev1.ResourceCPU, max(0.7, 1-float64(len(scales))), cores, cores, cores, "0 1n 500u 1m 2m 0.0025 5m 10m")
	add(corev1.ResourceEphemeralStorage, 0.15, bytes)
	add(HugePages, 0.12, "0 2Mi 4Mi 8Mi 64Mi 1Gi")
	add(GPU, 0.12, "0 1 2 3 4 8")
	return scales
}

// ascending draws amounts in order. Now and then one is moved by a hair, or out of all reason.
func (s scale) ascending(r *rand.Rand, count int) []resource.Quantity {
	indexes := proptest.List(r, count, count, func(r *rand.Rand) int { return r.Intn(len(s.steps)) })
	slices.Sort(indexes)
	amounts := make([]resource.Quantity, count)
	for i, index := range indexes {
		amounts[i] = resource.MustParse(s.steps[index])
		switch {
		case proptest.Chance(r, 0.004):
			amounts[i] = resource.MustParse(proptest.Pick(r, "-1", "0", "500m", "3Mi"))
		case proptest.Chance(r, 0.1) && s.name == corev1.ResourceCPU:
			amounts[i].Add(resource.MustParse(proptest.Pick(r, "1m", "100u")))
		case proptest.Chance(r, 0.1) && s.name == corev1.ResourceMemory:
			amounts[i].Add(resource.MustParse("1"))
		}
		// A client's value has been through text, which settles how it prints.
		amounts[i] = resource.MustParse(amounts[i].String())
	}
	return amounts
}

func (s scale) exclusive() bool {
	return s.name == GPU || s.name == HugePages
}

func set(list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = q
}

func (s scale) state(r *rand.Rand, in *corev1.ResourceRequirements, request, limit resource.Quantity) {
	if proptest.Chance(r, 0.02) {
		request, limit = limit, request
	} else if s.exclusive() || proptest.Chance(r, 0.2) {
		request = limit
	}
	if proptest.Chance(r, 0.6) {
		set(&in.Requests, s.name, request)
	}
	if proptest.Chance(r, 0.6) || s.exclusive() && proptest.Chance(r, 0.8) {
		set(&in.Limits, s.name, limit)
	}
}

// Pod draws a submitted pod with containers, init containers, sidecars and pod-level resources. Most
// are valid.
func (scales Scales) Pod(r *rand.Rand) *corev1.Pod {
	pod, count := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}}, 0
	container := func(r *rand.Rand) corev1.Container {
		count++
		c := corev1.Container{Name: fmt.Sprintf("c%d", count), Image: "app"}
		for _, s := range scales {
			pair := s.ascending(r, 2)
			s.state(r, &c.Resources, pair[0], pair[1])
		}
		return c
	}
	pod.Spec.Containers = proptest.List(r, 1, proptest.Pick(r, 1, 3), container)
	pod.Spec.InitContainers = proptest.List(r, 0, proptest.Pick(r, 0, 3), container)
	for i := range pod.Spec.InitContainers {
		pod.Spec.InitContainers[i].RestartPolicy = maybe(r, 0.5, corev1.ContainerRestartPolicyAlways)
	}
	if proptest.Chance(r, 0.15) {
		pod.Spec.Resources = new(corev1.ResourceRequirements)
		for _, s := range scales {
			if s.name != GPU && s.name != corev1.ResourceEphemeralStorage && proptest.Chance(r, 0.7) {
				large := s.ascending(r, 8)
				s.state(r, pod.Spec.Resources, large[6], large[7])
			}
		}
	}
	return pod
}

// Resizing draws a pod with overhead and with the status of a resize in place.
func (scales Scales) Resizing(r *rand.Rand) *corev1.Pod {
	some := func() (list corev1.ResourceList) {
		for _, s := range scales {
			if proptest.Chance(r, 0.5) {
				set(&list, s.name, s.ascending(r, 1)[0])
			}
		}
		return list
	}
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, c := range proptest.Some(r, 0, 3, containers...) {
			actual := maybe(r, 0.8, corev1.ResourceRequirements{Requests: some(), Limits: some()})
			all = append(all, corev1.ContainerStatus{Name: c.Name, Resources: actual, AllocatedResources: some()})
		}
		return all
	}
	pod := scales.Pod(r)
	pod.Spec.Overhead = some()
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = statuses(pod.Spec.Containers), statuses(pod.Spec.InitContainers)
	addPendingResize(r, &pod.Status)
	return pod
}

func maybe[T any](r *rand.Rand, chance float64, value T) *T {
	if proptest.Chance(r, chance) {
		return &value
	}
	return nil
}

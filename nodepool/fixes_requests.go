package nodepool

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/limits"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// lowerRequestTo brings a pod's total request within the room, by lowering its largest requests to
// one level. It returns nothing if one would have to go to zero.
func lowerRequestTo(pod *corev1.Pod, name corev1.ResourceName, room int64) string {
	step := requestStep(name, room)
	level := highestLevel(&pod.Spec, name, room, step)
	if level == 0 {
		return ""
	}
	var steps []string
	lower := func(r *corev1.ResourceRequirements, to int64, whose string) {
		if was := r.Requests[name]; capRequest(r, name, to) {
			was = amount.Tame(was)
			steps = append(steps, fmt.Sprintf("lower the %s request of %s from %s to %s", name, whose, &was, amount.Quantity(name, to)))
		}
	}
	if r := pod.Spec.Resources; r != nil {
		lower(r, (room-amount.Of(name, pod.Spec.Overhead[name]))/step*step, "the pod as a whole")
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			lower(&containers[i].Resources, level, fmt.Sprintf("container %q", containers[i].Name))
		}
	}
	return strings.Join(steps, ", ")
}

// requestStep is the unit in which a request is lowered.
func requestStep(name corev1.ResourceName, room int64) int64 {
	if size, huge := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix); huge {
		if page, err := amount.Parse(size); err == nil {
			return max(1, amount.Of(name, page))
		}
	}
	if amount.InBytes(name) && room >= 64*mebibyte {
		return mebibyte
	}
	return 1
}

// highestLevel returns the most that any container may request for all to fit, in whole steps.
func highestLevel(spec *corev1.PodSpec, name corev1.ResourceName, room, step int64) int64 {
	fits := func(level int64) bool {
		capped := corev1.Pod{Spec: corev1.PodSpec{
			InitContainers: cappedContainers(spec.InitContainers, name, level),
			Containers:     cappedContainers(spec.Containers, name, level),
			Overhead:       spec.Overhead,
		}}
		return amount.Of(name, limits.PodRequests(&capped)[name]) <= room
	}
	low, high := int64(0), (room-amount.Of(name, spec.Overhead[name]))/step
	for low < high {
		if middle := high - (high-low)/2; fits(middle * step) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low * step
}

func cappedContainers(containers []corev1.Container, name corev1.ResourceName, level int64) []corev1.Container {
	capped := make([]corev1.Container, len(containers))
	for i := range containers {
		request := min(amount.Of(name, containers[i].Resources.Requests[name]), level)
		capped[i].RestartPolicy = containers[i].RestartPolicy
		capped[i].Resources.Requests = corev1.ResourceList{name: *amount.Quantity(name, request)}
	}
	return capped
}

// capRequest reports whether the request was above the level. A limit that must equal it follows.
func capRequest(r *corev1.ResourceRequirements, name corev1.ResourceName, level int64) bool {
	if amount.Of(name, r.Requests[name]) <= level {
		return false
	}
	r.Requests[name] = *amount.Quantity(name, level)
	overcommittable := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
	if _, limited := r.Limits[name]; limited && !overcommittable {
		r.Limits[name] = r.Requests[name]
	}
	return true
}

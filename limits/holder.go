package limits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/podspec"
)

// Side tells a request from a limit.
type Side string

// The two sides of a container's resources.
const (
	Request Side = "request"
	Limit   Side = "limit"
)

func (s Side) in(resources *corev1.ResourceRequirements) *corev1.ResourceList {
	if s == Limit {
		return &resources.Limits
	}
	return &resources.Requests
}

func (s Side) fieldName() string {
	return string(s) + "s"
}

func bothSides() []Side {
	return []Side{Request, Limit}
}

// role is the part that a holder plays in its pod.
type role uint8

const (
	appContainer role = iota
	initContainer
	sidecar
	podLevel
)

// holder is a place in a spec that has requests and limits: a container, or the pod itself.
type holder struct {
	role      role
	index     int
	name      string
	resources *corev1.ResourceRequirements
}

// containersOf lists the containers, then the init containers, which is the server's order.
func containersOf(spec *corev1.PodSpec) []holder {
	holders := make([]holder, 0, len(spec.Containers)+len(spec.InitContainers)+1)
	for i := range spec.Containers {
		c := &spec.Containers[i]
		holders = append(holders, holder{appContainer, i, c.Name, &c.Resources})
	}
	for i := range spec.InitContainers {
		c, part := &spec.InitContainers[i], initContainer
		if podspec.IsSidecar(c) {
			part = sidecar
		}
		holders = append(holders, holder{part, i, c.Name, &c.Resources})
	}
	return holders
}

func podLevelOf(spec *corev1.PodSpec) holder {
	return holder{role: podLevel, resources: spec.Resources}
}

// holdersOf lists the containers, then the pod itself if it has resources.
func holdersOf(spec *corev1.PodSpec) []holder {
	if spec.Resources == nil {
		return containersOf(spec)
	}
	return append(containersOf(spec), podLevelOf(spec))
}

func (h holder) list(side Side) corev1.ResourceList {
	if h.resources == nil {
		return nil
	}
	return *side.in(h.resources)
}

func (h holder) path() *field.Path {
	switch h.role {
	case appContainer:
		return field.NewPath("spec", "containers").Index(h.index).Child("resources")
	case podLevel:
		return field.NewPath("spec", "resources")
	}
	return field.NewPath("spec", "initContainers").Index(h.index).Child("resources")
}

func (h holder) pathOf(side Side, name corev1.ResourceName) *field.Path {
	return h.path().Child(side.fieldName()).Key(string(name))
}

func (h holder) String() string {
	switch h.role {
	case appContainer:
		return "container " + h.name
	case podLevel:
		return "the pod"
	}
	return "init container " + h.name
}

// in returns the holder's resources in a copy of its spec.
func (h holder) in(spec *corev1.PodSpec) *corev1.ResourceRequirements {
	switch h.role {
	case appContainer:
		return &spec.Containers[h.index].Resources
	case podLevel:
		return spec.Resources
	}
	return &spec.InitContainers[h.index].Resources
}

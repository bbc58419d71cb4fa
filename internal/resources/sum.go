package resources

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/podspec"
)

// Role says when a container runs.
type Role uint8

// The roles. A sidecar is an init container that keeps running.
const (
	App Role = iota
	Init
	Sidecar
)

// Containers yields the containers, then the init containers, which is the server's order.
func Containers(spec *corev1.PodSpec) iter.Seq2[*corev1.Container, Role] {
	return func(yield func(*corev1.Container, Role) bool) {
		for i := range spec.Containers {
			if !yield(&spec.Containers[i], App) {
				return
			}
		}
		for i := range spec.InitContainers {
			c, role := &spec.InitContainers[i], Init
			if podspec.IsSidecar(c) {
				role = Sidecar
			}
			if !yield(c, role) {
				return
			}
		}
	}
}

// Sum totals one resource over a pod's containers: the larger of what the containers and sidecars
// need together, and the peak while init containers run. The zero value has no terms.
type Sum struct {
	running, sidecars, peak term
}

type term struct {
	resource.Quantity
	set bool
}

// Add takes a container's amount. A sum prints in the format of its first term, so the calls must
// come in the order of [Containers].
func (s *Sum) Add(role Role, q resource.Quantity) {
	own := term{amount.Tame(q), true}
	switch role {
	case App:
		s.running.add(own)
	case Sidecar:
		s.running.add(own)
		s.sidecars.add(own)
		s.peak.raise(s.sidecars)
	case Init:
		own.add(s.sidecars)
		s.peak.raise(own)
	}
}

// Total returns the total, if any container had an amount.
func (s *Sum) Total() (q resource.Quantity, ok bool) {
	total := s.running
	total.raise(s.peak)
	return total.Quantity, total.set
}

func (t *term) add(other term) {
	switch {
	case !t.set:
		*t = term{other.DeepCopy(), other.set}
	case other.set:
		t.Add(other.Quantity)
	}
}

func (t *term) raise(other term) {
	if other.set && (!t.set || amount.Compare(other.Quantity, t.Quantity) > 0) {
		*t = term{other.DeepCopy(), true}
	}
}

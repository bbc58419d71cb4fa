package resources

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/podspec"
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
// need together, and the peak while init containers run. It prints in the format of its first term.
// The zero value has no terms.
type Sum struct{ running, sidecars, peak term }

// term owns its amount.
type term struct {
	amount resource.Quantity
	set    bool
}

// Add takes a container's amount, which must be tame. The calls must come in the order of [Containers].
func (s *Sum) Add(role Role, q *resource.Quantity) {
	switch role {
	case App:
		s.running.add(q)
	case Sidecar:
		s.running.add(q)
		s.sidecars.add(q)
		s.peak.raise(&s.sidecars)
	case Init:
		var own term
		own.add(q)
		if s.sidecars.set {
			own.add(&s.sidecars.amount)
		}
		s.peak.raise(&own)
	}
}

// Total ends the sum. It returns nil if no container had an amount.
func (s *Sum) Total() *resource.Quantity {
	s.running.raise(&s.peak)
	if !s.running.set {
		return nil
	}
	return &s.running.amount
}

func (t *term) add(q *resource.Quantity) {
	if t.set {
		t.amount.Add(*q)
	} else {
		t.amount, t.set = q.DeepCopy(), true
	}
}

func (t *term) raise(other *term) {
	if other.set && (!t.set || amount.Compare(other.amount, t.amount) > 0) {
		t.amount, t.set = other.amount.DeepCopy(), true
	}
}

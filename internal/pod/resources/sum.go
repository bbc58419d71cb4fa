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

// Amount is what a [Sum] can total. Its methods change neither operand.
type Amount[T any] interface {
	Plus(T) T
	Cmp(T) int
}

// Sum totals one resource over a pod's containers: the larger of what the containers and sidecars
// need together, and the peak while init containers run. The zero value has no terms.
type Sum[T Amount[T]] struct {
	running, sidecars, peak term[T]
}

type term[T Amount[T]] struct {
	amount T
	set    bool
}

// Add takes a container's amount. The calls must come in the order of [Containers].
func (s *Sum[T]) Add(role Role, amount T) {
	own := term[T]{amount, true}
	switch role {
	case App:
		s.running.add(&own)
	case Sidecar:
		s.running.add(&own)
		s.sidecars.add(&own)
		s.peak.raise(&s.sidecars)
	case Init:
		own.add(&s.sidecars)
		s.peak.raise(&own)
	}
}

// Total returns the total, if any container had an amount.
func (s *Sum[T]) Total() (amount T, ok bool) {
	total := s.running
	total.raise(&s.peak)
	return total.amount, total.set
}

func (t *term[T]) add(other *term[T]) {
	switch {
	case !t.set:
		*t = *other
	case other.set:
		t.amount = t.amount.Plus(other.amount)
	}
}

func (t *term[T]) raise(other *term[T]) {
	if other.set && (!t.set || other.amount.Cmp(t.amount) > 0) {
		*t = *other
	}
}

// Quantity is a tamed quantity as an [Amount]. A sum prints in the format of its first term.
type Quantity resource.Quantity

// Plus returns the sum.
func (q Quantity) Plus(other Quantity) Quantity {
	sum := resource.Quantity(q).DeepCopy()
	sum.Add(resource.Quantity(other))
	return Quantity(sum)
}

// Cmp compares two quantities.
func (q Quantity) Cmp(other Quantity) int {
	return amount.Compare(resource.Quantity(q), resource.Quantity(other))
}

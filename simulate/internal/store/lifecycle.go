package store

import (
	"strconv"
	"strings"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
)

// The changes in a pod's life. Each takes the pod as the store has it, and returns it as it then is.

// PodsOn returns the pods that are bound to a node, sorted.
func (s *Store) PodsOn(node string) (pods []*Pod) {
	for _, name := range s.Cluster.PodsOn(node) {
		pods = append(pods, s.Pods.Get(name))
	}
	return pods
}

// Create adds a pod that has passed admission, and charges it to its quotas. A name that ends in a
// dash is completed.
func (s *Store) Create(p Pod) *Pod {
	s.Pods.serial++
	p.Serial = s.Pods.serial
	if prefix := p.Name; strings.HasSuffix(prefix, "-") {
		for n := int64(p.Serial); p.Name == prefix || s.Pods.Get(p.NamespacedName) != nil; n++ {
			p.Name = prefix + strconv.FormatInt(n, 36)
		}
	}
	s.Restore(&p)
	return &p
}

// Bind puts a pod on a node, where it takes its volumes and devices, and starts if it can.
func (s *Store) Bind(p *Pod, node string) *Pod {
	bound := *p
	bound.Node = node
	s.start(&bound)
	s.Cluster.Bind(bound.Object(), node)
	s.Claims.noteBound(&bound)
	return s.swap(p, &bound)
}

// Start lets a pod that has a node try again to start.
func (s *Store) Start(p *Pod) *Pod {
	started := *p
	s.start(&started)
	return s.swap(p, &started)
}

// start does the kubelet's work. A container is taken to start, unless its template is known to fail.
func (s *Store) start(p *Pod) {
	p.Running, p.Ready, p.Fault = false, false, s.Claims.multiAttach(p)
	switch failure := s.Workloads.failureOf(p); {
	case s.Nodes.IsUnreachable(p.Node):
		p.cutOff()
	case p.Fault != nil:
	case failure != nil:
		p.fail(failure)
	default:
		p.Running, p.Ready = true, true
	}
}

// Terminate deletes a pod that has a node, which keeps its room there until [Store.Delete].
func (s *Store) Terminate(p *Pod) *Pod {
	leaving := *p
	leaving.Terminating, leaving.refunded, leaving.Ready = true, true, false
	s.refund(p)
	s.Cluster.SetPod(leaving.Object())
	return s.swap(p, &leaving)
}

// Delete removes a pod at once, and asks no budget.
func (s *Store) Delete(p *Pod) {
	s.count(p, -1)
	s.refund(p)
	s.Cluster.DeletePod(p.Namespace, p.Name)
	s.Claims.release(p)
	s.releaseDevices(p)
}

// DeleteEnded removes the pods of a node that have ended.
func (s *Store) DeleteEnded(node string) {
	for _, p := range s.Pods.ended.Get(node) {
		s.Budgets.count(p, -1)
		s.refund(p)
	}
	s.Pods.ended.Delete(node)
}

func (s *Store) refund(p *Pod) {
	if p.refunded {
		return
	}
	s.Changes.kinds.Add(object.Key{GroupKind: kinds.Pod, Namespace: p.Namespace})
	s.Chain = s.Chain.Refund(p.Admitted)
	for _, claim := range p.Claims {
		s.Chain = s.Chain.Refund(claim)
	}
}

// SetMisscheduled notes whether the pod of a DaemonSet is on a node that would get no new one.
func (s *Store) SetMisscheduled(p *Pod, misscheduled bool) *Pod {
	marked := *p
	marked.Misscheduled = misscheduled
	return s.swap(p, &marked)
}

// Restore puts back a pod that an earlier state of the store had, in place of any of its name.
func (s *Store) Restore(p *Pod) {
	if other := s.Pods.Get(p.NamespacedName); other != nil {
		s.Delete(other)
	}
	s.Chain = s.Chain.Charge(p.Admitted)
	for _, claim := range p.Claims {
		s.Chain = s.Chain.Charge(claim)
	}
	s.count(p, 1)
	if p.Node != "" {
		s.Cluster.Bind(p.Object(), p.Node)
	}
}

func (s *Store) swap(before, after *Pod) *Pod {
	s.count(before, -1)
	s.count(after, 1)
	return after
}

// count enters a pod in all that counts it, or with a sign of -1 takes it out.
func (s *Store) count(p *Pod, sign int) {
	s.Pods.count(p, sign)
	s.Budgets.count(p, sign)
	s.Claims.count(p, sign)
	if !p.Owner.IsZero() {
		s.Workloads.Edit(p.Owner).count(p, sign)
	}
}

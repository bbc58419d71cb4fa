// Package controller does to a store what kube-controller-manager, kube-scheduler and Karpenter do to
// a cluster, until none of them has anything left to do. Each has a file under its own name.
//
// There is no clock. The controllers take a step each, then the scheduler tries the new pods, and so
// on. A pod is ready as soon as it has a node, and gone as soon as it is deleted. Machines are bought
// only when nothing else moves. Each step costs what it changes: a controller reads its workload's
// pods once, and from then on follows their changes.
package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// MaxCreated bounds the pods that one manager creates.
const MaxCreated = 500_000

var errTooManyPods = fmt.Errorf("a change may create at most %d pods", MaxCreated)

// controller keeps the pods of one workload.
type controller interface {
	// observe follows a change that the store has made. before is nil for a pod that was created, and
	// after for one that was deleted.
	observe(before, after *store.Pod)
	// sync takes one step, and returns the server's refusal of a pod or a claim.
	sync() error
}

// Manager runs the controllers on a store, which nothing else may change while it is in use but for
// what [store.Work] lists.
type Manager struct {
	*store.Store
	Record

	controllers map[workload.ID]controller
	awake       []workload.ID
	isAwake     map[workload.ID]bool
	admitted    map[revisionID]*corev1.Pod
	queue       queue
	rankings    map[revisionID][]string
	// changes counts what could let a pod in that was kept out; retried is its value at the last try.
	changes, retried int
	created          int
	// focused says that the pods and workloads that were stuck before are left alone.
	focused bool
	// halt returns why the manager must stop, if it must.
	halt func() error
	// afterChange lets a test look at every state.
	afterChange func()
}

type revisionID struct {
	workload.ID
	revision string
}

// Record is what a manager has done.
type Record struct {
	// Touched holds the workloads whose controller ran, or whose pod was tried.
	Touched map[workload.ID]bool
	// Placed holds the pods that got a node, and are still there.
	Placed map[types.NamespacedName]*store.Pod
	// Launched lists the machines that were bought, and NewNodes holds their names. Without a catalog
	// there are only names, one for each pod.
	Launched []Launch
	NewNodes map[string]bool
	// Preempted holds the first preemption by a pod of each workload.
	Preempted  map[workload.ID]fit.Preemption
	NotChecked []reason.Reason
}

// New returns a manager for all of a store. The pods that waited before are tried again once
// something changes.
func New(s *store.Store) *Manager {
	m := NewFocused(s)
	m.focused = false
	if !s.Work.Pending {
		for _, p := range s.Pending() {
			m.queue.park(p, m.changes).givenUp = true
		}
	}
	return m
}

// NewFocused returns a manager that tries only the pods of the workloads that change from now on.
func NewFocused(s *store.Store) *Manager {
	return &Manager{
		Store: s, focused: true,
		Record: Record{
			Touched: map[workload.ID]bool{}, Placed: map[types.NamespacedName]*store.Pod{},
			NewNodes: map[string]bool{}, Preempted: map[workload.ID]fit.Preemption{},
		},
		controllers: map[workload.ID]controller{}, isAwake: map[workload.ID]bool{}, admitted: map[revisionID]*corev1.Pod{},
		rankings: map[revisionID][]string{},
		halt:     func() error { return nil }, afterChange: func() {},
	}
}

// Run goes on until nothing moves. It fails once the context is done, or past [MaxCreated].
func (m *Manager) Run(ctx context.Context) error {
	m.halt = func() error {
		if m.created > MaxCreated {
			return errTooManyPods
		}
		return ctx.Err()
	}
	for m.halt() == nil {
		switch {
		case !m.Work.IsEmpty():
			if err := m.takeWork(); err != nil {
				return err
			}
		case len(m.awake) > 0 || len(m.queue.active) > 0:
			m.syncAwake()
			m.schedule()
		case m.queue.flush(m.changes):
		default:
			tried, err := m.provision(ctx)
			if err != nil || !tried && !m.retry() {
				return err
			}
		}
	}
	return m.halt()
}

func (m *Manager) takeWork() error {
	work := m.Work
	m.Work = store.Work{}
	for _, id := range slices.SortedFunc(slices.Values(work.Sets), workload.ID.Compare) {
		delete(m.controllers, id)
		m.wake(id)
	}
	m.collect(work.Leaving)
	for _, node := range work.Nodes {
		m.followNode(node)
	}
	if work.Pending {
		m.changes++
		m.queue = queue{}
		for _, p := range m.Pending() {
			if !m.focused || m.Touched[p.Owner] {
				m.queue.active = append(m.queue.active, p)
			}
		}
	}
	m.Work.Claims = work.Claims
	return m.bindNewClaims(workload.ID{})
}

// retry gives all that is stuck another try, if anything has changed since the last.
func (m *Manager) retry() bool {
	if m.retried == m.changes {
		return false
	}
	m.retried = m.changes
	m.queue.forgive()
	for _, id := range m.RefusedSets() {
		if !m.focused || m.Touched[id] {
			m.wake(id)
		}
	}
	return true
}

func (m *Manager) wake(id workload.ID) {
	if m.Touched[id] = true; !m.isAwake[id] {
		m.isAwake[id], m.awake = true, append(m.awake, id)
	}
}

func (m *Manager) syncAwake() {
	awake := m.awake
	m.awake = nil
	for _, id := range awake {
		if delete(m.isAwake, id); m.halt() == nil && m.Set(id).Exists() {
			m.SetRefusal(id, m.controllerOf(id).sync())
		}
	}
}

func (m *Manager) controllerOf(id workload.ID) controller {
	c := m.controllers[id]
	if c != nil {
		return c
	}
	switch set := m.Set(id); {
	case set.Daemon != nil:
		c = newDaemonSet(m, set)
	case set.IsImplied():
		c = &implied{m: m, id: id}
	case id.GroupKind == workload.Pod:
		c = &barePod{m, id}
	case id.GroupKind == workload.StatefulSet:
		c = newStatefulSet(m, set)
	case set.Outdated == 0 && set.Len() <= set.Desired && !set.Strategy.Paused:
		m.EditSet(id).ScaledFor = set.Desired
		c = &topUp{m, id}
	case id.GroupKind == workload.Deployment || set.Custom:
		c = newDeployment(m, set)
	default:
		c = newReplicas(m, set)
	}
	m.controllers[id] = c
	return c
}

// change makes one change to a pod, and tells its controller.
func (m *Manager) change(owner workload.ID, before *store.Pod, do func() *store.Pod) {
	if owner == (workload.ID{}) {
		do()
	} else {
		c := m.controllerOf(owner) // It must read the pods as they were.
		c.observe(before, do())
		m.wake(owner)
	}
	m.afterChange()
}

// delete removes a pod.
func (m *Manager) delete(p *store.Pod) {
	m.change(p.Owner, p, func() *store.Pod {
		m.Delete(p)
		delete(m.Placed, p.NamespacedName)
		m.changes++
		return nil
	})
}

// doubt notes what was not checked for a pod of the workload.
func (m *Manager) doubt(id workload.ID, reasons []reason.Reason) {
	if len(reasons) == 0 {
		return
	}
	if id != (workload.ID{}) {
		m.Doubt(id, reasons)
	}
	if len(m.NotChecked) < maxNotChecked {
		m.NotChecked = store.AppendNew(m.NotChecked, reasons...)
	}
}

// maxNotChecked keeps the record from growing with the pods, each of which may name its own claim.
const maxNotChecked = 64

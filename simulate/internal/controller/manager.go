// Package controller does to a store what kube-controller-manager, kube-scheduler and Karpenter do to
// a cluster, until none of them has anything left to do. Each has a file under its own name.
//
// There is no clock. The controllers take a step each, then the scheduler tries the new pods, and so
// on. A pod starts as soon as it has a node, and is gone as soon as it is deleted, unless its [Order]
// says otherwise. Machines are bought only when nothing else moves. Each step costs what it changes: a
// controller reads its workload's pods once, and from then on follows their changes.
package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// controller keeps the pods of one workload.
type controller interface {
	// observe follows a change that the store has made. before is nil for a pod that was created, and
	// after for one that was deleted.
	observe(before, after *store.Pod)
	// sync takes one step, and returns the server's refusal of a pod or a claim.
	sync() *store.Refusal
}

// syncFunc is a controller that keeps nothing between its steps.
type syncFunc func() *store.Refusal

func (syncFunc) observe(_, _ *store.Pod) {}

func (f syncFunc) sync() *store.Refusal { return f() }

// Options say how a manager runs. The zero value is the usual way.
type Options struct {
	Order Order
	// Server, if not nil, is asked about the pods of the workloads that are applied or displaced.
	Server *dryrun.Server
	// Focused leaves alone the pods and workloads that were stuck before.
	Focused bool
}

// Manager runs the controllers on a store for the length of one call. Nothing else may change the store
// meanwhile, but for what [store.Work] lists.
type Manager struct {
	*store.Store
	Record
	Options
	ctx context.Context

	controllers map[workload.ID]controller
	awake       []workload.ID
	isAwake     map[workload.ID]bool
	// admitted holds a pod of each revision as the server stores it, whether or not its quota has room.
	admitted map[revisionID]*corev1.Pod
	queue    queue
	rankings map[revisionID]*ranking
	// lingering holds the deleted pods that go once nothing else moves.
	lingering []*store.Pod
	// failedGangs holds the count of changes at which each was last tried in vain.
	failedGangs map[object.Key]int
	chance      chance

	// changes counts what could let a pod in that was kept out; retried is its value at the last try.
	changes, retried int
	// pods and claims count those that were created.
	pods, claims int
	// afterChange lets a test look at every state.
	afterChange func()
}

type revisionID struct {
	workload.ID
	revision string
}

// Record is what a manager has done.
type Record struct {
	// Touched holds the workloads whose controller ran, or whose pod was tried. Displaced holds those of
	// which a pod was evicted, preempted or lost.
	Touched, Displaced map[workload.ID]bool
	// Placed holds the pods that got a node, and are still there.
	Placed map[types.NamespacedName]*store.Pod
	// Launched lists the machines that were bought, and NewNodes holds their names. Without a catalog
	// there are only names, one for each pod.
	Launched []Launch
	NewNodes map[string]bool
	// Victims holds the pods that were preempted, and Lost those that went and that nothing makes again.
	Victims []Victim
	Lost    []*store.Pod
	// NotChecked is about all the pods that were made and placed.
	NotChecked []reason.Reason
	Drained    Drained
}

// New returns a manager for a store. Unless it is focused, the pods that waited before are tried again
// once something changes.
func New(ctx context.Context, s *store.Store, options Options) *Manager {
	m := &Manager{
		Store: s, Options: options, ctx: ctx,
		Record: Record{
			Touched: map[workload.ID]bool{}, Displaced: map[workload.ID]bool{}, Placed: map[types.NamespacedName]*store.Pod{}, NewNodes: map[string]bool{},
		},
		controllers: map[workload.ID]controller{}, isAwake: map[workload.ID]bool{}, admitted: map[revisionID]*corev1.Pod{},
		rankings: map[revisionID]*ranking{}, failedGangs: map[object.Key]int{}, afterChange: func() {},
	}
	if !options.Focused && !s.Work.Pending {
		for _, p := range s.Pods.Pending() {
			m.queue.park(p, m.changes).givenUp = true
		}
	}
	return m
}

// halt returns why the manager must stop, if it must.
func (m *Manager) halt() error {
	switch {
	case m.pods > store.MaxCreated:
		return fmt.Errorf("a change may create at most %d pods", store.MaxCreated)
	case m.claims > store.MaxClaims:
		return fmt.Errorf("a change may create at most %d claims", store.MaxClaims)
	}
	return m.ctx.Err()
}

// Run goes on until nothing moves. It fails once the context is done, or past a limit.
func (m *Manager) Run() error {
	for m.halt() == nil {
		moved, err := m.step()
		if err != nil || !moved {
			return err
		}
	}
	return m.halt()
}

// step does the most urgent thing that is left to do, if any.
func (m *Manager) step() (moved bool, err error) {
	switch {
	case !m.Work.IsEmpty():
		return true, m.takeWork()
	case len(m.awake) > 0 || len(m.queue.active) > 0:
		m.syncAwake()
		m.schedule()
		return true, nil
	case len(m.lingering) > 0:
		m.Work.Leaving, m.lingering = m.lingering, nil
		return true, nil
	}
	m.queue.flush(m.changes)
	if len(m.queue.active) > 0 {
		return true, nil
	}
	tried, err := m.provision()
	return tried || m.retry(), err
}

func (m *Manager) takeWork() error {
	work := m.Work
	m.Work = store.Work{Claims: work.Claims}
	for _, id := range workload.Sorted(work.Workloads) {
		delete(m.controllers, id)
		m.wake(id)
	}
	m.collect(work.Leaving)
	m.attach(work.Attachable)
	for _, node := range work.Nodes {
		m.followNode(node)
	}
	if work.Pending {
		m.changes++
		m.queue = queue{}
		for _, p := range m.Pods.Pending() {
			if !m.Focused || m.Touched[p.Owner] {
				m.queue.active = append(m.queue.active, p)
			}
		}
	}
	return m.BindClaims(workload.ID{})
}

// retry gives all that is stuck another try, if anything has changed since the last.
func (m *Manager) retry() bool {
	if m.retried == m.changes {
		return false
	}
	m.retried = m.changes
	m.queue.forgive()
	for _, id := range m.Workloads.Refused() {
		if !m.Focused || m.Touched[id] {
			m.wake(id)
		}
	}
	return true
}

func (m *Manager) wake(id workload.ID) {
	m.Touched[id] = true
	if !m.isAwake[id] {
		m.isAwake[id], m.awake = true, append(m.awake, id)
	}
}

func (m *Manager) syncAwake() {
	awake := m.awake
	m.awake = nil
	for _, id := range awake {
		delete(m.isAwake, id)
		if m.halt() == nil && m.Workloads.Get(id).Exists() {
			m.Workloads.SetRefusal(id, m.sync(id))
		}
	}
}

func (m *Manager) sync(id workload.ID) *store.Refusal {
	if refusal := m.createOwner(id); refusal != nil {
		return refusal
	}
	// Its pods come later, and only what refuses them then is known now.
	if w := m.Workloads.Get(id); w.Applied && (w.Deferred || w.Daemon != nil && m.Nodes.Len() == 0) {
		if _, refusal := m.admitRevision(id, w.Current); refusal != nil {
			return refusal
		}
	}
	return m.controllerOf(id).sync()
}

func (m *Manager) controllerOf(id workload.ID) controller {
	c := m.controllers[id]
	if c != nil {
		return c
	}
	switch w := m.Workloads.Get(id); {
	case w.Daemon != nil:
		c = newDaemonSet(m, w)
	case w.IsImplied():
		c = &implied{m: m, id: id}
	case id.GroupKind == kinds.Pod:
		c = syncFunc(func() *store.Refusal { return m.createBarePod(id) })
	case id.GroupKind == kinds.StatefulSet:
		c = newStatefulSet(m, w)
	case w.Outdated == 0 && w.Len() <= w.Desired && !w.Strategy.Paused && (w.Strategy.Type != workload.Recreate || !w.HasTerminating()):
		m.Workloads.Edit(id).ScaledFor = w.Desired
		c = syncFunc(func() *store.Refusal { return m.topUp(id) })
	case w.Strategy.Type != workload.OnDelete:
		c = newDeployment(m, w)
	default:
		c = newReplicas(m, w)
	}
	m.controllers[id] = c
	return c
}

// change makes one change to a pod, and tells its controller.
func (m *Manager) change(owner workload.ID, before *store.Pod, do func() *store.Pod) {
	if owner.IsZero() {
		do()
	} else {
		c := m.controllerOf(owner) // It must read the pods as they were.
		c.observe(before, do())
		m.wake(owner)
	}
	m.afterChange()
}

// maxNotChecked keeps the record from growing with the pods, each of which may name its own claim.
const maxNotChecked = 64

// doubt notes what was not checked for a pod of the workload.
func (m *Manager) doubt(id workload.ID, reasons []reason.Reason) {
	if len(reasons) == 0 {
		return
	}
	if !id.IsZero() {
		m.Workloads.Doubt(id, reasons)
	}
	if len(m.NotChecked) < maxNotChecked {
		m.NotChecked = distinct.Append(m.NotChecked, reasons...)
	}
}

package store

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// MaxReplicas bounds the replicas of all workloads together. A cluster has at most 150,000 pods.
const MaxReplicas = 200_000

// Set is a workload with its pods. Its slices are immutable.
type Set struct {
	*workload.Workload
	// Controller is what the pods of an implied workload name as theirs.
	Controller api.Key
	// Desired is how many pods should run. ScaledFor is what it was when the controller last ran.
	Desired, ScaledFor int
	// Daemon is set for a DaemonSet whose nodes are known.
	Daemon *workload.DaemonRules
	// Revisions holds the templates that have pods, oldest first. Current names the workload's own.
	Revisions []Revision
	Current   string
	Tally
	// Applied says that a manifest made or changed the workload, and Live that it was dumped.
	Applied, Live bool
	// Started says that a bare pod has been created, which happens only once.
	Started bool

	// Rejected is the last manifest, if the server did not take it.
	Rejected *Rejection
	// Refusal is why the server did not create the last pod or claim that the controller asked for.
	Refusal error
	// NoNewNode is why the pools bought nothing for a pod that waits.
	NoNewNode *nodepool.Refusal
	// NotChecked is what was left out when the pods of the current template were made and placed.
	NotChecked []reason.Reason

	pods cow.Map[string, *Pod]
}

// Rejection is a manifest that the server does not take.
type Rejection struct {
	*workload.Workload
	Err error
	// New says that the workload does not exist without it.
	New bool
}

// Tally counts the pods of a set.
type Tally struct {
	Bound, Running, Ready int
	// Outdated counts the pods of older templates. Placed and Updated count those of the current one
	// that are bound, and running.
	Outdated, Placed, Updated int
	// Misscheduled pods are in none of the other counts.
	Misscheduled int
}

// Fork returns a copy to change.
func (s *Set) Fork() Set {
	forked := *s
	forked.pods = s.pods.Fork()
	return forked
}

// Len returns the number of pods.
func (s *Set) Len() int { return s.pods.Len() }

// Pods returns the pods, oldest first.
func (s *Set) Pods() []*Pod { return bySerial(s.pods.All()) }

// IsImplied reports whether the workload is known only by its pods.
func (s *Set) IsImplied() bool { return s.Object == nil }

// Exists is false for a workload that the server refused to create.
func (s *Set) Exists() bool { return s.Rejected == nil || !s.Rejected.New }

// IsComplete reports whether the pods are just those desired, each on a node with the current template.
func (s *Set) IsComplete() bool { return s.Placed+s.Misscheduled == s.Len() && s.Placed == s.Desired }

// IsRolledOut reports whether the last manifest was taken, and all its pods are there and ready.
func (s *Set) IsRolledOut() bool { return s.Rejected == nil && s.IsComplete() && s.Ready == s.Desired }

// Err returns the server's refusal of the workload, or else of its next pod or claim.
func (s *Set) Err() error {
	if s.Rejected != nil {
		return s.Rejected.Err
	}
	return s.Refusal
}

// Stuck returns the oldest pod that has no node, or nil. One of the current template comes first.
func (s *Set) Stuck() (stuck *Pod) {
	if s.Bound+s.Misscheduled == s.Len() {
		return nil
	}
	for _, p := range s.Pods() {
		if p.Node == "" && (stuck == nil || stuck.Revision != s.Current && p.Revision == s.Current) {
			stuck = p
		}
	}
	return stuck
}

// Unplaced returns, once the controllers have run, how many replicas lack a place: the pods that
// wait, and those that are not made behind them or that the server refuses.
func (s *Set) Unplaced() int {
	waiting := s.Len() - s.Misscheduled - s.Bound
	switch {
	case !s.Exists():
		return s.Desired
	case waiting == 0 && s.Refusal == nil:
		return 0
	case s.Strategy.Type == workload.OnDelete || s.Strategy.Paused || s.Strategy.Partition > 0:
		return max(waiting, s.Desired-s.Bound)
	}
	return max(waiting, s.Desired-s.Placed)
}

// Subject returns the workload that the author means: the last manifest, even if it was rejected.
func (s *Set) Subject() *workload.Workload {
	if s.Rejected != nil {
		return s.Rejected.Workload
	}
	return s.Workload
}

func (s *Set) count(p *Pod, sign int) {
	if sign > 0 {
		s.pods.Set(p.Name, p)
	} else {
		s.pods.Delete(p.Name)
	}
	s.tally(p, sign)
}

func (s *Set) tally(p *Pod, sign int) {
	add := func(n *int, counts bool) {
		if counts {
			*n += sign
		}
	}
	if p.Misscheduled {
		s.Misscheduled += sign
		return
	}
	current := p.Revision == s.Current
	add(&s.Bound, p.Node != "")
	add(&s.Running, p.Running)
	add(&s.Ready, p.Ready)
	add(&s.Outdated, !current)
	add(&s.Placed, current && p.Node != "")
	add(&s.Updated, current && p.Running)
}

func (s *Set) setCurrent(revision string) {
	s.Current, s.Tally = revision, Tally{}
	for _, p := range s.pods.All() {
		s.tally(p, 1)
	}
}

// Set returns a workload, or nil. It is valid until the store next changes, and is for reading.
func (s *Store) Set(id workload.ID) *Set { return s.sets.Ref(id) }

// EditSet is [Store.Set] for a controller that notes its progress.
func (s *Store) EditSet(id workload.ID) *Set { return s.sets.Edit(id) }

// Sets returns the IDs of all workloads, sorted.
func (s *Store) Sets() []workload.ID { return sortedIDs(&s.sets) }

// DaemonSets returns the IDs of the workloads that have Daemon rules, sorted.
func (s *Store) DaemonSets() []workload.ID { return sortedIDs(&s.daemonSets) }

// RefusedSets returns the IDs of the workloads that have a Refusal, sorted.
func (s *Store) RefusedSets() []workload.ID { return sortedIDs(&s.refusedSets) }

func sortedIDs[V any](m *cow.Map[workload.ID, V]) []workload.ID {
	ids := make([]workload.ID, m.Len())
	for i := range ids {
		ids[i] = m.KeyAt(i)
	}
	slices.SortFunc(ids, workload.ID.Compare)
	return ids
}

// SetRefusal notes why a workload's pod was not created, or with nil that nothing is refused.
func (s *Store) SetRefusal(id workload.ID, err error) {
	switch {
	case err != nil:
		s.refusedSets.Set(id, struct{}{})
	case s.Set(id).Refusal == nil:
		return
	default:
		s.refusedSets.Delete(id)
	}
	s.EditSet(id).Refusal = err
}

// Doubt notes what was not checked for a workload's pods.
func (s *Store) Doubt(id workload.ID, reasons []reason.Reason) {
	if len(reasons) == 0 {
		return
	}
	if known := s.Set(id).NotChecked; len(known) < maxDoubts {
		s.EditSet(id).NotChecked = AppendNew(slices.Clip(known), reasons...)
	}
}

// maxDoubts keeps the notes from growing with the replicas, each of which may name its own claim.
const maxDoubts = 16

// AppendNew appends the reasons that the list lacks.
func AppendNew(list []reason.Reason, reasons ...reason.Reason) []reason.Reason {
	if len(reasons) == 0 {
		return list
	}
	seen := make(map[reason.Reason]bool, len(list))
	for _, r := range list {
		seen[r] = true
	}
	for _, r := range reasons {
		if !seen[r] {
			list, seen[r] = append(list, r), true
		}
	}
	return list
}

// scaleBounds are those of a HorizontalPodAutoscaler.
type scaleBounds struct {
	least, most int
	autoscaler  api.Key
}

// Autoscaler returns the HorizontalPodAutoscaler of a workload, or nil.
func (s *Store) Autoscaler(id workload.ID) api.Object {
	return s.Object(s.autoscalers.Get(id.Key).autoscaler)
}

func (s *Store) setAutoscaler(o api.Object) error {
	// Every version has these fields.
	hpa, err := api.As[autoscalingv2.HorizontalPodAutoscaler](o)
	if err != nil {
		return err
	}
	ref := hpa.Spec.ScaleTargetRef
	target := api.Key{GroupKind: workload.KindOf(ref.APIVersion, ref.Kind), Namespace: hpa.Namespace, Name: ref.Name}
	bounds := scaleBounds{1, int(hpa.Spec.MaxReplicas), api.KeyOf(o)}
	if hpa.Spec.MinReplicas != nil {
		bounds.least = int(*hpa.Spec.MinReplicas)
	}
	if bounds.most < max(bounds.least, 1) {
		return fmt.Errorf("spec.maxReplicas: must be at least %d", max(bounds.least, 1))
	}
	s.autoscalers.Set(target, bounds)
	if id := (workload.ID{Key: target}); s.Set(id) != nil && !s.Set(id).IsImplied() {
		s.scale(id)
		s.Work.Sets = append(s.Work.Sets, id)
	}
	return nil
}

// scale works out how many pods a workload should have.
func (s *Store) scale(id workload.ID) {
	set := s.EditSet(id)
	if set.GroupKind == workload.DaemonSet {
		s.scaleDaemonSet(set, &set.Template.Spec)
		return
	}
	desired := max(set.Replicas, 0)
	// An autoscaler leaves alone what was scaled to zero.
	if bounds, ok := s.autoscalers.Lookup(id.Key); ok && desired > 0 {
		desired = min(max(desired, bounds.least), bounds.most)
	}
	s.replicas += min(desired, MaxReplicas+1) - min(set.Desired, MaxReplicas+1)
	set.Desired = desired
}

func (s *Store) scaleDaemonSet(set *Set, spec *corev1.PodSpec) {
	set.Daemon, set.Desired = workload.CompileDaemon(spec, s.Release), 0
	for _, node := range s.nodes.All() {
		if set.Daemon.ShouldRun(node) {
			set.Desired++
		}
	}
	s.daemonSets.Set(set.ID, struct{}{})
}

func (s *Store) checkReplicas(last api.Key) error {
	if s.replicas > MaxReplicas {
		return fmt.Errorf("%s: the workloads may ask for at most %d replicas in all", last, MaxReplicas)
	}
	return nil
}

// hasScale reports whether a kind is known to have the scale subresource, or known to lack it.
func hasScale(kind schema.GroupKind) (has, known bool) {
	switch kind {
	case workload.Deployment, workload.ReplicaSet, workload.ReplicationController, workload.StatefulSet, workload.Rollout:
		return true, true
	case workload.DaemonSet, workload.Job, workload.CronJob:
		return false, true
	}
	return false, false
}

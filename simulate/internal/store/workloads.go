package store

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
	"github.com/kubematch/kubematch/taint"
)

// Workloads holds the workloads.
type Workloads struct {
	store *Store

	all               cow.Map[workload.ID, Workload]
	daemons, refusals cow.Map[workload.ID, struct{}]
	autoscalers       cow.Map[object.Key, scaleBounds] // by target
	// parts holds the workloads of each object.
	parts    cow.Map[object.Key, []workload.ID]
	replicas int
}

// scaleBounds are those of a HorizontalPodAutoscaler.
type scaleBounds struct {
	least, most int
	autoscaler  object.Key
}

func (ws *Workloads) fork() Workloads {
	return Workloads{nil, ws.all.Fork(), ws.daemons.Fork(), ws.refusals.Fork(), ws.autoscalers.Fork(), ws.parts.Fork(), ws.replicas}
}

// Get returns a workload, or nil. It is valid until the store next changes, and is for reading.
func (ws *Workloads) Get(id workload.ID) *Workload { return ws.all.Ref(id) }

// Edit is [Workloads.Get] for a controller that notes its progress.
func (ws *Workloads) Edit(id workload.ID) *Workload { return ws.all.Edit(id) }

// IDs returns those of all workloads, sorted.
func (ws *Workloads) IDs() []workload.ID { return sortedIDs(&ws.all) }

// DaemonSets returns the IDs of the workloads that have Daemon rules, sorted.
func (ws *Workloads) DaemonSets() []workload.ID { return sortedIDs(&ws.daemons) }

// Refused returns the IDs of the workloads that have a Refusal, sorted.
func (ws *Workloads) Refused() []workload.ID { return sortedIDs(&ws.refusals) }

func sortedIDs[V any](m *cow.Map[workload.ID, V]) []workload.ID {
	ids := make([]workload.ID, m.Len())
	for i := range ids {
		ids[i] = m.KeyAt(i)
	}
	slices.SortFunc(ids, workload.ID.Compare)
	return ids
}

// SetRefusal notes why a workload's pod was not created, or with nil that nothing is refused.
func (ws *Workloads) SetRefusal(id workload.ID, refusal *Refusal) {
	switch {
	case refusal != nil:
		ws.refusals.Add(id)
	case ws.Get(id).Refusal == nil:
		return
	default:
		ws.refusals.Delete(id)
	}
	ws.Edit(id).Refusal = refusal
}

// maxDoubts keeps the notes from growing with the replicas, each of which may name its own claim.
const maxDoubts = 16

// Doubt notes what was not checked for a workload's pods.
func (ws *Workloads) Doubt(id workload.ID, reasons []reason.Reason) {
	known := ws.Get(id).PodsNotChecked
	if all := distinct.Append(slices.Clip(known), reasons...); len(known) < maxDoubts && len(all) > len(known) {
		ws.Edit(id).PodsNotChecked = all
	}
}

// Update makes a valid spec the current one of its workload.
func (ws *Workloads) Update(spec *workload.Spec) {
	// The Jobs that a CronJob has started are no rollout. They will have finished when the next one starts.
	if old := ws.Get(spec.ID); old != nil && spec.GroupKind == kinds.CronJob && (old.IsImplied() || !workload.SameTemplate(old.Template, spec.Template, "")) {
		ws.clear(spec.ID)
	}
	w := ws.Edit(spec.ID)
	wasImplied := w.Spec != nil && w.IsImplied()
	if wasImplied {
		w.Desired = 0 // It did not count towards the limit on replicas.
	}
	for _, dropped := range w.update(spec) {
		if spec.GroupKind == kinds.Deployment {
			ws.store.Cluster.Delete(kinds.ReplicaSet, spec.Namespace, spec.Name+"-"+dropped)
		}
	}
	w.Applied, w.Started = true, false
	ws.SetRefusal(spec.ID, nil)
	ws.scale(spec.ID)
	if wasImplied {
		ws.Edit(spec.ID).ScaledFor = ws.Get(spec.ID).Desired
	}
	ws.store.Pools.stale = ws.store.Pools.stale || spec.GroupKind == kinds.DaemonSet
	ws.wake(spec.ID)
}

func (ws *Workloads) wake(id workload.ID) {
	ws.store.Work.Workloads = append(ws.store.Work.Workloads, id)
}

// reject notes that the server does not take the manifest of a workload.
func (ws *Workloads) reject(spec *workload.Spec, r Rejection) {
	w := ws.Edit(spec.ID)
	r.Spec, r.New = spec, w.Spec == nil || !w.Exists()
	w.Rejected, w.Applied = &r, true
	if r.New {
		w.Spec = spec
		ws.scale(spec.ID)
	}
	ws.wake(spec.ID)
}

// setParts notes the workloads of an object. One that it no longer has loses its pods.
func (ws *Workloads) setParts(key object.Key, specs []*workload.Spec) {
	parts := make([]workload.ID, len(specs))
	for i, spec := range specs {
		parts[i] = spec.ID
	}
	kept := sets.New(parts...)
	for _, id := range ws.parts.Get(key) {
		if !kept.Has(id) {
			emptied := *ws.Get(id).Spec
			emptied.Replicas = 0
			ws.Update(&emptied)
		}
	}
	ws.parts.Set(key, parts)
}

// clear deletes a workload with its pods, for a new one of its name to take its place.
func (ws *Workloads) clear(id workload.ID) {
	for _, p := range append(ws.Get(id).Pods(), ws.Get(id).Terminating()...) {
		ws.store.Delete(p)
	}
	w := ws.Edit(id)
	*w = Workload{Spec: w.Spec, Desired: w.Desired, Daemon: w.Daemon, Injection: w.Injection, Rejected: &Rejection{Spec: w.Spec, New: true}}
}

// Autoscaler returns the key of a workload's HorizontalPodAutoscaler, if it has one.
func (ws *Workloads) Autoscaler(id workload.ID) (object.Key, bool) {
	bounds, found := ws.autoscalers.Lookup(id.Key)
	return bounds.autoscaler, found
}

func (ws *Workloads) setAutoscaler(o object.Object) error {
	// Every version has these fields.
	hpa, err := manifest.As[autoscalingv2.HorizontalPodAutoscaler](o)
	if err != nil {
		return err
	}
	ref := hpa.Spec.ScaleTargetRef
	id := workload.ID{Key: object.Key{GroupKind: workload.KindOf(ref.APIVersion, ref.Kind), Namespace: hpa.Namespace, Name: ref.Name}}
	bounds := scaleBounds{1, max(int(hpa.Spec.MaxReplicas), 1), manifest.KeyOf(o)}
	if hpa.Spec.MinReplicas != nil {
		bounds.least = int(*hpa.Spec.MinReplicas)
	}
	ws.autoscalers.Set(id.Key, bounds)
	if w := ws.Get(id); w != nil && !w.IsImplied() {
		ws.scale(id)
		ws.wake(id)
	}
	return nil
}

// scale works out how many pods a workload should have.
func (ws *Workloads) scale(id workload.ID) {
	w := ws.Edit(id)
	if w.GroupKind == kinds.DaemonSet {
		ws.scaleDaemonSet(w, &w.Template.Spec)
		return
	}
	desired := max(w.Replicas, 0)
	// An autoscaler leaves alone what was scaled to zero.
	if bounds, ok := ws.autoscalers.Lookup(id.Key); ok && desired > 0 {
		desired = min(max(desired, bounds.least), bounds.most)
	}
	ws.replicas += min(desired, MaxReplicas+1) - min(w.Desired, MaxReplicas+1)
	w.Desired, ws.store.Budgets.unpublished = desired, nil
}

func (ws *Workloads) scaleDaemonSet(w *Workload, spec *corev1.PodSpec) {
	rules := affinity.CompileDaemon(spec, taint.OptionFor(ws.store.Release))
	w.Daemon, w.Desired = &rules, 0
	for _, node := range ws.store.Nodes.All() {
		if rules.ShouldRun(node) {
			w.Desired++
		}
	}
	ws.daemons.Add(w.ID)
}

// recountDaemons follows the change of a node. Nil stands for one that does not exist.
func (ws *Workloads) recountDaemons(before, after *corev1.Node) {
	for id := range ws.daemons.All() {
		switch was, is := ws.Get(id).Daemon.ShouldRun(before), ws.Get(id).Daemon.ShouldRun(after); {
		case is && !was:
			ws.Edit(id).Desired++
		case was && !is:
			ws.Edit(id).Desired--
		}
	}
}

func (ws *Workloads) checkReplicas(last object.Key) error {
	if ws.replicas > MaxReplicas {
		return fmt.Errorf("%s: the workloads may ask for at most %d replicas in all", last, MaxReplicas)
	}
	return nil
}

// failureOf returns how a new pod will fail, if all the dumped pods of its revision do.
func (ws *Workloads) failureOf(p *Pod) *workload.Failure {
	if w := ws.Get(p.Owner); w != nil {
		if r := w.Revision(p.Revision); !r.HasReadyPod {
			return r.Failure
		}
	}
	return nil
}

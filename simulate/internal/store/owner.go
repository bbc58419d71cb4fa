package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// owners finds the workload that a pod counts towards, through its ReplicaSet or its Job. It goes by
// names, not UIDs, so that a manifest can stand in for an object that the dump lacks.
type owners struct {
	table workload.Table
	// given holds the workloads of the input, dumped or written, that may own a ReplicaSet or a Job,
	// and the ReplicaSets that are only written.
	given map[api.Key]bool
	// above holds the owner of each ReplicaSet and Job that has one.
	above map[api.Key]revisionID
	// templates holds those of ReplicaSets and ControllerRevisions.
	templates map[revisionID]*corev1.PodTemplateSpec
	// below sums the replicas of each owner's ReplicaSets or Jobs.
	below map[workload.ID]int
	// sampled holds the revisions of which a pod has been seen.
	sampled map[revisionID]bool
}

type revisionID struct {
	workload.ID
	revision string
}

func newOwners(table workload.Table, objects []api.Object) owners {
	o := owners{table, map[api.Key]bool{}, map[api.Key]revisionID{}, map[revisionID]*corev1.PodTemplateSpec{}, map[workload.ID]int{}, map[revisionID]bool{}}
	for _, given := range objects {
		if key := api.KeyOf(given); key.GroupKind == workload.CronJob || table.Has(key.GroupKind) || key.GroupKind == workload.ReplicaSet && !api.IsStored(given) {
			key.Namespace = cmp.Or(key.Namespace, metav1.NamespaceDefault)
			o.given[key] = true
		}
	}
	return o
}

// fold reports whether a dumped workload is only a revision of its owner, and notes it if so.
func (o *owners) fold(w *workload.Workload) bool {
	owner, ok := workload.ControllerOf(w.Object)
	if !ok || w.GroupKind != workload.ReplicaSet && w.GroupKind != workload.Job || owner.GroupKind != workload.Deployment && (!o.given[owner] || owner.GroupKind == workload.ReplicaSet) {
		return false
	}
	id := revisionID{ID: workload.ID{Key: owner, Part: o.table.PartOf(owner.GroupKind, w.Template.Labels)}}
	if label := workload.HashLabel(owner.GroupKind); label != "" {
		id.revision = cmp.Or(w.Template.Labels[label], w.Name)
		o.templates[id] = w.Template
	}
	o.above[w.Key] = id
	o.below[id.ID] += min(max(w.Replicas, 0), MaxReplicas+1)
	return true
}

// noteRevision reads the template of a StatefulSet's or a DaemonSet's ControllerRevision.
func (o *owners) noteRevision(given api.Object) error {
	revision, err := api.As[appsv1.ControllerRevision](given)
	if err != nil {
		return err
	}
	owner, _ := workload.ControllerOf(revision)
	id := revisionID{workload.ID{Key: owner}, revision.Name}
	switch owner.GroupKind {
	case workload.StatefulSet:
	case workload.DaemonSet:
		id.revision = revision.Labels[appsv1.ControllerRevisionHashLabelKey]
	default:
		return nil
	}
	var data struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if len(revision.Data.Raw) > 0 {
		err = json.Unmarshal(revision.Data.Raw, &data)
	}
	o.templates[id] = data.Spec.Template
	return err
}

func (o *owners) of(controller api.Key, labels map[string]string) revisionID {
	if id, ok := o.above[controller]; ok {
		return id
	}
	// A dump often lacks the ReplicaSet, whose name tells its owner's.
	for _, kind := range []schema.GroupKind{workload.Deployment, workload.Rollout} {
		hash := labels[workload.HashLabel(kind)]
		if name, ok := strings.CutSuffix(controller.Name, "-"+hash); ok && hash != "" && controller.GroupKind == workload.ReplicaSet {
			return revisionID{workload.ID{Key: api.Key{GroupKind: kind, Namespace: controller.Namespace, Name: name}}, hash}
		}
	}
	return revisionID{workload.ID{Key: controller, Part: o.table.PartOf(controller.GroupKind, labels)}, labels[workload.HashLabel(controller.GroupKind)]}
}

// addWorkloads adds those of the dump.
func (l *loader) addWorkloads(objects []api.Object) error {
	for _, o := range objects {
		workloads, err := l.Table.Read(o)
		if err != nil {
			return err
		}
		l.counted = append(l.counted, o)
		l.keepWorkload(o, workloads)
		for _, w := range workloads {
			if l.fold(w) {
				continue
			}
			l.sets.Set(w.ID, Set{Workload: w, Live: true})
			l.scale(w.ID)
		}
		if err := l.checkReplicas(api.KeyOf(o)); err != nil {
			return err
		}
	}
	return nil
}

// adopt gives a pod its owner. A bare pod that waits is a workload of its own.
func (l *loader) adopt(p *Pod) {
	controller, owned := workload.ControllerOf(p.Admitted)
	if !owned || p.IsMirror() {
		if p.Node == "" {
			w := workload.OfPod(p.Admitted)
			l.sets.Set(w.ID, Set{Workload: w, Desired: 1, Live: true, Started: true})
			p.Owner = w.ID
		}
		return
	}
	id := revisionID{ID: workload.ID{Key: controller}}
	if controller.GroupKind != workload.ReplicaSet || l.Set(id.ID) == nil && !l.given[controller] {
		id = l.of(controller, p.Admitted.Labels)
	}
	p.Owner, p.Revision = id.ID, id.revision
	set := l.EditSet(id.ID)
	if controller.GroupKind == workload.DaemonSet {
		p.Pin = workload.TargetNode(p.Admitted)
		p.Misscheduled = set.Daemon != nil && !set.Daemon.ShouldRun(l.Node(p.Pin))
	}
	if set.Workload == nil {
		set.Workload = &workload.Workload{ID: id.ID, Strategy: workload.Strategy{Type: workload.OnDelete}}
	}
	if !l.sampled[id] {
		l.sampled[id], set.Controller = true, controller
		set.Revisions = append(set.Revisions, Revision{id.revision, l.templates[id], p.Admitted})
	}
}

// resolveSets works out, once all pods are known, which are current and which workloads have work to do.
func (l *loader) resolveSets() {
	for i := range l.sets.Len() {
		set := l.sets.EditAt(i)
		set.Revisions = slices.Clip(set.Revisions)
		switch {
		case set.IsImplied():
			l.resolveImplied(set)
		case set.GroupKind == workload.CronJob:
			// It makes no pod until its time comes.
			l.replicas -= set.Desired
			set.Desired = max(set.Len(), min(l.below[set.ID], MaxReplicas-l.replicas))
			l.replicas += set.Desired
		default:
			set.setCurrent(set.dumpedRevision())
		}
		if set.ScaledFor = set.Desired; !set.IsComplete() && !set.IsImplied() {
			l.Work.Sets = append(l.Work.Sets, set.ID)
		}
	}
}

// resolveImplied takes a workload that is known only by its pods to want just those, and its newest
// template to be the current one.
func (l *loader) resolveImplied(set *Set) {
	newest := set.Revisions[len(set.Revisions)-1]
	set.setCurrent(newest.Name)
	if set.Desired = set.Len(); set.GroupKind != workload.DaemonSet {
		return
	}
	// The pin has taken the place of its node affinity. If it runs wherever it otherwise may, it had none.
	unpinned := workload.Successor(newest.Sample)
	workload.Pin(unpinned, "")
	if l.scaleDaemonSet(set, &unpinned.Spec); set.Desired != set.Len() {
		set.Daemon, set.Desired = nil, set.Len()
		l.daemonSets.Delete(set.ID)
	}
}

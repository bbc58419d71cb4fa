package store

import (
	"math"
	"net/http"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Loaded is a cluster as it exists, and what is to be applied to it.
type Loaded struct {
	Store     *Store
	Manifests []object.Object
	// Written holds the workloads of the pods that were only written, and wait for a node.
	Written []workload.ID

	EndedPods int
	// Skipped counts the objects of each kind that the store does not read.
	Skipped map[string]int
}

// loader fills a store.
type loader struct {
	Loaded
	owners  owners
	reducer reducer
	// learned holds the objects that a dump lacks, and that its pods attest.
	learned []runtime.Object
	known   map[object.Key]bool
	classes map[string]*schedulingv1.PriorityClass
	// isDump says that the nodes are a real cluster's. A volume that is written beside them is a manifest.
	isDump         bool
	hasDumpedQuota map[string]bool // by namespace
}

// Load returns a store of what exists: the objects of a dump, and the nodes, volumes and pods that were
// written by hand. The other written objects are manifests. No controller has run yet.
func Load(config *Config, items []manifest.Item) (Loaded, error) {
	cluster, err := fit.New(config.Scheduler)
	if err != nil {
		return Loaded{}, err
	}
	s := (&Store{Config: config, Cluster: cluster, Pods: Pods{lowestPriority: math.MaxInt32}}).linked()
	config.Gangs = config.Release.Enabled(release.GenericWorkload)
	l := &loader{
		Loaded: Loaded{Store: s}, owners: newOwners(config.Table),
		known: map[object.Key]bool{}, classes: map[string]*schedulingv1.PriorityClass{}, hasDumpedQuota: map[string]bool{},
	}
	l.isDump = slices.ContainsFunc(items, func(it manifest.Item) bool { return it.GroupKind == kinds.Node && object.Stored(it.Given) })
	l.countSkipped(items)
	// Read has put the pods last.
	firstPod := slices.IndexFunc(items, func(it manifest.Item) bool { return it.GroupKind == kinds.Pod })
	if firstPod < 0 {
		firstPod = len(items)
	}
	if err := l.addObjects(items[:firstPod]); err != nil {
		return Loaded{}, err
	}
	s.Budgets.recount()
	if err := l.addPods(items[firstPod:]); err != nil {
		return Loaded{}, err
	}
	l.resolveWorkloads()
	if s.Chain, err = l.newChain(); err != nil {
		return Loaded{}, err
	}
	err = s.refresh()
	config.DumpedChain = s.Chain
	return l.Loaded, err
}

func (l *loader) countSkipped(items []manifest.Item) {
	read, names := map[schema.GroupKind]bool{kinds.CustomResourceDefinition: true}, map[string]bool{}
	for _, kind := range Kinds(l.Store.Table) {
		read[kind], names[kind.Kind] = true, true
	}
	for _, it := range items {
		if read[it.GroupKind] {
			continue
		}
		if l.Skipped == nil {
			l.Skipped = map[string]int{}
		}
		if names[it.Kind] {
			l.Skipped[it.GroupKind.String()]++
		} else {
			l.Skipped[it.Kind]++
		}
	}
}

// addObjects takes all that are no pods, with the versions of each next to each other.
func (l *loader) addObjects(items []manifest.Item) error {
	var workloads []object.Object
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].Key == items[0].Key {
			n++
		}
		entry, err := l.existing(items[:n])
		if err != nil {
			return err
		}
		l.known[items[0].Key] = true
		l.owners.noteGiven(items[0].Key, entry.Dumped)
		if entry.Dumped && items[0].GroupKind == kinds.ResourceQuota {
			l.hasDumpedQuota[items[0].Namespace] = true
		}
		switch {
		case entry.Object == nil:
		case l.Store.Table.Reads(items[0].GroupKind):
			workloads = append(workloads, entry.Object)
		default:
			l.add(entry)
		}
		items = items[n:]
	}
	l.noteClasses()
	return l.addWorkloads(workloads)
}

// existing returns the one version of an object that is there before any manifest, if any. It sets the
// others aside as manifests.
func (l *loader) existing(versions []manifest.Item) (e Entry, err error) {
	var written []object.Object
	for _, it := range versions {
		o, err := it.Copy()
		switch {
		case err != nil:
			return e, err
		// An edited copy of a dumped workload is a rollout too.
		case !object.Stored(o), e.Dumped && l.Store.Table.Reads(it.GroupKind):
			written = append(written, o)
		default:
			e = Entry{Object: o, Dumped: true}
		}
	}
	kind := versions[0].GroupKind
	for _, o := range written {
		if !slices.Contains(describingKinds, kind) || l.isDump && kind == kinds.PersistentVolume || l.hasUnknownField(o) {
			l.Manifests = append(l.Manifests, o)
			continue
		}
		merged := manifest.Merged{Object: o}
		if e.Object != nil {
			merged, err = manifest.Merge(e.Object, e.Manifest, o)
		}
		if err != nil {
			l.Manifests = append(l.Manifests, o) // Applying it tells why.
			continue
		}
		e.Object, e.Manifest = merged.Object, o
	}
	return e, nil
}

func (l *loader) hasUnknownField(o object.Object) bool {
	_, untyped := o.(*unstructured.Unstructured)
	return untyped && len(l.Store.checkFields(o).Unknown) > 0
}

// add stores an object that is no workload.
func (l *loader) add(e Entry) {
	s, key := l.Store, manifest.KeyOf(e.Object)
	err := s.put(e.Object)
	if err == nil && key.GroupKind == kinds.ControllerRevision {
		err = l.owners.noteRevision(e.Object)
	}
	switch {
	case err == nil:
		stored := s.Objects.edit(key)
		stored.Manifest, stored.Dumped = e.Manifest, e.Dumped
	case e.Manifest != nil:
		l.Manifests = append(l.Manifests, e.Manifest) // Applying it tells why.
	default:
		s.Objects.delete(key)
		s.warn(key, reason.Reason{Code: reason.ObjectRefused, Want: err.Error()})
	}
}

// noteClasses takes the PriorityClasses that exist, and over those the manifests.
func (l *loader) noteClasses() {
	for class := range OfKind[schedulingv1.PriorityClass](&l.Store.Objects, kinds.PriorityClass) {
		l.classes[class.Name] = class
	}
	for _, o := range l.Manifests {
		if manifest.KeyOf(o).GroupKind == kinds.PriorityClass {
			l.classes[o.GetName()], _ = object.As[schedulingv1.PriorityClass](o) // Admission reports one that cannot be read.
		}
	}
}

// newChain returns admission with the objects that configure it, but for the quotas.
func (l *loader) newChain() (*admission.Chain, error) {
	var objects []runtime.Object
	for o := range l.Store.Objects.where(func(kind schema.GroupKind) bool { return configuresChain(kind) && kind != kinds.ResourceQuota }) {
		objects = append(objects, o)
	}
	return admission.New(l.Store.Admission, append(objects, l.learned...)...)
}

// addWorkloads adds those of the dump.
func (l *loader) addWorkloads(objects []object.Object) error {
	s := l.Store
	for _, o := range objects {
		specs, err := s.Table.Read(o)
		if err != nil {
			return err
		}
		s.keepWorkload(Entry{Object: o, Dumped: true}, specs)
		for _, spec := range specs {
			if !l.owners.fold(spec) {
				*s.Workloads.Edit(spec.ID) = Workload{Spec: spec, Dumped: true}
				s.Workloads.scale(spec.ID)
			}
		}
		if err := s.Workloads.checkReplicas(manifest.KeyOf(o)); err != nil {
			return err
		}
	}
	return nil
}

// resolveWorkloads works out, once all pods are known, which are current and which workloads have work to do.
func (l *loader) resolveWorkloads() {
	ws := &l.Store.Workloads
	for i := range ws.all.Len() {
		w := ws.all.EditAt(i)
		switch {
		case w.IsImplied():
			l.resolveImplied(w)
		case w.GroupKind == kinds.CronJob:
			// It makes no pod until its time comes.
			ws.replicas -= w.Desired
			w.Desired = max(w.Len(), min(l.owners.below[w.ID], MaxReplicas-ws.replicas))
			ws.replicas += w.Desired
		default:
			w.setCurrent(w.dumpedRevision())
		}
		l.keepEvidence(w)
		w.ScaledFor = w.Desired
		if !w.IsComplete() && !w.IsImplied() {
			ws.wake(w.ID)
		}
	}
}

// resolveImplied takes a workload that is known only by its pods to want just those, and its newest
// template to be the current one.
func (l *loader) resolveImplied(w *Workload) {
	newest := w.Revisions[len(w.Revisions)-1]
	w.setCurrent(newest.Name)
	w.Desired = w.Len()
	if w.GroupKind != kinds.DaemonSet {
		return
	}
	// The pin has taken the place of its node affinity. If it runs wherever it otherwise may, it had none.
	unpinned := workload.Successor(newest.Sample)
	workload.Pin(unpinned, "")
	l.Store.Workloads.scaleDaemonSet(w, &unpinned.Spec)
	if w.Desired != w.Len() {
		w.Daemon, w.Desired = nil, w.Len()
		l.Store.Workloads.daemons.Delete(w.ID)
	}
}

// keepEvidence notes what the dump shows of a workload's next pod. Until now, its samples were the caller's.
func (l *loader) keepEvidence(w *Workload) {
	for i := range w.Revisions {
		r := &w.Revisions[i]
		template := w.Revision(r.Name).Template
		if template == nil {
			r.Sample = r.Sample.DeepCopy()
			r.Sample.ManagedFields = nil
			continue
		}
		r.Sample = l.owners.newest[revisionID{w.ID, r.Name}].Pod
		if w.Injection == nil || r.Name == w.Current {
			w.Injection = &workload.Injection{Template: &template.Spec, Sample: r.Sample}
		}
	}
	w.Revisions = slices.Clip(w.Revisions)
	// A controller that has caught up has made its ReplicaSet or its ControllerRevision.
	w.HasOwner = w.Len() > w.Outdated || w.GroupKind != kinds.CronJob && w.Outdated == 0
	if w.IsImplied() || w.IsComplete() {
		return
	}
	message := w.ReplicaFailure()
	for _, rs := range l.owners.failing[w.ID] {
		if workload.SameTemplate(rs.Template, w.Template, workload.HashLabel(w.GroupKind)) {
			message = rs.ReplicaFailure()
		}
	}
	if message != "" {
		refusal := &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message}}
		w.Reply = dryrun.Reply{Refusal: refusal, Recorded: true}
	}
}

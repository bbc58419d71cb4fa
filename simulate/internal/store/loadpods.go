package store

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// givenPod is a pod, and the object that it was read from, which may hold newer fields. Both may be the caller's.
type givenPod struct {
	*corev1.Pod
	given object.Object
}

// forScheduler returns the pod with its pod-level status, in a form that need not be converted again.
func (p givenPod) forScheduler() runtime.Object {
	switch level, err := newer.PodLevelStatusOf(p.given); {
	case err != nil:
		return p.given // The scheduler reports the fault.
	case level.Resources != nil || level.AllocatedResources != nil:
		return &newer.Pod{Pod: *p.Pod, Level: level}
	}
	return p.Pod
}

// addPods adds the dumped pods, oldest first, and then those that were written as if they ran.
func (l *loader) addPods(items []manifest.Item) error {
	dumped, written := make([]givenPod, 0, len(items)), []manifest.Item(nil)
	positions := make(map[types.NamespacedName]int, len(items))
	for _, it := range items {
		if !object.Stored(it.Given) {
			written = append(written, it)
			continue
		}
		pod, err := readPod(it)
		if err != nil {
			return err
		}
		if i, seen := positions[nameOf(it.Key)]; seen {
			dumped[i] = pod
			continue
		}
		positions[nameOf(it.Key)], dumped = len(dumped), append(dumped, pod)
	}
	slices.SortFunc(dumped, func(a, b givenPod) int {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	slices.SortStableFunc(written, func(a, b manifest.Item) int { return manifest.CompareKeys(a.Key, b.Key) })
	for _, it := range written {
		l.known[it.Key] = true
	}
	for _, pod := range dumped {
		l.learnFrom(pod.Pod)
		if _, err := l.addPod(pod); err != nil {
			return err
		}
	}
	if err := l.addWrittenPods(written); err != nil {
		return err
	}
	l.collectStrays()
	return nil
}

// readPod copies a pod only if it lacks its namespace or its name.
func readPod(it manifest.Item) (pod givenPod, err error) {
	pod.given = it.Given
	if it.Given.GetNamespace() != it.Namespace || it.Given.GetName() != it.Name {
		if pod.given, err = it.Copy(); err != nil {
			return pod, err
		}
	}
	pod.Pod, err = manifest.As[corev1.Pod](pod.given)
	return pod, err
}

// learnFrom notes the PriorityClass and the ServiceAccount that a dumped pod attests, since a dump seldom holds them.
func (l *loader) learnFrom(pod *corev1.Pod) {
	isNews := func(kind schema.GroupKind, namespace, name string) bool {
		key := object.Key{GroupKind: kind, Namespace: namespace, Name: name}
		if name == "" || l.Store.IsComplete(kind) || l.known[key] {
			return false
		}
		l.known[key] = true
		return true
	}
	if name := pod.Spec.PriorityClassName; pod.Spec.Priority != nil && !strings.HasPrefix(name, "system-") && isNews(kinds.PriorityClass, "", name) {
		class := (&schedulingv1.PriorityClass{Value: *pod.Spec.Priority, PreemptionPolicy: pod.Spec.PreemptionPolicy}).DeepCopy()
		class.Name = name
		l.classes[name], l.learned = class, append(l.learned, class)
	}
	if name := pod.Spec.ServiceAccountName; isNews(kinds.ServiceAccount, pod.Namespace, name) {
		l.learned = append(l.learned, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}})
	}
}

// addWrittenPods adds those that have a node or a controller, with what admission would have given them.
// Any other is a manifest. So is a bare one that the server or its kubelet would refuse, or that a real quota
// has yet to count.
func (l *loader) addWrittenPods(items []manifest.Item) error {
	if len(items) == 0 {
		return nil
	}
	s := l.Store
	chain, err := l.newChain()
	if err != nil {
		return err
	}
	for _, o := range l.Manifests {
		if next, err := chain.With(o); err == nil && manifest.KeyOf(o).GroupKind != kinds.ResourceQuota {
			chain = next
		}
	}
	for _, it := range items {
		o, err := it.Copy()
		if err != nil {
			return err
		}
		written, err := manifest.As[corev1.Pod](o)
		if err != nil {
			return err
		}
		pod, isManifest := l.asStored(chain, written)
		if isManifest || l.hasUnknownField(o) {
			l.Manifests = append(l.Manifests, o)
			continue
		}
		p, err := l.addPod(givenPod{pod, pod})
		if err != nil {
			return err
		}
		*s.Objects.edit(it.Key) = Entry{Object: pod, Manifest: o}
		if p.Node == "" && !p.Owner.IsZero() {
			l.Written = append(l.Written, p.Owner)
		}
	}
	return nil
}

func (l *loader) asStored(chain *admission.Chain, written *corev1.Pod) (pod *corev1.Pod, isManifest bool) {
	s := l.Store
	_, owned := workload.ControllerOf(written)
	if !owned && (written.Spec.NodeName == "" || l.hasDumpedQuota[written.Namespace]) || s.Pods.Get(types.NamespacedName{Namespace: written.Namespace, Name: written.Name}) != nil {
		return nil, true
	}
	pod, err := chain.Pod(written)
	if !owned && (err != nil || s.Nodes.Get(pod.Spec.NodeName) != nil && s.Cluster.Check(pod).Count() == 0) {
		return nil, true
	}
	if err != nil {
		pod = written.DeepCopy()
	}
	pod.Status.Phase = corev1.PodPending
	if pod.Spec.NodeName != "" {
		pod.Status.Phase = corev1.PodRunning
	}
	return pod, false
}

func (l *loader) addPod(pod givenPod) (*Pod, error) {
	s := l.Store
	if class := l.classes[pod.Spec.PriorityClassName]; class != nil && pod.Spec.Priority == nil {
		pod.Pod = pod.DeepCopy()
		pod.Spec.Priority = &class.Value
	}
	s.Pods.serial++
	p := &Pod{
		NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, Admitted: pod.Pod,
		Node: pod.Spec.NodeName, Terminating: pod.DeletionTimestamp != nil, Dumped: true, Serial: s.Pods.serial,
	}
	if podspec.Finished(pod.Pod) || p.Terminating && p.Node == "" {
		l.addEnded(p)
		return p, nil
	}
	if err := s.Cluster.Set(pod.forScheduler()); err != nil {
		return nil, err
	}
	l.readStatus(p)
	l.readGroup(p, pod.given)
	l.adopt(p)
	s.count(p, 1)
	if p.Terminating {
		s.Work.Leaving = append(s.Work.Leaving, p)
	}
	s.Work.Pending = s.Work.Pending || p.Node == ""
	return p, nil
}

// addEnded keeps what budgets and quotas count of a pod.
func (l *loader) addEnded(p *Pod) {
	l.EndedPods++
	if !podspec.Finished(p.Admitted) {
		return
	}
	if controller, owned := workload.ControllerOf(p.Admitted); owned {
		p.Owner = l.owners.of(controller, p.Admitted.Labels).ID
	}
	ended := &corev1.Pod{Status: corev1.PodStatus{Phase: p.Admitted.Status.Phase}}
	ended.Namespace, ended.Name, ended.Labels, ended.Spec.NodeName = p.Namespace, p.Name, maps.Clone(p.Admitted.Labels), p.Node
	p.Admitted = ended
	onNode := l.Store.Pods.ended.Edit(p.Node)
	*onNode = append(*onNode, p)
	l.Store.Budgets.count(p, 1)
}

// readStatus takes what the kubelet has reported of a pod.
func (l *loader) readStatus(p *Pod) {
	s, pod := l.Store, p.Admitted
	if p.Node == "" {
		return
	}
	p.Running = pod.Status.Phase != corev1.PodPending
	p.Ready = p.Running && !p.Terminating && workload.IsReady(pod)
	if p.Ready && !s.Nodes.IsUnreachable(p.Node) {
		return
	}
	switch failure := workload.FailureOf(pod); {
	case s.Nodes.IsUnreachable(p.Node):
		p.cutOff()
	case failure != nil:
		p.fail(failure)
		p.Running = pod.Status.Phase != corev1.PodPending
	case !p.Running:
		p.Fault = s.Claims.multiAttach(p)
	}
}

func (l *loader) readGroup(p *Pod, given object.Object) {
	// A pod that has a node matters only to a group that is there.
	if p.Node != "" && !l.owners.hasPodGroups {
		return
	}
	if group := workload.PodGroupOf(p.Namespace, &p.Admitted.ObjectMeta, given, ""); group.Name != "" {
		p.Group = &group
		// With its gate off, the server would have dropped the field.
		l.Store.Gangs = l.Store.Gangs || group.GroupKind == kinds.PodGroup && object.Stored(given)
	}
}

// adopt gives a pod its owner, and the store's own copy in place of the caller's. A bare pod that waits is a
// workload of its own.
func (l *loader) adopt(p *Pod) {
	s, given := l.Store, p.Admitted
	controller, owned := workload.ControllerOf(given)
	if !owned || p.IsMirror() {
		p.Admitted = whole(given)
		if p.Node == "" {
			spec := workload.OfPod(p.Admitted)
			*s.Workloads.Edit(spec.ID), p.Owner = Workload{Spec: spec, Desired: 1, Dumped: true, Started: true}, spec.ID
		}
		return
	}
	id := revisionID{ID: workload.ID{Key: controller}}
	if controller.GroupKind != kinds.ReplicaSet || s.Workloads.Get(id.ID) == nil && !l.owners.given[controller] {
		id = l.owners.of(controller, given.Labels)
	}
	p.reduced = p.Node != "" && !l.known[p.Key()]
	var own reduced
	if p.reduced {
		own = l.reducer.reduce(given, l.owners.newest[id])
	} else {
		own.Pod = whole(given)
	}
	p.Admitted = own.Pod
	if controller.GroupKind == kinds.DaemonSet {
		p.Pin = workload.TargetNode(given)
	}
	// A pod that is being deleted holds up its owner, but tells nothing of one that is not known.
	if w := s.Workloads.Get(id.ID); p.Terminating && w == nil {
		return
	}
	p.Owner, p.Revision = id.ID, id.revision
	w := s.Workloads.Edit(id.ID)
	p.Misscheduled = w.Daemon != nil && !w.Daemon.ShouldRun(s.Nodes.Get(p.Pin))
	if w.Spec == nil {
		w.Spec = &workload.Spec{ID: id.ID, Strategy: workload.Strategy{Type: workload.OnDelete}}
	}
	if !p.Terminating {
		l.owners.newest[id] = own
		l.noteSample(w, p, given, controller)
	}
}

func whole(pod *corev1.Pod) *corev1.Pod {
	view := *pod
	view.ManagedFields = nil
	own := view.DeepCopy()
	own.SetGroupVersionKind(kinds.Preferred(kinds.Pod))
	return own
}

// noteSample lets the newest pod of each revision stand for it.
func (l *loader) noteSample(w *Workload, p *Pod, given *corev1.Pod, controller object.Key) {
	id := revisionID{p.Owner, p.Revision}
	i, seen := l.owners.positions[id]
	if !seen {
		i, w.Controller = len(w.Revisions), controller
		l.owners.positions[id], w.Revisions = i, append(w.Revisions, Revision{Name: id.revision, Template: l.owners.templates[id]})
	}
	r := &w.Revisions[i]
	r.Sample, r.HasReadyPod = given, r.HasReadyPod || p.Ready
	if p.Fault != nil && p.Fault.Code == reason.ContainerFails {
		r.Failure = workload.FailureOf(given)
	}
}

// collectStrays warns of the pods whose node was not given. If it does not exist, they go.
func (l *loader) collectStrays() {
	s, missing := l.Store, map[string]bool{}
	for _, p := range s.Pods.all.All() {
		if p.Node == "" || s.Nodes.Get(p.Node) != nil {
			continue
		}
		missing[p.Node] = true
		if s.IsComplete(kinds.Node) {
			s.Work.Leaving = append(s.Work.Leaving, p)
		}
	}
	if len(missing) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(missing)))
		s.warn(nodeKey(first), reason.Reason{Code: reason.NodeMissing, Found: strconv.Itoa(len(missing))})
	}
}

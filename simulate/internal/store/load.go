package store

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Counts says what a store was loaded from.
type Counts struct {
	EndedPods int
	// Skipped counts the objects of each kind that the store does not read.
	Skipped map[string]int
}

// loader fills a store.
type loader struct {
	*Store
	Counts
	owners
	// manifests are applied once all else is in place.
	manifests []api.Object
	// counted is all that exists, for the quotas to count.
	counted []runtime.Object
	classes map[string]*schedulingv1.PriorityClass
}

// Load returns a store of objects, which it keeps. Those of a dump exist. Those that are only written
// are applied over them, whatever the order. No controller has run yet.
func Load(config *Config, objects []api.Object) (*Store, Counts, error) {
	cluster, err := fit.New(config.Config)
	if err != nil {
		return nil, Counts{}, err
	}
	l := &loader{Store: &Store{Config: config, Cluster: cluster, lowestPriority: math.MaxInt32}, classes: map[string]*schedulingv1.PriorityClass{}}
	l.owners = newOwners(config.Table, objects)
	l.countSkipped(objects)
	var pods, workloads []api.Object
	for _, o := range l.existing(objects) {
		switch key := api.KeyOf(o); {
		case key.GroupKind == workload.Pod:
			pods = append(pods, o)
		case l.isWorkload(key.GroupKind):
			workloads = append(workloads, o)
		default:
			l.add(o)
		}
	}
	l.indexBudgets()
	if err := l.addWorkloads(workloads); err != nil {
		return nil, Counts{}, err
	}
	if err := l.addPods(pods); err != nil {
		return nil, Counts{}, err
	}
	l.resolveSets()
	if l.Chain, err = admission.New(l.admission(), l.counted...); err != nil {
		return nil, Counts{}, err
	}
	l.lintRanges()
	_, err = l.Apply(context.Background(), l.manifests)
	return l.Store, l.Counts, err
}

func (l *loader) countSkipped(objects []api.Object) {
	kinds := Kinds(l.Table)
	names := map[string]bool{}
	for _, kind := range kinds {
		names[kind.Kind] = true
	}
	for _, o := range objects {
		kind := api.KeyOf(o).GroupKind
		if slices.Contains(kinds, kind) {
			continue
		}
		if l.Skipped == nil {
			l.Skipped = map[string]int{}
		}
		if names[kind.Kind] {
			l.Skipped[kind.String()]++
		} else {
			l.Skipped[kind.Kind]++
		}
	}
}

// existing returns one version of each object that is there before any workload is applied, and
// sets the others aside as manifests.
func (l *loader) existing(objects []api.Object) (existing []api.Object) {
	positions := make(map[api.Key]int, len(objects))
	var written []api.Object
	for _, o := range objects {
		key := api.KeyOf(o)
		switch i, seen := positions[key]; {
		case !api.IsStored(o):
			written = append(written, o)
		case !seen:
			positions[key], existing = len(existing), append(existing, o)
		case l.isWorkload(key.GroupKind) && key.GroupKind != workload.Pod:
			// An edited copy of a dumped workload is a rollout too.
			l.manifests = append(l.manifests, o)
		default:
			existing[i] = o
		}
	}
	for _, o := range written {
		key := api.KeyOf(o)
		i, seen := positions[key]
		switch {
		case !isSurrounding(o) || seen && key.GroupKind == workload.Pod && api.IsStored(existing[i]):
			l.manifests = append(l.manifests, o)
		case !seen:
			positions[key], existing = len(existing), append(existing, o)
		default:
			if merged, err := api.Merge(existing[i], o); err != nil {
				l.leaveOut(key, err)
			} else {
				existing[i] = merged
			}
		}
	}
	return existing
}

// isSurrounding reports whether an object that is only written describes the cluster, so that it
// must be in place before any workload or claim is admitted.
func isSurrounding(o api.Object) bool {
	kind := api.KeyOf(o).GroupKind
	if kind == workload.Pod {
		pod, err := api.As[corev1.Pod](o)
		_, owned := workload.ControllerOf(o)
		return err != nil || owned || pod.Spec.NodeName != ""
	}
	return kind == Node || kind == PersistentVolume || kind == PodDisruptionBudget || kind == HorizontalPodAutoscaler ||
		slices.Contains(admissionKinds, kind) || slices.Contains(karpenterKinds, kind)
}

// add stores an object that is no workload.
func (l *loader) add(o api.Object) {
	key, err := api.KeyOf(o), l.put(o)
	switch {
	case err != nil:
	case key.GroupKind == ResourceQuota:
		o, err = bySpec(o)
	case key.GroupKind == PriorityClass:
		l.classes[key.Name], err = api.As[schedulingv1.PriorityClass](o)
	case key.GroupKind == ControllerRevision:
		err = l.noteRevision(o)
	}
	if err != nil {
		l.leaveOut(key, err)
		return
	}
	l.counted = append(l.counted, o)
}

func (l *loader) lintRanges() {
	var ranges []corev1.LimitRange
	for o := range l.Objects(LimitRange) {
		if r, err := api.As[corev1.LimitRange](o); err == nil {
			ranges = append(ranges, *r)
		}
	}
	l.Warnings = append(l.Warnings, limits.Lint(ranges)...)
}

// addPods adds the dumped pods, and then those that were written as if they ran.
func (l *loader) addPods(objects []api.Object) error {
	var written []*corev1.Pod
	var dumped []givenPod
	for _, o := range objects {
		pod, err := api.As[corev1.Pod](o)
		if err != nil {
			return err
		}
		if api.IsStored(o) {
			l.learnClass(pod)
			dumped = append(dumped, givenPod{pod, o})
		} else {
			written = append(written, pod)
		}
	}
	policies := slices.DeleteFunc(slices.Clone(l.counted), func(o runtime.Object) bool {
		kind := o.GetObjectKind().GroupVersionKind().GroupKind()
		return kind == ResourceQuota || !slices.Contains(admissionKinds, kind)
	})
	slices.SortStableFunc(dumped, func(a, b givenPod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	for _, pod := range dumped {
		if err := l.addPod(pod); err != nil {
			return err
		}
	}
	if err := l.addWrittenPods(written, policies); err != nil {
		return err
	}
	l.collectStrays()
	return nil
}

// givenPod is a pod, and the object that it was read from, which may hold newer fields.
type givenPod struct {
	*corev1.Pod
	given api.Object
}

// learnClass notes the PriorityClass that a dumped pod attests, since a dump seldom holds the objects.
func (l *loader) learnClass(pod *corev1.Pod) {
	name := pod.Spec.PriorityClassName
	if name == "" || pod.Spec.Priority == nil || l.classes[name] != nil || strings.HasPrefix(name, "system-") || l.IsComplete(PriorityClass) {
		return
	}
	class := &schedulingv1.PriorityClass{Value: *pod.Spec.Priority, PreemptionPolicy: pod.Spec.PreemptionPolicy}
	class.Name = name
	class.SetGroupVersionKind(PriorityClass.WithVersion("v1"))
	l.classes[name], l.counted = class, append(l.counted, class)
}

// addWrittenPods gives each pod what admission would have. A bare one that the server or its kubelet
// would refuse is a manifest after all, and gets an answer of its own.
func (l *loader) addWrittenPods(pods []*corev1.Pod, policies []runtime.Object) error {
	chain, err := admission.New(l.admission(), policies...)
	if err != nil {
		return err
	}
	for _, written := range pods {
		_, owned := workload.ControllerOf(written)
		pod, err := chain.Pod(written)
		if !owned && (err != nil || l.Node(pod.Spec.NodeName) != nil && l.Cluster.Check(pod).Count() == 0) {
			l.manifests = append(l.manifests, written)
			continue
		}
		if err != nil {
			pod = written
		}
		if pod.Status.Phase = corev1.PodPending; pod.Spec.NodeName != "" {
			pod.Status.Phase = corev1.PodRunning
		}
		if err := l.addPod(givenPod{pod, pod}); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) addPod(pod givenPod) error {
	l.counted = append(l.counted, pod.Pod)
	bound, leaving := pod.Spec.NodeName != "", pod.DeletionTimestamp != nil
	if podspec.Finished(pod.Pod) || leaving && !bound {
		l.EndedPods++
		return nil
	}
	if class := l.classes[pod.Spec.PriorityClassName]; class != nil && pod.Spec.Priority == nil {
		pod.Spec.Priority, pod.given = &class.Value, pod.Pod
	}
	if err := l.Cluster.Set(pod.given); err != nil {
		return err
	}
	l.serial++
	p := &Pod{
		NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		Admitted:       pod.Pod, Node: pod.Spec.NodeName, Dumped: true, Serial: l.serial,
	}
	if leaving {
		l.Work.Leaving = append(l.Work.Leaving, p)
	} else {
		p.Running = bound && pod.Status.Phase != corev1.PodPending
		p.Ready = p.Running && !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
		})
		l.adopt(p)
	}
	l.count(p, 1)
	l.Work.Pending = l.Work.Pending || !bound
	return nil
}

// collectStrays warns of the pods whose node was not given. If it does not exist, they go.
func (l *loader) collectStrays() {
	missing := map[string]bool{}
	for _, p := range l.pods.All() {
		if p.Node == "" || l.Node(p.Node) != nil {
			continue
		}
		if missing[p.Node] = true; l.IsComplete(Node) {
			l.Work.Leaving = append(l.Work.Leaving, p)
		}
	}
	if len(missing) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(missing)))
		l.warn(api.Key{GroupKind: Node, Name: first}, reason.Reason{Code: reason.NodeMissing, Found: strconv.Itoa(len(missing))})
	}
}

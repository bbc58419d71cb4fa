package fit

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/demand"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/newer"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/shrink"
	"github.com/kubematch/kubematch/release"
)

// podRecord is a bound or nominated pod. Its labels are in the index's table. Only slot and
// position change once it is stored.
type podRecord struct {
	node *nodeRecord
	podFacts
	rules    storedRules
	slot     int32 // in the pod index
	position int32 // in its node's list
}

type podFacts struct {
	name        types.NamespacedName // as given, so the namespace may be empty
	nominated   bool
	terminating bool
	preempted   bool // terminating because the scheduler chose it as a victim
	priority    int32
	started     int64 // in nanoseconds; the largest value if it has not
	demand      demand.Demand
	ports       []hostport.Port
}

func factsOf(pod *corev1.Pod) podFacts {
	f := podFacts{
		name:        types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		nominated:   pod.Spec.NodeName == "",
		terminating: pod.DeletionTimestamp != nil,
		priority:    priorityOf(pod),
		started:     math.MaxInt64,
		demand:      demand.Running(pod, release.Release{}, newer.PodLevelStatus{}),
		ports:       hostport.Of(&pod.Spec),
	}
	if pod.Status.StartTime != nil {
		f.started = pod.Status.StartTime.UnixNano()
	}
	f.preempted = f.terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
	return f
}

func priorityOf(pod *corev1.Pod) int32 {
	if pod.Spec.Priority == nil {
		return 0
	}
	return *pod.Spec.Priority
}

func (p *podRecord) key() types.NamespacedName { return podKey(p.name.Namespace, p.name.Name) }

// object names the pod as a reason does.
func (p *podRecord) object() string { return "Pod/" + p.key().String() }

func byName(a, b *podRecord) int {
	return cmp.Or(cmp.Compare(a.name.Namespace, b.name.Namespace), cmp.Compare(a.name.Name, b.name.Name))
}

func sortedNames(pods []*podRecord) []types.NamespacedName {
	var names []types.NamespacedName
	for _, p := range slices.SortedFunc(slices.Values(pods), byName) {
		names = append(names, p.name)
	}
	return names
}

// podIndex finds pods by name, by their labels, and by the pods that their own terms select.
type podIndex struct {
	table  postings.Table
	bySlot []*podRecord
	byName shrink.Map[types.NamespacedName, *podRecord]
	rules  ruleStore
}

// put stores a pod, and returns the one that it replaces, if any.
func (x *podIndex) put(p *podRecord, labels map[string]string) (old *podRecord) {
	key := p.key()
	x.rules.hold(p)
	if old = x.byName.Get(key); old != nil {
		x.rules.release(old)
		p.slot = old.slot
		x.bySlot[p.slot] = p
	} else {
		p.slot = int32(len(x.bySlot))
		x.bySlot = append(x.bySlot, p)
	}
	x.byName.Set(key, p)
	x.table.Put(int(p.slot), key.Namespace, labels)
	return old
}

// delete removes a pod, and returns it if it was there.
func (x *podIndex) delete(key types.NamespacedName) *podRecord {
	p := x.byName.Get(key)
	if p == nil {
		return nil
	}
	x.rules.release(p)
	x.byName.Delete(key)
	x.table.Remove(int(p.slot))
	x.bySlot[len(x.bySlot)-1].slot = p.slot
	x.bySlot = shrink.SwapDelete(x.bySlot, int(p.slot))
	return p
}

func (x *podIndex) row(p *podRecord) postings.Row { return x.table.Row(int(p.slot)) }

package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// Daemons returns one for each DaemonSet: those of the given templates or pods, and then those that are
// seen only through their running pods.
func (o *Objects) Daemons(given []*corev1.Pod, settings *provision.Settings) (daemons []*provision.Daemon) {
	setOf := func(pod *corev1.Pod) types.NamespacedName {
		return object.Name(pod.Namespace, cmp.Or(provision.DaemonSetOf(pod), pod.Name))
	}
	hosts, newest := map[types.NamespacedName]map[string]bool{}, map[types.NamespacedName]*corev1.Pod{}
	for _, pod := range o.DaemonPods {
		set := setOf(pod)
		if hosts[set] == nil {
			hosts[set] = map[string]bool{}
		}
		hosts[set][cmp.Or(pod.Spec.NodeName, pinnedTo(pod))] = true
		if old := newest[set]; old == nil || cmp.Or(pod.CreationTimestamp.Compare(old.CreationTimestamp.Time), cmp.Compare(pod.Name, old.Name)) > 0 {
			newest[set] = pod
		}
	}
	for _, pod := range given {
		delete(newest, setOf(pod))
	}
	seen := slices.SortedFunc(maps.Values(newest), func(a, b *corev1.Pod) int { return cmp.Compare(setOf(a).String(), setOf(b).String()) })
	for _, pod := range slices.Concat(given, seen) {
		d := settings.NewDaemon(pod)
		if pinnedTo(pod) != "" {
			d = o.narrowed(d, hosts[setOf(pod)], settings)
		}
		daemons = append(daemons, d)
	}
	return daemons
}

// pinnedTo returns the node whose name the DaemonSet controller put in place of a pod's node affinity.
func pinnedTo(pod *corev1.Pod) string {
	required := nodeterm.Required(&pod.Spec)
	if required == nil || len(required.NodeSelectorTerms) != 1 {
		return ""
	}
	term := &required.NodeSelectorTerms[0]
	if len(term.MatchExpressions) > 0 || len(term.MatchFields) != 1 {
		return ""
	}
	if f, valid := nodeterm.ReadField(&term.MatchFields[0]); valid && f.OnName() && !f.Negated {
		return f.Value
	}
	return ""
}

// narrowed works out the node affinity that a daemon's pods have lost, from the nodes that they
// could be on and are not. The daemon then counts on a node that is like its hosts in any label that
// sets them apart from those. Where no label does, it counts everywhere.
func (o *Objects) narrowed(d *provision.Daemon, hostNames map[string]bool, settings *provision.Settings) *provision.Daemon {
	var hosts, others []*corev1.Node
	for _, node := range o.Nodes {
		_, managed := node.Labels[provision.PoolLabel]
		switch starting := managed && node.Labels[provision.InitializedLabel] != "true"; {
		case hostNames[node.Name]:
			hosts = append(hosts, node)
		case !starting && node.DeletionTimestamp == nil && d.RunsOn(node, settings.TaintOption):
			others = append(others, node)
		}
	}
	if len(hosts) == 0 || len(others) == 0 {
		return d
	}
	var traits, places []corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(hosts[0].Labels)) {
		e, found := setApart(key, hosts, others)
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{e}}
		switch {
		case !found || key == corev1.LabelHostname:
		case strings.HasPrefix(provision.StableKey(key), "topology."): // a few nodes differ in these by chance
			places = append(places, term)
		default:
			traits = append(traits, term)
		}
	}
	if traits == nil {
		traits = places
	}
	if traits == nil {
		return d
	}
	nodeterm.Required(&d.Pod.Spec).NodeSelectorTerms = traits
	return settings.NewDaemon(d.Pod)
}

// setApart returns the widest expression on a key that all the hosts meet, and none of the others.
func setApart(key string, hosts, others []*corev1.Node) (e corev1.NodeSelectorRequirement, found bool) {
	values, theirs := sets.New[string](), sets.New[string]()
	for _, node := range hosts {
		value, present := node.Labels[key]
		if !present {
			return e, false
		}
		values.Insert(value)
	}
	for _, node := range others {
		if value, present := node.Labels[key]; present {
			theirs.Insert(value)
		}
	}
	if len(theirs) == 0 {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists}, true
	}
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: sets.List(values)}, len(values.Intersection(theirs)) == 0
}

package fit_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

// world is the slow model of a Cluster: plain lists, scanned again for every node and every rule.
type world struct {
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	Namespaces []*corev1.Namespace
	// prefiltered is set once asSeenBy has been applied.
	prefiltered bool
}

// asSeenBy drops the nominees' affinity where the scheduler skips its inter-pod filter for the pod.
func (w world) asSeenBy(pod *corev1.Pod) world {
	if w.prefiltered {
		return w
	}
	w.prefiltered = true
	rules := affinity.CompilePod(pod)
	if len(rules.Affinity())+len(rules.AntiAffinity()) > 0 || slices.ContainsFunc(w.Nodes, func(n *corev1.Node) bool { return w.repulsion(pod, n) != "" }) {
		return w
	}
	w.Pods = slices.Clone(w.Pods)
	for i, p := range w.Pods {
		if p.Spec.NodeName == "" {
			w.Pods[i] = p.DeepCopy()
			w.Pods[i].Spec.Affinity = nil
		}
	}
	return w
}

func (w world) node(name string) *corev1.Node {
	if at := slices.IndexFunc(w.Nodes, func(n *corev1.Node) bool { return n.Name == name }); at >= 0 {
		return w.Nodes[at]
	}
	return nil
}

func (w world) with(pods ...*corev1.Pod) world {
	w.Pods = slices.Concat(w.Pods, pods)
	return w
}

func (w world) without(pods ...*corev1.Pod) world {
	w.Pods = slices.DeleteFunc(slices.Clone(w.Pods), func(p *corev1.Pod) bool { return slices.Contains(pods, p) })
	return w
}

func finished(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func priority(p *corev1.Pod) int32 { return *cmp.Or(p.Spec.Priority, new(int32)) }

func (w world) on(n *corev1.Node) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(p *corev1.Pod) bool { return p.Spec.NodeName != n.Name || finished(p) })
}

// near returns the pods on the nodes that share n's value for the key.
func (w world) near(n *corev1.Node, key string) (pods []*corev1.Pod) {
	domain, keyed := n.Labels[key]
	for _, other := range w.Nodes {
		if value, ok := other.Labels[key]; keyed && ok && value == domain {
			pods = append(pods, w.on(other)...)
		}
	}
	return pods
}

func (w world) selects(term affinity.PodTerm, p *corev1.Pod) bool {
	labels := map[string]string{corev1.LabelMetadataName: p.Namespace}
	for _, namespace := range w.Namespaces {
		if namespace.Name == p.Namespace {
			maps.Copy(labels, namespace.Labels)
		}
	}
	return term.Matches(p, labels)
}

func (w world) feasible(pod *corev1.Pod) []string {
	w, names := w.asSeenBy(pod), []string{}
	for _, n := range w.Nodes {
		if len(w.refusals(pod, n)) == 0 {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

// refusals returns the texts of the first filter that fails, with the node's nominees and without.
func (w world) refusals(pod *corev1.Pod, n *corev1.Node) []string {
	w = w.asSeenBy(pod)
	var nominees []*corev1.Pod
	for _, p := range w.Pods {
		if p.Spec.NodeName == "" && p.Status.NominatedNodeName == n.Name && !finished(p) && priority(p) >= priority(pod) {
			nominees = append(nominees, bound(p, n.Name))
		}
	}
	if texts := w.with(nominees...).filter(pod, n); len(texts) > 0 || len(nominees) == 0 {
		return texts
	}
	return w.filter(pod, n)
}

func (w world) filter(pod *corev1.Pod, n *corev1.Node) []string {
	_, tainted := taint.Untolerated(pod.Spec.Tolerations, n.Spec.Taints)
	switch {
	case n.Spec.Unschedulable && !taint.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}):
		return []string{"node(s) were unschedulable"}
	case tainted:
		return []string{"node(s) had untolerated taint(s)"}
	case !affinity.CompileNode(&pod.Spec).Matches(n):
		return []string{"node(s) didn't match Pod's node affinity/selector"}
	case slices.ContainsFunc(w.on(n), func(p *corev1.Pod) bool { return sharePort(pod, p) }):
		return []string{"node(s) didn't have free ports for the requested pod ports"}
	}
	if texts := w.shortages(pod, n); len(texts) > 0 {
		return texts
	}
	if text := cmp.Or(w.spreadRefusal(pod, n), w.affinityRefusal(pod, n), w.repulsion(pod, n)); text != "" {
		return []string{text}
	}
	return nil
}

// lastingPorts are those of the containers that run for as long as the pod does.
func lastingPorts(p *corev1.Pod) (ports []corev1.ContainerPort) {
	for i, c := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		if i < len(p.Spec.Containers) || c.RestartPolicy != nil && *c.RestartPolicy == "Always" {
			ports = append(ports, c.Ports...)
		}
	}
	return ports
}

func sharePort(a, b *corev1.Pod) bool {
	anyAddress := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, x := range lastingPorts(a) {
		for _, y := range lastingPorts(b) {
			sameNumber := x.HostPort > 0 && x.HostPort == y.HostPort && cmp.Or(x.Protocol, "TCP") == cmp.Or(y.Protocol, "TCP")
			if sameNumber && (x.HostIP == y.HostIP || anyAddress(x.HostIP) || anyAddress(y.HostIP)) {
				return true
			}
		}
	}
	return false
}

func (w world) shortages(pod *corev1.Pod, n *corev1.Node) (texts []string) {
	if int64(len(w.on(n))) >= n.Status.Allocatable.Pods().Value() {
		texts = append(texts, "Too many pods")
	}
	for name, q := range limits.PodRequests(pod) {
		free := amount.Of(name, n.Status.Allocatable[name])
		for _, p := range w.on(n) {
			free -= amount.Of(name, limits.PodRequests(p)[name])
		}
		if !q.IsZero() && amount.Of(name, q) > free {
			texts = append(texts, "Insufficient "+string(name))
		}
	}
	return texts
}

func spreads(pod *corev1.Pod, required bool) []affinity.Spread {
	return slices.DeleteFunc(affinity.CompilePod(pod).Spread(), func(s affinity.Spread) bool { return s.Required != required })
}

func hasKeys(n *corev1.Node, constraints []affinity.Spread) bool {
	return !slices.ContainsFunc(constraints, func(s affinity.Spread) bool { return !hasLabel(n, s.TopologyKey) })
}

func hasLabel(n *corev1.Node, key string) bool {
	_, ok := n.Labels[key]
	return ok
}

func (w world) counted(pod *corev1.Pod, s affinity.Spread, n *corev1.Node) (pods int) {
	for _, p := range w.on(n) {
		if p.Namespace == pod.Namespace && s.Counts(p) {
			pods++
		}
	}
	return pods
}

func (w world) spreadCounts(pod *corev1.Pod, s affinity.Spread) map[string]int {
	counts := map[string]int{}
	for _, n := range w.Nodes {
		_, tainted := taint.Untolerated(pod.Spec.Tolerations, n.Spec.Taints)
		selected := affinity.CompileNode(&pod.Spec).Matches(n)
		if hasKeys(n, spreads(pod, s.Required)) && (selected || !s.HonorsAffinity) && (!tainted || !s.HonorsTaints) {
			counts[n.Labels[s.TopologyKey]] += w.counted(pod, s, n)
		}
	}
	return counts
}

func (w world) spreadRefusal(pod *corev1.Pod, n *corev1.Node) string {
	for _, s := range spreads(pod, true) {
		if !hasLabel(n, s.TopologyKey) {
			return "node(s) didn't match pod topology spread constraints (missing required label)"
		}
		if s.Skew(pod.Labels, n.Labels[s.TopologyKey], w.spreadCounts(pod, s)) > s.MaxSkew {
			return "node(s) didn't match pod topology spread constraints"
		}
	}
	return ""
}

func (w world) affinityRefusal(pod *corev1.Pod, n *corev1.Node) string {
	rules := affinity.CompilePod(pod)
	attracts := func(p *corev1.Pod) bool {
		return !slices.ContainsFunc(rules.Affinity(), func(term affinity.PodTerm) bool { return !w.selects(term, p) })
	}
	first := attracts(pod)
	for _, term := range rules.Affinity() {
		for _, other := range w.Nodes {
			if hasLabel(other, term.TopologyKey()) && slices.ContainsFunc(w.on(other), attracts) {
				first = false
			}
		}
	}
	for _, term := range rules.Affinity() {
		if !hasLabel(n, term.TopologyKey()) || !first && !slices.ContainsFunc(w.near(n, term.TopologyKey()), attracts) {
			return "node(s) didn't match pod affinity rules"
		}
	}
	for _, term := range rules.AntiAffinity() {
		if slices.ContainsFunc(w.near(n, term.TopologyKey()), func(p *corev1.Pod) bool { return w.selects(term, p) }) {
			return "node(s) didn't match pod anti-affinity rules"
		}
	}
	return ""
}

func (w world) repulsion(pod *corev1.Pod, n *corev1.Node) string {
	for _, p := range w.Pods {
		for _, term := range affinity.CompilePod(p).AntiAffinity() {
			if w.selects(term, pod) && slices.Contains(w.near(n, term.TopologyKey()), p) {
				return "node(s) didn't satisfy existing pods anti-affinity rules"
			}
		}
	}
	return ""
}

// message is for pods whose terms name no node, which the scheduler words differently.
func (w world) message(pod *corev1.Pod) string {
	w, counts := w.asSeenBy(pod), map[string]int{}
	for _, n := range w.Nodes {
		texts := w.refusals(pod, n)
		if len(texts) == 0 {
			return ""
		}
		for _, text := range texts {
			counts[text]++
		}
	}
	var entries []string
	for text, nodes := range counts {
		entries = append(entries, fmt.Sprint(nodes, " ", text))
	}
	slices.Sort(entries)
	return fmt.Sprintf("0/%d nodes are available: %s.", len(w.Nodes), strings.Join(entries, ", "))
}

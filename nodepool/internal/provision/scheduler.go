package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
)

// New returns a provisioner without pools. It keeps the cluster, which has neither nodes nor pods.
func New(cluster *fit.Cluster) Provisioner {
	state := framework.Open(cluster).Snapshot()
	store := framework.PluginOf[storage.Holder](state).Storage()
	return Provisioner{Settings: Settings{TaintOption: state.Taints, Release: state.Release}, cluster: cluster, State: state, storage: store, ownStorage: store}
}

// FollowKubelets takes the release that the cluster would take if it had these nodes.
func (p *Provisioner) FollowKubelets(nodes []*corev1.Node) {
	if len(nodes) > 0 && p.State.NoRelease() {
		with := p.Cluster()
		with.SetNode(slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return newer.KubeletMinor(a) - newer.KubeletMinor(b) }))
		p.Release, p.State = framework.Open(with).Snapshot().Release, p.State.Fork()
		p.State.Release = p.Release
	}
}

// For returns the provisioner that follows a cluster as it is now. Its tolerations match as the cluster's do.
func (p Provisioner) For(cluster *fit.Cluster) Provisioner {
	next := New(cluster.Clone())
	p.cluster, p.State, p.storage, p.Release = next.cluster, next.State, next.storage, next.Release
	if p.storage.Unused() {
		p.storage = p.ownStorage
	}
	if next.TaintOption == p.TaintOption {
		return p
	}
	p.TaintOption, p.Pools = next.TaintOption, slices.Clone(p.Pools)
	settings := p.Settings
	for i, old := range p.Pools {
		p.Pools[i] = NewPool(old.Spec, &settings)
	}
	return p.With(nil, p.Reservations)
}

// Cluster returns a clone of the cluster.
func (p *Provisioner) Cluster() *fit.Cluster { return p.cluster.Clone() }

// AppendKey appends all that the scheduler and [Provisioner.PodData] read of a pod, beside its priority
// and the labels by which other pods select it.
func (p *Provisioner) AppendKey(key []byte, pod *corev1.Pod) []byte {
	key = framework.AppendText(p.State.AppendKey(key, pod), pod.Namespace)
	if why := notProvisionable(pod); why != nil {
		key = framework.AppendText(key, why.Field)
	}
	if p.State.AsksNewNodes(pod) || slices.ContainsFunc(p.Daemons, func(d *Daemon) bool { return len(d.avoids) > 0 }) {
		key = framework.AppendLabels(key, pod.Labels)
	}
	return append(key, 0)
}

// Selects reports whether a term selects a pod. That may depend on a Namespace that was not given.
func (p *Provisioner) Selects(term affinity.PodTerm, pod *corev1.Pod) reason.Verdict {
	namespace := object.Namespace(pod.Namespace)
	known := p.State.NamespaceLabels(namespace)
	_, byLabels := term.Namespaces()
	switch {
	case term.Matches(pod, known):
		return reason.Yes
	case !p.State.KnowsNamespace(namespace) && byLabels.MayMatch(known) && term.Selector().Matches(pod.Labels):
		return reason.Unknown
	}
	return reason.No
}

// addProfile adds what the pod's scheduler asks of every node, and what is not known of it.
func (p *Provisioner) addProfile(d *PodData, pod *corev1.Pod) {
	profile := p.State.ProfileFor(pod)
	d.OtherRules, d.NotChecked = p.State.NewNodeFilter(pod)
	d.NotChecked = distinct.Append(slices.Clip(d.NotChecked), profile.Unchecked()...)
	args := framework.Args[interface{ AddedNodeSelector() *corev1.NodeSelector }](profile)
	if args != nil && args.AddedNodeSelector() != nil {
		at := Requirement{List: "spec.schedulerName", Index: -1, Source: "the scheduler's profile adds it"}
		var terms []constraint.Conjunction
		for _, term := range affinity.CompileNodeSelector(args.AddedNodeSelector(), nil).Required() {
			terms = append(terms, constraint.Of(term.Labels()))
		}
		d.require(terms, at)
	}
}

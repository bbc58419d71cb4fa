package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
)

// scheduler is the cluster whose configuration and objects the provisioner follows. It never changes.
type scheduler struct {
	cluster *fit.Cluster
	state   *framework.State
	// storage is the cluster's, unless that has none. own is that of the planner's objects.
	storage, own *storage.Store
	// given is set for a caller's cluster, as against one of the planner's own objects.
	given bool
}

// New returns a provisioner without pools. It keeps the cluster, which has neither nodes nor pods.
func New(cluster *fit.Cluster) Provisioner {
	state := framework.Open(cluster).Snapshot()
	store := framework.PluginOf[storage.Holder](state).Storage()
	return Provisioner{Settings: Settings{TaintOption: state.Taints}, scheduler: scheduler{cluster, state, store, store, false}}
}

// For returns the provisioner that follows a cluster as it is now. Its tolerations match as the cluster's do.
func (p Provisioner) For(cluster *fit.Cluster) Provisioner {
	next := New(cluster.Clone())
	if next.storage.Unused() {
		next.storage = p.own
	}
	p.scheduler = scheduler{next.cluster, next.state, next.storage, p.own, true}
	if next.TaintOption == p.TaintOption {
		return p
	}
	settings := p.Settings
	settings.TaintOption = next.TaintOption
	p.Settings, p.Pools = settings, slices.Clone(p.Pools)
	for i, old := range p.Pools {
		p.Pools[i] = NewPool(old.Spec, old.Index, &settings)
	}
	return p.With(nil, p.Reservations)
}

// Cluster returns a clone of the cluster.
func (s *scheduler) Cluster() *fit.Cluster { return s.cluster.Clone() }

// State returns the cluster's state, for reading.
func (s *scheduler) State() *framework.State { return s.state }

// HasCluster reports whether the cluster is the caller's own.
func (s *scheduler) HasCluster() bool { return s.given }

// HasExtensions reports whether the scheduler has rules beyond Kubernetes' own.
func (s *scheduler) HasExtensions() bool { return len(s.state.Extensions) > 0 }

// AppendKey appends all that the scheduler and [Provisioner.PodData] read of a pod, beside its
// namespace, labels and priority.
func (s *scheduler) AppendKey(key []byte, pod *corev1.Pod) []byte {
	key = s.state.AppendKey(key, pod)
	if why := notProvisionable(pod); why != nil {
		key = framework.AppendText(key, why.Field)
	}
	return append(key, 0)
}

// addProfile adds what the pod's scheduler asks of every node, and what is not known of it.
func (s *scheduler) addProfile(d *PodData, pod *corev1.Pod) {
	profile := s.state.ProfileFor(pod)
	d.NotChecked = append(d.NotChecked, profile.Unchecked()...)
	d.Extension = s.state.ExtensionFilter(pod)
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

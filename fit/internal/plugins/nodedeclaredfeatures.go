package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var (
	_ framework.NodeReader  = (*nodeDeclaredFeatures)(nil)
	_ framework.NodeIndexer = (*nodeDeclaredFeatures)(nil)
	_ framework.Selective   = (*nodeDeclaredFeatures)(nil)
	_ framework.SetFilter   = (*featuresFilter)(nil)
)

var statusFeatureMissing = &framework.Status{Code: reason.NodeFeatureMissing, Text: "node(s) didn't match Pod's required features"}

// nodeDeclaredFeatures keeps a pod off the nodes whose kubelet does not declare a feature that it needs.
type nodeDeclaredFeatures struct{ declaring postings.Groups[string] }

type neededFeature struct{ name, field string }

func neededFeatures(spec *corev1.PodSpec) (needed []neededFeature) {
	for c := range resources.Containers(spec) {
		if slices.ContainsFunc(c.RestartPolicyRules, func(r corev1.ContainerRestartRule) bool { return r.Action == newer.RestartAllContainers }) {
			needed = append(needed, neededFeature{"RestartAllContainersOnContainerExits", allContainers})
			break
		}
	}
	if spec.HostNetwork && spec.HostUsers != nil && !*spec.HostUsers {
		needed = append(needed, neededFeature{"UserNamespacesHostNetworkSupport", "spec.hostUsers"})
	}
	return needed
}

func (p *nodeDeclaredFeatures) Fork() framework.Plugin {
	return &nodeDeclaredFeatures{p.declaring.Fork()}
}

func (*nodeDeclaredFeatures) AppendKey(key []byte, pod *corev1.Pod) []byte {
	for _, feature := range neededFeatures(&pod.Spec) {
		key = framework.AppendText(key, feature.name)
	}
	return key
}

func (*nodeDeclaredFeatures) ReadNode(_ *corev1.Node, given runtime.Object, _ *framework.NodeInfo) (any, error) {
	features, err := newer.DeclaredFeaturesOf(given)
	if features == nil {
		return nil, err
	}
	return features, err
}

func (p *nodeDeclaredFeatures) IndexNode(n *framework.NodeInfo, present bool) {
	for _, name := range framework.NodeData[newer.DeclaredFeatures](n) {
		p.declaring.Put(name, n.Slot, present)
	}
}

type featuresFilter struct {
	framework.NodeOnly
	*nodeDeclaredFeatures
	needed []neededFeature
}

func (*nodeDeclaredFeatures) Concerns(pod *corev1.Pod) bool { return neededFeatures(&pod.Spec) != nil }

func (p *nodeDeclaredFeatures) PreFilter(c *framework.Cycle) framework.Filter {
	needed := neededFeatures(&c.Pod.Spec)
	if needed == nil {
		return nil
	}
	if c.Profile.NewNodes {
		c.NotChecked(reason.Reason{Code: reason.NotChecked, Field: needed[0].field, Subject: "whether a new node declares the feature " + needed[0].name})
		return nil
	}
	return &featuresFilter{nodeDeclaredFeatures: p, needed: needed}
}

func (f *featuresFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, feature := range f.needed {
		f.declaring.Get(feature.name).KeepIn(nodes)
	}
	c.Tally(statusFeatureMissing)
	f.doubtRefusal(c)
}

func (f *featuresFilter) doubtRefusal(c *framework.Cycle) {
	if !c.Release.Enabled(release.NodeDeclaredFeatures) {
		c.DoubtRefusal(reason.Reason{Code: reason.NotChecked, Field: f.needed[0].field, Subject: "whether a node must declare " + f.needed[0].name + ", which depends on the release"})
	}
}

func (f *featuresFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	for i, feature := range f.needed {
		if !slices.Contains(framework.NodeData[newer.DeclaredFeatures](n), feature.name) {
			c.Fail(framework.Failure{Status: statusFeatureMissing, Index: i})
			f.doubtRefusal(c)
		}
	}
}

func (f *featuresFilter) Reasons(_ *framework.Cycle, _ *framework.NodeInfo, failure framework.Failure) []reason.Reason {
	return []reason.Reason{{Code: failure.Code, Field: f.needed[failure.Index].field, Subject: f.needed[failure.Index].name}}
}

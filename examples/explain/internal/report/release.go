package report

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Source is where the version of Kubernetes was taken from.
type Source string

// The sources, each of which counts only without those before it.
const (
	FromFlag    Source = "flag"
	FromCluster Source = "cluster"
	FromNodes   Source = "nodes"
	FromDefault Source = "default"
	// FromOldest takes the place of a version that is older than any whose rules are known.
	FromOldest Source = "oldest"
)

// chooseRelease returns what to say of a cluster that is older than any release whose rules are known, or nil.
func (r *Report) chooseRelease(q Question, nodes []*corev1.Node) (tooOld *reason.Reason) {
	in := &r.Input
	var found string
	switch node := newestNode(nodes); {
	case q.Release != nil:
		in.Kubernetes, in.KubernetesFrom = *q.Release, FromFlag
		return nil
	case q.Cluster != nil:
		in.KubernetesFrom, found = FromCluster, q.Cluster.Version
	case node != nil:
		in.KubernetesFrom, found = FromNodes, node.Status.NodeInfo.KubeletVersion
	default:
		in.Kubernetes, in.KubernetesFrom = release.Newest(), FromDefault
		return nil
	}
	known, err := release.Parse(found, nil)
	if err == nil {
		in.Kubernetes = known
		return nil
	}
	in.Kubernetes, in.KubernetesFrom = release.Oldest(), FromOldest
	subject := fmt.Sprintf("the rules of Kubernetes %s, which is older than %s", found, in.Kubernetes)
	return &reason.Reason{Code: reason.NotChecked, Subject: subject}
}

// newestNode returns nil if no node has a version.
func newestNode(nodes []*corev1.Node) (newest *corev1.Node) {
	var highest *version.Version
	for _, node := range nodes {
		v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
		if err == nil && (highest == nil || highest.LessThan(v)) {
			newest, highest = node, v
		}
	}
	return newest
}

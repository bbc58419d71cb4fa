package report

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubematch/kubematch/examples/internal/manifest"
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
)

func (r *Report) chooseRelease(q Question) (err error) {
	in := &r.Input
	if q.Release != nil {
		in.Kubernetes, in.KubernetesFrom = *q.Release, FromFlag
		return nil
	}
	if q.Cluster != nil {
		in.KubernetesFrom = FromCluster
		in.Kubernetes, err = release.Parse(q.Cluster.Version, nil)
		if err != nil {
			return fmt.Errorf("the cluster: %w; -kubernetes answers as for another version", err)
		}
		return nil
	}
	node := newestNode(manifest.All[*corev1.Node](q.Set))
	if node == nil {
		in.Kubernetes, in.KubernetesFrom = release.Newest(), FromDefault
		return nil
	}
	in.KubernetesFrom = FromNodes
	in.Kubernetes, err = release.Parse(node.Status.NodeInfo.KubeletVersion, nil)
	if err != nil {
		// It is no error, since the control plane may well be newer than its nodes.
		in.Kubernetes = release.Release{}
		message := fmt.Sprintf("%v; the answer is for %s, unless -kubernetes names the version of the control plane", err, in.Kubernetes)
		r.Warnings = append(r.Warnings, manifest.Warning{Where: "Node " + node.Name, Message: message})
	}
	return nil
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

package nodepool_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/reason"
)

// plainNode has room for any number of pods and much memory. Its labels come in pairs.
func plainNode(name, allocatable string, labels ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{pt.Hostname: name}}}
	for pair := range slices.Chunk(labels, 2) {
		node.Labels[pair[0]] = pair[1]
	}
	node.Status.Allocatable = pt.Amounts("pods=100 memory=64Gi " + allocatable)
	return node
}

func codesOf(reasons []reason.Reason) (codes []reason.Code) {
	for _, r := range reasons {
		codes = append(codes, r.Code)
	}
	return codes
}

func replicas(n int, app, requests string, rules ...pt.Rule) []*corev1.Pod {
	return pt.Replicas(n, pt.Pod(app, requests, rules...))
}

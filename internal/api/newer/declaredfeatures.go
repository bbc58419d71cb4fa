package newer

import corev1 "k8s.io/api/core/v1"

// RestartAllContainers is an action of a container's restart rule, from Kubernetes 1.35.
const RestartAllContainers corev1.ContainerRestartRuleAction = "RestartAllContainers"

// DeclaredFeatures is what a node's kubelet says that it can do, from Kubernetes 1.35.
type DeclaredFeatures []string

// DeclaredFeaturesOf returns a node's status.declaredFeatures.
func DeclaredFeaturesOf(node any) (DeclaredFeatures, error) {
	return Field[DeclaredFeatures](node, "status", "declaredFeatures")
}

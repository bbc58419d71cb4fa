package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apilabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Plugin is an admission plugin that is off by default, and that some providers switch on.
type Plugin string

// The plugins that a chain can add to the default ones.
const (
	// ExtendedResourceToleration lets a pod tolerate the taint that has the name of a device that it requests.
	ExtendedResourceToleration Plugin = "ExtendedResourceToleration"
	// PodNodeSelector gives a pod the node selector in an annotation of its namespace.
	PodNodeSelector Plugin = "PodNodeSelector"
	// PodTolerationRestriction adds and restricts tolerations by annotations of the namespace.
	PodTolerationRestriction Plugin = "PodTolerationRestriction"
)

var optionalPlugins = []Plugin{ExtendedResourceToleration, PodNodeSelector, PodTolerationRestriction}

// PluginsOf returns the managed service that a node belongs to, which is "EKS", "AKS" or "GKE", and the
// plugins that this service switches on. For any other node it returns "" and nil.
func PluginsOf(node *corev1.Node) (provider string, plugins []Plugin) {
	if node == nil {
		return "", nil
	}
	hasLabel := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return node.Labels[key] != "" })
	}
	switch version := node.Status.NodeInfo.KubeletVersion; {
	case strings.Contains(version, "-eks-") || hasLabel("eks.amazonaws.com/nodegroup", "eks.amazonaws.com/compute-type"):
		return "EKS", []Plugin{ExtendedResourceToleration}
	case hasLabel("kubernetes.azure.com/cluster", "kubernetes.azure.com/agentpool"):
		return "AKS", slices.Clone(optionalPlugins)
	case strings.Contains(version, "-gke.") || hasLabel("cloud.google.com/gke-nodepool"):
		return "GKE", []Plugin{ExtendedResourceToleration}
	}
	return "", nil
}

// The annotations of a namespace that the plugins read.
const (
	nodeSelectorAnnotation = "scheduler.alpha.kubernetes.io/node-selector"
	tolerationsAnnotation  = "scheduler.alpha.kubernetes.io/defaultTolerations"
	whitelistAnnotation    = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
)

// setting returns an annotation of the pod's namespace, if the plugin that reads it is on.
func (c *Chain) setting(pod *corev1.Pod, plugin Plugin, annotation string) string {
	if !slices.Contains(c.config.Plugins, plugin) {
		return ""
	}
	return cmp.Or(c.namespace(pod.Namespace).object, &corev1.Namespace{}).Annotations[annotation]
}

// notCheckedOfPlugins takes an annotation as a sign that its plugin may be on, unless the caller knows which are.
func (c *Chain) notCheckedOfPlugins(pod *corev1.Pod) (reasons []reason.Reason) {
	n := c.namespace(pod.Namespace).object
	if n == nil || c.config.Plugins != nil {
		return nil
	}
	for _, key := range []string{nodeSelectorAnnotation, tolerationsAnnotation, whitelistAnnotation} {
		if n.Annotations[key] != "" {
			reasons = append(reasons, notChecked("", namespaceKey(pod), "whether an admission plugin reads the namespace's annotation "+key))
		}
	}
	return reasons
}

func forbidInNamespace(pod *corev1.Pod, field string, words error) error {
	return forbid(kinds.Pod, pod, words, reason.Reason{Code: reason.NamespaceForbids, Field: field, Object: namespaceKey(pod), Want: words.Error()})
}

func (c *Chain) podNodeSelector(pod *corev1.Pod) error {
	text := c.setting(pod, PodNodeSelector, nodeSelectorAnnotation)
	if text == "" {
		return nil
	}
	given, err := apilabels.ConvertSelectorToLabelsMap(text)
	switch {
	case err != nil:
		return forbidInNamespace(pod, "spec.nodeSelector", fmt.Errorf("the annotation %s: %w", nodeSelectorAnnotation, err))
	case apilabels.Conflicts(given, pod.Spec.NodeSelector):
		return forbidInNamespace(pod, "spec.nodeSelector", fmt.Errorf("the pod's node selector conflicts with the namespace's, %s", given))
	}
	pod.Spec.NodeSelector = apilabels.Merge(given, pod.Spec.NodeSelector)
	return nil
}

func (c *Chain) tolerationsIn(pod *corev1.Pod, annotation string) (tolerations []corev1.Toleration, err error) {
	text := c.setting(pod, PodTolerationRestriction, annotation)
	if text == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(text), &tolerations); err != nil {
		return nil, forbidInNamespace(pod, "spec.tolerations", fmt.Errorf("the annotation %s: %w", annotation, err))
	}
	return tolerations, nil
}

func (c *Chain) podTolerationRestriction(pod *corev1.Pod) error {
	if !slices.Contains(c.config.Plugins, PodTolerationRestriction) {
		return nil
	}
	added, err := c.tolerationsIn(pod, tolerationsAnnotation)
	// A LimitRange may have given the pod its requests by now.
	defaulted, _ := c.Ranges(pod.Namespace).Admit(pod) // A refusal comes up again later.
	if limits.QOS(cmp.Or(defaulted, pod)) != corev1.PodQOSBestEffort {
		added = append(added, corev1.Toleration{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	pod.Spec.Tolerations = taint.Merge(pod.Spec.Tolerations, added)
	return err
}

func (c *Chain) checkTolerationWhitelist(pod *corev1.Pod) error {
	allowed, err := c.tolerationsIn(pod, whitelistAnnotation)
	if len(allowed) == 0 {
		return err
	}
	// Merging drops what another toleration covers.
	allowed = taint.Merge(allowed, nil)
	for i, own := range pod.Spec.Tolerations {
		if !equality.Semantic.DeepEqual(taint.Merge(allowed, []corev1.Toleration{own}), allowed) {
			return forbidInNamespace(pod, fmt.Sprintf("spec.tolerations[%d]", i), fmt.Errorf("the toleration of %q is not on the namespace's whitelist", own.Key))
		}
	}
	return nil
}

func (c *Chain) extendedResourceToleration(pod *corev1.Pod) error {
	if !slices.Contains(c.config.Plugins, ExtendedResourceToleration) {
		return nil
	}
	// A LimitRange has given each container its defaults by now.
	given, _ := c.Ranges(pod.Namespace).Bounds(corev1.LimitTypeContainer) // They are of one namespace.
	lists := []corev1.ResourceList{given.DefaultRequest}
	for container := range resources.Containers(&pod.Spec) {
		// A limit is a request by now.
		lists = append(lists, container.Resources.Requests, container.Resources.Limits)
	}
	for _, name := range resources.Names(lists...) {
		added := corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		if resources.IsExtended(name) && !slices.Contains(pod.Spec.Tolerations, added) {
			pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), added)
		}
	}
	return nil
}

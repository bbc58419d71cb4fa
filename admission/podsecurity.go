package admission

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/server/podsecurity"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func (c *Chain) podSecurityOf(namespace string) podsecurity.Policy {
	n := c.namespace(namespace).object
	if n == nil {
		return podsecurity.Policy{}
	}
	return podsecurity.PolicyOf(n.Labels, c.config.Release)
}

// checkPodSecurity is the plugin PodSecurity, without the defaults and exemptions that only a server's own
// configuration shows.
func (c *Chain) checkPodSecurity(pod *corev1.Pod) error {
	policy := c.podSecurityOf(pod.Namespace)
	violations := policy.Check(pod)
	if len(violations) == 0 {
		return nil
	}
	words, reasons := make([]string, len(violations)), make([]reason.Reason, len(violations))
	for i, v := range violations {
		words[i] = v.Field + " must be " + v.Want
		reasons[i] = reason.Reason{Code: reason.PodSecurityViolated, Field: v.Field, Object: namespaceKey(pod), Subject: v.Check, Want: v.Want}
	}
	return forbid(kinds.Pod, pod, fmt.Errorf("violates PodSecurity %q: %s", policy, strings.Join(words, ", ")), reasons...)
}

func namespaceKey(meta metav1.Object) string {
	return object.Key{GroupKind: kinds.Namespace, Name: namespaceOf(meta)}.String()
}

// meetPodSecurity gives the pod the settings that its namespace demands, as one remedy.
func (d *fixDraft) meetPodSecurity(refusal *limits.Refusal) {
	if !hasCode(refusal, reason.PodSecurityViolated) {
		return
	}
	edited, policy := d.pod.DeepCopy(), d.chain.podSecurityOf(d.pod.Namespace)
	var checks []string
	var risk advice.Risk
	for _, v := range policy.Check(edited) {
		if v.Repair == nil {
			return
		}
		v.Repair()
		checks = distinct.Append(checks, v.Check)
		if v.Assumes != "" {
			risk = risk.Plus(advice.Assuming(v.Assumes))
		}
	}
	d.editPod(edited, advice.Step{Text: fmt.Sprintf("meet Pod Security's %s in %s", policy, strings.Join(checks, ", ")), Risk: risk})
}

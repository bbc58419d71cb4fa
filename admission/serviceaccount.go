package admission

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/reason"
)

// account is what the chain reads of a ServiceAccount.
type account struct {
	// limitsSecrets says that its pods may use only the Secrets that it lists.
	limitsSecrets bool
}

func accountOf(meta metav1.Object) account {
	limits, _ := strconv.ParseBool(meta.GetAnnotations()["kubernetes.io/enforce-mountable-secrets"]) // Any other text means no.
	return account{limits}
}

// defaultAccount is taken to exist in every namespace, as a controller soon makes it.
const defaultAccount = "default"

func (c *Chain) accountFor(pod *corev1.Pod) (name string, a account, exists bool) {
	name = cmp.Or(defaults.ServiceAccount(&pod.Spec), defaultAccount)
	a, exists = c.accounts.Lookup(types.NamespacedName{Namespace: namespaceOf(pod), Name: name})
	return name, a, exists || name == defaultAccount
}

// checkServiceAccount is the plugin ServiceAccount. It leaves out the token's volume, which bears on no answer.
func (c *Chain) checkServiceAccount(pod *corev1.Pod) error {
	name, _, exists := c.accountFor(pod)
	if exists || !c.complete(kinds.ServiceAccount) {
		return nil
	}
	words := fmt.Errorf("error looking up service account %s/%s: serviceaccount %[2]q not found", pod.Namespace, name)
	return forbid(kinds.Pod, pod, words, reason.Reason{Code: reason.ServiceAccountMissing, Field: "spec.serviceAccountName", Subject: name})
}

func (c *Chain) notCheckedOfAccount(pod *corev1.Pod) []reason.Reason {
	switch name, a, exists := c.accountFor(pod); {
	case !exists && !c.complete(kinds.ServiceAccount):
		return []reason.Reason{notChecked("spec.serviceAccountName", "", "the ServiceAccount "+name+", which was not given")}
	case a.limitsSecrets:
		return []reason.Reason{notChecked("spec.serviceAccountName", "", "which Secrets the ServiceAccount "+name+" lets its pods use")}
	}
	return nil
}

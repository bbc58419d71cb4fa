package advice

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
)

// RaiseQuota returns the edit that takes a quota's spec to higher limits.
func RaiseQuota(quota *corev1.ResourceQuota, hard corev1.ResourceList) (reason.Edit, error) {
	var changes []string
	for _, name := range resources.Names(hard) {
		if from, to := amount.Tame(quota.Spec.Hard[name]), amount.Tame(hard[name]); amount.Compare(from, to) != 0 {
			changes = append(changes, fmt.Sprintf("raise %s from %s to %s", name, amount.Text(from), amount.Text(to)))
		}
	}
	raised := *quota
	raised.Spec.Hard = hard
	operations, err := patch.Diff(quota, &raised)
	summary := fmt.Sprintf("in ResourceQuota %q, %s", quota.Name, strings.Join(changes, " and "))
	return reason.Edit{Kind: reason.KindResourceQuota, Namespace: quota.Namespace, Name: quota.Name, Summary: summary, Patch: operations}, err
}

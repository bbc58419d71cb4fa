package limits

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/reason"
)

// CheckQuota returns a [*Refusal] if a quota forbids creating the pod, which should come from
// [Admit]. A nil pod is a bad request.
//
// Like the server it reads status.hard and status.used, so a quota without a status restricts
// nothing. To try one that is only written, copy spec.hard to status.hard, and give status.used an
// entry for each name: see [QuotaUsage].
func CheckQuota(admitted *corev1.Pod, quotas []corev1.ResourceQuota) error {
	if admitted == nil {
		return errNil("pod")
	}
	var ledgers []ledger
	for i := range quotas {
		if InQuotaScope(admitted, &quotas[i]) {
			ledgers = append(ledgers, newLedger(&quotas[i]))
		}
	}
	// The server looks at no amount until every quota can be evaluated.
	found := new(objections)
	for _, l := range ledgers {
		l.checkStated(&admitted.Spec, found)
		found.endPolicy()
		l.checkCounted(found)
		found.endPolicy()
	}
	usage := QuotaUsage(admitted)
	for _, l := range ledgers {
		l.checkRoom(usage, found)
		found.endPolicy()
	}
	return found.refusal(corev1.ResourcePods, nameOf(&admitted.ObjectMeta))
}

// ledger is a quota as it bears on pods.
type ledger struct {
	*corev1.ResourceQuota
	object string
	// charges holds the sorted names in status.hard that pods are charged under.
	charges []corev1.ResourceName
}

func newLedger(quota *corev1.ResourceQuota) ledger {
	charges := slices.DeleteFunc(namesIn(quota.Status.Hard), func(name corev1.ResourceName) bool { return !isPodCharge(name) })
	return ledger{quota, objectName("ResourceQuota", &quota.ObjectMeta), charges}
}

// checkStated demands that each container states the cpu and memory that the quota restricts.
func (l ledger) checkStated(spec *corev1.PodSpec, found *objections) {
	if pod := podLevelOf(spec); slices.ContainsFunc(namesIn(pod.list(Request), pod.list(Limit)), isPodLevel) {
		return
	}
	var parts []string
	var violations []reason.Reason
	for _, charge := range l.charges {
		side, name := chargedValue(charge)
		if !isCompute(name) {
			continue
		}
		var lacking []string
		for _, c := range containersOf(spec) {
			if !has(c.list(side), name) {
				lacking = append(lacking, c.name)
				violations = append(violations, reason.Reason{Code: reason.QuotaNeedsValue, Field: c.pathOf(side, name).String(), Object: l.object, Subject: string(charge)})
			}
		}
		if len(lacking) > 0 {
			slices.Sort(lacking)
			parts = append(parts, string(charge)+" for: "+strings.Join(lacking, ","))
		}
	}
	if len(parts) > 0 {
		found.add(fmt.Sprintf("failed quota: %s: must specify %s", l.Name, strings.Join(parts, "; ")), violations...)
	}
}

func (l ledger) checkCounted(found *objections) {
	var all []string
	var violations []reason.Reason
	for _, charge := range l.charges {
		all = append(all, string(charge))
		if !has(l.Status.Used, charge) {
			violations = append(violations, reason.Reason{Code: reason.QuotaUsageUnknown, Object: l.object, Subject: string(charge)})
		}
	}
	if len(violations) > 0 {
		found.add(fmt.Sprintf("status unknown for quota: %s, resources: %s", l.Name, strings.Join(all, ",")), violations...)
	}
}

func (l ledger) checkRoom(usage corev1.ResourceList, found *objections) {
	var requested, used, limited []string
	var violations []reason.Reason
	for _, charge := range l.charges {
		need, taken, hard := usage[charge], rounded(l.Status.Used[charge]), rounded(l.Status.Hard[charge])
		left := hard.DeepCopy()
		left.Sub(taken)
		// An overdrawn resource does not block a pod that asks for none of it.
		if need.IsZero() || compare(need, left) <= 0 {
			continue
		}
		if left.Sign() < 0 {
			left = resource.Quantity{}
		}
		key := string(charge) + "="
		requested, used, limited = append(requested, key+text(need)), append(used, key+text(taken)), append(limited, key+text(hard))
		violations = append(violations, reason.Reason{Code: reason.QuotaExceeded, Field: "spec", Object: l.object, Subject: string(charge), Want: text(need), Found: text(left)})
	}
	if len(violations) > 0 {
		found.add(fmt.Sprintf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
			l.Name, strings.Join(requested, ","), strings.Join(used, ","), strings.Join(limited, ",")), violations...)
	}
}

package nodeclass

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/newer"
)

// faultOf says why a class keeps its pools from launching, if it does. One without conditions, as people
// write it, counts as ready. So does a nil one, unless all of its kind are known.
func faultOf(class runtime.Object, complete bool) (string, error) {
	if class == nil && complete {
		return "does not exist", nil
	} else if class == nil {
		return "", nil
	}
	conditions, err := newer.Field[[]metav1.Condition](class, "status", "conditions")
	if err != nil {
		return "", err
	}
	if named, ok := class.(metav1.Object); ok && named.GetDeletionTimestamp() != nil {
		return "is being deleted", nil
	}
	if len(conditions) == 0 || meta.IsStatusConditionTrue(conditions, "Ready") {
		return "", nil
	}
	// Ready only names the conditions that fail, and those say why.
	cause := meta.FindStatusCondition(conditions, "Ready")
	if i := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Type != "Ready" && c.Status == metav1.ConditionFalse }); i >= 0 {
		cause = &conditions[i]
	}
	if cause == nil {
		return "is not ready", nil
	}
	return "is not ready: " + cmp.Or(cause.Message, cause.Reason, cause.Type+" is "+string(cause.Status)), nil
}

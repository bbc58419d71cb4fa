package nodeclass

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/release"
)

// faultOf says why a class keeps its pools from launching, if it does. One without conditions, as people
// write it, is ready if it has images. So is a nil one, unless all of its kind are known.
func (v *viewer) faultOf(class runtime.Object, kind schema.GroupKind) (string, error) {
	if class == nil && v.scheduler.Complete(kind) {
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
	if len(conditions) == 0 {
		return missingImage(class, v.scheduler.Release), nil
	}
	if meta.IsStatusConditionTrue(conditions, "Ready") {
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

// missingImage knows the aliases of an EC2NodeClass for which some releases of Kubernetes have no image.
func missingImage(class runtime.Object, r release.Release) string {
	terms, _ := newer.Field[[]struct{ Alias string }](class, "spec", "amiSelectorTerms")
	for _, term := range terms {
		switch family, _, _ := strings.Cut(term.Alias, "@"); {
		case family == "al2" && r.AtLeast(33):
			return "finds no image for the alias " + term.Alias + ", as Amazon Linux 2 ended with Kubernetes 1.32"
		case family == "windows2025" && !r.AtLeast(35) && r != release.Release{}:
			return "finds no image for the alias " + term.Alias + " before Kubernetes 1.35"
		}
	}
	return ""
}

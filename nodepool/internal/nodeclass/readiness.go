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
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// checkReady keeps a pool from launching if its class does. A class without conditions, as people write
// it, is ready if it has images. So is a nil one, unless all of its kind are known.
func (v *viewer) checkReady(p *provision.Spec, class runtime.Object, kind schema.GroupKind) error {
	if class == nil {
		if v.scheduler.Complete(kind) {
			skip(p, "does not exist")
		}
		return nil
	}
	conditions, err := newer.Field[[]metav1.Condition](class, "status", "conditions")
	switch named, _ := class.(metav1.Object); {
	case err != nil:
		return err
	case named != nil && named.GetDeletionTimestamp() != nil:
		skip(p, "is being deleted")
	case len(conditions) == 0:
		v.checkAliases(p, class)
	case !meta.IsStatusConditionTrue(conditions, "Ready"):
		skip(p, "is not ready"+causeAmong(conditions))
	}
	return nil
}

// skip overrides the pool's own condition, which only repeats that of its class in fewer words.
func skip(p *provision.Spec, fault string) {
	if ref := p.NodeClass; ref != nil && (p.Skipped == nil || p.Skipped.Code == reason.PoolNotReady) {
		p.Skipped = &reason.Reason{Code: reason.PoolNotReady, Field: provision.ClassField, Found: "the " + ref.Kind + " " + ref.Name + " " + fault}
	}
}

// causeAmong prefers another condition to Ready, which only names those that fail.
func causeAmong(conditions []metav1.Condition) string {
	cause := meta.FindStatusCondition(conditions, "Ready")
	if i := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Type != "Ready" && c.Status == metav1.ConditionFalse }); i >= 0 {
		cause = &conditions[i]
	}
	if cause == nil {
		return ""
	}
	return ": " + cmp.Or(cause.Message, cause.Reason, cause.Type+" is "+string(cause.Status))
}

// checkAliases knows those of an EC2NodeClass for which some releases of Kubernetes have no image.
func (v *viewer) checkAliases(p *provision.Spec, class runtime.Object) {
	terms, _ := newer.Field[[]struct{ Alias string }](class, "spec", "amiSelectorTerms")
	for _, term := range terms {
		switch family, _, _ := strings.Cut(term.Alias, "@"); {
		case family == "al2" && v.scheduler.Release.AtLeast(33):
			skip(p, "finds no image for the alias "+term.Alias+", as Amazon Linux 2 ended with Kubernetes 1.32")
		case family != "windows2025" || v.scheduler.Release.AtLeast(35):
		case v.scheduler.NoRelease():
			p.NotChecked = append(p.NotChecked, provision.NotChecked(provision.ClassField, "whether the cluster runs Kubernetes 1.35 or later, which the alias "+term.Alias+" needs"))
		default:
			skip(p, "finds no image for the alias "+term.Alias+" before Kubernetes 1.35")
		}
	}
}

package validate

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/selector"
)

// replicated has the rules of all the workloads that keep their pods running, but for those of any pod template.
func (c *checker) replicated(selects *metav1.LabelSelector, t *corev1.PodTemplateSpec, replicas *int32, minReadySeconds int32) {
	at := fieldpath.New("spec")
	notNegative(c, at.Child("replicas"), replicas)
	notNegative(c, at.Child("minReadySeconds"), &minReadySeconds)
	switch {
	case selects == nil && replicas == nil:
		// A DaemonSet is told only that nothing selects its template.
	case selects == nil:
		c.required(at.Child("selector"), "")
	case len(selects.MatchLabels)+len(selects.MatchExpressions) == 0:
		c.invalidHere(at.Child("selector"), "must not be empty")
	}
	c.selectsTemplate(selects, t.Labels)
	pod := at.Child("template").Child("spec")
	if t.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		c.add(field.NotSupported(pod.Child("restartPolicy").Field(), t.Spec.RestartPolicy, []corev1.RestartPolicy{corev1.RestartPolicyAlways}))
		c.remove(pod.Child("restartPolicy"))
	}
	if t.Spec.ActiveDeadlineSeconds != nil {
		c.forbidden(pod.Child("activeDeadlineSeconds"), "only a Pod or a Job may have a deadline")
		c.remove(pod.Child("activeDeadlineSeconds"))
	}
}

func (c *checker) selectsTemplate(selects *metav1.LabelSelector, labels map[string]string) {
	at := fieldpath.New("spec")
	faults := labelcheck.For(c.release).Selector(selects, at.Child("selector").Field())
	c.add(faults...)
	if compiled, err := selector.FromLabelSelector(selects); len(faults) > 0 || err == nil && compiled.Matches(labels) {
		return
	}
	c.invalid(at.Child("template").Child("metadata").Child("labels"), labels, "`selector` does not match template `labels`")
}

func (c *checker) replicationController(spec *corev1.ReplicationControllerSpec) {
	if spec.Template == nil {
		c.required(fieldpath.New("spec").Child("template"), "")
		return
	}
	var selects *metav1.LabelSelector
	if len(spec.Selector) > 0 {
		selects = &metav1.LabelSelector{MatchLabels: spec.Selector}
	}
	c.replicated(selects, spec.Template, spec.Replicas, spec.MinReadySeconds)
	c.template(fieldpath.New("spec").Child("template"), spec.Template)
}

func (c *checker) replicaSet(rs, old *appsv1.ReplicaSet) {
	c.replicated(rs.Spec.Selector, &rs.Spec.Template, rs.Spec.Replicas, rs.Spec.MinReadySeconds)
	c.template(fieldpath.New("spec").Child("template"), &rs.Spec.Template)
	if old != nil {
		immutable(c, fieldpath.New("spec").Child("selector"), rs.Spec.Selector, old.Spec.Selector)
	}
}

func (c *checker) deployment(d, old *appsv1.Deployment) {
	at, spec := fieldpath.New("spec"), &d.Spec
	c.replicated(spec.Selector, &spec.Template, spec.Replicas, spec.MinReadySeconds)
	c.template(at.Child("template"), &spec.Template)
	notNegative(c, at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	if deadline := *spec.ProgressDeadlineSeconds; deadline < 0 || deadline <= spec.MinReadySeconds {
		c.invalid(at.Child("progressDeadlineSeconds"), deadline, "must be more than minReadySeconds")
	}
	switch s, rolling := spec.Strategy, at.Child("strategy").Child("rollingUpdate"); {
	case s.Type == appsv1.RollingUpdateDeploymentStrategyType:
		surge, _ := c.amount(rolling.Child("maxSurge"), s.RollingUpdate.MaxSurge)
		if c.share(rolling.Child("maxUnavailable"), s.RollingUpdate.MaxUnavailable) == 0 && surge == 0 {
			c.invalid(rolling.Child("maxUnavailable"), s.RollingUpdate.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	case s.Type != appsv1.RecreateDeploymentStrategyType:
		c.unknownStrategy(at.Child("strategy"), string(s.Type), "Recreate", "RollingUpdate")
	case s.RollingUpdate != nil:
		c.forbidden(rolling, "may not be given when the type is Recreate")
		c.correct(rolling, nil)
	}
	if old != nil {
		immutable(c, at.Child("selector"), spec.Selector, old.Spec.Selector)
	}
}

func (c *checker) unknownStrategy(at *path, name string, supported ...string) {
	c.add(field.NotSupported(at.Field(), name, supported))
	c.correctTypo(at.Child("type"), name, supported)
}

func (c *checker) daemonSet(ds, old *appsv1.DaemonSet) {
	at, spec := fieldpath.New("spec"), &ds.Spec
	if text, set := ds.Annotations[appsv1.DeprecatedTemplateGeneration]; set {
		if _, err := strconv.ParseInt(text, 10, 64); err != nil {
			c.invalid(fieldpath.New("metadata").Child("annotations").Key(appsv1.DeprecatedTemplateGeneration), text, "must be an integer")
		}
	}
	c.replicated(spec.Selector, &spec.Template, nil, spec.MinReadySeconds)
	c.template(at.Child("template"), &spec.Template)
	notNegative(c, at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	switch s, rolling := spec.UpdateStrategy, at.Child("updateStrategy").Child("rollingUpdate"); s.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
	case appsv1.RollingUpdateDaemonSetStrategyType:
		surge, unavailable := c.share(rolling.Child("maxSurge"), s.RollingUpdate.MaxSurge), c.share(rolling.Child("maxUnavailable"), s.RollingUpdate.MaxUnavailable)
		if surge != 0 && unavailable != 0 {
			c.invalid(rolling.Child("maxSurge"), s.RollingUpdate.MaxSurge, "may not be set unless maxUnavailable is 0")
			c.correct(rolling.Child("maxUnavailable"), 0)
		} else if surge == 0 && unavailable == 0 {
			c.required(rolling.Child("maxUnavailable"), "may not be 0 when `maxSurge` is 0")
		}
	default:
		c.unknownStrategy(at.Child("updateStrategy"), string(s.Type), "RollingUpdate", "OnDelete")
	}
	if old != nil {
		immutable(c, at.Child("selector"), spec.Selector, old.Spec.Selector)
	}
}

func (c *checker) statefulSet(set, old *appsv1.StatefulSet) {
	at, spec := fieldpath.New("spec"), &set.Spec
	c.replicated(spec.Selector, &spec.Template, spec.Replicas, spec.MinReadySeconds)
	// Before 1.34 the server stores a set whose pods or claims it will refuse.
	checksTemplates := c.release.AtLeast(34)
	if checksTemplates {
		c.template(at.Child("template"), withClaims(spec))
	} else {
		c.templateMetadata(at.Child("template"), &spec.Template)
	}
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		c.invalid(at.Child("podManagementPolicy"), policy, "must be OrderedReady or Parallel")
		c.correctTypo(at.Child("podManagementPolicy"), string(policy), []string{"OrderedReady", "Parallel"})
	}
	c.statefulSetStrategy(at.Child("updateStrategy"), spec.UpdateStrategy)
	if spec.Ordinals != nil {
		notNegative(c, at.Child("ordinals").Child("start"), &spec.Ordinals.Start)
	}
	if policy := spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		here := at.Child("persistentVolumeClaimRetentionPolicy")
		oneOfIfSet(c, here.Child("whenDeleted"), policy.WhenDeleted, "Retain", "Delete")
		oneOfIfSet(c, here.Child("whenScaled"), policy.WhenScaled, "Retain", "Delete")
	}
	if old != nil {
		c.statefulSetUpdate(at, spec, &old.Spec)
		return
	}
	if spec.ServiceName != "" && c.release.AtLeast(33) {
		c.dnsLabel(at.Child("serviceName"), spec.ServiceName)
	}
	for i := 0; i < len(spec.VolumeClaimTemplates) && checksTemplates; i++ {
		c.claimSpec(at.Child("volumeClaimTemplates").Index(i).Child("spec"), &spec.VolumeClaimTemplates[i].Spec)
	}
}

// withClaims returns the template with the volumes and without the names that the controller gives its pods.
func withClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	t, claimed := spec.Template, sets.New[string]()
	t.Spec.Hostname, t.Spec.Subdomain, t.Spec.Volumes = "", "", nil
	for _, claim := range spec.VolumeClaimTemplates {
		if firstTime(claimed, claim.Name) {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}
	}
	for _, v := range spec.Template.Spec.Volumes {
		if !claimed.Has(v.Name) {
			t.Spec.Volumes = append(t.Spec.Volumes, v)
		}
	}
	return &t
}

func (c *checker) statefulSetStrategy(at *path, s appsv1.StatefulSetUpdateStrategy) {
	mayRecreate := !c.release.Known() || slices.Contains(c.release.Unmodelled(release.Workloads), "StatefulSetRecreateStrategy")
	switch rolling := at.Child("rollingUpdate"); {
	case s.Type != appsv1.RollingUpdateStatefulSetStrategyType && s.Type != appsv1.OnDeleteStatefulSetStrategyType && (s.Type != "Recreate" || !mayRecreate):
		c.invalid(at, s.Type, "the type must be RollingUpdate or OnDelete")
		c.correctTypo(at.Child("type"), string(s.Type), []string{"RollingUpdate", "OnDelete"})
	case s.RollingUpdate == nil:
	case s.Type != appsv1.RollingUpdateStatefulSetStrategyType:
		c.invalidHere(rolling, "may be given only when the type is RollingUpdate")
		// A null also removes what the server has defaulted.
		c.correct(rolling, nil)
	default:
		notNegative(c, rolling.Child("partition"), s.RollingUpdate.Partition)
		most := s.RollingUpdate.MaxUnavailable
		if most != nil && c.release.Enabled(release.MaxUnavailableStatefulSet) && c.share(rolling.Child("maxUnavailable"), most) == 0 {
			c.invalid(rolling.Child("maxUnavailable"), most, "may not be 0")
		}
	}
}

func (c *checker) statefulSetUpdate(at *path, spec, old *appsv1.StatefulSetSpec) {
	fixed := &checker{}
	immutable(fixed, at.Child("selector"), spec.Selector, old.Selector)
	immutable(fixed, at.Child("volumeClaimTemplates"), spec.VolumeClaimTemplates, old.VolumeClaimTemplates)
	immutable(fixed, at.Child("serviceName"), spec.ServiceName, old.ServiceName)
	immutable(fixed, at.Child("podManagementPolicy"), spec.PodManagementPolicy, old.PodManagementPolicy)
	if !c.release.AtLeast(33) {
		immutable(fixed, at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit, old.RevisionHistoryLimit)
	}
	// Before 1.37 the server blames the spec as a whole.
	if c.release.AtLeast(37) {
		c.add(fixed.Errors...)
	} else if len(fixed.Errors) > 0 {
		c.forbidden(at, fixed.Errors[0].Field+" is immutable")
	}
}

// amount checks a count or a percentage, which may be nil, and returns its number.
func (c *checker) amount(at *path, value *intstr.IntOrString) (n int, isPercent bool) {
	switch {
	case value == nil:
		return 0, false
	case value.Type == intstr.Int:
		notNegative(c, at, &value.IntVal)
		return int(value.IntVal), false
	}
	faults := validation.IsValidPercent(value.StrVal)
	syntax(c, at, value, faults)
	n, err := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%"))
	if err == nil && len(faults) > 0 {
		c.correct(at, n)
	}
	return n, len(faults) == 0
}

// share is amount for one that may be at most 100%.
func (c *checker) share(at *path, value *intstr.IntOrString) int {
	n, isPercent := c.amount(at, value)
	if isPercent && n > 100 {
		c.invalid(at, value, "must not be more than 100%")
	}
	return n
}

package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/selector"
)

// JobLabels returns a template's labels with those that the server adds for a Job of this name and UID.
func JobLabels(labels map[string]string, name, uid string) map[string]string {
	all := map[string]string{batchv1.JobNameLabel: name, "job-name": name, batchv1.ControllerUidLabel: uid, "controller-uid": uid}
	maps.Copy(all, labels)
	return all
}

func (c *checker) job(job, old *batchv1.Job) {
	at, spec := fieldpath.New("spec"), job.Spec
	switch {
	case is(spec.ManualSelector, true) && spec.Selector == nil:
		c.required(at.Child("selector"), "as manualSelector is set")
	case !is(spec.ManualSelector, true) && old == nil:
		c.generatedLabels(at, job.Name, &spec)
	}
	if spec.Selector != nil || is(spec.ManualSelector, true) {
		c.selectsTemplate(spec.Selector, spec.Template.Labels)
	}
	c.jobSpec(at, &spec)
	if is(spec.CompletionMode, batchv1.IndexedCompletion) && spec.Completions != nil && *spec.Completions > 0 && job.Name != "" {
		if host := fmt.Sprintf("%s-%d", job.Name, *spec.Completions-1); len(validation.IsDNS1123Label(host)) > 0 {
			c.invalid(fieldpath.New("metadata").Child("name"), job.Name, "gives a pod the hostname "+host+", which is no DNS label")
		}
	}
	if old != nil {
		c.jobUpdate(at, &job.Spec, old)
	}
}

// generatedLabels gives the template of a new Job the server's labels, which its author may not contradict.
func (c *checker) generatedLabels(at *path, name string, spec *batchv1.JobSpec) {
	generated := JobLabels(nil, name, "new")
	spec.Template.Labels = JobLabels(spec.Template.Labels, name, "new")
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		if value, here := spec.Template.Labels[key], at.Child("template").Child("metadata").Child("labels").Key(key); value != generated[key] {
			c.invalid(here, value, "is set by the server")
			c.remove(here)
		}
	}
	if own, err := selector.FromLabelSelector(spec.Selector); spec.Selector != nil && err == nil && !own.Matches(generated) {
		c.invalidHere(at.Child("selector"), "is set by the server, unless manualSelector is true")
		c.remove(at.Child("selector"))
	}
}

func (c *checker) jobSpec(at *path, spec *batchv1.JobSpec) {
	notNegative(c, at.Child("parallelism"), spec.Parallelism)
	notNegative(c, at.Child("completions"), spec.Completions)
	notNegative(c, at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)
	notNegative(c, at.Child("backoffLimit"), spec.BackoffLimit)
	notNegative(c, at.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	if name := spec.ManagedBy; name != nil {
		c.add(validation.IsDomainPrefixedPath(at.Child("managedBy").Field(), *name)...)
		if len(*name) > validation.DNS1123LabelMaxLength {
			c.add(field.TooLong(at.Child("managedBy").Field(), "", validation.DNS1123LabelMaxLength))
		}
	}
	c.completionMode(at, spec)
	replacements := []batchv1.PodReplacementPolicy{batchv1.Failed, batchv1.TerminatingOrFailed}
	if spec.PodFailurePolicy != nil {
		c.failurePolicy(at.Child("podFailurePolicy").Child("rules"), spec)
		replacements = replacements[:1]
	}
	oneOfIfGiven(c, at.Child("podReplacementPolicy"), spec.PodReplacementPolicy, replacements...)
	c.template(at.Child("template"), &spec.Template)
	switch policy, here := spec.Template.Spec.RestartPolicy, at.Child("template").Child("spec").Child("restartPolicy"); {
	case policy == corev1.RestartPolicyAlways:
		c.required(here, `valid values: "OnFailure", "Never"`)
		c.correct(here, corev1.RestartPolicyNever)
	case policy == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil:
		c.invalid(here, policy, "must be Never, as the Job has a podFailurePolicy")
		c.correct(here, corev1.RestartPolicyNever)
	}
}

func (c *checker) completionMode(at *path, spec *batchv1.JobSpec) {
	const mostIndexes = 100_000
	oneOfIfGiven(c, at.Child("completionMode"), spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	notNegative(c, at.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex)
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		c.required(at.Child("backoffLimitPerIndex"), "as maxFailedIndexes is set")
	}
	if !is(spec.CompletionMode, batchv1.IndexedCompletion) {
		for _, f := range []choice{
			{"backoffLimitPerIndex", spec.BackoffLimitPerIndex != nil}, {"maxFailedIndexes", spec.MaxFailedIndexes != nil}, {"successPolicy", spec.SuccessPolicy != nil},
		} {
			if f.set {
				c.invalidHere(at.Child(f.name), "needs completionMode: Indexed")
			}
		}
		return
	}
	if spec.Completions == nil {
		c.required(at.Child("completions"), "as completionMode is Indexed")
		return
	}
	if spec.Parallelism != nil && *spec.Parallelism > mostIndexes {
		c.invalid(at.Child("parallelism"), *spec.Parallelism, "must be at most 100000, as completionMode is Indexed")
	}
	inRange(c, at.Child("maxFailedIndexes"), spec.MaxFailedIndexes, 0, min(*spec.Completions, mostIndexes))
	if *spec.Completions > mostIndexes && spec.BackoffLimitPerIndex != nil {
		c.notChecked(at.Child("backoffLimitPerIndex"), "the limits of a Job with over 100000 indexes")
	}
	if spec.SuccessPolicy != nil {
		c.successPolicy(at.Child("successPolicy").Child("rules"), spec.SuccessPolicy.Rules, *spec.Completions)
	}
}

// The bounds on the lists in a Job's policies, and in a container's restart rules.
const mostRules, mostExitCodes = 20, 255

func (c *checker) successPolicy(at *path, rules []batchv1.SuccessPolicyRule, completions int32) {
	if len(rules) == 0 {
		c.required(at, "")
	}
	c.atMost(at, len(rules), mostRules)
	for i, rule := range rules {
		most := completions
		if rule.SucceededIndexes != nil {
			var ok bool
			most, ok = countIndexes(*rule.SucceededIndexes, completions)
			if !ok {
				c.invalid(at.Index(i).Child("succeededIndexes"), *rule.SucceededIndexes, "must be rising indexes and ranges below completions, such as 0,2-4")
			}
		} else if rule.SucceededCount == nil {
			c.required(at.Index(i), "succeededCount or succeededIndexes must be given")
		}
		inRange(c, at.Index(i).Child("succeededCount"), rule.SucceededCount, 0, most)
	}
}

func countIndexes(text string, completions int32) (count int32, ok bool) {
	last := -1
	for item := range strings.SplitSeq(text, ",") {
		low, high, isRange := strings.Cut(item, "-")
		from, err := strconv.Atoi(low)
		to := from
		if isRange && err == nil {
			to, err = strconv.Atoi(high)
		}
		if err != nil || from <= last || isRange && to <= from || to >= int(completions) {
			return 0, text == ""
		}
		count, last = count+int32(to-from+1), to
	}
	return count, true
}

func (c *checker) failurePolicy(at *path, spec *batchv1.JobSpec) {
	c.atMost(at, len(spec.PodFailurePolicy.Rules), mostRules)
	for i, rule := range spec.PodFailurePolicy.Rules {
		here := at.Index(i)
		oneOfRequired(c, here.Child("action"), rule.Action, "Count", "FailIndex", "FailJob", "Ignore")
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			c.invalid(here.Child("action"), rule.Action, "needs backoffLimitPerIndex")
		}
		if (rule.OnExitCodes == nil) == (len(rule.OnPodConditions) == 0) {
			c.invalidHere(here, "must have either onExitCodes or onPodConditions")
		}
		if rule.OnExitCodes != nil {
			c.exitCodes(here.Child("onExitCodes"), rule.OnExitCodes, &spec.Template.Spec)
		}
		c.atMost(here.Child("onPodConditions"), len(rule.OnPodConditions), mostRules)
		for j, pattern := range rule.OnPodConditions {
			c.qualifiedName(here.Child("onPodConditions").Index(j).Child("type"), string(pattern.Type))
			oneOf(c, here.Child("onPodConditions").Index(j).Child("status"), pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
	}
}

func (c *checker) exitCodes(at *path, rule *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec) {
	oneOfRequired(c, at.Child("operator"), rule.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	isNamed := func(container corev1.Container) bool { return container.Name == *rule.ContainerName }
	if rule.ContainerName != nil && !slices.ContainsFunc(pod.Containers, isNamed) && !slices.ContainsFunc(pod.InitContainers, isNamed) {
		c.invalid(at.Child("containerName"), *rule.ContainerName, "the template has no container of this name")
	}
	values, seen := at.Child("values"), sets.New[int32]()
	if len(rule.Values) == 0 || !slices.IsSorted(rule.Values) {
		c.invalid(values, rule.Values, "must be one or more codes, in rising order")
	}
	c.atMost(values, len(rule.Values), mostExitCodes)
	for i, code := range rule.Values {
		if code == 0 && rule.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			c.invalid(values.Index(i), code, "may not be 0 with the operator In")
		}
		unique(c, values.Index(i), seen, code)
	}
}

func (c *checker) jobUpdate(at *path, spec *batchv1.JobSpec, old *batchv1.Job) {
	before := &old.Spec
	if !is(spec.CompletionMode, batchv1.IndexedCompletion) {
		immutable(c, at.Child("completions"), spec.Completions, before.Completions)
	} else if n := spec.Completions; n != nil && !is(before.Completions, *n) && !is(spec.Parallelism, *n) {
		c.invalid(at.Child("completions"), *n, "may change only together with parallelism, to the same number")
	}
	immutable(c, at.Child("selector"), spec.Selector, before.Selector)
	immutable(c, at.Child("completionMode"), spec.CompletionMode, before.CompletionMode)
	immutable(c, at.Child("podFailurePolicy"), spec.PodFailurePolicy, before.PodFailurePolicy)
	immutable(c, at.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, before.BackoffLimitPerIndex)
	immutable(c, at.Child("managedBy"), spec.ManagedBy, before.ManagedBy)
	immutable(c, at.Child("successPolicy"), spec.SuccessPolicy, before.SuccessPolicy)
	now, was := c.asStored(spec.Template), c.asStored(before.Template)
	if c.mayPlaceAgain(old) {
		c.keptLabels(at, spec, before)
		now, was = c.withoutPlacement(now), c.withoutPlacement(was)
	}
	immutable(c, at.Child("template"), now, was)
}

// keptLabels holds an update to the labels that the server gave the template.
func (c *checker) keptLabels(at *path, spec, before *batchv1.JobSpec) {
	for _, key := range slices.Sorted(maps.Keys(JobLabels(nil, "", ""))) {
		was, here := before.Template.Labels[key], at.Child("template").Child("metadata").Child("labels").Key(key)
		if now := spec.Template.Labels[key]; was != "" && !is(spec.ManualSelector, true) && c.given(here, now) && now != was {
			c.invalid(here, now, "is set by the server")
		}
	}
}

func (c *checker) asStored(t corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	t.Spec = *defaults.WithoutDisabled(&t.Spec, c.release)
	return &t
}

// mutableSuspendedJobs is the release from which a Job that was suspended again may be placed anew,
// and with other resources.
const mutableSuspendedJobs = 36

func (c *checker) mayPlaceAgain(job *batchv1.Job) bool {
	stopped := c.release.AtLeast(mutableSuspendedJobs) && job.Status.Active == 0 &&
		slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
			return condition.Type == batchv1.JobSuspended && condition.Status == corev1.ConditionTrue
		})
	return is(job.Spec.Suspend, true) && (job.Status.StartTime == nil || stopped)
}

// withoutPlacement returns a copy without what a suspended Job may change.
func (c *checker) withoutPlacement(t *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	t = t.DeepCopy()
	t.Labels, t.Annotations, t.Spec.NodeSelector, t.Spec.Tolerations, t.Spec.SchedulingGates = nil, nil, nil, nil, nil
	t.Spec.Affinity = cmp.Or(t.Spec.Affinity, &corev1.Affinity{})
	t.Spec.Affinity.NodeAffinity = nil
	for container := range resources.Containers(&t.Spec) {
		if c.release.AtLeast(mutableSuspendedJobs) {
			container.Resources = corev1.ResourceRequirements{}
		}
	}
	return t
}

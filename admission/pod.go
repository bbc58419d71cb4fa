package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/internal/server/validate"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Pod returns a copy of a submitted pod with all that the server adds to it that bears on placement,
// and with its phase and QoS class in its status. A refusal is a [*limits.Refusal], which is the server's
// error with typed reasons. A nil pod is a bad request.
//
// A nil error does not mean Yes: [Chain.Check] gives the verdict. The pod is not charged to any quota: see [Chain.Charge].
func (c *Chain) Pod(submitted *corev1.Pod) (stored *corev1.Pod, err error) {
	if submitted == nil {
		return nil, apierrors.NewBadRequest("the pod is nil")
	}
	c = c.orEmpty()
	pod, err := c.podBeforeQuota(submitted, &validate.Report{})
	if err == nil {
		err = c.CheckQuota(pod)
	}
	if err != nil {
		return nil, err
	}
	return pod, nil
}

// podSteps are the plugins that change a pod, or refuse it before it is validated, in the server's order.
// Each replaces what it changes, as the pod is a shallow copy.
var podSteps = []func(*Chain, *corev1.Pod) error{
	func(c *Chain, pod *corev1.Pod) error { return c.checkNamespace(kinds.Pod, pod) },
	(*Chain).checkServiceAccount,
	(*Chain).podNodeSelector,
	(*Chain).resolvePriority,
	(*Chain).defaultTolerations,
	(*Chain).podTolerationRestriction,
	(*Chain).extendedResourceToleration,
	(*Chain).applyRuntimeClass,
}

// podBeforeQuota takes LimitRanger's defaults with its checks. The server takes them before the steps
// above, and those that read them ask the ranges. What validation finds is added to the report.
func (c *Chain) podBeforeQuota(submitted *corev1.Pod, report *validate.Report) (*corev1.Pod, error) {
	pod := &corev1.Pod{TypeMeta: submitted.TypeMeta, ObjectMeta: submitted.ObjectMeta, Spec: *defaults.WithoutDisabled(&submitted.Spec, c.config.Release)}
	pod.Namespace, pod.UID = namespaceOf(submitted), ""
	pod.Spec.SchedulerName = cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
	for _, step := range podSteps {
		if err := step(c, pod); err != nil {
			return nil, err
		}
	}
	stored, refusal := c.Ranges(pod.Namespace).Admit(pod)
	found := validate.Pod(pod, c.config.Release)
	report.Add(found)
	if err := invalidFirst(kinds.Pod, pod, found.Errors, refusal); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkPodSecurity(stored), c.checkTolerationWhitelist(stored), c.validateOverhead(stored)); err != nil {
		return nil, err
	}
	// Admit has set the class if the release's own rule differs.
	stored.UID, stored.Status = submitted.UID, corev1.PodStatus{Phase: corev1.PodPending, QOSClass: limits.QOS(stored)}
	return stored, nil
}

// defaultTolerations is the plugin DefaultTolerationSeconds.
func (*Chain) defaultTolerations(pod *corev1.Pod) error {
	pod.Spec.Tolerations = taint.WithDefaults(pod.Spec.Tolerations)
	return nil
}

func (c *Chain) updatePod(s *submission, updated *corev1.Pod) error {
	pod, before := *updated, *s.old.(*corev1.Pod)
	// The plugin Priority keeps what an update leaves out.
	pod.Spec.Priority, pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.Priority, before.Spec.Priority), cmp.Or(pod.Spec.PreemptionPolicy, before.Spec.PreemptionPolicy)
	for _, p := range []*corev1.Pod{&pod, &before} {
		if defaulted, err := limits.Compile().For(c.config.Release).Admit(p); err == nil {
			p.Spec.Resources = defaulted.Spec.Resources
		}
		_ = c.defaultTolerations(p) // Neither step fails.
		_ = c.extendedResourceToleration(p)
	}
	s.object, s.old = &pod, &before
	if err := c.validate(s); err != nil {
		return err
	}
	// Pod Security lets a pod that runs keep what it has, but not take a new image.
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	if slices.EqualFunc(pod.Spec.Containers, before.Spec.Containers, sameImage) && slices.EqualFunc(pod.Spec.InitContainers, before.Spec.InitContainers, sameImage) {
		return nil
	}
	return c.checkPodSecurity(&pod)
}

// notCheckedOfPod names the objects that a pod depends on, and that may exist though they were not given.
func (c *Chain) notCheckedOfPod(pod *corev1.Pod) []reason.Reason {
	reasons := slices.Concat(c.notCheckedOfAccount(pod), c.notCheckedOfPlugins(pod))
	if name := pod.Spec.PriorityClassName; !c.complete(kinds.PriorityClass) && priority.Find(name, c.classesFor(name)) == nil {
		reasons = append(reasons, notChecked("spec.priorityClassName", "", "the PriorityClass "+name+", which was not given"))
	}
	if name := pod.Spec.RuntimeClassName; name != nil && !c.complete(kinds.RuntimeClass) && c.runtimeClasses.Get(*name) == nil {
		reasons = append(reasons, notChecked("spec.runtimeClassName", "", "the RuntimeClass "+*name+", which was not given"))
	}
	return reasons
}

package validate

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/release"
)

func (c *checker) containers(at *path, spec *corev1.PodSpec, volumes volumeSources) {
	if len(spec.Containers) == 0 {
		c.required(at.Child("containers"), "")
	}
	names := sets.New[string]()
	for i := range spec.Containers {
		container, here := &spec.Containers[i], at.Child("containers").Index(i)
		c.container(here, container, spec, volumes, names)
		c.probesAndHooks(here, container, spec)
		c.forbidAndRemove(here, "may be set only for init containers", choice{"restartPolicy", container.RestartPolicy != nil && !c.release.AtLeast(34)})
		c.restartRules(here, container, false)
	}
	for i := range spec.InitContainers {
		container, here := &spec.InitContainers[i], at.Child("initContainers").Index(i)
		c.container(here, container, spec, volumes, names)
		c.initContainer(here, container, spec)
	}
}

func (c *checker) container(at *path, container *corev1.Container, spec *corev1.PodSpec, volumes volumeSources, names sets.Set[string]) {
	if c.given(at.Child("name"), container.Name) {
		c.dnsLabel(at.Child("name"), container.Name)
		unique(c, at.Child("name"), names, container.Name)
	}
	c.given(at.Child("image"), container.Image)
	c.pullPolicy(at.Child("imagePullPolicy"), container.ImagePullPolicy)
	oneOfIfSet(c, at.Child("terminationMessagePolicy"), container.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	c.portNames(at.Child("ports"), container.Ports)
	c.env(at, container)
	c.mounts(at.Child("volumeMounts"), container, volumes)
	c.devices(at.Child("volumeDevices"), container, volumes)
	c.securityContext(at.Child("securityContext"), container.SecurityContext, spec)
	c.resizePolicy(at.Child("resizePolicy"), container.ResizePolicy, spec.RestartPolicy)
}

// restartRules checks a container's own restartPolicy, and the exceptions to it.
func (c *checker) restartRules(at *path, container *corev1.Container, isSidecar bool) {
	rules, list := container.RestartPolicyRules, at.Child("restartPolicyRules")
	if len(rules) == 0 && (container.RestartPolicy == nil || isSidecar) || !c.release.AtLeast(34) {
		return
	}
	own, actions := &checker{}, []corev1.ContainerRestartRuleAction{"Restart", "RestartAllContainers"}
	if !c.release.AtLeast(36) {
		actions = actions[:1]
		own.forbidAndRemove(at, "may not be set for a sidecar", choice{"restartPolicyRules", isSidecar})
	}
	if container.RestartPolicy == nil {
		own.required(at.Child("restartPolicy"), "as restartPolicyRules is set")
	}
	oneOfIfGiven(own, at.Child("restartPolicy"), container.RestartPolicy, "Always", "Never", "OnFailure")
	own.atMost(list, len(rules), mostRules)
	for i, rule := range rules {
		oneOf(own, list.Index(i).Child("action"), rule.Action, actions...)
		here := list.Index(i).Child("exitCodes")
		if rule.ExitCodes == nil {
			own.required(here, "")
			continue
		}
		oneOf(own, here.Child("operator"), rule.ExitCodes.Operator, "In", "NotIn")
		own.atMost(here.Child("values"), len(rule.ExitCodes.Values), mostExitCodes)
	}
	if len(own.Errors) > 0 && c.release == (release.Release{}) {
		c.notChecked(at.Child("restartPolicy"), "restart rules that Kubernetes 1.34 drops and 1.35 refuses, as no release was given")
		return
	}
	c.Add(own.Report)
}

func (c *checker) pullPolicy(at *path, policy corev1.PullPolicy) {
	oneOfIfSet(c, at, policy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
}

func (c *checker) initContainer(at *path, container *corev1.Container, spec *corev1.PodSpec) {
	if !c.release.AtLeast(34) {
		oneOfIfGiven(c, at.Child("restartPolicy"), container.RestartPolicy, corev1.ContainerRestartPolicyAlways)
	}
	c.restartRules(at, container, podspec.IsSidecar(container))
	if podspec.IsSidecar(container) {
		c.probesAndHooks(at, container, spec)
		return
	}
	c.forbidAndRemove(at, "an init container may have this only with restartPolicy: Always",
		choice{"lifecycle", container.Lifecycle != nil}, choice{"livenessProbe", container.LivenessProbe != nil},
		choice{"readinessProbe", container.ReadinessProbe != nil}, choice{"startupProbe", container.StartupProbe != nil})
	for i, policy := range container.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer && c.release.AtLeast(36) {
			c.invalid(at.Child("resizePolicy").Index(i).Child("restartPolicy"), policy.RestartPolicy, "needs restartPolicy: Always in an init container")
		}
	}
}

// portNames leaves the numbers to package podcheck, as the scheduler reads them.
func (c *checker) portNames(at *path, ports []corev1.ContainerPort) {
	names := sets.New[string]()
	for i, port := range ports {
		if here := at.Index(i).Child("name"); port.Name != "" && c.portName(here, port.Name) {
			unique(c, here, names, port.Name)
		}
	}
}

func (c *checker) portName(at *path, name string) (valid bool) {
	const longest = 15
	if isPlainName(name) && len(name) <= longest && name[0] >= 'a' && !strings.Contains(name, "--") {
		return true
	}
	faults := validation.IsValidPortName(name)
	syntax(c, at, name, faults)
	return len(faults) == 0
}

func (c *checker) portNumber(at *path, port int32) {
	syntax(c, at, port, validation.IsValidPortNum(int(port)))
}

func (c *checker) portNumberOrName(at *path, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		c.portNumber(at, port.IntVal)
		return
	}
	if c.portName(at, port.StrVal) {
		return
	}
	if number, err := strconv.Atoi(port.StrVal); err == nil {
		c.correct(at, number)
	}
}

func (c *checker) resizePolicy(at *path, policies []corev1.ContainerResizePolicy, restart corev1.RestartPolicy) {
	names := sets.New[corev1.ResourceName]()
	for i, policy := range policies {
		unique(c, at.Index(i), names, policy.ResourceName)
		oneOfRequired(c, at, policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		oneOfRequired(c, at, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		if restart == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			c.invalid(at, policy.RestartPolicy, "must be NotRequired, as the pod's restartPolicy is Never")
		}
	}
}

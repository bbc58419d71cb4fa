package validate

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/pod/podspec"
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
		if container.RestartPolicy != nil && !c.release.AtLeast(restartPolicyDropped) {
			c.forbidden(here.Child("restartPolicy"), "may be set only for init containers")
			c.remove(here.Child("restartPolicy"))
		}
	}
	for i := range spec.InitContainers {
		container, here := &spec.InitContainers[i], at.Child("initContainers").Index(i)
		c.container(here, container, spec, volumes, names)
		c.initContainer(here, container, spec)
	}
}

// From containerRestartRules on, any container may have any restartPolicy. The release before drops what the
// earlier ones refuse.
const restartPolicyDropped, containerRestartRules = 34, 35

func (c *checker) container(at *path, container *corev1.Container, spec *corev1.PodSpec, volumes volumeSources, names sets.Set[string]) {
	if c.given(at.Child("name"), container.Name) {
		c.dnsLabel(at.Child("name"), container.Name)
		if !firstTime(names, container.Name) {
			c.add(field.Duplicate(at.Child("name").Field(), container.Name))
		}
	}
	c.given(at.Child("image"), container.Image)
	c.pullPolicy(at.Child("imagePullPolicy"), container.ImagePullPolicy)
	oneOfIfSet(c, at.Child("terminationMessagePolicy"), container.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	if c.release.AtLeast(containerRestartRules) {
		oneOfIfGiven(c, at.Child("restartPolicy"), container.RestartPolicy,
			corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever, corev1.ContainerRestartPolicyOnFailure)
	}
	c.portNames(at.Child("ports"), container.Ports)
	c.env(at, container)
	c.mounts(at.Child("volumeMounts"), container, volumes)
	c.devices(at.Child("volumeDevices"), container, volumes)
	c.securityContext(at.Child("securityContext"), container.SecurityContext, spec)
	// Before 1.33 the server drops this field.
	if c.release.AtLeast(33) {
		c.resizePolicy(at.Child("resizePolicy"), container.ResizePolicy, spec.RestartPolicy)
	}
}

func (c *checker) pullPolicy(at *path, policy corev1.PullPolicy) {
	oneOfIfSet(c, at, policy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
}

func (c *checker) initContainer(at *path, container *corev1.Container, spec *corev1.PodSpec) {
	if !c.release.AtLeast(restartPolicyDropped) {
		oneOfIfGiven(c, at.Child("restartPolicy"), container.RestartPolicy, corev1.ContainerRestartPolicyAlways)
	}
	if podspec.IsSidecar(container) {
		c.probesAndHooks(at, container, spec)
		return
	}
	for _, f := range []choice{
		{"lifecycle", container.Lifecycle != nil}, {"livenessProbe", container.LivenessProbe != nil},
		{"readinessProbe", container.ReadinessProbe != nil}, {"startupProbe", container.StartupProbe != nil},
	} {
		if f.set {
			c.forbidden(at.Child(f.name), "an init container may have this only with restartPolicy: Always")
			c.remove(at.Child(f.name))
		}
	}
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
		if port.Name == "" {
			continue
		}
		here := at.Index(i).Child("name")
		if c.portName(here, port.Name) && !firstTime(names, port.Name) {
			c.add(field.Duplicate(here.Field(), port.Name))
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
		if !firstTime(names, policy.ResourceName) {
			c.add(field.Duplicate(at.Index(i).Field(), policy.ResourceName))
		}
		oneOfRequired(c, at, policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		oneOfRequired(c, at, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		if restart == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			c.invalid(at, policy.RestartPolicy, "must be NotRequired, as the pod's restartPolicy is Never")
		}
	}
}

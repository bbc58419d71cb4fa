package validate

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/pod/resources"
)

func (c *checker) podSecurityContext(at *path, spec *corev1.PodSpec) {
	here := at.Child("securityContext")
	if spec.HostPID && is(spec.ShareProcessNamespace, true) {
		c.invalid(here.Child("shareProcessNamespace"), true, "may not be set together with hostPID")
	}
	c.hostUsers(at, spec)
	c.operatingSystem(at, spec)
	context := spec.SecurityContext
	if context == nil {
		return
	}
	c.identity(here, context.RunAsUser, context.RunAsGroup)
	inRange(c, here.Child("fsGroup"), context.FSGroup, 0, math.MaxInt32)
	for i := range context.SupplementalGroups {
		inRange(c, here.Child("supplementalGroups").Index(i), &context.SupplementalGroups[i], 0, math.MaxInt32)
	}
	oneOfIfGiven(c, here.Child("fsGroupChangePolicy"), context.FSGroupChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	oneOfIfGiven(c, here.Child("supplementalGroupsPolicy"), context.SupplementalGroupsPolicy, corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)
	oneOfIfGiven(c, here.Child("seLinuxChangePolicy"), context.SELinuxChangePolicy, corev1.SELinuxChangePolicyMountOption, corev1.SELinuxChangePolicyRecursive)
	if is(context.SELinuxChangePolicy, corev1.SELinuxChangePolicyMountOption) {
		c.notChecked(here.Child("seLinuxChangePolicy"), "whether the feature gate SELinuxMount is on")
	}
	c.sysctls(here.Child("sysctls"), spec)
	c.seccomp(here.Child("seccompProfile"), context.SeccompProfile)
	c.appArmor(here.Child("appArmorProfile"), context.AppArmorProfile)
	c.hostProcess(here, context.WindowsOptions)
}

func (c *checker) securityContext(at *path, context *corev1.SecurityContext, spec *corev1.PodSpec) {
	if context == nil {
		return
	}
	c.identity(at, context.RunAsUser, context.RunAsGroup)
	c.seccomp(at.Child("seccompProfile"), context.SeccompProfile)
	c.appArmor(at.Child("appArmorProfile"), context.AppArmorProfile)
	c.hostProcess(at, context.WindowsOptions)
	oneOfIfGiven(c, at.Child("procMount"), context.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
	if is(context.ProcMount, corev1.UnmaskedProcMount) && !is(spec.HostUsers, false) {
		c.invalid(at.Child("procMount"), corev1.UnmaskedProcMount, "needs hostUsers: false")
	}
	isAdmin := context.Capabilities != nil && slices.Contains(context.Capabilities.Add, "CAP_SYS_ADMIN")
	if is(context.AllowPrivilegeEscalation, false) && (is(context.Privileged, true) || isAdmin) {
		c.invalidHere(at, "allowPrivilegeEscalation cannot be false in a container that is privileged, or has CAP_SYS_ADMIN")
	}
}

func (c *checker) identity(at *path, user, group *int64) {
	inRange(c, at.Child("runAsUser"), user, 0, math.MaxInt32)
	inRange(c, at.Child("runAsGroup"), group, 0, math.MaxInt32)
}

func (c *checker) hostProcess(at *path, options *corev1.WindowsSecurityContextOptions) {
	if options != nil && is(options.HostProcess, true) {
		c.notChecked(at.Child("windowsOptions").Child("hostProcess"), "the rules for Windows host processes")
	}
}

// hostUsers has the server's own paths, capitals included.
func (c *checker) hostUsers(at *path, spec *corev1.PodSpec) {
	if !is(spec.HostUsers, false) {
		return
	}
	c.forbidSet(at, "may not be set when hostUsers is false", choice{"hostNetwork", spec.HostNetwork}, choice{"HostPID", spec.HostPID}, choice{"HostIPC", spec.HostIPC})
	for container := range resources.Containers(spec) {
		if len(container.VolumeDevices) > 0 {
			c.notChecked(at.Child("hostUsers"), "volumeDevices in a user namespace")
			return
		}
	}
}

func (c *checker) operatingSystem(at *path, spec *corev1.PodSpec) {
	if spec.OS == nil {
		return
	}
	if c.given(at.Child("os").Child("name"), string(spec.OS.Name)) && spec.OS.Name != corev1.Linux && spec.OS.Name != corev1.Windows {
		c.add(field.NotSupported(at.Child("os").Field(), spec.OS.Name, []corev1.OSName{corev1.Linux, corev1.Windows}))
		c.correctTypo(at.Child("os").Child("name"), string(spec.OS.Name), []string{string(corev1.Linux), string(corev1.Windows)})
	}
	// Each system forbids the security settings of the other.
	shared := *cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	forWindows := shared.WindowsOptions != nil
	shared.WindowsOptions, shared.RunAsNonRoot = nil, nil
	forLinux := !equality.Semantic.DeepEqual(shared, corev1.PodSecurityContext{}) || spec.HostPID || spec.HostIPC || spec.HostUsers != nil || spec.ShareProcessNamespace != nil || spec.Resources != nil
	for container := range resources.Containers(spec) {
		own := *cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		forWindows = forWindows || own.WindowsOptions != nil
		own.WindowsOptions, own.RunAsNonRoot = nil, nil
		forLinux = forLinux || own != corev1.SecurityContext{}
	}
	if spec.OS.Name == corev1.Linux && forWindows || spec.OS.Name == corev1.Windows && forLinux {
		c.notChecked(at.Child("os"), "settings for another operating system than the pod's, which the server is likely to refuse")
	}
}

var sysctlName = regexp.MustCompile(`^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$`)

func (c *checker) sysctls(at *path, spec *corev1.PodSpec) {
	names := sets.New[string]()
	for i, sysctl := range spec.SecurityContext.Sysctls {
		here, dotted := at.Index(i).Child("name"), strings.ReplaceAll(sysctl.Name, "/", ".")
		ofIPC := strings.HasPrefix(dotted, "fs.mqueue.") || slices.Contains(strings.Fields(
			"kernel.sem kernel.shmall kernel.shmmax kernel.shmmni kernel.shm_rmid_forced kernel.msgmax kernel.msgmnb kernel.msgmni kernel.shm kernel.msg"), dotted)
		switch {
		case !c.given(here, sysctl.Name):
		case len(sysctl.Name) > validation.DNS1123SubdomainMaxLength || !sysctlName.MatchString(sysctl.Name):
			c.invalid(here, sysctl.Name, "must be lower-case words with dots or slashes between")
		case !firstTime(names, sysctl.Name):
			c.add(field.Duplicate(here.Field(), sysctl.Name))
		case spec.HostNetwork && strings.HasPrefix(dotted, "net."), spec.HostIPC && ofIPC:
			c.invalid(here, sysctl.Name, "may not be set for a namespace that the pod shares with the host")
		}
	}
}

func (c *checker) seccomp(at *path, p *corev1.SeccompProfile) {
	if p == nil {
		return
	}
	oneOfRequired(c, at.Child("type"), p.Type, corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	if c.localProfile(at.Child("localhostProfile"), p.Type == corev1.SeccompProfileTypeLocalhost, p.LocalhostProfile) {
		c.relativePath(at.Child("localhostProfile"), *p.LocalhostProfile)
	}
}

func (c *checker) appArmor(at *path, p *corev1.AppArmorProfile) {
	if p == nil {
		return
	}
	oneOfRequired(c, at.Child("type"), p.Type, corev1.AppArmorProfileTypeLocalhost, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined)
	here := at.Child("localhostProfile")
	if c.localProfile(here, p.Type == corev1.AppArmorProfileTypeLocalhost, p.LocalhostProfile) && c.given(here, *p.LocalhostProfile) {
		if name := *p.LocalhostProfile; strings.TrimSpace(name) != name {
			c.invalid(here, name, "must not start or end with white space")
		}
	}
}

// localProfile reports whether a profile's name is given, and should be.
func (c *checker) localProfile(at *path, isLocal bool, name *string) bool {
	switch {
	case isLocal && name == nil:
		c.required(at, "as the type is Localhost")
	case !isLocal && name != nil:
		c.invalid(at, *name, "may be set only when the type is Localhost")
	}
	return isLocal && name != nil
}

func (c *checker) appArmorAnnotation(at *path, name, profile string, spec *corev1.PodSpec) {
	var named *corev1.Container
	for container := range resources.Containers(spec) {
		if container.Name == name {
			named = container
		}
	}
	switch {
	case named == nil:
		c.invalid(at, name, "the pod has no container of this name")
	case !strings.HasPrefix(profile, "localhost/") && !slices.Contains([]string{"", "runtime/default", "unconfined"}, profile):
		c.invalid(at, profile, "must be runtime/default, unconfined or localhost/NAME")
	case named.SecurityContext != nil && named.SecurityContext.AppArmorProfile != nil, spec.SecurityContext != nil && spec.SecurityContext.AppArmorProfile != nil:
		c.notChecked(at, "whether the AppArmor annotation agrees with the field")
	}
}

func (c *checker) seccompAnnotation(at *path, profile string, spec *corev1.PodSpec) {
	name, isLocal := strings.CutPrefix(profile, "localhost/")
	if isLocal {
		c.relativePath(at, name)
	} else if !slices.Contains([]string{"runtime/default", "docker/default", "unconfined"}, profile) {
		c.invalid(at, profile, "must be runtime/default, unconfined or localhost/NAME")
	}
	profiles := []*corev1.SeccompProfile{cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{}).SeccompProfile}
	for container := range resources.Containers(spec) {
		profiles = append(profiles, cmp.Or(container.SecurityContext, &corev1.SecurityContext{}).SeccompProfile)
	}
	if slices.ContainsFunc(profiles, func(p *corev1.SeccompProfile) bool {
		return p != nil && (p.Type != corev1.SeccompProfileTypeRuntimeDefault || !strings.HasSuffix(profile, "/default"))
	}) {
		c.notChecked(at, "whether the seccomp annotation agrees with the field")
	}
}

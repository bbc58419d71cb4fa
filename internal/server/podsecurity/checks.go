package podsecurity

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// checks has each check with the lowest level that makes it, and the version of the standard that added it.
var checks = []struct {
	name  string
	level level
	since int
	run   func(*evaluation)
}{
	{"AppArmor", baseline, 0, appArmor},
	{"capabilities", baseline, 0, addedCapabilities},
	{"host namespaces", baseline, 0, hostNamespaces},
	{"volume types", baseline, 0, volumeTypes},
	{"hostPort", baseline, 0, hostPorts},
	{"probe or lifecycle host", baseline, 34, probeHosts},
	{"privileged", baseline, 0, privilegedContainers},
	{"procMount", baseline, 0, procMount},
	{"seLinuxOptions", baseline, 0, seLinux},
	{"seccompProfile", baseline, 0, unconfinedSeccomp},
	{"sysctls", baseline, 0, sysctls},
	{"hostProcess", baseline, 0, hostProcess},
	{"allowPrivilegeEscalation", restricted, 8, escalation},
	{"capabilities", restricted, 22, droppedCapabilities},
	{"runAsNonRoot", restricted, 0, nonRoot},
	{"runAsUser", restricted, 23, rootUser},
	{"seccompProfile", restricted, 19, statedSeccomp},
}

// What is allowed, with the version of the standard from which it is.
var (
	safeSysctls = map[string]int{
		"kernel.shm_rmid_forced": 0, "net.ipv4.ip_local_port_range": 0, "net.ipv4.tcp_syncookies": 0, "net.ipv4.ping_group_range": 0,
		"net.ipv4.ip_unprivileged_port_start": 0, "net.ipv4.ip_local_reserved_ports": 27, "net.ipv4.tcp_keepalive_time": 29,
		"net.ipv4.tcp_fin_timeout": 29, "net.ipv4.tcp_keepalive_intvl": 29, "net.ipv4.tcp_keepalive_probes": 29,
		"net.ipv4.tcp_rmem": 32, "net.ipv4.tcp_wmem": 32, "net.ipv4.tcp_slow_start_after_idle": 37, "net.ipv4.tcp_notsent_lowat": 37,
	}
	seLinuxTypes = map[string]int{"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
)

var defaultCapabilities = []corev1.Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

func (e *evaluation) allows(table map[string]int, name string) bool {
	since, listed := table[name]
	return listed && e.since(since)
}

// annotations forbids those of the keys whose profile is neither one of those allowed nor a local one.
func (e *evaluation) annotations(isKey func(string) bool, allowed ...string) {
	for _, key := range slices.Sorted(maps.Keys(e.pod.Annotations)) {
		if profile := e.pod.Annotations[key]; isKey(key) && !slices.Contains(allowed, profile) && !strings.HasPrefix(profile, "localhost/") {
			e.forbid("metadata.annotations["+key+"]", "runtime/default or localhost/NAME", func() { delete(e.pod.Annotations, key) })
		}
	}
}

const confined = "RuntimeDefault or Localhost"

func appArmor(e *evaluation) {
	check := func(at string, p **corev1.AppArmorProfile) {
		if *p != nil && (*p).Type != corev1.AppArmorProfileTypeRuntimeDefault && (*p).Type != corev1.AppArmorProfileTypeLocalhost {
			e.forbid(at+".securityContext.appArmorProfile.type", confined, func() { *p = nil })
		}
	}
	check("spec", &e.shared.AppArmorProfile)
	for _, c := range e.containers {
		check(c.at, &c.context.AppArmorProfile)
	}
	e.annotations(func(key string) bool {
		return strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
	}, "", "runtime/default")
}

func addedCapabilities(e *evaluation) {
	allowed, want := defaultCapabilities, "among the runtime's default capabilities"
	if e.level == restricted && e.since(22) {
		if e.isExemptAsWindows() {
			return
		}
		allowed, want = []corev1.Capability{"NET_BIND_SERVICE"}, "at most NET_BIND_SERVICE"
	}
	isForbidden := func(name corev1.Capability) bool { return !slices.Contains(allowed, name) }
	for _, c := range e.containers {
		if own := c.context.Capabilities; own != nil && slices.ContainsFunc(own.Add, isForbidden) {
			e.forbid(c.at+".securityContext.capabilities.add", want, func() { own.Add = slices.DeleteFunc(own.Add, isForbidden) })
		}
	}
}

func hostNamespaces(e *evaluation) {
	check := func(at string, shared *bool) {
		if *shared {
			e.forbid(at, "false", func() { *shared = false })
		}
	}
	check("spec.hostNetwork", &e.pod.Spec.HostNetwork)
	check("spec.hostPID", &e.pod.Spec.HostPID)
	check("spec.hostIPC", &e.pod.Spec.HostIPC)
}

func volumeTypes(e *evaluation) {
	for i, v := range e.pod.Spec.Volumes {
		// A volume without a type is an emptyDir.
		ordinary := v.VolumeSource == corev1.VolumeSource{} || v.ConfigMap != nil || v.CSI != nil || v.DownwardAPI != nil || v.EmptyDir != nil ||
			v.Ephemeral != nil || v.Image != nil || v.PersistentVolumeClaim != nil || v.Projected != nil || v.Secret != nil
		switch at := "spec.volumes[" + strconv.Itoa(i) + "]"; {
		case e.level == restricted && ordinary:
		case v.HostPath != nil:
			e.forbid(at+".hostPath", "unset", nil)
		case e.level == restricted:
			e.forbid(at, "a configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected or secret volume", nil)
		}
	}
}

func hostPorts(e *evaluation) {
	for _, c := range e.containers {
		for i := range c.Ports {
			if c.Ports[i].HostPort != 0 {
				e.forbid(c.at+".ports["+strconv.Itoa(i)+"].hostPort", "unset", func() { c.Ports[i].HostPort = 0 })
			}
		}
	}
}

func probeHosts(e *evaluation) {
	check := func(at string, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
		if get != nil && get.Host != "" {
			e.forbid(at+".httpGet.host", "unset", func() { get.Host = "" })
		}
		if socket != nil && socket.Host != "" {
			e.forbid(at+".tcpSocket.host", "unset", func() { socket.Host = "" })
		}
	}
	for _, c := range e.containers {
		for i, p := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
			if p != nil {
				check(c.at+[]string{".livenessProbe", ".readinessProbe", ".startupProbe"}[i], p.HTTPGet, p.TCPSocket)
			}
		}
		hooks := cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
		for i, h := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			if h != nil {
				check(c.at+[]string{".lifecycle.postStart", ".lifecycle.preStop"}[i], h.HTTPGet, h.TCPSocket)
			}
		}
	}
}

func privilegedContainers(e *evaluation) {
	for _, c := range e.containers {
		if is(c.context.Privileged, true) {
			e.forbid(c.at+".securityContext.privileged", "false", func() { c.context.Privileged = nil })
		}
	}
}

func procMount(e *evaluation) {
	if e.level == baseline && e.hasOwnUsers() {
		return
	}
	for _, c := range e.containers {
		if c.context.ProcMount != nil && *c.context.ProcMount != corev1.DefaultProcMount {
			e.forbid(c.at+".securityContext.procMount", "Default", func() { c.context.ProcMount = nil })
		}
	}
}

func seLinux(e *evaluation) {
	check := func(at string, o *corev1.SELinuxOptions) {
		if o != nil && (o.User != "" || o.Role != "" || !e.allows(seLinuxTypes, o.Type)) {
			e.forbid(at+".securityContext.seLinuxOptions", "a container's type, with no user or role", func() { *o = corev1.SELinuxOptions{Level: o.Level} })
		}
	}
	check("spec", e.shared.SELinuxOptions)
	for _, c := range e.containers {
		check(c.at, c.context.SELinuxOptions)
	}
}

func unconfinedSeccomp(e *evaluation) {
	if !e.since(19) {
		e.annotations(func(key string) bool {
			name, ofContainer := strings.CutPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix)
			return key == corev1.SeccompPodAnnotationKey || ofContainer && slices.ContainsFunc(e.containers, func(c container) bool { return c.Name == name })
		}, "runtime/default", "docker/default")
		return
	}
	if e.level == restricted && e.isExemptAsWindows() {
		return
	}
	check := func(at string, p *corev1.SeccompProfile) {
		if p != nil && p.Type != corev1.SeccompProfileTypeRuntimeDefault && p.Type != corev1.SeccompProfileTypeLocalhost {
			e.forbid(at+".securityContext.seccompProfile.type", confined, func() { p.Type = corev1.SeccompProfileTypeRuntimeDefault })
		}
	}
	check("spec", e.shared.SeccompProfile)
	for _, c := range e.containers {
		check(c.at, c.context.SeccompProfile)
	}
}

func sysctls(e *evaluation) {
	isUnsafe := func(s corev1.Sysctl) bool { return !e.allows(safeSysctls, s.Name) }
	for i, s := range e.shared.Sysctls {
		if isUnsafe(s) {
			at := "spec.securityContext.sysctls[" + strconv.Itoa(i) + "].name"
			e.forbid(at, "a safe sysctl", func() { e.shared.Sysctls = slices.DeleteFunc(e.shared.Sysctls, isUnsafe) })
		}
	}
}

func hostProcess(e *evaluation) {
	check := func(at string, o *corev1.WindowsSecurityContextOptions) {
		if o != nil && is(o.HostProcess, true) {
			e.forbid(at+".securityContext.windowsOptions.hostProcess", "false", func() { o.HostProcess = nil })
		}
	}
	check("spec", e.shared.WindowsOptions)
	for _, c := range e.containers {
		check(c.at, c.context.WindowsOptions)
	}
}

func escalation(e *evaluation) {
	for _, c := range e.containers {
		if !is(c.context.AllowPrivilegeEscalation, false) && !e.isExemptAsWindows() {
			e.demand(c.at+".securityContext.allowPrivilegeEscalation", "false", "", func() { c.edit().AllowPrivilegeEscalation = pointer(false) })
		}
	}
}

func droppedCapabilities(e *evaluation) {
	for _, c := range e.containers {
		if own := cmp.Or(c.context.Capabilities, &corev1.Capabilities{}); !slices.Contains(own.Drop, "ALL") && !e.isExemptAsWindows() {
			e.demand(c.at+".securityContext.capabilities.drop", `["ALL"]`, "", func() { own.Drop, c.edit().Capabilities = []corev1.Capability{"ALL"}, own })
		}
	}
}

const needsNoRoot = "the images run as another user than root"

func nonRoot(e *evaluation) {
	if e.hasOwnUsers() {
		return
	}
	inherits := func(c container) bool { return c.context.RunAsNonRoot == nil }
	if is(e.shared.RunAsNonRoot, false) || e.shared.RunAsNonRoot == nil && slices.ContainsFunc(e.containers, inherits) {
		e.demand("spec.securityContext.runAsNonRoot", "true", needsNoRoot, func() { e.edit().RunAsNonRoot = pointer(true) })
	}
	for _, c := range e.containers {
		if is(c.context.RunAsNonRoot, false) {
			e.demand(c.at+".securityContext.runAsNonRoot", "true", needsNoRoot, func() { c.context.RunAsNonRoot = pointer(true) })
		}
	}
}

func rootUser(e *evaluation) {
	check := func(at string, user **int64) {
		if is(*user, 0) && !e.hasOwnUsers() {
			e.demand(at+".securityContext.runAsUser", "other than 0", needsNoRoot, func() { *user = nil })
		}
	}
	check("spec", &e.shared.RunAsUser)
	for _, c := range e.containers {
		check(c.at, &c.context.RunAsUser)
	}
}

func statedSeccomp(e *evaluation) {
	inherits := func(c container) bool { return c.context.SeccompProfile == nil }
	if e.shared.SeccompProfile == nil && slices.ContainsFunc(e.containers, inherits) && !e.isExemptAsWindows() {
		e.demand("spec.securityContext.seccompProfile.type", confined, "", func() {
			e.edit().SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		})
	}
}

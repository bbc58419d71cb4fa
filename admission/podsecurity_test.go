package admission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func enforcing(level, version string) string {
	return "Namespace default metadata: {labels: {pod-security.kubernetes.io/enforce: " + level + ", pod-security.kubernetes.io/enforce-version: " + version + "}}"
}

// violates lists the fields of a refusal by Pod Security.
func violates(fields string) string {
	return strings.Join(append(strings.Fields(fields), ""), ":PodSecurityViolated ")
}

func TestBaselinePodSecurity(t *testing.T) {
	const keepalive, probe = "securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: '1'}]}", "livenessProbe: {tcpSocket: {host: a, port: 80}}"
	baseline := enforcing("baseline", "latest")
	podSpec.among(baseline).run(t, []row{
		{"a plain pod", "", ""},
		{"the host's namespaces", "hostNetwork: true, hostPID: true, hostIPC: true", violates("hostNetwork hostPID hostIPC")},
		{"a folder of the host", "volumes: [{name: a, nfs: {server: a, path: /}}, {name: b, hostPath: {path: /}}]", violates("volumes[1].hostPath")},
		{"a safe sysctl", keepalive, ""},
		{"an unsafe sysctl", "securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}", violates("securityContext.sysctls[0].name")},
		{"no seccomp", "securityContext: {seccompProfile: {type: Unconfined}}", violates("securityContext.seccompProfile.type")},
		{"a privileged init container", "initContainers: [{name: a, image: a, securityContext: {privileged: true}}]", violates("initContainers[0].securityContext.privileged")},
	})
	container.among(baseline).run(t, []row{
		{"a default capability", "securityContext: {capabilities: {add: [CHOWN]}}", ""},
		{"another capability", "securityContext: {capabilities: {add: [NET_ADMIN]}}", violates("securityContext.capabilities.add")},
		{"a host port", "ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]", violates("ports[1].hostPort")},
		{"a probe of another host", probe, violates("livenessProbe.tcpSocket.host")},
		{"no AppArmor", "securityContext: {appArmorProfile: {type: Unconfined}}", violates("securityContext.appArmorProfile.type")},
		{"an SELinux type of containers", "securityContext: {seLinuxOptions: {type: container_t, level: s0}}", ""},
		{"an SELinux user", "securityContext: {seLinuxOptions: {user: a}}", violates("securityContext.seLinuxOptions")},
	})
	podSpec.among(enforcing("baseline", "v1.28")).run(t, []row{{"a sysctl that is safe only later", keepalive, violates("securityContext.sysctls[0].name")}})
	container.among(enforcing("baseline", "v1.33")).run(t, []row{{"a probe under an earlier standard", probe, ""}})
	container.among(baseline).on("1.33").run(t, []row{{"a probe on an earlier server", probe, ""}})
	podSpec.among(enforcing("privileged", "latest")).run(t, []row{{"the privileged level", "hostPID: true", ""}})
}

func TestRestrictedPodSecurity(t *testing.T) {
	const own = "containers[0].securityContext."
	const shared, dropped = "runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}", "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}"
	spec := func(ofPod, ofContainer string) string {
		return "securityContext: {" + ofPod + "}, containers: [{name: app, image: app, securityContext: {" + ofContainer + "}}]"
	}
	all := violates("securityContext.runAsNonRoot securityContext.seccompProfile.type " + own + "allowPrivilegeEscalation " + own + "capabilities.drop")
	wholeSpec.among(enforcing("restricted", "latest")).run(t, []row{
		{"a plain pod", app, all},
		{"settings of the pod", spec(shared, dropped), ""},
		{"settings of the container", spec("", shared+", "+dropped), ""},
		{"a container that may be root", spec(shared, dropped+", runAsNonRoot: false"), violates(own + "runAsNonRoot")},
		{"the user 0", spec(shared+", runAsUser: 0", dropped), violates("securityContext.runAsUser")},
		{"a volume of a server", spec(shared, dropped) + ", volumes: [{name: a}, {name: b, nfs: {server: a, path: /}}]", violates("volumes[1]")},
		{"a Windows pod", spec("runAsNonRoot: true", "") + ", os: {name: windows}", ""},
	})
	wholeSpec.among(enforcing("restricted", "v1.7")).run(t, []row{{"an early standard", app, violates("securityContext.runAsNonRoot")}})
	wholeSpec.among(enforcing("strict", "newest")).run(t, []row{{"labels that are invalid", app, all}})
}

func TestPodSecurityOfAnUpdate(t *testing.T) {
	images := func(main, first string) string {
		return "hostPID: true, containers: [{name: app, image: " + main + "}], initContainers: [{name: init, image: " + first + "}]"
	}
	wholeSpec.among(enforcing("baseline", "latest")).over(images("a", "a")).run(t, []row{
		{"the same images", images("a", "a") + ", activeDeadlineSeconds: 9", ""},
		{"a new image", images("b", "a"), violates("hostPID")},
		{"a new image of an init container", images("a", "b"), violates("hostPID")},
	})
}

func TestFixesOfPodSecurity(t *testing.T) {
	fixes := podSpec.among(enforcing("restricted", "latest")).check(t, "").Fixes()
	assert.Equal(t, []string{
		"meet Pod Security's restricted:latest in allowPrivilegeEscalation, capabilities, runAsNonRoot, seccompProfile, if the images run as another user than root",
	}, summaries(fixes))
	assert.Empty(t, podSpec.among(enforcing("baseline", "latest")).check(t, "volumes: [{name: a, hostPath: {path: /}}]").Fixes())
}

package admission_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/server/podsecurity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/release"
)

// Each line is one change to a pod that meets the restricted level. # stands for a value from the list after it.
const (
	ofEither = `runAsNonRoot: #|true|false|null
		runAsUser: #|0|1
		seccompProfile: #|null|{type: RuntimeDefault}|{type: Localhost}|{type: Unconfined}|{type: Other}
		appArmorProfile: {type: #}|RuntimeDefault|Localhost|Unconfined
		seLinuxOptions: {type: #}|container_t|container_init_t|container_kvm_t|container_engine_t|spc_t
		seLinuxOptions: {#: a}|user|role|level
		windowsOptions: {hostProcess: #}|true|false`
	ofContainer = `privileged: #|true|false
		allowPrivilegeEscalation: #|true|null
		procMount: #|Default|Unmasked
		capabilities: #|null|{drop: []}|{drop: [all]}|{drop: [KILL, ALL]}
		capabilities: {add: [#]}|NET_BIND_SERVICE|AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT|NET_RAW|CAP_CHOWN`
	inContainer = `ports: [{hostPort: #}]|0|80
		#: {httpGet: {host: a}}|livenessProbe|readinessProbe|startupProbe
		livenessProbe: {tcpSocket: {host: #}}|a|""
		lifecycle: {#: {host: a}}}|postStart: {httpGet|preStop: {tcpSocket
		securityContext: #|null`
	inSpec = `#: true|hostNetwork|hostPID|hostIPC
		hostUsers: #|true|false
		os: {name: #}|windows|windows|linux
		securityContext: #|null
		volumes: [{#: {}}]|hostPath|nfs|gitRepo|iscsi|configMap|csi|downwardAPI|emptyDir|ephemeral|image|persistentVolumeClaim|projected|secret
		securityContext: {sysctls: [{name: #}]}|kernel.shm_rmid_forced|kernel.msgmax|net/ipv4/tcp_syncookies
		securityContext: {sysctls: [{name: net.ipv4.#}]}|ip_local_port_range|tcp_syncookies|ping_group_range|ip_unprivileged_port_start|ip_local_reserved_ports
		securityContext: {sysctls: [{name: net.ipv4.tcp_#}]}|keepalive_time|fin_timeout|keepalive_intvl|keepalive_probes|rmem|wmem|notsent_lowat`
	annotations = `container.apparmor.security.beta.kubernetes.io/app: #|runtime/default|localhost/a|unconfined|""
		seccomp.security.alpha.kubernetes.io/pod: #|runtime/default|docker/default|localhost/a|unconfined|""
		container.seccomp.security.alpha.kubernetes.io/#: unconfined|app|init|other`
)

type securityCase struct {
	Labels map[string]string
	Pod    *corev1.Pod
}

func (c securityCase) String() string {
	text, _ := json.Marshal(c) // These types always marshal.
	return string(text)
}

func drawSecurityCase(r *rand.Rand) securityCase {
	change := func(target any, changes string) {
		for proptest.Chance(r, 0.2) {
			parts := strings.Split(strings.TrimSpace(proptest.Pick(r, strings.Split(changes, "\n")...)), "|")
			merge(target, strings.Replace(parts[0], "#", proptest.Pick(r, parts[1:]...), 1))
		}
	}
	pod := &corev1.Pod{}
	merge(&pod.Spec, "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, containers: [{name: app}], initContainers: [{name: init}]")
	change(pod.Spec.SecurityContext, ofEither)
	for _, c := range []*corev1.Container{&pod.Spec.Containers[0], &pod.Spec.InitContainers[0]} {
		merge(c, "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}")
		change(c.SecurityContext, ofEither)
		change(c.SecurityContext, ofContainer)
		change(c, inContainer)
	}
	change(&pod.Spec, inSpec)
	change(&pod.Spec, inSpec)
	change(&pod.Annotations, annotations)
	return securityCase{map[string]string{
		api.EnforceLevelLabel:   proptest.Pick(r, "baseline", "baseline", "restricted", "restricted", "privileged", "strict"),
		api.EnforceVersionLabel: proptest.Pick(r, fmt.Sprint("v1.", r.Intn(40)), fmt.Sprint("v1.", 17+r.Intn(20)), "latest", "1.20"),
	}, pod}
}

func merge(target any, fields string) {
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), target); err != nil {
		panic(err)
	}
}

// The module is that of Kubernetes 1.34, which is the zero release. A repaired pod must pass too.
func TestPodSecurityAgreesWithThePlugin(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks())
	require.NoError(t, err)
	answers := map[bool]int{}
	proptest.ForAll(t, 20_000, drawSecurityCase, func(t require.TestingT, c securityCase) {
		levels, _ := api.PolicyToEvaluate(c.Labels, api.Policy{Enforce: api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}})
		pod := c.Pod.DeepCopy()
		theirs := func() *policy.AggregateCheckResult {
			result := policy.AggregateCheckResults(evaluator.EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec))
			return &result
		}
		want, violations := theirs(), podsecurity.PolicyOf(c.Labels, release.Release{}).Check(pod)
		require.Equal(t, want.Allowed, len(violations) == 0, "%s\n%v", want.ForbiddenDetail(), violations)
		answers[want.Allowed]++

		for _, v := range violations {
			if v.Repair == nil {
				return
			}
			v.Repair()
		}
		require.True(t, theirs().Allowed, theirs().ForbiddenDetail())
	})
	assert.Greater(t, min(answers[true], answers[false]), 4000)
}

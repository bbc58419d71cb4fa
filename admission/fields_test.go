package admission_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/reason"
)

func TestFields(t *testing.T) {
	podSpec.run(t, []row{
		{"a field that cannot change the answer", "enableServiceLinks: false", ""},
		{"a field that no rule looks at", "hostnameOverride: a", "hostnameOverride:?"},
		{"that field without a value", "hostnameOverride: null", ""},
		{"a typo", "nodeSelecter: {a: b}", "nodeSelecter:UnknownField"},
		{"a container's field in the pod", "image: a", "image:UnknownField"},
		{"a field of a later release, and none was given", "podNetwork: Isolated", "podNetwork:?"},
	})
	podSpec.on("1.37").run(t, []row{{"a field of a later release", "podNetwork: Isolated", "podNetwork:UnknownField"}})
	anyObject.run(t, []row{
		{"another built-in kind", "apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'a:b'}, rules: [{apiGroups: [a], resources: [b], verbs: [get]}]", ""},
		{"a typo in another kind", "apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: [{verb: [get]}]", "rules[0].verb:UnknownField"},
	})
}

func TestKinds(t *testing.T) {
	const name = ", metadata: {name: a}"
	anyObject.run(t, []row{
		{"a version that is gone", "apiVersion: batch/v1beta1, kind: CronJob" + name, "kind:KindNotServed"},
		{"a group that is gone", "apiVersion: extensions/v1beta1, kind: Ingress" + name, "kind:KindNotServed"},
		{"a kind whose rules are not known", "apiVersion: storage.k8s.io/v1, kind: CSIDriver" + name, "kind:?"},
		{"a policy, whose expressions are not compiled", "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy" + name, "spec:?"},
		{"a list", "apiVersion: v1, kind: List", "kind:?"},
		{"a kind that nothing defines", "apiVersion: example.com/v1, kind: Sandbox" + name, "kind:?"},
		{"an add-on's kind", "apiVersion: karpenter.sh/v1, kind: NodePool" + name, "kind:?"},
		{"an add-on's other version", "apiVersion: karpenter.sh/v1beta1, kind: NodePool" + name, "kind:?"},
		{"a later kind, and no release", "apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule" + name, "kind:?"},
	})
	anyObject.on("1.34").run(t, []row{
		{"a later kind", "apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule" + name, "kind:KindNotServed"},
		{"its alpha version, which may be switched on", "apiVersion: resource.k8s.io/v1alpha3, kind: DeviceTaintRule" + name, "kind:?"},
	})
	sandbox := table{frame: "{kind: Sandbox, apiVersion: example.com/%s" + name + "}", policies: sandboxes}
	sandbox.run(t, []row{
		{"a version that takes anything", "v1", ""},
		{"a version with a schema", "v2", "kind:?"},
		{"a schema that also keeps unknown fields", "v3", "kind:?"},
		{"a version that is not served", "v4", "kind:KindNotServed"},
		{"a version that is not defined", "v5", "kind:KindNotServed"},
	})
	for written, meant := range map[string]string{
		"apiVersion: apps/v1, kind: Deploymnet":     "apps/v1 Deployment",
		"apiVersion: v1, kind: Deployment":          "apps/v1 Deployment",
		"apiVersion: batch/v1beta1, kind: CronJob":  "batch/v1 CronJob",
		"apiVersion: v1, kind: Configmap":           "v1 ConfigMap",
		"apiVersion: v1, kind: NothingLikeAnyOther": "",
	} {
		assert.Equal(t, meant, anyObject.check(t, written+name).Reasons()[0].Found, written)
	}
}

const sandboxes = `CustomResourceDefinition sandboxen.example.com spec: {group: example.com, scope: Namespaced, names: {kind: Sandbox, plural: sandboxen}, versions: [` +
	`{name: v1, served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}, ` +
	`{name: v2, served: true, schema: {openAPIV3Schema: {type: object}}}, ` +
	`{name: v3, served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [spec]}}}, ` +
	`{name: v4, served: false}]}`

func TestAQuotaCountsACustomKindOnlyIfItIsNamespaced(t *testing.T) {
	const full = "\nResourceQuota q spec: {hard: {count/sandboxen.example.com: 0}}"
	for scope, want := range map[string]reason.Verdict{"Namespaced": reason.No, "Cluster": reason.Yes} {
		result := anyObject.among(strings.Replace(sandboxes, "Namespaced", scope, 1)+full).check(t, "apiVersion: example.com/v1, kind: Sandbox, metadata: {name: a}")
		assert.Equal(t, want, result.Verdict(), scope)
	}
}

func TestAValueOfTheWrongType(t *testing.T) {
	for text, want := range map[string]string{
		"nodeSelector: {gpu: true}": "spec.nodeSelector[gpu]: must be text, but reads as the boolean true; quote it",
		"hostname: [a]":             "spec.hostname: must be text, but is a list",
		`hostPID: "true"`:           `spec.hostPID: must be true or false, but is the text "true"`,
		"tolerations: {key: a}":     "spec.tolerations: must be a list, but is a mapping",
		"affinity: 3":               "spec.affinity: must be a mapping, but is the number 3",
		"priority: 2147483648":      "spec.priority: must be a whole number that fits an int32, but is the number 2147483648",
	} {
		result := podSpec.check(t, text)
		require.EqualError(t, result.Err(), want)
		assert.Equal(t, reason.No, result.Verdict())
		assert.Equal(t, want, result.Reasons()[0].Want)
	}
}

func TestNoAnswerShowsAValueOfASecret(t *testing.T) {
	secret := table{frame: "{apiVersion: v1, kind: Secret, metadata: {name: a}, %s}"}
	for _, text := range []string{
		"stringData: {pin: 4711}", "stringData: pin=4711", "stringData: [4711]", "stringData: {pin: {a: 4711}}", "stringdata: {pin: '4711'}",
		"data: {pin: 4711}", "data: {pin: '4711!'}", "data: {pin: [4711]}", "data: 4711", "immutable: '4711'", "type: 4711", "pin: 4711",
	} {
		for _, result := range []admission.Result{secret.check(t, text), secret.over("type: Opaque").check(t, text)} {
			assert.Equal(t, reason.No, result.Verdict(), text)
			assert.NotContains(t, fmt.Sprint(result, result.Reasons(), result.NotChecked())+toJSON(t, result.Fixes()), "4711")
		}
		assert.NotContains(t, secret.over(text).check(t, "type: Opaque").String(), "4711")
	}
	require.EqualError(t, secret.check(t, "stringData: {pin: 4711}").Err(), "stringData[pin]: must be text, but reads as a number; quote it")
	assert.NotContains(t, anyObject.check(t, "apiVersion: v2, kind: Secret, metadata: {annotations: {pin: 4711}}").String(), "4711")
	assert.NotContains(t, fields.Mismatch(map[string]any{"stringData": "4711"}, &corev1.Secret{}).Error(), "4711")
}

package validate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// The fields and resources of a pod that the downward API offers.
var (
	envFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fileFields        = []string{"metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"}
	downwardResources = []string{"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage"}
	cpuDivisors       = []string{"1m", "1"}
	byteDivisors      = strings.Fields("1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei")
)

func (c *checker) env(at *path, container *corev1.Container) {
	for i := range container.Env {
		v, here := &container.Env[i], at.Child("env").Index(i)
		if c.given(here.Child("name"), v.Name) {
			c.envName(here.Child("name"), v.Name)
		}
		if v.ValueFrom != nil {
			c.envSource(here.Child("valueFrom"), v)
		}
	}
	for i, from := range container.EnvFrom {
		here := at.Child("envFrom").Index(i)
		if from.Prefix != "" {
			c.envName(here.Child("prefix"), from.Prefix)
		}
		if from.ConfigMapRef != nil {
			c.envFromName(here.Child("configMapRef").Child("name"), from.ConfigMapRef.Name)
		}
		if from.SecretRef != nil {
			c.envFromName(here.Child("secretRef").Child("name"), from.SecretRef.Name)
		}
		if (from.ConfigMapRef == nil) == (from.SecretRef == nil) {
			c.invalid(at.Child("envFrom"), "", "must have either configMapRef or secretRef")
		}
	}
}

func (c *checker) envName(at *path, name string) {
	syntax(c, at, name, validation.IsRelaxedEnvVarName(name))
}

// envFromName lets a name end in a dash, as the server checks it as a prefix.
func (c *checker) envFromName(at *path, name string) {
	if c.given(at, name) && !isPlainName(name) {
		syntax(c, at, name, apivalidation.NameIsDNSSubdomain(name, true))
	}
}

func (c *checker) envSource(at *path, v *corev1.EnvVar) {
	from, sources := v.ValueFrom, 0
	if from.FieldRef != nil {
		sources++
		c.fieldRef(at.Child("fieldRef"), from.FieldRef, envFields)
	}
	if from.ResourceFieldRef != nil {
		sources++
		c.resourceFieldRef(at.Child("resourceFieldRef"), from.ResourceFieldRef)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		sources++
		c.keyRef(at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		sources++
		c.keyRef(at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	switch {
	case from.FileKeyRef != nil: // It is not checked.
	case sources != 1:
		c.invalid(at, "", "must have exactly one of fieldRef, resourceFieldRef, configMapKeyRef and secretKeyRef")
	case v.Value != "":
		c.invalid(at, "", "may not be given beside a value")
	}
}

func (c *checker) keyRef(at *path, name, key string) {
	c.subdomain(at.Child("name"), name)
	if c.given(at.Child("key"), key) && !isPlainName(key) {
		syntax(c, at.Child("key"), key, validation.IsConfigMapKey(key))
	}
}

func (c *checker) fieldRef(at *path, ref *corev1.ObjectFieldSelector, offered []string) {
	here := at.Child("fieldPath")
	if !c.given(here, ref.FieldPath) {
		return
	}
	opening, subscripted := strings.CutSuffix(ref.FieldPath, "']")
	of, key, _ := strings.Cut(opening, "['")
	name := ref.FieldPath
	if name == "spec.host" {
		name = "spec.nodeName"
	}
	switch {
	case ref.APIVersion != "" && ref.APIVersion != "v1":
		c.invalid(here, ref.FieldPath, "the apiVersion must be v1")
	case subscripted && of == "metadata.labels":
		c.qualifiedName(at, key)
	case subscripted && of == "metadata.annotations":
		c.qualifiedName(at, strings.ToLower(key))
	case slices.Contains(envFields, name), slices.Contains(fileFields, name), slices.Contains([]string{"spec.restartPolicy", "spec.schedulerName", "status.phase"}, name):
		oneOf(c, here, name, offered...)
	default:
		c.invalid(here, ref.FieldPath, "is not a field that the downward API offers")
		c.correctTypo(here, name, offered)
	}
}

func (c *checker) resourceFieldRef(at *path, ref *corev1.ResourceFieldSelector) {
	side, name, _ := strings.Cut(ref.Resource, ".")
	isHugePages := (side == "limits" || side == "requests") && resources.IsHugePages(corev1.ResourceName(name))
	if !isHugePages {
		oneOfRequired(c, at.Child("resource"), ref.Resource, downwardResources...)
	}
	if ref.Divisor.IsZero() || !isHugePages && !slices.Contains(downwardResources, ref.Resource) {
		return
	}
	divisors := byteDivisors
	if name == string(corev1.ResourceCPU) {
		divisors = cpuDivisors
	}
	if divisor := amount.Text(amount.Tame(ref.Divisor)); !slices.Contains(divisors, divisor) {
		c.invalid(at.Child("divisor"), divisor, "must be one of "+strings.Join(divisors, ", "))
	}
}

package validate

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/podcheck"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/server/defaults"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

// Pod validates a new pod, but for its requests and limits. It need not have its defaults, and must not
// have the fields that the release drops.
func Pod(pod *corev1.Pod, r release.Release) Report {
	c := &checker{release: r}
	metadata, spec := fieldpath.New("metadata"), fieldpath.New("spec")
	c.metadata(kinds.Pod, pod, true)
	c.podAnnotations(metadata.Child("annotations"), pod.Annotations, &pod.Spec)
	c.podSpec(spec, &pod.Spec)
	c.add(podcheck.Placement(pod, r)...)
	c.ephemeralClaims(spec.Child("volumes"), pod)
	c.images(spec.Child("containers"), pod.Spec.Containers)
	c.images(spec.Child("initContainers"), pod.Spec.InitContainers)
	return c.Report
}

// images has the one rule that a pod must meet and a template need not.
func (c *checker) images(at *path, containers []corev1.Container) {
	for i := range containers {
		if image := containers[i].Image; strings.TrimSpace(image) != image {
			c.invalid(at.Index(i).Child("image"), image, "must not start or end with white space")
			c.correct(at.Index(i).Child("image"), strings.TrimSpace(image))
		}
	}
}

// templateMetadata leaves "metadata" out of its paths, as the server does.
func (c *checker) templateMetadata(at *path, t *corev1.PodTemplateSpec) {
	c.labelsAndAnnotations(at, t.Labels, t.Annotations)
	c.podAnnotations(at.Child("annotations"), t.Annotations, &t.Spec)
}

func (c *checker) template(at *path, t *corev1.PodTemplateSpec) {
	spec := defaults.WithoutDisabled(&t.Spec, c.release)
	c.templateMetadata(at, t)
	c.podSpec(at.Child("spec"), spec)
	errs := podcheck.Template(spec, c.release)
	var refusal *limits.Refusal
	if _, err := limits.Compile().For(c.release).Admit(&corev1.Pod{Spec: *spec}); errors.As(err, &refusal) {
		errs = append(errs, withoutCopiedRequests(refusal.FieldErrors, spec)...)
	}
	for _, err := range errs {
		err.Field = at.String() + "." + err.Field
	}
	c.add(errs...)
}

// withoutCopiedRequests drops the faults of the requests that a pod takes from its limits, and a template does not.
func withoutCopiedRequests(errs field.ErrorList, spec *corev1.PodSpec) field.ErrorList {
	copied := sets.New[string]()
	for name, containers := range map[string][]corev1.Container{"containers": spec.Containers, "initContainers": spec.InitContainers} {
		for i, container := range containers {
			for limited := range container.Resources.Limits {
				if !resources.Has(container.Resources.Requests, limited) {
					copied.Insert(field.NewPath("spec", name).Index(i).Child("resources", "requests").Key(string(limited)).String())
				}
			}
		}
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return copied.Has(err.Field) })
}

func (c *checker) podSpec(at *path, spec *corev1.PodSpec) {
	volumes := c.volumes(at.Child("volumes"), spec.Volumes)
	c.containers(at, spec, volumes)
	c.podSecurityContext(at, spec)
	c.dns(at, spec)
	oneOfIfSet(c, at.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	inRange(c, at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	if account := defaults.ServiceAccount(spec); account != "" {
		c.subdomain(at.Child("serviceAccountName"), account)
	}
	for i, gate := range spec.ReadinessGates {
		c.qualifiedName(at.Child("readinessGates").Index(i).Child("conditionType"), string(gate.ConditionType))
	}
	if len(spec.EphemeralContainers) > 0 {
		c.forbidden(at.Child("ephemeralContainers"), "may only be added to a pod that exists")
	}
}

func (c *checker) dns(at *path, spec *corev1.PodSpec) {
	if spec.Hostname != "" {
		c.dnsLabel(at.Child("hostname"), spec.Hostname)
	}
	if spec.Subdomain != "" {
		c.dnsLabel(at.Child("subdomain"), spec.Subdomain)
	}
	for i, alias := range spec.HostAliases {
		here := at.Child("hostAliases").Index(i)
		c.ip(here.Child("ip"), alias.IP)
		for j, name := range alias.Hostnames {
			c.subdomain(here.Child("hostnames").Index(j), name)
		}
	}
	oneOfIfSet(c, at.Child("dnsPolicy"), spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	switch config, here := spec.DNSConfig, at.Child("dnsConfig"); {
	case spec.DNSPolicy == corev1.DNSNone && config == nil:
		c.required(here, "as dnsPolicy is None")
	case spec.DNSPolicy == corev1.DNSNone && len(config.Nameservers) == 0:
		c.required(here.Child("nameservers"), "as dnsPolicy is None")
	case config != nil:
		c.dnsConfig(here, config)
	}
}

func (c *checker) dnsConfig(at *path, config *corev1.PodDNSConfig) {
	const mostServers, mostSearches, longestSearchList = 3, 32, 2048
	if len(config.Nameservers) > mostServers {
		c.invalid(at.Child("nameservers"), config.Nameservers, "must have at most 3 entries")
	}
	for i, server := range config.Nameservers {
		c.ip(at.Child("nameservers").Index(i), server)
	}
	if len(config.Searches) > mostSearches || len(strings.Join(config.Searches, " ")) > longestSearchList {
		c.invalidHere(at.Child("searches"), "must have at most 32 entries, and 2048 characters")
	}
	for i, search := range config.Searches {
		switch here, name := at.Child("searches").Index(i), strings.TrimSuffix(search, "."); {
		case !c.release.AtLeast(33):
			c.subdomain(here, name)
		case search != ".":
			syntax(c, here, name, validation.IsDNS1123SubdomainWithUnderscore(name))
		}
	}
	for i, option := range config.Options {
		c.given(at.Child("options").Index(i), option.Name)
	}
}

// strictAddresses is the release from which addresses such as 010.0.0.1 are refused.
const strictAddresses = 36

func (c *checker) ip(at *path, text string) {
	c.add(validation.IsValidIPForLegacyField(at.Field(), text, c.release.AtLeast(strictAddresses), nil)...)
}

// podAnnotations checks the few that the server reads.
func (c *checker) podAnnotations(at *path, annotations map[string]string, spec *corev1.PodSpec) {
	var read []string
	for key := range annotations {
		if strings.Contains(key, "kubernetes.io/") {
			read = append(read, key)
		}
	}
	slices.Sort(read)
	for _, key := range read {
		container, isAppArmor := strings.CutPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
		switch value := annotations[key]; {
		case key == corev1.PodDeletionCost:
			if n, err := strconv.ParseInt(value, 10, 32); err != nil || n >= 0 && value[0] != '-' && strconv.FormatInt(n, 10) != value {
				c.invalid(at.Key(key), value, "must be a 32-bit integer")
			}
		case isAppArmor:
			c.appArmorAnnotation(at.Key(key), container, value, spec)
		case key == corev1.MirrorPodAnnotationKey, key == corev1.TolerationsAnnotationKey:
			c.notChecked(at.Key(key), "the annotation "+key)
		case key == corev1.SeccompPodAnnotationKey, strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix):
			c.seccompAnnotation(at.Key(key), value, spec)
		}
	}
}

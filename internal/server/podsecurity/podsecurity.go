// Package podsecurity holds the Pod Security Standards, as the admission plugin of that name enforces them.
package podsecurity

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/release"
)

// The labels by which a namespace chooses what is enforced.
const (
	labelPrefix  = "pod-security.kubernetes.io/"
	levelLabel   = labelPrefix + "enforce"
	versionLabel = levelLabel + "-version"
)

type level uint8

const (
	privileged level = iota
	baseline
	restricted
)

var (
	levelNames  = []string{"privileged", "baseline", "restricted"}
	versionForm = regexp.MustCompile(`^v1\.(0|[1-9][0-9]*)$`)
)

// Policy is what a namespace enforces. The zero value allows every pod.
type Policy struct {
	level level
	// pinned is the minor version of the standard, and pinnedName the label that gave it.
	pinned     int
	pinnedName string
	release    release.Release
}

// PolicyOf reads the labels of a namespace. As in the server, a level that is invalid means restricted,
// and a version that is invalid means the latest.
func PolicyOf(labels map[string]string, r release.Release) Policy {
	name, enforced := labels[levelLabel]
	if !enforced {
		return Policy{}
	}
	p := Policy{level: restricted, pinned: math.MaxInt, pinnedName: "latest", release: r}
	if i := slices.Index(levelNames, name); i >= 0 {
		p.level = level(i)
	}
	if match := versionForm.FindStringSubmatch(labels[versionLabel]); match != nil {
		p.pinned, _ = strconv.Atoi(match[1]) // It saturates.
		p.pinnedName = match[0]
	}
	return p
}

// String returns the level and the version, as in "baseline:latest".
func (p Policy) String() string { return levelNames[p.level] + ":" + p.pinnedName }

// since reports whether the standard is at least that of version 1.minor. A server knows none later than its own.
func (p Policy) since(minor int) bool { return p.pinned >= minor && p.release.AtLeast(minor) }

// ValidateLabels returns the faults for which the server refuses a namespace.
func ValidateLabels(labels map[string]string) (errs field.ErrorList) {
	for _, mode := range []string{"enforce", "audit", "warn"} {
		key, at := labelPrefix+mode, field.NewPath("metadata", "labels")
		if name, set := labels[key]; set && !slices.Contains(levelNames, name) {
			errs = append(errs, field.Invalid(at.Key(key), name, "must be privileged, baseline or restricted"))
		}
		if name, set := labels[key+"-version"]; set && name != "latest" && !versionForm.MatchString(name) {
			errs = append(errs, field.Invalid(at.Key(key+"-version"), name, "must be latest, or a version such as v1.34"))
		}
	}
	return errs
}

// Violation is one field of a pod that breaks one check.
type Violation struct {
	// Check is the server's name for what is broken.
	Check string
	// Field is the path of the field, and Want says what it must be.
	Field, Want string
	// Repair changes the pod that was checked so that the field passes. It is nil if that would take
	// away a volume.
	Repair func()
	// Assumes is what must hold for the repair to be safe, or empty.
	Assumes string
}

// Check returns all that the policy has against a pod.
func (p Policy) Check(pod *corev1.Pod) []Violation {
	if p.level == privileged {
		return nil
	}
	e := newEvaluation(p, pod)
	for _, c := range checks {
		if p.level >= c.level && p.since(c.since) {
			e.check = c.name
			c.run(e)
		}
	}
	return e.violations
}

// evaluation is one pod under one policy.
type evaluation struct {
	Policy
	pod *corev1.Pod
	// shared is the pod's security context, or an empty one.
	shared     *corev1.PodSecurityContext
	containers []container
	check      string
	violations []Violation
}

type container struct {
	*corev1.Container
	// context is its security context, or an empty one.
	context *corev1.SecurityContext
	at      string
}

func newEvaluation(p Policy, pod *corev1.Pod) *evaluation {
	e := &evaluation{Policy: p, pod: pod, shared: cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})}
	add := func(list string, containers []corev1.Container) {
		for i := range containers {
			c := &containers[i]
			e.containers = append(e.containers, container{c, cmp.Or(c.SecurityContext, &corev1.SecurityContext{}), list + "[" + strconv.Itoa(i) + "]"})
		}
	}
	add("spec.containers", pod.Spec.Containers)
	add("spec.initContainers", pod.Spec.InitContainers)
	return e
}

// forbid notes a setting that the pod has, and that repair takes away.
func (e *evaluation) forbid(at, want string, repair func()) {
	e.violations = append(e.violations, Violation{e.check, at, want, repair, "the pod works without these privileges"})
}

// demand notes a setting that the pod lacks, and that repair gives it.
func (e *evaluation) demand(at, want, assumes string, repair func()) {
	e.violations = append(e.violations, Violation{e.check, at, want, repair, assumes})
}

// edit returns the container's own security context, for a repair.
func (c container) edit() *corev1.SecurityContext {
	c.SecurityContext = c.context
	return c.context
}

func (e *evaluation) edit() *corev1.PodSecurityContext {
	e.pod.Spec.SecurityContext = e.shared
	return e.shared
}

// isExemptAsWindows holds for a pod that cannot have the settings for Linux.
func (e *evaluation) isExemptAsWindows() bool {
	return e.since(25) && e.pod.Spec.OS != nil && e.pod.Spec.OS.Name == corev1.Windows
}

// hasOwnUsers holds for a pod whose root is not the host's.
func (e *evaluation) hasOwnUsers() bool { return e.since(35) && is(e.pod.Spec.HostUsers, false) }

func is[T comparable](field *T, value T) bool { return field != nil && *field == value }

func pointer[T any](value T) *T { return &value }

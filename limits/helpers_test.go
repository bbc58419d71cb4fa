package limits_test

import (
	"encoding/json"
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func fromYAML[T any](tb testing.TB, text string) T {
	tb.Helper()
	var value T
	require.NoError(tb, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

// podOf reads containers separated by ";". Each is a list of name=request/limit, where either may be
// empty, after an optional role: "init", "sidecar", "pod" for pod-level resources, or "overhead".
func podOf(text string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	for i, part := range strings.Split(text, ";") {
		c, role := corev1.Container{Name: string(rune('a' + i))}, ""
		for _, word := range strings.Fields(part) {
			name, amounts, ok := strings.Cut(word, "=")
			if !ok {
				role = word
			}
			request, limit, _ := strings.Cut(amounts, "/")
			setAmount(&c.Resources.Requests, name, request)
			setAmount(&c.Resources.Limits, name, limit)
		}
		switch always := corev1.ContainerRestartPolicyAlways; role {
		case "pod":
			pod.Spec.Resources = &c.Resources
		case "overhead":
			pod.Spec.Overhead = c.Resources.Requests
		case "sidecar":
			c.RestartPolicy = &always
			fallthrough
		case "init":
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		default:
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return pod
}

func setAmount(list *corev1.ResourceList, name, amount string) {
	if amount == "" {
		return
	}
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[corev1.ResourceName(name)] = resource.MustParse(amount)
}

// rangesOf makes ranges named r0, r1 and so on from their items in YAML's flow style.
func rangesOf(tb testing.TB, items ...string) []corev1.LimitRange {
	tb.Helper()
	ranges := make([]corev1.LimitRange, len(items))
	for i, text := range items {
		ranges[i].Name = "r" + string(rune('0'+i))
		ranges[i].Spec.Limits = fromYAML[[]corev1.LimitRangeItem](tb, "["+text+"]")
	}
	return ranges
}

func compile(ranges []corev1.LimitRange) limits.Ranges {
	var pointers []*corev1.LimitRange
	for i := range ranges {
		pointers = append(pointers, &ranges[i])
	}
	return limits.Compile(pointers...)
}

func show(list corev1.ResourceList) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		q := list[name]
		pairs = append(pairs, string(name)+"="+q.String())
	}
	return strings.Join(pairs, " ")
}

func requireResources(t *testing.T, want string, spec *corev1.PodSpec) {
	t.Helper()
	describe := func(spec *corev1.PodSpec) (lines []string) {
		for _, resources := range allResources(spec) {
			lines = append(lines, show(resources.Requests)+" / "+show(resources.Limits))
		}
		return lines
	}
	require.Equal(t, describe(&podOf(want).Spec), describe(spec))
}

func allResources(spec *corev1.PodSpec) []*corev1.ResourceRequirements {
	var all []*corev1.ResourceRequirements
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			all = append(all, &containers[i].Resources)
		}
	}
	if spec.Resources != nil {
		all = append(all, spec.Resources)
	}
	return all
}

func violationsOf(t require.TestingT, err error) []reason.Reason {
	var refusal *limits.Refusal
	require.ErrorAs(t, err, &refusal)
	return refusal.Violations
}

func sentences(reasons []reason.Reason) []string {
	var texts []string
	for _, r := range reasons {
		texts = append(texts, r.String())
	}
	return texts
}

type submission struct {
	Pod    *corev1.Pod
	Ranges []corev1.LimitRange
}

func drawSubmission(r *rand.Rand) submission {
	scales := sample.DrawScales(r)
	return submission{scales.Pod(r), scales.Ranges(r, corev1.LimitTypeContainer, corev1.LimitTypePod)}
}

func (s submission) String() string {
	text, _ := json.Marshal(s) // These types always marshal.
	return string(text)
}

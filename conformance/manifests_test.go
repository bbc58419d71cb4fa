package conformance_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// manifestCase is a manifest, and what a server with its default plugins made of it and of its first pod.
type manifestCase struct {
	Name, Class, Edit string
	Objects           []*unstructured.Unstructured
	Apply             map[string]any
	Accepted          bool
	Stage, Message    string
	Fields            []string
	// Hindrance keeps an accepted pod from running.
	Hindrance string
}

// ask applies the manifest to a cluster with one large node. One that cannot be read gets No.
func (c manifestCase) ask(t *testing.T, r release.Release) (reason.Verdict, []reason.Reason) {
	t.Helper()
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{}}}
	node.Name, node.Labels = "large", map[string]string{corev1.LabelHostname: "large", corev1.LabelOSStable: "linux"}
	for name, size := range map[corev1.ResourceName]string{"cpu": "1k", "memory": "10Ti", "ephemeral-storage": "100Ti", "pods": "1k"} {
		node.Status.Allocatable[name] = resource.MustParse(size)
	}
	world, err := simulate.New(simulate.Config{Release: r, Complete: simulate.Kinds()}, append(objectsOf(c.Objects), node)...)
	require.NoError(t, err)
	outcome, err := world.Apply(t.Context(), &unstructured.Unstructured{Object: c.Apply})
	if err != nil {
		return reason.No, []reason.Reason{{Want: err.Error()}}
	}
	reasons := outcome.NotChecked
	for _, stall := range outcome.Stalls {
		reasons = slices.Concat(reasons, stall.Reasons, stall.Holds)
	}
	return outcome.Completes, reasons
}

// errorTypes finds the field and the type of each error in the server's message.
var errorTypes = regexp.MustCompile(`(?:is invalid: \[?|, |\* )([\w.\[\]/-]+): (Required value|Invalid value|Unsupported value|Duplicate value|Forbidden|Not found|Too long|Too many)`)

func TestManifestsAreAdmittedAsRecorded(t *testing.T) {
	cases.EachRelease(t, "manifests", func(t *testing.T, r release.Release, all []manifestCase) {
		t.Helper()
		definite, total := map[bool]int{}, map[bool]int{}
		for _, c := range all {
			verdict, reasons := c.ask(t, r)
			about := fmt.Sprintf("%s (%s: %s): %s; we say %v", c.Name, c.Class, c.Edit, c.Message, reasons)
			switch {
			case !c.Accepted:
				assert.NotEqual(t, reason.Yes, verdict, about)
			case c.Hindrance == "":
				assert.NotEqual(t, reason.No, verdict, about)
			default:
				continue
			}
			if verdict == reason.No {
				c.checkFields(t, reasons, about)
			}
			if verdict == reason.Unknown {
				t.Log("unknown:", about)
			}
			if c.Class == "security" || c.Class == "sound" || !c.Accepted && c.Class != "mutant" {
				total[c.Accepted]++
				if verdict != reason.Unknown {
					definite[c.Accepted]++
				}
			}
		}
		t.Logf("Yes for %d of %d accepted, and No for %d of %d refused", definite[true], total[true], definite[false], total[false])
		assert.GreaterOrEqual(t, 100*definite[true], 97*total[true], "accepted")
		assert.GreaterOrEqual(t, 100*definite[false], 90*total[false], "refused")
	})
}

// checkFields wants each field that we find invalid to be one of the server's, with the same type of error.
func (c manifestCase) checkFields(t *testing.T, reasons []reason.Reason, about string) {
	t.Helper()
	types := map[string][]string{}
	for _, found := range errorTypes.FindAllStringSubmatch(c.Message, -1) {
		types[found[1]] = append(types[found[1]], found[2])
	}
	for _, r := range reasons {
		if r.Code != reason.InvalidField || len(c.Fields) == 0 || !assert.Contains(t, c.Fields, r.Field, about) || types[r.Field] == nil {
			continue
		}
		assert.True(t, slices.ContainsFunc(types[r.Field], func(kind string) bool { return strings.HasPrefix(r.Want, kind) }), "the type of error: %s", about)
	}
}

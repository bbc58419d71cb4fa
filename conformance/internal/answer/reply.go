// Package answer holds what the API server said about an input, and compares the library with it.
// The recorded cases decode into its types, and the live tests fill them in.
package answer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/release"
)

// Reply is the server's refusal. It is empty for an object that was accepted.
type Reply struct {
	Message string `json:"message,omitempty"`
	// Causes is set for an invalid object, and not for a forbidden one.
	Causes []metav1.StatusCause `json:"causes,omitempty"`
}

// ReplyOf reads a refusal, from the server or from the library.
func ReplyOf(t require.TestingT, err error) Reply {
	if err == nil {
		return Reply{}
	}
	var refusal *apierrors.StatusError
	require.ErrorAs(t, err, &refusal)
	require.True(t, apierrors.IsForbidden(err) || apierrors.IsInvalid(err), "neither forbidden nor invalid: %v", err)
	return Reply{err.Error(), refusal.ErrStatus.Details.Causes}
}

func invalid(kind, name string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Kind: kind}, name, errs)
}

// String leaves out the order of clauses and causes, which varies between the server's runs.
func (r Reply) String() string {
	if r.Message == "" {
		return "accepted"
	}
	opening, body, _ := strings.Cut(r.Message, ": ")
	if strings.HasPrefix(body, "[") {
		body = strings.TrimSuffix(body[1:], "]")
	}
	clauses := strings.Split(body, ", ")
	causes := make([]string, len(r.Causes))
	for i, c := range r.Causes {
		causes[i] = c.Field + " " + string(c.Type)
	}
	slices.Sort(clauses)
	slices.Sort(causes)
	return fmt.Sprintf("%s: %s\n%s", opening, strings.Join(clauses, " | "), strings.Join(causes, "\n"))
}

// printedValue is the value in a validation error. Before 1.34 the server prints an amount as a Go struct, and
// the name of a resource without quotes.
var printedValue = regexp.MustCompile(`Invalid value: (resource\.Quantity\{.*?Format:"\w*"\}|[^:]*): `)

// compared is [Reply.String] without what the library does not print as the release does.
func (r Reply) compared(served release.Release) string {
	if !served.AtLeast(34) {
		r.Message = printedValue.ReplaceAllString(r.Message, "Invalid value: ")
	}
	return r.String()
}

// inEveryOrder returns the outcome for each order of the policies, since the server's is arbitrary.
func inEveryOrder[P any](policies []P, outcome func([]P) string) []string {
	var outcomes []string
	for _, order := range orders(policies) {
		outcomes = append(outcomes, outcome(order))
	}
	return outcomes
}

func orders[P any](policies []P) [][]P {
	if len(policies) < 2 {
		return [][]P{policies}
	}
	var all [][]P
	for i, first := range policies {
		for _, rest := range orders(slices.Concat(policies[:i], policies[i+1:])) {
			all = append(all, append([]P{first}, rest...))
		}
	}
	return all
}

func requireAmong(t require.TestingT, ours []string, theirs string) {
	if !slices.Contains(ours, theirs) {
		require.Equal(t, theirs, ours[0], "the server's answer is the expected one")
	}
}

// isDefault reports whether the functions that take no release answer for this one.
func isDefault(r release.Release) bool { return r.String() == release.Release{}.String() }

package answer

import (
	"encoding/json"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

// Range is a submitted LimitRange.
type Range struct {
	Name  string             `json:"name,omitempty"`
	Range *corev1.LimitRange `json:"limitRange"`
	Reply
	Stored corev1.LimitRangeSpec `json:"stored"`
}

// Check compares the chain, limits.ValidateRange and limits.DefaultRange with the server. It reports whether
// they agree, since they need not where the server's arithmetic wraps around.
func (r Range) Check(t require.TestingT, served release.Release) (agrees bool) {
	ours := ReplyOf(t, chainOf[corev1.LimitRange](t, served, nil).Object(r.Range))
	if isDefault(served) {
		require.Equal(t, ours, ReplyOf(t, invalid("LimitRange", r.Range.Name, limits.ValidateRange(r.Range))))
	}
	for _, item := range r.Range.Spec.Limits {
		if r.compared(served) != ours.compared(served) && overflow(item.Min, item.Max, item.MaxLimitRequestRatio) {
			return false
		}
	}
	require.Equal(t, r.compared(served), ours.compared(served))
	if r.Message == "" {
		require.Equal(t, spelt(t, r.Stored), spelt(t, limits.DefaultRange(r.Range).Spec))
	}
	return true
}

// spelt goes through JSON twice, to spell each quantity as a client would read it.
func spelt[T any](t require.TestingT, value T) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	var read T
	require.NoError(t, json.Unmarshal(text, &read))
	text, err = json.MarshalIndent(read, "", " ")
	require.NoError(t, err)
	return string(text)
}

// Validation is a submitted pod with doubtful scheduling fields.
type Validation struct {
	Name string      `json:"name,omitempty"`
	Pod  *corev1.Pod `json:"pod"`
	Reply
}

// Check compares the chain with the server, and for the default release fit.Validate too.
func (v Validation) Check(t require.TestingT, r release.Release) {
	require.Equal(t, v.String(), ReplyOf(t, chainOf[corev1.LimitRange](t, r, nil).Object(v.Pod)).String())
	if isDefault(r) {
		require.Equal(t, v.String(), ReplyOf(t, invalid("Pod", v.Pod.Name, fit.Validate(v.Pod))).String())
	}
}

package conformance_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// A later release may accept what the newest refuses, and refuse what it accepts.
func TestALaterReleaseIsUnknownWithTheNewestRules(t *testing.T) {
	newest := release.Newest().String()
	later, err := release.Parse("1.38", map[string]bool{"NetworkIsolatedPods": true})
	require.NoError(t, err)
	for _, name := range []string{"profiles", "volumes", "devices"} {
		for _, s := range cases.Bundled[recordedScene](t, newest+"/"+name)[:5] {
			cluster := s.build(t, later, []fit.Extension{dra.Extension()})
			for _, probe := range s.Probes {
				result := cluster.Check(probe.Pod)
				require.Equal(t, reason.Unknown, result.Verdict(), probe.Name)
				require.ElementsMatch(t, probe.Feasible, result.Feasible(), probe.Name)
				require.Contains(t, result.String(), newest, probe.Name)
				require.Equal(t, reason.Unknown, cluster.CheckGang(fit.Gang{Pods: []*corev1.Pod{probe.Pod, probe.Pod}}).Verdict(), probe.Name)
			}
		}
	}
	chain, err := admission.New(admission.Config{Release: later})
	require.NoError(t, err)
	for _, c := range cases.Bundled[answer.Validation](t, newest+"/validation") {
		require.Equal(t, reason.Unknown, chain.Check(c.Pod).Verdict(), c.Name)
	}
}

package conformance_test

import (
	"testing"

	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/cases"
)

func TestRecordedAdmission(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Admission](t, "admission") {
		t.Run(c.Name, func(t *testing.T) { noteIfWrapped(t, c.Check(t)) })
	}
}

func noteIfWrapped(t *testing.T, agrees bool) {
	t.Helper()
	if !agrees {
		t.Log("differs on purpose: the server's arithmetic wraps around at 2^63")
	}
}

func TestRecordedClaims(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Claim](t, "claims") {
		t.Run(c.Name, func(t *testing.T) { c.Check(t) })
	}
}

func TestRecordedLimitRanges(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Range](t, "limitranges") {
		t.Run(c.Name, func(t *testing.T) { noteIfWrapped(t, c.Check(t)) })
	}
}

func TestRecordedQuota(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Quota](t, "quota") {
		t.Run(c.Name, func(t *testing.T) { c.Check(t) })
	}
}

func TestRecordedPodValidation(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Validation](t, "validation") {
		t.Run(c.Name, func(t *testing.T) { c.Check(t) })
	}
}

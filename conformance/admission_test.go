package conformance_test

import (
	"testing"

	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/cases"
)

func TestRecordedAdmission(t *testing.T) {
	recorded, wrapped := cases.Kubernetes[answer.Admission](t, "admission"), 0
	for _, c := range recorded {
		t.Run(c.Name, func(t *testing.T) {
			if !c.Check(t) {
				wrapped++
			}
		})
	}
	t.Logf("%d cases, of which %d differ where the server wraps around", len(recorded), wrapped)
}

func TestRecordedClaims(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Claim](t, "claims") {
		t.Run(c.Name, func(t *testing.T) { c.Check(t) })
	}
}

func TestRecordedLimitRanges(t *testing.T) {
	for _, c := range cases.Kubernetes[answer.Range](t, "limitranges") {
		t.Run(c.Name, func(t *testing.T) { c.Check(t) })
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

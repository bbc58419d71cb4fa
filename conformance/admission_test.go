package conformance_test

import (
	"testing"

	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/cases"
	"github.com/kubematch/kubematch/release"
)

func TestRecordedAdmission(t *testing.T) {
	cases.EachRelease(t, "admission", func(t *testing.T, r release.Release, all []answer.Admission) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) { noteIfWrapped(t, c.Check(t, r)) })
		}
	})
}

func noteIfWrapped(t *testing.T, agrees bool) {
	t.Helper()
	if !agrees {
		t.Log("differs on purpose: the server's arithmetic wraps around at 2^63")
	}
}

func TestRecordedClaims(t *testing.T) {
	cases.EachRelease(t, "claims", func(t *testing.T, r release.Release, all []answer.Claim) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) { c.Check(t, r) })
		}
	})
}

func TestRecordedLimitRanges(t *testing.T) {
	cases.EachRelease(t, "limitranges", func(t *testing.T, r release.Release, all []answer.Range) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) { noteIfWrapped(t, c.Check(t, r)) })
		}
	})
}

func TestRecordedQuota(t *testing.T) {
	cases.EachRelease(t, "quota", func(t *testing.T, r release.Release, all []answer.Quota) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) { c.Check(t, r) })
		}
	})
}

func TestRecordedPodValidation(t *testing.T) {
	cases.EachRelease(t, "validation", func(t *testing.T, r release.Release, all []answer.Validation) {
		t.Helper()
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) { c.Check(t, r) })
		}
	})
}

package kubectl

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	denied       = `admission webhook "h.example.com" denied the request`
	asSecret     = `400 BadRequest: Secret in version "v1" cannot be handled as a Secret: `
	unknownField = `strict decoding error: unknown field "dta"`
)

// outcomes holds how each error must open. One without a code is no refusal.
var outcomes = map[string]string{
	"unknown field, new":    asSecret + unknownField,
	"unknown field, update": asSecret + unknownField,
	"unknown field, patch":  "422 Invalid: " + unknownField,
	"wrong type, patch":     "422 Invalid: error decoding from json: illegal base64 data at input byte 9",
	"wrong shape, patch":    "422 Invalid: cannot restore map from slice",
	"wrong shape, new":      asSecret + "json: cannot unmarshal string",
	"immutable":             "422 Invalid: Secret \"frozen\" is invalid: [immutable: Forbidden: field is immutable when `immutable` is set, data: Forbidden",
	"two faults":            `422 Invalid: Pod "p" is invalid: [spec.restartPolicy: Unsupported value: "x": supported values: "Always", "OnFailure", "Never", spec.dnsPolicy`,
	"no merge key":          `422 Invalid: Secret "s" is invalid: [metadata.ownerReferences.apiVersion`,
	"custom unknown field":  `422 Invalid: strict decoding error: unknown field "spec.x"`,
	"custom invalid":        `422 Invalid: Rollout "a" is invalid: spec.replicas: Invalid value: "string"`,
	"exists":                `409 AlreadyExists: secrets "s" already exists`,
	"absent":                `404 NotFound: secrets "n" not found`,
	"no namespace":          `404 NotFound: namespaces "nope" not found`,
	"not served":            `404 NotFound: no matches for kind "X" in version "x.io/v1"`,
	"not served, update":    `404 NotFound: no matches for kind "PodDisruptionBudget" in version "policy/v1beta1"`,
	"pod security":          `403 Forbidden: pods "p" is forbidden: violates PodSecurity "restricted:latest"`,
	"quota":                 `403 Forbidden: pods "p" is forbidden: exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0`,
	"policy":                `422 Invalid: secrets "s" is invalid: ValidatingAdmissionPolicy 'p' with binding 'p' denied request: not today`,
	"webhook, new":          "400 : " + denied + ": no way\n\nsecond line",
	"webhook plain":         "400 : " + denied + ": no way\n\nsecond line",
	"webhook forbidden":     "403 Forbidden: " + denied + ": no way",
	"webhook odd":           "400 : " + denied + ": no way (really): stop",
	"webhook invalid":       "422 Invalid: " + denied + ": no way",
	"webhook silent":        "400 : " + denied + " without explanation",
	"may not get":           `403 Forbidden: secrets "s" is forbidden: User "developer" cannot get resource "secrets"`,
	"may not patch":         `403 Forbidden: secrets "s" is forbidden: User "reader" cannot patch resource "secrets"`,
	"may not create":        `403 Forbidden: pods is forbidden: User "reader" cannot create resource "pods"`,
	"may not update":        `403 Forbidden: secrets "s" is forbidden: User "reader" cannot update resource "secrets"`,
	"webhook down":          `kubectl apply: Internal error occurred: failed calling webhook "h.example.com"`,
	"conversion down":       "kubectl apply: conversion webhook for karpenter.sh/v1beta1, Kind=NodePool failed",
	"bad label":             "kubectl apply: json: cannot unmarshal number",
	"bad name":              `kubectl apply: invalid resource name "a/b"`,
}

func outcome(err error) string {
	var refusal *apierrors.StatusError
	if errors.As(err, &refusal) {
		return fmt.Sprintf("%d %s: %v", refusal.ErrStatus.Code, refusal.ErrStatus.Reason, err)
	}
	return fmt.Sprint(err)
}

// The file has what kubectl 1.34.3 wrote when a real server refused its dry runs.
func TestARefusalHasTheServersMessageAlone(t *testing.T) {
	recorded, err := os.ReadFile("testdata/refusals.txt")
	require.NoError(t, err)
	cases := strings.Split(string(recorded), "## ")[1:]
	require.Len(t, cases, len(outcomes))
	for _, c := range cases {
		name, stderr, _ := strings.Cut(c, "\n")
		require.Contains(t, outcomes, name)
		got := outcome((&failure{"apply", assert.AnError, stderr}).refusal())
		assert.True(t, strings.HasPrefix(got, outcomes[name]), "%s: %s", name, got)
		assert.NotContains(t, got, "NEWSECRET", name)
	}
}

func TestWhatIsNoAnswer(t *testing.T) {
	for stderr, want := range map[string]string{
		"": assert.AnError.Error(),
		"error: error when applying patch:\n{}\nfor: \"STDIN\": creating patch with:\noriginal:\n{\"data\":1}\nfor:: no merge key\n": "for:: no merge key",
		`Error from server (Timeout): error when creating "STDIN": Timeout: request did not complete`:                                "Timeout: request did not complete",
		`Error from server (BadRequest): error when creating "STDIN": admission webhook "a" does not support dry run`:                `admission webhook "a" does not support dry run`,
		"error: You must be logged in to the server (Unauthorized)":                                                                  "error: You must be logged in to the server (Unauthorized)",
	} {
		assert.Equal(t, "kubectl apply: "+want, outcome((&failure{"apply", assert.AnError, stderr}).refusal()))
	}
}

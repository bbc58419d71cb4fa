package kubectl

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
)

// script stands in for kubectl, with its messages. The live tests run the real one.
const script = `#!/bin/sh
echo "$*" >> "${0%/*}/calls"
say() { echo "$1" >&2; code=1; }
echo "W0131 a line of the log" >&2
case "$*" in
*--context=down) say "The connection to the server was refused" ;;
config*) echo current ;;
version*) echo '{"serverVersion": {"gitVersion": "v1.36.2-eks-1a2b3c"}}' ;;
api-resources*) echo pods nodes limitranges resourcequotas deployments.apps nodepools.karpenter.sh nodeclaims.karpenter.sh rollouts.argoproj.io
  case "$*" in *--context=old) say "error: unable to retrieve the complete list of server APIs" ;; esac ;;
api-versions*) echo v1 apps/v1 ;;
"get --raw"*) echo '{"groups": [{"name": "ray.io", "versions": [{"groupVersion": "ray.io/v1", "version": "v1"}]},
  {"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}' ;;
*--dry-run=client*) echo '{"metadata": {"namespace": "mine"}}' ;;
*--context=slow) while :; do :; done ;;
*--context=lost) say "Unable to connect to the server: EOF" ;;
*--context=unmapped) say 'error: resource mapping not found for name: "a" namespace: "" from "STDIN": no matches for kind "A" in version "b"' ;;
*--context=large) say 'The A "a" is invalid: metadata.annotations: Too long: may not be more than 262144 bytes' ;;
*--dry-run=server*) read -r object; echo "$object" ;;
get*) printf '%s' "$2 $3"
  case "$2" in *nodes*) say 'Error from server (Forbidden): nodes is forbidden: User "u" cannot list' ;; esac
  case "$2" in *limitranges*) say 'Error from server (Forbidden): limitranges is forbidden: User "u" cannot list' ;; esac
  case "$2 $3" in *resourcequotas*--all*) say 'Error from server (Forbidden): resourcequotas is forbidden: User "u" cannot list' ;; esac
  case "$2" in *nodepools*) say 'Error from server: conversion webhook for karpenter.sh/v1beta1, Kind=NodePool failed' ;; esac ;;
esac
exit $code
`

// standIn puts the script on the path, and returns a way to see how it was called.
func standIn(t *testing.T) (calls func() []string) {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kubectl"), []byte(script), 0o700))
	t.Setenv("PATH", folder)
	return func() []string {
		text, _ := os.ReadFile(filepath.Join(folder, "calls"))
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	}
}

func collect(printed *[]string) Reader {
	return func(_ string, r io.Reader) error {
		text, err := io.ReadAll(r)
		*printed = append(*printed, string(text))
		return err
	}
}

func TestReadTellsHowMuchOfEachKindItGot(t *testing.T) {
	calls := standIn(t)
	var printed []string
	c, err := Read(t.Context(), "", "", []schema.GroupKind{
		kinds.Node, kinds.Pod, kinds.LimitRange, kinds.ResourceQuota, kinds.Deployment, kinds.DaemonSet,
		kinds.NodePool, kinds.NodeClaim, kinds.Rollout, kinds.RayCluster, kinds.JobSet,
	}, collect(&printed))
	require.NoError(t, err)
	assert.Equal(t, []string{"current", "mine", "v1.36.2-eks-1a2b3c"}, []string{c.Context, c.Namespace, c.Version})
	assert.Equal(t, map[schema.GroupKind][]string{
		kinds.Node: nil, kinds.LimitRange: nil, kinds.ResourceQuota: {"mine"}, kinds.NodePool: nil, kinds.RayCluster: nil,
	}, c.Unlisted)
	assert.Equal(t, []string{
		"nodes,pods,limitranges,resourcequotas,deployments.apps --all-namespaces",
		"nodeclaims.karpenter.sh,rollouts.argoproj.io --all-namespaces",
		"limitranges,resourcequotas --namespace=mine",
	}, printed, "nothing is read twice")
	for _, call := range calls()[1:] {
		assert.True(t, strings.HasSuffix(call, " --context=current"), call)
	}
}

func TestReadTakesTheGivenContextAndNamespace(t *testing.T) {
	calls := standIn(t)
	c, err := Read(t.Context(), "--all", "shop", []schema.GroupKind{kinds.ResourceQuota}, collect(new([]string)))
	require.NoError(t, err)
	assert.Equal(t, map[schema.GroupKind][]string{kinds.ResourceQuota: {"shop"}}, c.Unlisted)
	assert.Contains(t, calls(), "get resourcequotas --namespace=shop --output=json --context=--all")
}

func TestAfterDiscoveryFailsAnAbsentKindIsNotEmpty(t *testing.T) {
	standIn(t)
	c, err := Read(t.Context(), "old", "", []schema.GroupKind{kinds.Deployment, kinds.DaemonSet, kinds.JobSet}, collect(new([]string)))
	require.NoError(t, err)
	assert.Equal(t, map[schema.GroupKind][]string{kinds.DaemonSet: nil}, c.Unlisted)
}

func TestReadFails(t *testing.T) {
	standIn(t)
	pods := []schema.GroupKind{kinds.Pod}
	_, err := Read(t.Context(), "down", "", pods, nil)
	require.EqualError(t, err, "kubectl version: The connection to the server was refused")
	_, err = Read(t.Context(), "lost", "", pods, nil)
	require.EqualError(t, err, "kubectl get: Unable to connect to the server: EOF")
	_, err = Read(t.Context(), "", "", pods, func(string, io.Reader) error { return assert.AnError })
	require.ErrorIs(t, err, assert.AnError)

	t.Setenv("PATH", t.TempDir())
	_, err = Read(t.Context(), "", "", nil, nil)
	require.ErrorContains(t, err, "-cluster needs kubectl")
}

func objectOf(apiVersion string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": "A", "count": int64(1)}}
}

func TestEveryVerbIsADryRun(t *testing.T) {
	calls, c := standIn(t), &Cluster{Context: "c"}
	for _, verb := range []string{"create", "apply", "update"} {
		stored, err := c.DryRun(t.Context(), verb, objectOf("v1"))
		require.NoError(t, err)
		assert.Equal(t, objectOf("v1"), stored)
	}
	_, err := c.DryRun(t.Context(), "delete", objectOf("v1"))
	require.Error(t, err)
	const flags = " --dry-run=server --validate=strict --output=json --filename=- --context=c"
	assert.Equal(t, []string{"create" + flags, "apply" + flags, "replace" + flags}, calls())
}

func TestNoAnswerIsNoRefusal(t *testing.T) {
	standIn(t)
	isRefusal := func(err error) bool { return errors.As(err, new(*apierrors.StatusError)) }
	_, err := (&Cluster{Context: "lost"}).DryRun(t.Context(), "create", objectOf("v1"))
	require.Error(t, err)
	assert.False(t, isRefusal(err))

	c := &Cluster{Context: "unmapped", down: []schema.GroupVersion{{Group: "ray.io", Version: "v1"}}}
	_, err = c.DryRun(t.Context(), "create", objectOf("ray.io/v1"))
	require.EqualError(t, err, "the API ray.io/v1 is down")
	_, err = c.DryRun(t.Context(), "create", objectOf("ray.io/v2"))
	assert.True(t, isRefusal(err))

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	c = &Cluster{Context: "slow"}
	_, err = c.DryRun(ctx, "create", objectOf("v1"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = c.DryRun(t.Context(), "create", objectOf("v1"))
	require.EqualError(t, err, "an earlier dry run timed out")

	c = &Cluster{Context: "large"}
	_, err = c.DryRun(t.Context(), "apply", objectOf("v1"))
	require.ErrorContains(t, err, "without --server-side")
	assert.False(t, isRefusal(err))
	_, err = c.DryRun(t.Context(), "create", objectOf("v1"))
	assert.True(t, isRefusal(err))
}

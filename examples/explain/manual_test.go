package main

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/simulate"
)

func manual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/explain.md")
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestTheManualNamesEachFlag(t *testing.T) {
	flags, text := flag.NewFlagSet("explain", flag.ContinueOnError), manual(t)
	_, err := parseOptions(flags, nil)
	require.NoError(t, err)
	flags.VisitAll(func(f *flag.Flag) {
		assert.True(t, regexp.MustCompile("(?m)^\\|[^|]*`-"+f.Name+"[ `]").MatchString(text), f.Name)
	})
}

func TestTheManualShowsRealOutput(t *testing.T) {
	examples := regexp.MustCompile("(?s)```console\n\\$ explain (.*?)\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		stdout, _, _ := command("", strings.Fields(example[1])...)
		assert.Equal(t, example[2], stdout)
	}
}

func TestTheManualsRoleMayListEachKind(t *testing.T) {
	_, rest, _ := strings.Cut(manual(t), "```yaml\napiVersion: rbac")
	document, _, _ := strings.Cut("apiVersion: rbac"+rest, separator)
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.UnmarshalStrict([]byte(document), &role))
	for _, kind := range simulate.Kinds() {
		assert.True(t, slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.APIGroups, kind.Group) && (r.Resources[0] == "*" || slices.Contains(r.Resources, kinds.Resource(kind).Resource))
		}), kinds.Resource(kind).String())
	}
}

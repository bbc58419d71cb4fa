package main

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/reason"
)

// patchCommand returns the edit as a command for a POSIX shell. It returns nothing for a name that
// no object can have, since kubectl might read that as a flag, quoted or not.
func patchCommand(e reason.Edit) string {
	patch, err := json.Marshal(e.Patch)
	if err != nil || len(validation.IsDNS1123Subdomain(e.Name)) > 0 || e.Namespace != "" && len(validation.IsDNS1123Label(e.Namespace)) > 0 {
		return ""
	}
	words := []string{"kubectl", "patch", strings.ToLower(e.Kind), e.Name}
	if e.Namespace != "" {
		words = append(words, "-n", e.Namespace)
	}
	// All that could end the quotes or move the cursor is inside JSON strings, where it can be escaped.
	quoted := "'" + strings.ReplaceAll(cli.Escape(string(patch)), "'", `\u0027`) + "'"
	return strings.Join(append(words, "--type=json", "-p", quoted), " ")
}

package reason

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// declaredCodes reads the source, so that a new code cannot be left out of these tests.
func declaredCodes(t *testing.T) (codes []Code) {
	t.Helper()
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		require.NoError(t, err)
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if kind, ok := spec.Type.(*ast.Ident); ok && kind.Name == "Code" {
					assert.Equal(t, strconv.Quote(spec.Names[0].Name), spec.Values[0].(*ast.BasicLit).Value)
					assert.NotEmpty(t, spec.Doc.Text(), "%s has no comment", spec.Names[0])
					codes = append(codes, Code(spec.Names[0].Name))
				}
			}
			return true
		})
	}
	require.NotEmpty(t, codes)
	return codes
}

func TestEveryCodeReadsAsASentenceAndSurvivesJSON(t *testing.T) {
	for _, code := range declaredCodes(t) {
		r := Reason{Code: code, Field: "f", Object: "o", Subject: "s", Want: "w", Found: "x", Source: "y"}
		assert.NotContains(t, r.String(), "{", code)
		assert.NotEqual(t, "{code}", phraseOf(code).claim, "%s has no phrase", code)
		if p := phraseOf(code); p.private {
			assert.NotRegexp(t, "{found}|{object}", p.claim, "%s would read badly once redacted", code)
		}

		text, err := json.Marshal(r)
		require.NoError(t, err)
		var decoded Reason
		require.NoError(t, json.Unmarshal(text, &decoded))
		assert.Equal(t, r, decoded)
	}
}

func TestUsersTextIsNotReadAsAPlaceholder(t *testing.T) {
	assert.Equal(t, "needs {found}, but found x", Reason{Code: LabelMismatch, Want: "{found}", Found: "x"}.String())
}

func TestAnUnknownCodeIsPrintedAndRedacted(t *testing.T) {
	r := Reason{Code: "FromALaterRelease", Found: "secret"}
	assert.Equal(t, "FromALaterRelease: found secret", r.String())
	assert.Equal(t, "FromALaterRelease", r.Redacted().String())
}

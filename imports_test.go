package kubematch_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/release"
)

const module = "github.com/kubematch/kubematch/"

// rows is the layout. A package may stand only on those in the rows above its own.
var rows = [][]string{
	{"reason", "release"},
	{"selector", "taint", "limits"},
	{"affinity", "instancetype"},
	{"volume", "device"},
	{"admission", "fit"},
	{"nodepool"},
	{"simulate"},
}

// layers orders the folders of internal. Each may import only those before it.
var layers = []string{"api", "label", "pod", "index", "fix", "server", "scheduler", "testing"}

// apiGroups has the packages of k8s.io/api that each primitive uses. It may link no other, so that it
// stays light, and builds in a program whose k8s.io/api lacks a newer group.
var apiGroups = map[string][]string{
	"reason": nil, "release": nil, "selector": nil,
	"taint": {"core/v1"}, "limits": {"core/v1"}, "affinity": {"core/v1"}, "instancetype": {"core/v1"},
	"volume": {"core/v1", "storage/v1"}, "device": {"core/v1", "resource/v1"},
}

func top(folder string) string {
	first, _, _ := strings.Cut(folder, "/")
	return first
}

func rowOf(folder string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, top(folder)) })
}

func isInternal(folder string) bool { return slices.Contains(strings.Split(folder, "/"), "internal") }

// library returns the parsed source of each folder that users can link, without its tests.
func library(t *testing.T) map[string][]*ast.File {
	t.Helper()
	files := map[string][]*ast.File{}
	for name, source := range readAll(t, ".go") {
		folder := path.Dir(name)
		if strings.HasSuffix(name, "_test.go") || slices.Contains([]string{".", "bench", "conformance", "examples", "tools"}, top(folder)) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		require.NoError(t, err)
		files[folder] = append(files[folder], file)
	}
	return files
}

func importPath(spec *ast.ImportSpec) string {
	text, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
	return text
}

// linked adds what a folder imports, through any of the module's own packages, each with its importer.
func linked(files map[string][]*ast.File, folder string, importers map[string]string) map[string]string {
	for _, file := range files[folder] {
		for _, spec := range file.Imports {
			imported := importPath(spec)
			if _, seen := importers[imported]; seen {
				continue
			}
			importers[imported] = folder
			if own, ok := strings.CutPrefix(imported, module); ok {
				linked(files, own, importers)
			}
		}
	}
	return importers
}

func mayLink(folder, imported string) bool {
	own, isOwn := strings.CutPrefix(imported, module)
	groups, primitive := apiGroups[top(folder)]
	within := func(roots ...string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") })
	}
	switch {
	case within("github.com/google/cel-go", module+"device"):
		return top(folder) == "device" || folder == "fit/dra"
	case within("k8s.io/api"):
		return !primitive || slices.Contains(groups, strings.TrimPrefix(imported, "k8s.io/api/"))
	case within(module+"internal/server", module+"internal/scheduler"):
		return !primitive
	case !isOwn:
		return !strings.Contains(top(imported), ".") || within("k8s.io/apimachinery", "golang.org/x/exp")
	case top(own) == "internal":
		return !within(module + "internal/testing")
	default:
		return top(own) == top(folder) || rowOf(own) < rowOf(folder)
	}
}

func TestEachPackageLinksOnlyWhatItMay(t *testing.T) {
	files := library(t)
	for folder := range files {
		if isInternal(folder) {
			continue
		}
		require.NotEqual(t, -1, rowOf(folder), "%s is in no row", folder)
		for imported, importer := range linked(files, folder, map[string]string{}) {
			assert.True(t, mayLink(folder, imported), "%s links %s, through %s", folder, imported, importer)
		}
	}
}

func TestInternalStandsInLayers(t *testing.T) {
	for folder, files := range library(t) {
		inside, shared := strings.CutPrefix(folder, "internal/")
		if !shared {
			continue
		}
		layer := slices.Index(layers, top(inside))
		require.NotEqual(t, -1, layer, "%s is in no layer", folder)
		for _, file := range files {
			for _, spec := range file.Imports {
				if imported, ok := strings.CutPrefix(importPath(spec), module+"internal/"); ok {
					assert.LessOrEqual(t, slices.Index(layers, top(imported)), layer, "%s imports %s", folder, imported)
				}
			}
		}
	}
}

// shown walks what go doc prints of a declaration.
func shown(node ast.Node, visit func(*ast.SelectorExpr)) {
	ast.Inspect(node, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			if n.Name.IsExported() && (n.Recv == nil || receiverIsExported(n.Recv)) {
				shown(n.Type, visit)
			}
			return false
		case *ast.TypeSpec:
			return n.Name.IsExported()
		case *ast.ValueSpec:
			return n.Names[0].IsExported()
		case *ast.StructType:
			for _, field := range n.Fields.List {
				if len(field.Names) == 0 || field.Names[0].IsExported() {
					shown(field.Type, visit)
				}
			}
			return false
		case *ast.SelectorExpr:
			visit(n)
		}
		return true
	})
}

func receiverIsExported(receiver *ast.FieldList) bool {
	for node := range ast.Preorder(receiver.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}

func TestNoInternalNameShowsInTheAPI(t *testing.T) {
	for folder, files := range library(t) {
		if isInternal(folder) {
			continue
		}
		for _, file := range files {
			internal := map[string]bool{}
			for _, spec := range file.Imports {
				name := path.Base(importPath(spec))
				if spec.Name != nil {
					name = spec.Name.Name
				}
				internal[name] = isInternal(importPath(spec))
			}
			shown(file, func(name *ast.SelectorExpr) {
				if pkg, ok := name.X.(*ast.Ident); ok {
					assert.False(t, internal[pkg.Name], "%s shows %s.%s", folder, pkg, name.Sel)
				}
			})
		}
	}
}

// A gate that no rule asks for would pass as modelled, and its answers would not be Unknown.
func TestSomeRuleAsksForEachGate(t *testing.T) {
	asked := map[string]bool{}
	for folder, files := range library(t) {
		for _, file := range files {
			for node := range ast.Preorder(file) {
				if name, ok := node.(*ast.SelectorExpr); ok && !strings.HasPrefix(folder, "internal/testing") {
					asked[types.ExprString(name)] = true
				}
			}
		}
	}
	for gate := release.Gate(0); gate.String() != ""; gate++ {
		assert.True(t, asked["release."+gate.String()], gate.String())
	}
}

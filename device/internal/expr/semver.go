package expr

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/version"
)

var semverType = types.NewObjectType("kubernetes.Semver")

type semver struct{ version *version.Version }

func semverFunctions() []cel.EnvOption {
	part := func(name string, get func(*version.Version) uint) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload("semver_"+name, []*cel.Type{semverType}, cel.IntType,
			unary(func(v semver) ref.Val { return types.Int(get(v.version)) })))
	}
	parser := func(name string, result *cel.Type, use func(parsed ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name,
			cel.Overload(name+"_string", []*cel.Type{cel.StringType}, result,
				unary(func(s types.String) ref.Val { return use(newSemver(string(s), false)) })),
			cel.Overload(name+"_string_bool", []*cel.Type{cel.StringType, cel.BoolType}, result,
				binary(func(s types.String, normalize types.Bool) ref.Val { return use(newSemver(string(s), bool(normalize))) })))
	}
	return append(comparisons(semverType, semver.compare),
		parser("semver", semverType, func(parsed ref.Val) ref.Val { return parsed }),
		parser("isSemver", cel.BoolType, func(parsed ref.Val) ref.Val { return types.Bool(!types.IsError(parsed)) }),
		part("major", (*version.Version).Major),
		part("minor", (*version.Version).Minor),
		part("patch", (*version.Version).Patch),
	)
}

func newSemver(text string, normalize bool) ref.Val {
	if normalize {
		text = normalized(text)
	}
	parsed, err := version.ParseSemantic(text)
	// apimachinery also takes a leading v and spaces, which it does not print.
	if err != nil || parsed.String() != text {
		return types.WrapErr(fmt.Errorf("%q is not a semantic version", text))
	}
	return semver{parsed}
}

// normalized drops a leading v and leading zeros, and fills in a missing minor or patch number.
func normalized(text string) string {
	parts := strings.SplitN(strings.TrimPrefix(text, "v"), ".", 3)
	for i, part := range parts {
		if len(part) > 1 {
			part = strings.TrimLeft(part, "0")
			if part == "" || !isNumber(part[:1]) {
				part = "0" + part
			}
			parts[i] = part
		}
	}
	for len(parts) < 3 {
		parts = append(parts, "0")
	}
	return strings.Join(parts, ".")
}

// compare follows semver.org. apimachinery's own order differs: it puts 1.0.0-2 after 1.0.0-1a.
func (v semver) compare(other semver) int {
	if order := slices.Compare(v.version.Components(), other.version.Components()); order != 0 {
		return order
	}
	a, b := v.version.PreRelease(), other.version.PreRelease()
	if a == "" || b == "" {
		return cmp.Compare(len(b), len(a))
	}
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		switch {
		case isNumber(a) && isNumber(b):
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		case isNumber(a):
			return -1
		case isNumber(b):
			return 1
		default:
			return cmp.Compare(a, b)
		}
	})
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func (v semver) Equal(other ref.Val) ref.Val {
	o, ok := other.(semver)
	if !ok {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Bool(v.compare(o) == 0)
}

func (v semver) ConvertToNative(t reflect.Type) (any, error) { return nil, cannotConvert(v, t) }
func (v semver) ConvertToType(t ref.Type) ref.Val            { return convertToType(v, t) }
func (v semver) Type() ref.Type                              { return semverType }
func (v semver) Value() any                                  { return v.version }

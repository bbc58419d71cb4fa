package expr

import (
	"regexp"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// searchFunctions declares what Kubernetes adds for searching in strings and lists.
func searchFunctions() []cel.EnvOption {
	element := cel.TypeParamType("A")
	inList := []*cel.Type{cel.ListType(element), element}
	inText := []*cel.Type{cel.StringType, cel.StringType}
	texts := cel.ListType(cel.StringType)
	return []cel.EnvOption{
		cel.Function("indexOf", cel.MemberOverload("list_a_index_of_int", inList, cel.IntType,
			binary(func(list traits.Lister, value ref.Val) ref.Val { return indexOf(list, value, 0, 1) }))),
		cel.Function("lastIndexOf", cel.MemberOverload("list_a_last_index_of_int", inList, cel.IntType,
			binary(func(list traits.Lister, value ref.Val) ref.Val { return indexOf(list, value, size(list)-1, -1) }))),
		cel.Function("find", cel.MemberOverload("string_find_string", inText, cel.StringType, binary(find))),
		cel.Function("findAll",
			cel.MemberOverload("string_find_all_string", inText, texts,
				binary(func(text, pattern types.String) ref.Val { return findAll(text, pattern, -1) })),
			cel.MemberOverload("string_find_all_string_int", append(inText, cel.IntType), texts,
				cel.FunctionBinding(func(args ...ref.Val) ref.Val {
					return findAll(args[0].(types.String), args[1].(types.String), args[2].(types.Int))
				}))),
	}
}

func indexOf(list traits.Lister, value ref.Val, start, step int) ref.Val {
	for i := start; i >= 0 && i < size(list); i += step {
		if list.Get(types.Int(i)).Equal(value) == types.True {
			return types.Int(i)
		}
	}
	return types.Int(-1)
}

func find(text, pattern types.String) ref.Val {
	compiled, err := regexp.Compile(string(pattern))
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(compiled.FindString(string(text)))
}

func findAll(text, pattern types.String, most types.Int) ref.Val {
	compiled, err := regexp.Compile(string(pattern))
	if err != nil {
		return types.WrapErr(err)
	}
	return types.NewStringList(types.DefaultTypeAdapter, compiled.FindAllString(string(text), int(most)))
}

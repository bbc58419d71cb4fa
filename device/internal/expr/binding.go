package expr

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// unary and binary bind a function of precise types. cel-go checks the arguments against the
// declaration before it calls one.
func unary[A ref.Val](f func(A) ref.Val) cel.OverloadOpt {
	return cel.UnaryBinding(func(a ref.Val) ref.Val { return f(a.(A)) })
}

func binary[A, B ref.Val](f func(A, B) ref.Val) cel.OverloadOpt {
	return cel.BinaryBinding(func(a, b ref.Val) ref.Val { return f(a.(A), b.(B)) })
}

// comparisons declares the methods that order the values of a type.
func comparisons[T ref.Val](t *cel.Type, compare func(a, b T) int) []cel.EnvOption {
	method := func(name string, result *cel.Type, from func(order int) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload(t.TypeName()+"_"+name, []*cel.Type{t, t}, result,
			binary(func(a, b T) ref.Val { return from(compare(a, b)) })))
	}
	return []cel.EnvOption{
		method("compareTo", cel.IntType, func(order int) ref.Val { return types.Int(order) }),
		method("isGreaterThan", cel.BoolType, func(order int) ref.Val { return types.Bool(order > 0) }),
		method("isLessThan", cel.BoolType, func(order int) ref.Val { return types.Bool(order < 0) }),
	}
}

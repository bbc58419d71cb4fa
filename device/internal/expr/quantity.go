package expr

import (
	"reflect"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

var quantityType = types.NewObjectType("kubernetes.Quantity")

type quantity struct {
	amount resource.Quantity
	// computed marks the result of add or sub, which Kubernetes refuses on the right of ==.
	computed bool
}

func quantityFunctions() []cel.EnvOption {
	text, one := []*cel.Type{cel.StringType}, []*cel.Type{quantityType}
	return append(comparisons(quantityType, func(a, b quantity) int { return a.amount.Cmp(b.amount) }),
		cel.Function("quantity", cel.Overload("string_to_quantity", text, quantityType, unary(newQuantity))),
		cel.Function("isQuantity", cel.Overload("is_quantity_string", text, cel.BoolType,
			unary(func(s types.String) ref.Val { return types.Bool(!types.IsError(newQuantity(s))) }))),
		// Kubernetes declares sign as a function, though it documents a method.
		cel.Function("sign", cel.Overload("quantity_sign", one, cel.IntType,
			unary(func(q quantity) ref.Val { return types.Int(q.amount.Sign()) }))),
		cel.Function("asApproximateFloat", cel.MemberOverload("quantity_get_float", one, cel.DoubleType,
			unary(func(q quantity) ref.Val { return types.Double(q.amount.AsApproximateFloat64()) }))),
		cel.Function("asInteger", cel.MemberOverload("quantity_get_int", one, cel.IntType, unary(quantity.asInteger))),
		cel.Function("isInteger", cel.MemberOverload("quantity_is_integer", one, cel.BoolType,
			unary(func(q quantity) ref.Val { return types.Bool(!types.IsError(q.asInteger())) }))),
		arithmetic("add", (*resource.Quantity).Add),
		arithmetic("sub", (*resource.Quantity).Sub),
	)
}

func newQuantity(text types.String) ref.Val {
	parsed, err := amount.Parse(string(text))
	if err != nil {
		return types.WrapErr(err)
	}
	return quantity{amount: amount.Tame(parsed)}
}

func (q quantity) asInteger() ref.Val {
	n, ok := q.amount.AsInt64()
	if !ok {
		return types.NewErr("cannot convert value to integer")
	}
	return types.Int(n)
}

// arithmetic declares a method that takes a quantity or an int.
func arithmetic(name string, apply func(*resource.Quantity, resource.Quantity)) cel.EnvOption {
	compute := func(a, b quantity) ref.Val {
		result := a.amount.DeepCopy()
		apply(&result, b.amount)
		return quantity{amount: result, computed: true}
	}
	return cel.Function(name,
		cel.MemberOverload("quantity_"+name, []*cel.Type{quantityType, quantityType}, quantityType, binary(compute)),
		cel.MemberOverload("quantity_"+name+"_int", []*cel.Type{quantityType, cel.IntType}, quantityType,
			binary(func(a quantity, n types.Int) ref.Val {
				return compute(a, quantity{amount: *resource.NewQuantity(int64(n), resource.DecimalExponent)})
			})))
}

func (q quantity) Equal(other ref.Val) ref.Val {
	o, ok := other.(quantity)
	if !ok || o.computed {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Bool(q.amount.Equal(o.amount))
}

func (q quantity) ConvertToNative(t reflect.Type) (any, error) { return nil, cannotConvert(q, t) }
func (q quantity) ConvertToType(t ref.Type) ref.Val            { return convertToType(q, t) }
func (q quantity) Type() ref.Type                              { return quantityType }
func (q quantity) Value() any                                  { return q.amount }

package expr

import (
	"math"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// callCosts charges for a call what Kubernetes does, where that is not what cel-go would.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	var cost uint64
	switch function {
	case "lowerAscii", "upperAscii", "substring", "trim", "quantity", "isQuantity", "semver", "isSemver":
		cost = traversal(size(args[0]))
	case "replace", "split":
		cost = traversal(2 * size(args[0]))
	case "join":
		cost = traversal(2 * size(result))
	case "find", "findAll":
		cost = traversal(1+size(args[0])) * uint64(math.Ceil(float64(size(args[1]))*common.RegexStringLengthCostFactor))
	case "indexOf", "lastIndexOf":
		cost = uint64(size(args[0]))
		if args[0].Type() == types.StringType {
			cost = uint64(float64(cost) * common.StringTraversalCostFactor)
		}
	default:
		return nil
	}
	return &cost
}

func traversal(length int) uint64 {
	return uint64(math.Ceil(float64(length) * common.StringTraversalCostFactor))
}

func size(value ref.Val) int {
	if sized, ok := value.(traits.Sizer); ok {
		return int(sized.Size().(types.Int))
	}
	return 1
}

// boundedRange replaces lists.range, which older versions of cel-go charge for only once they have
// built the list, however long.
func boundedRange() cel.EnvOption {
	return cel.Function("lists.range", cel.Overload("lists_range", []*cel.Type{cel.IntType}, cel.ListType(cel.IntType),
		unary(func(n types.Int) ref.Val {
			if n < 0 {
				return types.NewErr("lists.range: the size %d is negative", n)
			}
			// One element more than the limit pays for is enough to exceed it.
			numbers := make([]int64, min(n, CostLimit+1))
			for i := range numbers {
				numbers[i] = int64(i)
			}
			return types.NewDynamicList(types.DefaultTypeAdapter, numbers)
		})))
}

// Package expr compiles and evaluates the CEL expressions of device selectors, in the environment
// that kube-scheduler gives them.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	resourcev1 "k8s.io/api/resource/v1"
)

// CostLimit is what one evaluation may cost, in CEL's units.
const CostLimit = resourcev1.CELSelectorExpressionMaxCost

// environment has the versions of cel-go's libraries that Kubernetes pins.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := cel.NewEnv(
		cel.HomogeneousAggregateLiterals(),
		cel.EagerlyValidateDeclarations(true),
		cel.DefaultUTCTimeZone(true),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Bindings(ext.BindingsVersion(0)),
		ext.Strings(ext.StringsVersion(2)),
		ext.Sets(),
		ext.TwoVarComprehensions(),
		ext.Lists(ext.ListsVersion(3)),
	)
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{cel.CustomTypeProvider(deviceProvider{env.CELTypeProvider()}), cel.Variable("device", deviceType), boundedRange()}
	return env.Extend(slices.Concat(options, quantityFunctions(), semverFunctions(), searchFunctions())...)
})

// Program is a compiled expression.
type Program struct{ program cel.Program }

// Compile returns an error that is [errors.ErrUnsupported] if the expression calls a function that
// is not here, since the cluster may well have it.
func Compile(expression string) (*Program, error) {
	if len(expression) > resourcev1.CELSelectorExpressionMaxLength {
		return nil, fmt.Errorf("the expression is longer than %d bytes", resourcev1.CELSelectorExpressionMaxLength)
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	if name := undeclaredFunction(env, parsed); name != "" {
		return nil, unsupported("the CEL function " + name)
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.AnyType) {
		return nil, fmt.Errorf("must evaluate to bool or the unknown type, not %v", result)
	}
	program, err := env.Program(checked,
		cel.EvalOptions(cel.OptOptimize),
		cel.CostTracking(callCosts{}),
		cel.CostTrackerOptions(interpreter.PresenceTestHasCost(false)),
		cel.CostLimit(CostLimit),
	)
	if err != nil {
		return nil, err
	}
	return &Program{program}, nil
}

// undeclaredFunction returns the name of a called function that env lacks, or "".
func undeclaredFunction(env *cel.Env, parsed *cel.Ast) string {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		call := e.AsCall()
		name := call.FunctionName()
		// Until it is checked, sets.contains(a, b) looks like a method of the variable sets.
		inNamespace := call.IsMemberFunction() && env.HasFunction(call.Target().AsIdent()+"."+name)
		if !inNamespace && !env.HasFunction(name) {
			return name
		}
	}
	return ""
}

// Eval reports whether the device matches, and what finding out cost. It calls read with each name
// that it looks up, so a device that agrees on those names, on its driver and on
// allowMultipleAllocations gives the same result.
func (p *Program) Eval(driver string, d *resourcev1.Device, read func(Name)) (matches bool, cost uint64, err error) {
	result, details, err := p.program.Eval(map[string]any{"device": deviceValue(driver, d, read)})
	if actual := details.ActualCost(); actual != nil {
		cost = *actual
	}
	if err != nil {
		return false, cost, err
	}
	verdict, ok := result.(types.Bool)
	if !ok {
		return false, cost, fmt.Errorf("the result is of type %s, not bool", result.Type().TypeName())
	}
	return bool(verdict), cost, nil
}

// unsupported names something that Kubernetes may have and this package lacks.
type unsupported string

func (u unsupported) Error() string { return string(u) + " is not supported" }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

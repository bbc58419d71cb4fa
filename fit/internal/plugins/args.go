package plugins

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// readArgs decodes a plugin's arguments, and checks them.
func readArgs[T any, P interface {
	*T
	runtime.Object
}](text []byte, path *field.Path, validate func(P, *field.Path) field.ErrorList) (P, error) {
	args := P(new(T))
	if err := object.DecodeStrict(text, args); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return args, object.JoinErrors(validate(args, path))
}

func checkRange(path *field.Path, value, lowest, highest int64) field.ErrorList {
	if value < lowest || value > highest {
		return field.ErrorList{field.Invalid(path, value, fmt.Sprintf("must be from %d to %d", lowest, highest))}
	}
	return nil
}

// shape maps the percentage of a resource that is used to a score from 0 to 10, by straight lines.
type shape []struct {
	Utilization int64 `json:"utilization"`
	Score       int64 `json:"score"`
}

const maxShapeScore = 10

func (s shape) validate(path *field.Path) (errs field.ErrorList) {
	if len(s) == 0 {
		return field.ErrorList{field.Required(path, "needs at least one point")}
	}
	for i, point := range s {
		utilization := path.Index(i).Child("utilization")
		if i > 0 && s[i-1].Utilization >= point.Utilization {
			errs = append(errs, field.Invalid(utilization, point.Utilization, "must be above that of the point before"))
		}
		errs = append(errs, checkRange(utilization, point.Utilization, 0, 100)...)
		errs = append(errs, checkRange(path.Index(i).Child("score"), point.Score, 0, maxShapeScore)...)
	}
	return errs
}

// at returns the score for a percentage, scaled to [framework.MaxScore].
func (s shape) at(percent int64) int64 {
	const scale = framework.MaxScore / maxShapeScore
	for i, point := range s {
		switch {
		case percent > point.Utilization:
		case i == 0:
			return scale * point.Score
		default:
			before := s[i-1]
			return scale*before.Score + scale*(point.Score-before.Score)*(percent-before.Utilization)/(point.Utilization-before.Utilization)
		}
	}
	return scale * s[len(s)-1].Score
}

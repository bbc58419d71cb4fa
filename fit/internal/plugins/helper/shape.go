package helper

import (
	"math/bits"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// FunctionShape maps the percentage of a resource that is used to a score from 0 to 10, by straight lines.
type FunctionShape []struct {
	Utilization int64 `json:"utilization"`
	Score       int64 `json:"score"`
}

// MaxShapeScore is the highest score of a point.
const MaxShapeScore = 10

// Validate checks that the points are in range and in order.
func (s FunctionShape) Validate(path *field.Path) (errs field.ErrorList) {
	if len(s) == 0 {
		return field.ErrorList{field.Required(path, "needs at least one point")}
	}
	for i, point := range s {
		utilization := path.Index(i).Child("utilization")
		if i > 0 && s[i-1].Utilization >= point.Utilization {
			errs = append(errs, field.Invalid(utilization, point.Utilization, "must be above that of the point before"))
		}
		errs = append(errs, CheckRange(utilization, point.Utilization, 0, 100)...)
		errs = append(errs, CheckRange(path.Index(i).Child("score"), point.Score, 0, MaxShapeScore)...)
	}
	return errs
}

// At returns the score for a percentage, scaled to [framework.MaxScore].
func (s FunctionShape) At(percent int64) int64 {
	const scale = framework.MaxScore / MaxShapeScore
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

// Percent does not overflow. part must be at most whole, which must be positive.
func Percent(part, whole int64) int64 {
	high, low := bits.Mul64(uint64(part), 100)
	share, _ := bits.Div64(high, low, uint64(whole))
	return int64(share)
}

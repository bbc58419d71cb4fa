package reason

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

type refusalError struct{}

func (refusalError) Error() string     { return "refused" }
func (refusalError) Reasons() []Reason { return []Reason{{Code: TooManyPods}} }

func TestOfWalksTheWholeTree(t *testing.T) {
	invalid := field.ErrorList{field.Required(field.NewPath("a"), ""), field.Forbidden(field.NewPath("b"), "no")}
	err := errors.Join(fmt.Errorf("pod: %w", refusalError{}), errors.New("foreign"), invalid.ToAggregate())
	assert.Equal(t, []Reason{
		{Code: TooManyPods},
		{Code: InvalidField, Field: "a", Want: "Required value"},
		{Code: InvalidField, Field: "b", Want: "Forbidden: no"},
	}, Of(err))
	assert.Nil(t, Of(nil))
	assert.Nil(t, Of((*field.Error)(nil)))
}

func TestVerdictMarshalsAsText(t *testing.T) {
	all := []Verdict{Unknown, No, Yes}
	text, err := json.Marshal(all)
	require.NoError(t, err)
	assert.JSONEq(t, `["unknown","no","yes"]`, string(text))

	var back []Verdict
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, all, back)
	assert.ErrorContains(t, json.Unmarshal([]byte(`["maybe"]`), &back), `"maybe"`)
}

package distinct

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAppendKeepsTheFirstOfEach(t *testing.T) {
	assert.Nil(t, Append[int](nil))
	assert.Equal(t, []int{3, 1, 2}, Append([]int{3}, 1, 3, 2, 1))
	assert.Equal(t, []int{3, 1, 2, 5, 4}, Append([]int{3}, 1, 3, 2, 1, 5, 5, 4, 3, 2, 1))
}

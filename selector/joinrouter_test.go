package selector

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

// No answer shows this, but without it each change of a pod would test the selectors of every namespace.
func TestSelectorsThatAreAlikeAreFiledByNamespace(t *testing.T) {
	join, web := NewJoin[int, string](), map[string]string{"app": "web"}
	for i := range 100 {
		join.SetSelector(i, InNamespace("ns-"+strconv.Itoa(i)), FromMap(web))
	}
	assert.Len(t, join.router.unrouted.AppendMatches(nil, "", web), 8)
	assert.Len(t, join.router.routed.AppendMatches(nil, labelOf(namespaceNameLabel, "ns-99"), web), 1)
}

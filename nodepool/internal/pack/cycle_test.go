package pack

import (
	"slices"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
)

func TestCycleOf(t *testing.T) {
	// A letter is a move to that site, and a dot one to an existing node. A capital is of another group.
	sites, groups := map[rune]*placeholder{}, map[bool]*podGroup{false: {}, true: {}}
	movesOf := func(text string) (moves []move) {
		for _, letter := range text {
			name := unicode.ToLower(letter)
			if sites[name] == nil && name != '.' {
				sites[name] = new(placeholder)
				sites[name].site = sites[name]
			}
			moves = append(moves, move{group: groups[name != letter], placeholder: sites[name]})
		}
		return moves
	}
	for recent, want := range map[string]string{
		"": "", "a": "", "aa": "a", "ab": "", "abab": "ab", "abcabc": "abc", "abcab": "", "xyababab": "ab", "xyzwvaaa": "", "xyaaaaaa": "a",
		"aAaA": "aA", "aaaA": "", "....": "", "a.a.": "", "aabaab": "aab",
	} {
		assert.True(t, slices.Equal(movesOf(want), cycleOf(movesOf(recent))), "%s should repeat %q", recent, want)
	}
}

func TestCycleOfSharedNodes(t *testing.T) {
	site, group := new(placeholder), new(podGroup)
	// Each node gets that many pods, one after another.
	filling := func(sizes ...int) (moves []move) {
		for _, size := range sizes {
			node := &placeholder{shared: true, site: site}
			var before *item
			for i := range size {
				m := move{group: group, placeholder: node, before: before, after: &item{size: i + 1}}
				moves, before = append(moves, m), m.after
			}
		}
		return moves
	}
	assert.Len(t, cycleOf(filling(2, 2, 2)), 2)
	assert.Len(t, cycleOf(filling(3, 3)), 3)
	assert.Empty(t, cycleOf(filling(6)), "one node only gets fuller")

	crossed := filling(2, 2)
	crossed[3].placeholder = crossed[0].placeholder
	assert.Empty(t, cycleOf(crossed), "a pod that joins an earlier node is no part of a cycle")
}

// Package distinct keeps repeats out of lists whose order matters, such as those of reasons.
package distinct

import "slices"

// Append appends, in order, the values that the list lacks. Its cost is in step with both lengths.
func Append[T comparable](list []T, values ...T) []T {
	const few = 8
	if len(values) <= few {
		for _, v := range values {
			if !slices.Contains(list, v) {
				list = append(list, v)
			}
		}
		return list
	}
	seen := make(map[T]bool, len(list)+len(values))
	for _, v := range list {
		seen[v] = true
	}
	for _, v := range values {
		if !seen[v] {
			list, seen[v] = append(list, v), true
		}
	}
	return list
}

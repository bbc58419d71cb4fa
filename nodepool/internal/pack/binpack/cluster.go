package binpack

import (
	"cmp"
	"math"
	"slices"
)

// clusterRows is how many rows stand for the items when there are too many for one row each.
const clusterRows = 12

// cluster is a set of similar items of one class.
type cluster struct {
	members []int
	// The feature in which the members differ most, their mean in it, and how much they differ.
	widest         int
	middle, spread float64
}

// clusters groups the items by splitting, again and again, the group whose members differ most.
func clusters(items []Item) []cluster {
	features := featuresOf(items)
	var all []cluster
	for i := range items {
		c := slices.IndexFunc(all, func(c cluster) bool { return items[c.members[0]].Class == items[i].Class })
		if c < 0 {
			c, all = len(all), append(all, cluster{})
		}
		all[c].members = append(all[c].members, i)
	}
	for i := range all {
		all[i] = measure(all[i].members, items, features)
	}
	for rows := min(maxRows, clusterRows+len(all)-1); len(all) < rows; {
		slices.SortStableFunc(all, func(a, b cluster) int { return cmp.Compare(b.spread, a.spread) })
		var low, high []int
		for _, i := range all[0].members {
			if features[all[0].widest][i] < all[0].middle {
				low = append(low, i)
			} else {
				high = append(high, i)
			}
		}
		if low == nil || high == nil {
			break
		}
		all[0] = measure(low, items, features)
		all = append(all, measure(high, items, features))
	}
	return all
}

// featuresOf gives each item's size in each dimension as a multiple of the mean. A last feature
// sets apart the items that need many bins because few may share one.
func featuresOf(items []Item) [][]float64 {
	dims := len(items[0].Size)
	features := make([][]float64, dims+1)
	for d := range features {
		features[d] = make([]float64, len(items))
		mean := math.SmallestNonzeroFloat32
		for i := range items {
			features[d][i] = float64(binsNeeded(&items[i]))
			if d < dims {
				features[d][i] = float64(items[i].Size[d])
			}
			mean += features[d][i] / float64(len(items))
		}
		for i := range items {
			features[d][i] /= mean
		}
	}
	return features
}

// binsNeeded is the fewest bins that the item's own marks allow.
func binsNeeded(item *Item) int {
	if len(item.Marks) == 0 {
		return 1
	}
	perBin := max(1, new(Tally).Room(item.Marks, item.Count))
	return (item.Count + perBin - 1) / perBin
}

func measure(members []int, items []Item, features [][]float64) cluster {
	c := cluster{members: members}
	for d, feature := range features {
		var pieces, sum, squares float64
		for _, i := range members {
			n := float64(items[i].Count)
			pieces, sum, squares = pieces+n, sum+n*feature[i], squares+n*feature[i]*feature[i]
		}
		if spread := squares - sum*sum/pieces; spread > c.spread {
			c.widest, c.middle, c.spread = d, sum/pieces, spread
		}
	}
	return c
}

// row returns the item that stands for the cluster. The counter is the row's own, and keeps it
// spread over as many bins as its most demanding member.
func (c *cluster) row(items []Item, counter int) Item {
	row, bins := Item{Class: items[c.members[0]].Class, Size: make([]int64, len(items[0].Size))}, 1
	for _, i := range c.members {
		addTimes(row.Size, items[i].Size, items[i].Count)
		row.Count += items[i].Count
		bins = max(bins, binsNeeded(&items[i]))
	}
	for d, total := range row.Size {
		row.Size[d] = max(min(total, 1), total/int64(row.Count))
	}
	if bins > 1 {
		row.Marks = []Mark{{Counter: counter, Adds: 1, Limit: (row.Count + bins - 1) / bins}}
	}
	return row
}

package limits

import (
	"strconv"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// DescribeRange returns the table that kubectl describe limitrange prints for the range as stored,
// with each item's resources sorted. For a nil range it holds only the heading.
func DescribeRange(r *corev1.LimitRange) string {
	var table strings.Builder
	cells := tabwriter.NewWriter(&table, 0, 8, 2, ' ', 0)
	// Writes to a strings.Builder cannot fail.
	writeRow := func(row ...string) { _, _ = cells.Write([]byte(strings.Join(row, "\t") + "\n")) }
	writeRow("Type", "Resource", "Min", "Max", "Default Request", "Default Limit", "Max Limit/Request Ratio")
	writeRow("----", "--------", "---", "---", "---------------", "-------------", "-----------------------")
	if r != nil {
		for _, item := range DefaultRange(r).Spec.Limits {
			for _, name := range resources.Names(listsOf(&item)...) {
				writeRow(describeRow(&item, name)...)
			}
		}
	}
	_ = cells.Flush()
	return table.String()
}

func describeRow(item *corev1.LimitRangeItem, name corev1.ResourceName) []string {
	row := []string{escaped(string(item.Type)), escaped(string(name))}
	for _, list := range listsOf(item) {
		cell := "-"
		if q, ok := list[name]; ok {
			cell = amount.Text(q)
		}
		row = append(row, cell)
	}
	return row
}

// escaped keeps the control characters of an invalid name from breaking the table.
func escaped(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}

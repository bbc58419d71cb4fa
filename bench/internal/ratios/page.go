package main

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// machineLine starts the line of the page that names the processor.
const machineLine = "Measured on "

// columns has, by heading, where a column's figure comes from and how it is printed.
var columns = map[string]struct {
	unit   string
	format func(float64) string
}{
	"Its time":          {peerTime, duration},
	"Our time":          {ourTime, duration},
	"Ratio":             {"", times},
	"Karpenter's price": {"peer-price", number},
	"Our price":         {"price", number},
	"The objects":       {"MiB-objects", mebibytes},
	"Beside them":       {"MiB-beside", mebibytes},
	"Without them":      {"MiB-alone", mebibytes},
}

func mebibytes(amount float64) string { return number(rounded(amount)) + " MiB" }

// fill writes the figures into each table whose last column is "Benchmark". It is an error if a row has no
// result, or if a result has no row or several.
func fill(page, processor string, results map[string]result) (string, error) {
	var headings []string
	var errs []error
	lines, rows := strings.Split(page, "\n"), map[string]int{}
	for i, line := range lines {
		cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "| "), " |"), " | ")
		switch name := strings.Trim(cells[len(cells)-1], "`"); {
		case strings.HasPrefix(line, machineLine):
			lines[i] = fmt.Sprintf("%s%s, %s/%s, with %s.", machineLine, processor, runtime.GOOS, runtime.GOARCH, runtime.Version())
		case !strings.HasPrefix(line, "|"):
			headings = nil
		case name == "Benchmark":
			headings = cells
		case len(cells) == len(headings):
			if !fillRow(cells, headings, results[name]) {
				errs = append(errs, fmt.Errorf("the row %s lacks a result", name))
			}
			lines[i] = "| " + strings.Join(cells, " | ") + " |"
			rows[name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if rows[name] != 1 {
			errs = append(errs, fmt.Errorf("the result %s has %d rows, and must have one", name, rows[name]))
		}
	}
	return strings.Join(lines, "\n"), errors.Join(errs...)
}

func fillRow(cells, headings []string, r result) (complete bool) {
	for i, heading := range headings {
		column, isFigure := columns[heading]
		value := r[column.unit]
		if column.unit == "" {
			value = r.ratio()
		}
		if isFigure && value > 0 {
			cells[i] = column.format(value)
		} else if isFigure {
			cells[i] = "-"
		}
	}
	return !slices.Contains(cells, "-")
}

// Ratios reads the output of the peer benchmarks, and prints how many times as fast kubematch is.
// Where a benchmark ran several times, it takes each side's median.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

var timing = regexp.MustCompile(`^Benchmark(\S+)/(peer|kubematch)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op`)

func main() {
	if err := report(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "ratios:", err)
		os.Exit(1)
	}
}

func report(in io.Reader, out io.Writer) error {
	var works []string
	times := map[[2]string][]float64{}
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		match := timing.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		nanoseconds, err := strconv.ParseFloat(match[3], 64)
		if err != nil {
			return err
		}
		if !slices.Contains(works, match[1]) {
			works = append(works, match[1])
		}
		times[[2]string(match[1:3])] = append(times[[2]string(match[1:3])], nanoseconds)
	}
	if len(works) == 0 {
		return errors.Join(errors.New("the input holds no timing"), lines.Err())
	}
	rows := "work\tpeer\tkubematch\tratio\n"
	for _, work := range works {
		theirs, ours := times[[2]string{work, "peer"}], times[[2]string{work, "kubematch"}]
		ratio := "-"
		if len(theirs) > 0 && len(ours) > 0 {
			ratio = fmt.Sprintf("%.1f×", median(theirs)/median(ours))
		}
		rows += fmt.Sprintf("%s\t%s\t%s\t%s\n", work, duration(theirs), duration(ours), ratio)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, err := io.WriteString(table, rows)
	return errors.Join(lines.Err(), err, table.Flush())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// duration keeps three digits.
func duration(nanoseconds []float64) string {
	if len(nanoseconds) == 0 {
		return "-"
	}
	d, unit := time.Duration(median(nanoseconds)), time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Ratios reads the output of the benchmarks, and passes it on. It then writes their figures into
// performance.md and draws speed.svg, both in the folder that its argument names.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The units in which package race reports its times.
const (
	ourTime  = "cpu-ns/op"
	peerTime = "peer-cpu-ns/op"
)

// result is the figures of one benchmark, by unit.
type result map[string]float64

// ratio is how many times as fast as its peer kubematch is, or 0 if a time is missing.
func (r result) ratio() float64 {
	if r[ourTime] == 0 || r[peerTime] == 0 {
		return 0
	}
	return rounded(r[peerTime] / r[ourTime])
}

func main() {
	if err := run(os.Args[1:], io.TeeReader(os.Stdin, os.Stdout)); err != nil {
		fmt.Fprintln(os.Stderr, "ratios:", err)
		os.Exit(1)
	}
}

// run writes both files even if results are missing, so that no figure of an earlier run stays. It then fails.
func run(args []string, in io.Reader) error {
	if len(args) != 1 {
		return errors.New("usage: ratios FOLDER <RESULTS")
	}
	path := filepath.Join(args[0], "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	output, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	results, processor := parse(string(output))
	if len(results) == 0 {
		return errors.New("the input has no results")
	}
	var chart bytes.Buffer
	filled, mismatch := fill(string(page), processor, results)
	drawn := draw(&chart, results)
	return errors.Join(mismatch, drawn, os.WriteFile(path, []byte(filled), 0o644), os.WriteFile(filepath.Join(args[0], "speed.svg"), chart.Bytes(), 0o644))
}

// parse takes Go's benchmark format, in which a result is a name, a count, and pairs of a value and a unit.
// Of two results with one name, the later counts.
func parse(output string) (results map[string]result, processor string) {
	results = map[string]result{}
	for line := range strings.Lines(output) {
		if name, ok := strings.CutPrefix(line, "cpu: "); ok {
			processor = strings.TrimSpace(name)
		}
		line, isResult := strings.CutPrefix(line, "Benchmark")
		fields, r := strings.Fields(line), result{}
		for i := 2; isResult && i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				r[fields[i+1]], results[fields[0]] = value, r
			}
		}
	}
	return results, processor
}

// rounded keeps two digits of a positive number, as a third would differ from run to run.
func rounded(x float64) float64 {
	unit := math.Pow10(int(math.Floor(math.Log10(x))) - 1)
	return math.Round(x/unit) * unit
}

// number prints up to four digits that count, with commas between the thousands.
func number(x float64) string {
	if x < 1000 {
		return strconv.FormatFloat(x, 'g', 4, 64)
	}
	n := int(math.Round(x))
	return fmt.Sprintf("%s,%03d", number(float64(n/1000)), n%1000)
}

func times(ratio float64) string { return number(ratio) + "×" }

func duration(nanoseconds float64) string {
	amount, units := math.Round(10*rounded(nanoseconds))/10, []string{"ns", "µs", "ms", "s"}
	for amount >= 1000 && len(units) > 1 {
		amount, units = amount/1000, units[1:]
	}
	return number(amount) + " " + units[0]
}

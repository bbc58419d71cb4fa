package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const stalePage = `Measured on an abacus.

| Work | Its time | Our time | Ratio | Benchmark |
|---|---|---|---|---|
| Ask | 1 s | 1 s | 1× | Check/plain |
| Change | 1 s | 1 s | 1× | Set |

| Other | Ratio |
|---|---|
| table | kept |
`

const (
	checkResult = "BenchmarkCheck/plain \t 25\t 1520.2 cpu-ns/op\t 3000400 peer-cpu-ns/op\n"
	setResult   = "BenchmarkSet \t 25\t 998 cpu-ns/op\t 301 peer-cpu-ns/op\n"
)

func runOn(t *testing.T, results string) (page, chart string, failure error) {
	t.Helper()
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "performance.md"), []byte(stalePage), 0o600))
	failure = run([]string{folder}, strings.NewReader(results))
	written, err := os.ReadFile(filepath.Join(folder, "performance.md"))
	require.NoError(t, err)
	drawn, _ := os.ReadFile(filepath.Join(folder, "speed.svg"))
	return string(written), string(drawn), failure
}

func TestThePageGetsEachFigureAndKeepsItsText(t *testing.T) {
	page, _, err := runOn(t, "cpu: Z80  \nBenchmarkCheck\n"+checkResult+setResult+"PASS\n")
	require.NoError(t, err)
	require.Equal(t, strings.NewReplacer(
		"an abacus", fmt.Sprintf("Z80, %s/%s, with %s", runtime.GOOS, runtime.GOARCH, runtime.Version()),
		"Ask | 1 s | 1 s | 1×", "Ask | 3 ms | 1.5 µs | 2,000×",
		"Change | 1 s | 1 s | 1×", "Change | 300 ns | 1 µs | 0.3×",
	).Replace(stalePage), page)
}

func TestRowsAndResultsMustPairUp(t *testing.T) {
	page, _, err := runOn(t, checkResult+"BenchmarkSet --- FAIL: BenchmarkSet\nBenchmarkNew 1 5 cpu-ns/op\n")
	require.EqualError(t, err, "the row Set lacks a result\nthe result New has 0 rows, and must have one")
	require.Contains(t, page, "| Change | - | - | - | Set |")

	page, _, err = runOn(t, "FAIL\n")
	require.EqualError(t, err, "the input has no results")
	require.Equal(t, stalePage, page)
}

func TestABarGoesRightForAGainAndLeftForALoss(t *testing.T) {
	_, chart, _ := runOn(t, fmt.Sprintf("Benchmark%s 1 100 cpu-ns/op 10000 peer-cpu-ns/op\nBenchmark%s 1 100 cpu-ns/op 10 peer-cpu-ns/op\n", charted[0][0], charted[2][0]))
	type rect struct {
		X     int `xml:"x,attr"`
		Width int `xml:"width,attr"`
	}
	var drawn struct {
		Bars   []rect   `xml:"g>g>rect"`
		Ratios []string `xml:"g>g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart), &drawn))
	require.Equal(t, []rect{{origin, 2 * perDecade}, {origin - perDecade, perDecade}}, drawn.Bars)
	require.Equal(t, []string{"100×", "0.1×"}, drawn.Ratios)
}

func TestEachBarHasARowInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/performance.md")
	require.NoError(t, err)
	for _, c := range charted {
		require.Contains(t, string(page), "| `"+c[0]+"` |\n")
	}
}

package main

import (
	_ "embed" // for the template
	"io"
	"math"
	"text/template"
)

// charted has the chart's rows, in order: the benchmark, the work, and the peer. All are ordinary cases.
var charted = [][3]string{
	{"Scheduler/Best+Bind", "Place a pod on 5,000 nodes", "kube-scheduler"},
	{"Cluster/Best+Bind", "Place a pod on 5,000 nodes", "a careful loop"},
	{"Scheduler/Preempt", "Choose victims to preempt", "kube-scheduler"},
	{"Cluster/Check/plain", "Count the nodes that take a pod", "a careful loop"},
	{"Cluster/Feasible", "List those nodes", "a careful loop"},
	{"KarpenterPack/workloads", "Choose machines for 1,000 pods", "Karpenter"},
	{"Explain/json", "Explain a dump of a cluster", "only decoding it"},
	{"Catalog/Filter", "Filter 1,400 instance types", "a careful loop"},
	{"Labels/Index/keys", "Select among 100,000 pods", "client-go Indexer"},
	{"Labels/ReverseIndex", "Find the Services of a pod", "a namespace scan"},
	{"Selector/Parse", "Parse a selector", "apimachinery"},
	{"Selector/Matches", "Match one selector", "apimachinery"},
	{"Totals/PodRequests", "Sum a pod's requests", "component-helpers"},
	{"Labels/Index/Delete+Set", "Replace a pod in an Index", "client-go Indexer"},
	{"Labels/Join/pod-replaced", "Replace a pod in a Join", "a namespace scan"},
	{"Cluster/DeletePod+SetPod", "Replace a pod in a Cluster", "a careful loop"},
	{"SmallCluster/build+Check", "Build a Cluster for one question", "a careful loop"},
}

//go:embed chart.svg.tmpl
var chartTemplate string

// The layout, in pixels. Bars start at the ratio 1, on a logarithmic scale.
const (
	top       = 70
	rowHeight = 24
	origin    = 490
	perDecade = 80
)

type bar struct {
	Work, Peer, Ratio string
	Y, X, Width, End  int
	Slower            bool
}

func position(ratio float64) int { return origin + int(math.Round(perDecade*math.Log10(ratio))) }

// draw leaves out a row that has no result.
func draw(out io.Writer, results map[string]result) error {
	var bars []bar
	for _, c := range charted {
		ratio := results[c[0]].ratio()
		if ratio == 0 {
			continue
		}
		left, right := min(origin, position(ratio)), max(origin, position(ratio))
		bars = append(bars, bar{Work: c[1], Peer: c[2], Ratio: times(ratio), Y: top + len(bars)*rowHeight, X: left, Width: right - left, End: right, Slower: ratio < 1})
	}
	ticks := map[int]string{}
	for _, ratio := range []float64{0.1, 1, 10, 100, 1000} {
		ticks[position(ratio)] = times(ratio)
	}
	bottom := top + len(bars)*rowHeight
	return template.Must(template.New("chart").Parse(chartTemplate)).Execute(out, struct {
		Bars                   []bar
		Ticks                  map[int]string
		Origin, Bottom, Height int
	}{bars, ticks, origin, bottom, bottom + 24})
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	encoding "golang.org/x/text/encoding/unicode"

	"github.com/kubematch/kubematch/examples/explain/internal/render"
	"github.com/kubematch/kubematch/examples/explain/internal/report"
)

func TestExitCodes(t *testing.T) {
	runs, stuck := join(node("a", "1"), pod("p", podSpec("1"))), join(node("a", "1"), pod("p", podSpec("2")))
	astray := strings.Replace(workload("Deployment", "web", 1, podSpec("1")), "matchLabels: {app: web}", "matchLabels: {app: wed}", 1)
	for _, c := range []struct {
		args, stdin string
		code        int
		says        string
	}{
		{"", "", 0, "Namespace buying"},
		{"-strict -sample", "", 1, "Namespace buying"},
		{"-strict", "", 2, "there is no input"},
		{"-drain node-a", "", 2, "there is no input"},
		{"-version", "", 0, "for Kubernetes 1.32 to "},
		{"-version -strict absent.yaml", "", 0, "explain "},
		{"-strict -", join(runs, manifestOf("example.com/v1", "Widget", "w", "")), 3, "Unknown: "},
		{"-h", "", 0, "-catalog file"},
		{"- -strict", runs, 0, "Pod p  fits"},
		{"-", stuck, 0, "Pod p  pending"},
		{"-strict -", stuck, 1, "Pod p  pending"},
		{"-strict -", join(node("a", "1"), astray), 1, "Deployment web  refused"},
		{"-strict -", "", 1, "holds no objects"},
		{"-strict -", node("a", "1"), 1, "Fail: there is no workload to check"},
		{"-strict -", join(runs, manifestOf("v1", "Limitrange", "r", "")), 1, "did you mean v1 LimitRange?"},
		{"-strict -", join(runs, manifestOf("v1", "LimitRange", "r, namespace: Shop", "")), 1, `Invalid value: "Shop"`},
		{"-strict - -drain a", join(node("a", "1"), node("b", "1")), 0, "Draining a  finishes"},
		{"-sample -drain node-c", "", 2, `-drain: there is no node "node-c"; did you mean node-a?`},
		{"-sample -lose disk=tape", "", 2, "-lose: no node matches disk=tape"},
		{"-sample -lose disk=(", "", 2, "-lose: "},
		{"-kubernetes 1.20", "", 2, "1.32"},
		{"-kubernetes 1.36,NoSuchGate=true", "", 2, "NoSuchGate"},
		{"-scheduler-config sample/cluster.yaml", "", 2, "sample/cluster.yaml: "},
		{"-surge 2", "", 2, "-surge needs -upgrade"},
		{"-sample -upgrade node-a -surge -1", "", 2, "must not be negative"},
		{"-sample -only taints/absent", "", 2, "-only taints/absent: there is no such workload"},
		{"-only shop", "", 2, "there is no input"},
		{"-list-only -sample", "", 2, "-list-only needs -cluster"},
		{"-cluster -sample", "", 2, "cannot both be given"},
		{"-context prod", "", 2, "-context needs -cluster"},
		{"-", workload("Deployment", "web", 1, "{}"), 0, "Required value  [spec.template.spec.containers]"},
		{"-n team -", stuck, 0, "Namespace team"},
		{"-", "", 0, "holds no objects"},
		{"-", join(runs, "kind: ["), 2, "document 3: invalid YAML"},
		{"absent.yaml", "", 2, "absent.yaml"},
		{"-catalog main.go", "", 2, "main.go: "},
		{"-catalog - -", "", 2, "only once"},
		{"-o yaml", "", 2, "text or json"},
		{"-n Team", "", 2, "-namespace"},
		{"-verbose", "", 2, "see -h"},
	} {
		stdout, stderr, code := command(c.stdin, strings.Fields(c.args)...)
		assert.Equal(t, c.code, code, "%s: %s", c.args, c.says)
		if c.code == exitBadInput {
			stdout, stderr = stderr, stdout
		}
		assert.Contains(t, stdout, c.says, c.args)
		assert.Empty(t, stderr, c.args)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestAFailedWriteIsReported(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var stderr strings.Builder
		assert.Equal(t, exitBadInput, run([]string{"-o", format}, nil, fullDisk{}, &stderr))
		assert.Equal(t, "explain: the disk is full\n", stderr.String())
	}
}

func TestLayoutDoesNotChangeTheAnswer(t *testing.T) {
	want, _, _ := command("", "-catalog", "sample", "-o", "json", "sample")
	documents := asJSON(t, sampleText(t))
	slices.Reverse(documents)
	// The one order that counts is that of a dumped object and its manifest.
	dump := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, `"kind":"List"`) })
	documents[0], documents[dump] = documents[dump], documents[0]
	fromPowerShell, err := encoding.UTF16(encoding.LittleEndian, encoding.UseBOM).NewEncoder().String(strings.ReplaceAll(sampleText(t), "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"PowerShell":        fromPowerShell,
		"concatenated JSON": strings.Join(documents, ""),
		"List":              `{"kind": "List", "items": [` + strings.Join(documents, ",") + "]}",
	} {
		got, _, _ := command(text, "-catalog", "sample", "-o", "json", "-")
		assert.Equal(t, want, got, name)
	}
	got, _, _ := command("", "-o", "json")
	assert.Equal(t, want, strings.Replace(got, `    "sample": true,`+"\n", "", 1), "built in")
}

func TestRealManifests(t *testing.T) {
	const data = "../../../shared/data"
	if _, err := os.Stat(data); err != nil {
		t.Skip("needs the real manifests and catalog in " + data)
	}
	a := ask(t, "", "-catalog", data+"/ec2-catalog.json", data+"/manifests")
	assert.Len(t, a.Workloads, 21)
	for _, e := range a.Workloads {
		if e.Name == "arm64" || e.Name == "gpu-nvidia" {
			assert.Equal(t, refused, e.Verdict, e.Name)
			assert.Contains(t, e.Admission.Reasons[0].Field, "securityContext.allowPrivilegedEscalation", "a field that is misspelt")
		} else {
			assert.Equal(t, provisions, e.Verdict, e.Name)
		}
	}
	assert.Equal(t, 25, a.Bill.OnNewNodes)
}

func isUnsafe(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const hostile = `"a\e[2J\x9b\r\n\u202e"`
	for _, manifests := range []string{
		pod(hostile, podSpec("1", hostile+": 1")),
		join(node(hostile, "1"), pod("p", podSpec("1")), "kind: "+hostile),
		pod("p", podSpec("1", "nodeSelector: {"+hostile+": 1}")),
	} {
		for _, format := range []string{"text", "json"} {
			stdout, stderr, _ := command(manifests, "-o", format, "-")
			assert.Contains(t, stdout+stderr, `\u001b[2J\u009b`)
			assert.False(t, strings.ContainsFunc(stdout+stderr, isUnsafe), stdout+stderr)
		}
	}
}

func TestColourAddsOnlyColour(t *testing.T) {
	r, err := explain(t.Context(), options{Question: report.Question{Now: time.Now(), Sample: true}}, nil, newProgress(io.Discard, time.Now))
	require.NoError(t, err)
	var coloured strings.Builder
	require.NoError(t, render.Text(&coloured, r, true, true))
	assert.Contains(t, coloured.String(), "\x1b[1;31m  refused\x1b[0m")
	piped, _, _ := command("")
	assert.Equal(t, piped, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured.String(), ""))
}

func TestProgressSpeaksOnlyDuringLongRuns(t *testing.T) {
	for step, want := range map[time.Duration]string{time.Microsecond: "^$", time.Second: "^explain: read 2 objects\nexplain: read 4 objects\n"} {
		var now time.Time
		var stderr strings.Builder
		_, err := explain(t.Context(), options{Question: report.Question{Sample: true}}, nil, newProgress(&stderr, func() time.Time { now = now.Add(step); return now }))
		require.NoError(t, err)
		assert.Regexp(t, want, stderr.String())
	}
}

func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	aliases := "a0: &a0 " + strings.Repeat("x", 1000) + "\n"
	for i := 1; i < 30; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for want, manifests := range map[string]string{
		"at most 200000 replicas":   workload("Deployment", "d", 1<<31-1, podSpec("1")),
		"the aliases of a document": aliases,
		"at most 8 MiB":             "a: " + strings.Repeat("x", 9<<20),
		"nested at most 200 deep":   "kind: Pod\na: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
		"the exponent of quantity":  pod("p", podSpec("1e999999999")),
		"limits[cpu]":               manifestOf("karpenter.sh/v1", "NodePool", "p", `spec: {limits: {cpu: "1e-999999999"}}`),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, stderr, code := command(manifests, "-")
		runtime.ReadMemStats(&after)
		assert.Equal(t, exitBadInput, code, want)
		assert.Contains(t, stderr, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20), want)
	}
}

// FuzzExplain checks that any input gets either an answer or a refusal, and that both are safe to print.
func FuzzExplain(f *testing.F) {
	cluster, err := sample.ReadFile("sample/cluster.yaml")
	require.NoError(f, err)
	for document := range strings.SplitSeq(sampleText(f), separator) {
		f.Add(document)
	}
	f.Add(workload("DaemonSet", "d", 0, podSpec("3")))
	f.Add(storedPod("p", "d", "DaemonSet", "d", podSpec("9")))
	f.Fuzz(func(t *testing.T, manifests string) {
		manifests = join(string(cluster), workload("Deployment", "probe", 2, podSpec("5")), manifests)
		text, stderr, code := command(manifests, "-")
		assert.False(t, strings.ContainsFunc(text+stderr, isUnsafe))
		if code != 0 {
			assert.Equal(t, exitBadInput, code)
			assert.Empty(t, text)
			assert.NotEmpty(t, stderr)
			return
		}
		stdout, _, _ := command(manifests, "-o", "json", "-")
		assert.True(t, json.Valid([]byte(stdout)))
	})
}

package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	podHead  = "apiVersion: v1\nkind: Pod\n"
	podA     = podHead + "metadata:\n  name: a\nspec:\n  nodeSelector: {disk: ssd}\n"
	podB     = podHead + "metadata:\n  name: b\n"
	bodyA    = `"metadata":{"name":"a"},"spec":{"nodeSelector":{"disk":"ssd"}}}`
	bodyB    = `"metadata":{"name":"b"}}`
	jsonHead = `{"apiVersion":"v1","kind":"Pod",`
	jsonA    = jsonHead + bodyA
	jsonB    = jsonHead + bodyB
)

func read(text string) (Set, error) {
	var l Loader
	err := l.Read("f", asUTF8(strings.NewReader(text)))
	return l.Set(), err
}

func mustRead(t *testing.T, text string) Set {
	t.Helper()
	set, err := read(text)
	require.NoError(t, err)
	return set
}

func asItem(indent, document string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  "+indent) + "\n"
}

func TestLayoutsGiveTheSameObjects(t *testing.T) {
	plain := podA + "---\n" + podB
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":             plain,
		"reversed":          podB + "---\n" + podA,
		"helm":              "---\n# Source: x\n---\n\n--- # a\n" + podA + "---\n---\n" + podB + "---\n# end",
		"CRLF":              strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(plain, "\n", "\r"),
		"CR and a comment":  strings.ReplaceAll("# x\n"+plain, "\n", "\r"),
		"BOM":               "\ufeff" + plain,
		"joined BOMs":       "\ufeff" + podA + "\ufeff---\n" + podB,
		"UTF-16":            utf16,
		"Latin-1 comment":   "# caf\xe9\n" + plain,
		"end markers":       "%YAML 1.1\n---\n" + podA + "...\n" + podB + "...\n",
		"on the marker":     "--- " + jsonA + "\n--- " + jsonB,
		"flow style":        "{apiVersion: v1, kind: List, items: [" + jsonA + ", " + jsonB + "]}",
		"List":              "apiVersion: v1\nitems:\n" + asItem("", podA) + asItem("", podB) + "kind: List\n",
		"indented List":     "kind: List\nitems:\n" + asItem("  ", podA) + asItem("  ", podB),
		"YAML typed list":   "items:\n- {" + bodyA + "\n- {" + bodyB + "\nkind: PodList\napiVersion: v1",
		"YAML array":        asItem("", podA) + asItem("", podB),
		"shared anchors":    "kind: List\nitems:\n- &b " + jsonB + "\n- {<<: *b, " + bodyA,
		"concatenated JSON": jsonA + jsonB,
		"JSON lines":        jsonA + "\n" + jsonB + "\n",
		"JSON and markers":  jsonA + "\n---\n" + podB,
		"JSON array":        "[" + jsonA + "," + jsonB + "]",
		"JSON List":         `{"items":[` + jsonA + "," + jsonB + `],"kind":"List"}`,
		"JSON typed list":   `{"items":[{` + bodyA + ",{" + bodyB + `],"kind":"PodList","apiVersion":"v1"}`,
		"list in a list":    `{"kind":"List","items":[{"kind":"List","items":[` + jsonA + "]}," + jsonB + `]}`,
		"empty lists":       `{"kind":"List","items":null}` + "\n---\nkind: List\nitems: []\n---\n" + plain,
	} {
		t.Run(name, func(t *testing.T) {
			var l Loader
			require.NoError(t, l.ReadPaths([]string{"-"}, iotest.OneByteReader(strings.NewReader(text))))
			set := l.Set()
			pods := All[*corev1.Pod](set)
			require.Len(t, pods, 2)
			assert.Equal(t, metav1.ObjectMeta{Namespace: "default", Name: "a"}, pods[0].ObjectMeta)
			assert.Equal(t, map[string]string{"disk": "ssd"}, pods[0].Spec.NodeSelector)
			assert.Equal(t, "b", pods[1].Name)
			assert.Empty(t, set.Warnings)
			assert.Empty(t, set.Skipped)
		})
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	cpu := func(amount string) string {
		return podB + "spec: {containers: [{resources: {requests: {cpu: " + amount + "}}}]}"
	}
	for _, c := range []struct{ text, want string }{
		{podB + "---\n" + podB + "  labels: {v: 1.10}", "f:6: document 2: Pod: metadata.labels[v]: must be text, but reads as the number 1.1; quote it"},
		{podB + "spec: {nodeSelector: {gpu: yes}}", "spec.nodeSelector[gpu]: must be text, but reads as the boolean true; quote it"},
		{podB + "spec: {tolerations: {key: a}}", "spec.tolerations: must be a list, but is a mapping"},
		{podB + `spec: {priority: "3"}`, `spec.priority: must be a whole number that fits an int32, but is the text "3"`},
		{podB + "spec: {hostNetwork: 1}", "must be true or false"},
		{cpu("2 cores"), `spec.containers[0].resources.requests[cpu]: "2 cores" is not a quantity`},
		{cpu("1e999999999"), "the exponent of quantity"},
		{cpu(`"1e-999999999"`), "the exponent of quantity"},
		{cpu(`"` + strings.Repeat("9", 1<<20) + `Ki"`), "at most 128 characters"},
		{jsonHead + `"spec":{"overhead":{"cpu":1e-999999999,"cpu":1}}}`, "the exponent of quantity"},
		{cpu(".inf"), "put it in quotes"},
		{podB + "---\n" + podB + " x: [", "document 2: invalid YAML"},
		{podB + "\tlabels: {}", "not tabs"},
		{podHead + "metadata:\n  name: {{ .Name }}", "render it first"},
		{"```yaml\n" + podB + "```", "remove the lines that open with"},
		{"{\n// note\n" + jsonB[1:], "f:2: document 1: invalid JSON: invalid character '/'"},
		{podHead + "metadata:\u00a0\n  name: a", "non-breaking spaces"},
		{podA + podB, "f:8: document 1: kind is given twice"},
		{"name: x", "f:1: document 1: this is not a Kubernetes object: it has no kind"},
		{"No resources found", `but the text "No resources found"`},
		{"kind: Pod", "has no apiVersion"},
		{podHead, "metadata.name is missing"},
		{"kind: List\nItems: []", "the List has no items"},
		{"kind: List\nitems: {a: b}", "items: must be a list"},
		{"kind: List\nitems:\n" + asItem("", podB) + "- metadata: {}", "f:7: document 1, item 2: this is not a Kubernetes object"},
		{"{\"kind\":\"List\",\"items\":[\n" + jsonA + ",\n3]}", "f:3: document 1, item 2: must be a mapping"},
		{jsonA + "\n{\"spec\":{\n\n\"a\" 1}}", "f:4: document 2: invalid JSON"},
		{jsonA + jsonB[:40], "document 2: the JSON ends early"},
		{jsonA + "}", "document 2: invalid YAML"},
		{"k\x00i\x00", "UTF-16 without a byte order mark"},
		{"a: &a [*a]", "nested at most 200 deep"},
		{"a: &a {<<: *a}", "nested at most 200 deep"},
		{strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "lists may be nested"},
	} {
		_, err := read(c.text)
		assert.ErrorContains(t, err, c.want, "%.200s", c.text)
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]Warning{
		podB + "spec: {nodeselector: {a: b}}":     {"f:1: document 1", `Pod b: unknown field "spec.nodeselector"`},
		podB + "  name: c":                        {"f:5: document 1", `"name" is given twice, and only the last counts`},
		podB + "  labels: {on: a}":                {"f:5: document 1", "YAML reads the key on as true; put it in quotes"},
		podB + "---\n" + podB:                     {"f:6: document 2", "Pod b replaces the one at f:1: document 1"},
		"apiVersion: apps/v1\nkind: deployment":   {"f:1: document 1", "the kind deployment is unknown and was skipped; did you mean Deployment?"},
		"apiVersion: apps/v1\nkind: Deploymnet":   {"f:1: document 1", "the kind Deploymnet is unknown and was skipped; did you mean Deployment?"},
		"kind: \uff30\uff4f\uff44":                {"f:1: document 1", `no kind can be named "\uff30\uff4f\uff44", so the object was skipped`},
		"# nothing":                               {"f", "holds no objects"},
		strings.Replace(podB, "v1", "apps/v1", 1): {"f:1: document 1", "Pod b: apiVersion apps/v1 is not served, and was read as v1"},
	} {
		assert.Equal(t, []Warning{want}, mustRead(t, text).Warnings, text)
	}
}

func TestUnrelatedKindsAreCounted(t *testing.T) {
	set := mustRead(t, "kind: Service\nspec: {x: 1}\n---\nkind: Service\n---\napiVersion: longhorn.io/v1beta2\nkind: Node")
	assert.Equal(t, map[string]int{"Service": 2, "Node.longhorn.io": 1}, set.Skipped)
	assert.Empty(t, set.Objects)
}

func TestGeneratedNamesStayApart(t *testing.T) {
	pod := podHead + "metadata: {generateName: run-}\n---\n"
	set := mustRead(t, pod+pod)
	require.Len(t, set.Objects, 2)
	assert.Equal(t, "run-2", set.Objects[1].GetName())
}

func TestLongListsAreReadInBatches(t *testing.T) {
	const items, linesPerItem = 2500, 6
	padding := strings.Repeat("x", 2*batchSize/items)
	for _, indent := range []string{"", "  "} {
		var list strings.Builder
		for i := range items {
			list.WriteString(asItem(indent, fmt.Sprintf("metadata:\n  name: p%d\n  annotations:\n    note: |\n      - %s\n# comment", i, padding)))
		}
		set := mustRead(t, "apiVersion: v1\nitems:\n"+list.String()+indent+"- {metadata: {name: z}, x: 1}\nkind: PodList\n")
		assert.Len(t, set.Objects, items+1)
		where := fmt.Sprintf("f:%d: document 1, item %d", items*linesPerItem+3, items+1)
		assert.Equal(t, []Warning{{where, `Pod z: unknown field "x"`}}, set.Warnings)
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(1, len(p)/len(e)))), nil
}

func TestOversizedInputIsRefusedEarly(t *testing.T) {
	bomb := "a0: &a0 " + strings.Repeat("x", 100) + "\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for name, r := range map[string]io.Reader{
		"one line":   endless("x"),
		"many lines": endless("some: text\n"),
		"JSON":       io.MultiReader(strings.NewReader(`{"a":"`), endless("x")),
		"aliases":    strings.NewReader(bomb),
	} {
		require.ErrorIs(t, new(Loader).Read("f", r), errObjectSize, name)
	}
	assert.ErrorIs(t, (&Loader{count: maxObjects}).Read("f", strings.NewReader(podA)), errObjects)
}

func TestReadPaths(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.YAML": podA, "sub/b.json": jsonB, "README.md": "# x", ".git/c.yaml": "x", "none/x.txt": ""} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	l := Loader{Namespace: "team"}
	require.NoError(t, l.ReadPaths([]string{dir, "-"}, strings.NewReader(podB+"  namespace: other")))
	var names []string
	for _, object := range l.Set().Objects {
		names = append(names, object.GetNamespace()+"/"+object.GetName())
	}
	assert.Equal(t, []string{"other/b", "team/a", "team/b"}, names)
	require.ErrorContains(t, l.ReadPaths([]string{filepath.Join(dir, "none")}, nil), "holds no .yaml")
	require.ErrorIs(t, l.ReadPaths([]string{filepath.Join(dir, "absent")}, nil), os.ErrNotExist)
}

func TestReplicas(t *testing.T) {
	for text, want := range map[string]int{
		"apps/v1\nkind: Deployment":                                                             1,
		"apps/v1\nkind: StatefulSet\nspec: {replicas: 0}":                                       0,
		"batch/v1\nkind: Job\nspec: {parallelism: 5, completions: 9}\nstatus: {succeeded: 7}":   2,
		"batch/v1\nkind: Job\nstatus: {conditions: [{type: Complete, status: 'True'}]}":         0,
		"batch/v1\nkind: CronJob\nspec: {jobTemplate: {spec: {parallelism: 3}}}":                3,
		"batch/v1\nkind: CronJob\nspec: {suspend: true, jobTemplate: {spec: {parallelism: 3}}}": 0,
		"v1\nkind: ReplicationController\nspec: {replicas: 4}":                                  4,
	} {
		assert.Equal(t, want, mustRead(t, "metadata: {name: a}\napiVersion: "+text).Workloads()[0].Replicas, text)
	}
}

func TestScalarsReadAsInKubectl(t *testing.T) {
	for _, value := range []string{
		"yes", "Off", "n", "'yes'", "!!str on", "0755", "0x1F", "0o17", "1_000", "1e3", "1.0", "+5", ".5", "08", "1:30",
		"~", "2024-01-02", "2024-01-02T03:04:05Z", "123456789012345678901234567890", "|\n  a\n  b", "!!binary aGk=",
		"{a: 1, <<: {a: 2, b: 3}}", "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}", "{1: a, y: b}",
	} {
		want, err := yaml.YAMLToJSON([]byte("value: " + value + "\n"))
		require.NoError(t, err)
		c := yamlCutter{file: &file{loader: &Loader{}}, piece: []byte("value: " + value + "\n")}
		require.NoError(t, c.parse(true))
		assert.JSONEq(t, string(want), "{"+string(c.open.members)+"}", value)
	}
}

// FuzzRead checks that whatever is read can be written as JSON and read again unchanged.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{podA + "---\n" + podB, jsonA + jsonB, "[" + jsonA + "]", "kind: List\nitems:\n- &b " + jsonB + "\n- {<<: *b}"} {
		f.Add(seed)
	}
	encode := func(t *testing.T, set Set) []byte {
		t.Helper()
		var text bytes.Buffer
		for _, pod := range All[*corev1.Pod](set) {
			pod.APIVersion, pod.Kind = "v1", "Pod"
			require.NoError(t, json.NewEncoder(&text).Encode(pod))
		}
		return text.Bytes()
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := read(text)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f:"), err)
			return
		}
		first := encode(t, set)
		assert.Equal(t, string(first), string(encode(t, mustRead(t, string(first)))))
	})
}

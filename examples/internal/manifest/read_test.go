package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/internal/api/newer"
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
		{jsonHead + `"x":1,"metadata":{"uid":"u"},"spec":{"overhead":{"cpu":"1e-999999999"}}}`, "spec.overhead[cpu]: the exponent of quantity"},
		{podB + "  uid: b\nspec: {priority: high}", "f:1: document 1: Pod: spec.priority: must be a whole number"},
		{"apiVersion: v1\nkind: ConfigMap\ndata: {port: 80}", "ConfigMap: data[port]: must be text"},
		{"apiVersion: x.io/v1\nkind: X\nmetadata: {name: 1}", "X: metadata.name: must be text"},
		{"kind: [a]", "kind and apiVersion must be text"},
		{schedulerConfig + "---\n" + schedulerConfig, "there is another at f:1"},
		{jsonA + "\n" + logStart + "a ====\nline\n" + jsonB, "the dump ends early"},
		{jsonA + "\n" + logOf("a", "one\n") + "{\"a\" 1}", "f:5: document 2: invalid JSON"},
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
		{"kind: List\nitems:\n" + asItem("", podB) + "- metadata: {}", "f:7: document 1, item 2: the object has no kind"},
		{"{\"kind\":\"List\",\"items\":[\n" + jsonA + ",\n3]}", "f:3: document 1, item 2: this is not a Kubernetes object, but the number 3"},
		{jsonA + "\n{\"spec\":{\n\n\"a\" 1}}", "f:4: document 2: invalid JSON"},
		{jsonA + jsonB[:40], "document 2: the JSON ends early"},
		{jsonA + "}", "document 2: invalid YAML"},
		{"k\x00i\x00", "UTF-16 without a byte order mark"},
		{"a: &a [*a]", "contains itself"},
		{"a: &a {<<: *a}", "contains itself"},
		{"  " + strings.ReplaceAll(podB, "\n", "\n  ") + "\nspec: {}", "invalid YAML"},
		{"[" + jsonA + ",]", "item 2: invalid JSON"},
		{"[" + jsonA + "}", "item 1: invalid JSON"},
		{`{"items":[` + jsonA, "the JSON ends early"},
		{"apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nspec: {limits: {cpu: '1e-999999999'}}", "spec.limits.cpu: the exponent of quantity"},
		{strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "lists may be nested"},
	} {
		_, err := read(c.text)
		assert.ErrorContains(t, err, c.want, "%.200s", c.text)
	}
}

func TestWarnings(t *testing.T) {
	const first = "f:1: document 1"
	for text, want := range map[string]Warning{
		"apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: p}\nspec: {limit: {}}": {first, `NodePool p: unknown field "spec.limit"`, true},
		"apiVersion: resource.k8s.io/v1beta1\nkind: DeviceClass\nmetadata: {name: c, uid: c}": {first, "DeviceClass v1beta1 is read as v1, whose fields may differ", false},
		jsonHead + `"metadata":{"uid":"a","name":"a","name":"b"}}`:                            {first, `duplicate field "metadata.name"; only the last counts`, false},

		podB + "  name: c":                  {"f:5: document 1", `"name" is given twice, and only the last counts`, false},
		podB + "  labels: {on: a}":          {first, "YAML reads a key as true; if it is text such as on or no, put it in quotes", false},
		podB + "---\n" + podB:               {"f:6: document 2", "Pod b replaces the one at f:1: document 1", false},
		"apiVersion: apps/v1\nkind: Deploy": {first, `apps/v1 has no kind "Deploy", so the object was skipped`, true},
		"apiVersion: v1\nkind: Secret":      {first, "Secret: metadata.name is missing", true},
		"# nothing":                         {"f", "holds no objects", true},

		// The pods of a later version's dump all have the field.
		podB + "  uid: b\nlater: 1\n---\n" + podHead + "later: 1\nmetadata: {name: a, uid: a}": {first, `Pod b: unknown field "later"`, false},
	} {
		assert.Equal(t, []Warning{want}, mustRead(t, text).Warnings, text)
	}
}

func TestAWrittenObjectIsPassedOnWhole(t *testing.T) {
	for _, text := range []string{
		podB + "  namespace: Shop\nspec: {nodeselector: {a: b}, affinity: null, priority: 3}",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: b, namespace: Shop}\nstringData: {key: a}",
		"apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: b, namespace: Shop}\nspec: {backend: {}}",
		"apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: b, namespace: Shop}",
		"apiVersion: longhorn.io/v1beta2\nkind: Node\nmetadata: {name: b, namespace: Shop}\nspec: {limits: {size: 1e3x}}",
	} {
		want := &unstructured.Unstructured{}
		require.NoError(t, utilyaml.Unmarshal([]byte(text), &want.Object))
		set := mustRead(t, "# one\n"+text)
		assert.Equal(t, []runtime.Object{want}, set.Objects)
		assert.Equal(t, map[string]string{want.GetKind() + "/Shop/b": "f:2: document 1"}, set.Places)
		assert.Empty(t, set.Warnings)
		assert.Empty(t, All[*corev1.Node](set))
	}
}

func TestAnEditedDumpIsNotMisread(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1, kind: NODE, metadata: {":                 `v1 has no kind "NODE", so the object was skipped; did you mean v1 Node?`,
		"apiVersion: apps/v1, kind: Pod, metadata: {":             "did you mean v1 Pod?",
		"apiVersion: karpenter.sh/v1, kind: NodePol, metadata: {": "did you mean karpenter.sh/v1 NodePool?",
		"apiVersion: apps/v1, kind: Deploy, metadata: {":          `apps/v1 has no kind "Deploy"`,
		"apiVersion: x.io/v1, kind: \uff30, metadata: {":          `x.io/v1 has no kind "\uff30"`,
		"apiVersion: v1, kind: Pod, metadata: {namespace: Shop,":  `no namespace can be named "Shop"`,
	} {
		warnings := mustRead(t, "{"+text+" name: a, uid: a}}\n---\n{"+text+" name: b, uid: b}}").Warnings
		require.Len(t, warnings, 1, text)
		assert.Contains(t, warnings[0].Message, want)
	}
	assert.Empty(t, mustRead(t, "{apiVersion: longhorn.io/v1, kind: Node, metadata: {name: a, uid: a}}").Warnings)
}

func TestAConfigurationWithoutANameIsCounted(t *testing.T) {
	assert.Equal(t, map[string]int{"Cluster": 1}, mustRead(t, "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster").Skipped)
}

func TestASecretsDataIsNeitherKeptNorShown(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\n"
	set := mustRead(t, head+"metadata: {name: s, uid: s, annotations: {last-applied: aGk=}}\ndata: {key: aGk=}")
	assert.Equal(t, []runtime.Object{&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "s", "namespace": "default", "uid": "s"},
	}}}, set.Objects)
	for _, body := range []string{"stringData: {pin: 4711}", "data: pin4711"} {
		_, err := read(head + body)
		require.ErrorIs(t, err, errSecretValue)
		assert.NotContains(t, err.Error(), "4711")
	}
}

func TestOnlyANamespacedKindGetsANamespace(t *testing.T) {
	set := mustRead(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: chart}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: b}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: c, uid: c}}
---
{apiVersion: x.io/v1, kind: Stored, metadata: {name: d, uid: d}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: e, uid: e}}
---
{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: f, uid: f}}
---
{apiVersion: x.io/v1, kind: Written, metadata: {name: g}}`)
	var names []string
	for _, o := range set.Objects {
		names = append(names, o.(metav1.Object).GetNamespace()+"/"+o.(metav1.Object).GetName())
	}
	assert.Equal(t, []string{"/a", "/b", "/c", "/d", "default/e", "default/f", "default/g"}, names)
	assert.Equal(t, "[ClusterRole.rbac.authorization.k8s.io Namespace Stored.x.io]", fmt.Sprint(set.ClusterWide))
}

const schedulerConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nparallelism: 2\n"

func TestASchedulerConfigurationIsSetApart(t *testing.T) {
	set := mustRead(t, podB+"---\n"+schedulerConfig)
	assert.Len(t, set.Objects, 1)
	assert.YAMLEq(t, schedulerConfig, string(set.SchedulerConfig))
	assert.Equal(t, "f:6: document 2", set.SchedulerConfigAt)
}

func logOf(container, lines string) string {
	rest := container + " of pod kube-system/a ====\n"
	return logStart + rest + lines + logEnd + rest
}

func TestTheLogsOfAClusterInfoDumpArePassedOver(t *testing.T) {
	logs := logOf("a", jsonHead+`"metadata":{"name":"logged"}}`+"\n\x00---\n"+logOf("other", "")) + logOf("b", "") + logOf("c", "no line break")
	long := logOf("d", strings.Repeat("x", 128<<10-10)) + logOf("e", strings.Repeat("x", 200<<10)+"\n")
	for _, text := range []string{
		jsonA + "\n" + logs + jsonB + "\n" + long,
		podA + "# " + logStart + "\n" + logs + "---\n" + podB,
		strings.ReplaceAll(jsonA+"\n"+logs+jsonB, "\n", "\r\n"),
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var l Loader
			require.NoError(t, l.Read("f", r))
			assert.Len(t, l.Set().Objects, 2)
			require.Len(t, l.Set().Warnings, 1)
			assert.Contains(t, l.Set().Warnings[0].Message, "--all-namespaces")
		}
	}
}

func TestASupportBundlesOtherFilesAreSkipped(t *testing.T) {
	bundle := fstest.MapFS{"pods.json": {Data: []byte(`{"kind":"PodList","apiVersion":"v1","items":[{` + bodyA + "]}")}}
	others := []string{`{"metadata":{},"items":[{` + bodyB + "]}", `[{"verbs":["get"]}]`, `["an error"]`, `{"info":{}}`, `[{"kind":"Pod","name":"pods"}]`}
	for i, text := range others {
		bundle[fmt.Sprint(i, ".json")] = &fstest.MapFile{Data: []byte(text)}
	}
	var l Loader
	require.NoError(t, l.ReadFolder("d", bundle))
	assert.Len(t, l.Set().Objects, 1)
	assert.Len(t, l.Set().Warnings, len(others))
}

func TestAKustomizationIsRefused(t *testing.T) {
	folder := fstest.MapFS{"prod/a-patch.yaml": {Data: []byte(podHead)}, "prod/kustomization.yml": {Data: []byte("resources: []")}}
	require.ErrorContains(t, new(Loader).ReadFolder("d", folder), "run kubectl kustomize "+filepath.Join("d", "prod")+" | explain -")
	require.ErrorContains(t, new(Loader).ReadPaths([]string{"kustomization.yaml"}, nil), "run kubectl kustomize . | explain -")
}

func TestNewerFieldsAreKept(t *testing.T) {
	set := mustRead(t, "apiVersion: v1\nkind: Node\nmetadata: {name: a, uid: a}\nstatus: {declaredFeatures: [X], allocatable: {cpu: 2}}")
	assert.Empty(t, set.Warnings)
	features, err := newer.Field[[]string](set.Objects[0], "status", "declaredFeatures")
	require.NoError(t, err)
	assert.Equal(t, []string{"X"}, features)
	assert.Equal(t, "2", All[*corev1.Node](set)[0].Status.Allocatable.Cpu().String())
	assert.Equal(t, []schema.GroupKind{{Kind: "Node"}}, set.ClusterWide)
}

func TestAManifestAfterADumpedObjectKeepsItsNulls(t *testing.T) {
	set := mustRead(t, podB+"  uid: b\n---\n"+podB+"spec: {affinity: null}")
	assert.Empty(t, set.Warnings)
	require.Len(t, set.Objects, 2)
	assert.IsType(t, &corev1.Pod{}, set.Objects[0])
	assert.Equal(t, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "b", "namespace": "default"}, "spec": map[string]any{"affinity": nil},
	}}, set.Objects[1])
	assert.Len(t, All[*corev1.Pod](set), 1)
}

func TestGeneratedNamesStayApart(t *testing.T) {
	pod := podHead + "metadata: {generateName: run-}\n---\n"
	set := mustRead(t, pod+pod)
	require.Len(t, set.Objects, 2)
	assert.Equal(t, "run-", All[*corev1.Pod](set)[1].GenerateName)
	assert.Equal(t, "run-2", All[*corev1.Pod](set)[1].Name)
}

func TestLongListsAreReadInBatches(t *testing.T) {
	const items, linesPerItem = 2500, 6
	padding := strings.Repeat("x", 2*batchSize/items)
	for _, indent := range []string{"", "  "} {
		var list strings.Builder
		for i := range items {
			list.WriteString(asItem(indent, fmt.Sprintf("metadata:\n  name: p%d\n  annotations:\n    note: |\n      - %s\n# comment", i, padding)))
		}
		set := mustRead(t, "apiVersion: v1\nitems:\n"+list.String()+indent+"- {metadata: {name: z}}\nkind: PodList\n")
		assert.Len(t, set.Objects, items+1)
		where := fmt.Sprintf("f:%d: document 1, item %d", items*linesPerItem+3, items+1)
		assert.Equal(t, where, set.Places["Pod/default/z"])
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(1, len(p)/len(e)))), nil
}

func TestOversizedInputIsRefusedEarly(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	repeated := func(size, times int) string {
		return "apiVersion: x.io/v1\nkind: A\na: &a " + strings.Repeat("x", size) + "\nb: " + list("*a", times) + "\n---\n"
	}
	for name, r := range map[string]io.Reader{
		"one line":   endless("x"),
		"many lines": endless("some: text\n"),
		"JSON":       io.MultiReader(strings.NewReader(`{"a":"`), endless("x")),
		"aliases":    strings.NewReader(repeated(1<<20, 20)),
	} {
		require.ErrorIs(t, new(Loader).Read("f", r), errObjectSize, name)
	}
	bomb := "a0: &a0 x\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d %s\n", i, list(fmt.Sprint("*a", i-1), 3))
	}
	containers := func(n int) string {
		return jsonHead + `"metadata":{"name":"p"},"spec":{"containers":` + list("{}", n) + "}}"
	}
	for _, c := range []struct {
		text string
		want error
	}{
		{bomb, errAliases},
		{strings.Repeat(repeated(100<<10, 70), 4), errExpansion},
		{containers(maxEntries + 1), errEntries},
		{strings.Repeat(containers(maxEntries), 3), errExpansion},
		{jsonHead + `"x":` + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth) + "}", errDepth},
	} {
		_, err := read(c.text)
		require.ErrorIs(t, err, c.want)
	}
	assert.ErrorIs(t, (&Loader{count: maxObjects}).Read("f", strings.NewReader(podA)), errObjects)
}

func TestReadPaths(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.YAML": podA, "sub/b.json": jsonB, "values.yaml": "kind: Deployment\nreplicas: 2", "README.md": "# x", ".git/c.yaml": "x", "none/x.txt": ""} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	l := Loader{Namespace: "team"}
	require.NoError(t, l.ReadPaths([]string{dir, "-"}, strings.NewReader(podB+"  namespace: other")))
	var names []string
	for _, object := range All[*corev1.Pod](l.Set()) {
		names = append(names, object.GetNamespace()+"/"+object.GetName())
	}
	assert.Equal(t, []string{"other/b", "team/a", "team/b"}, names)
	values := filepath.Join(dir, "values.yaml")
	assert.Equal(t, []Warning{{Where: values, Message: "was skipped, as it holds no Kubernetes objects"}}, l.Set().Warnings)
	require.ErrorIs(t, l.ReadPaths([]string{values}, nil), errNoObject, "a file that is named must be a manifest")
	require.ErrorContains(t, l.ReadFolder("d", fstest.MapFS{"a.yaml": {Data: []byte("metadata: {name: a}")}}), "the object has no kind")
	require.ErrorContains(t, l.ReadPaths([]string{filepath.Join(dir, "none")}, nil), "holds no .yaml")
	require.ErrorIs(t, l.ReadPaths([]string{filepath.Join(dir, "absent")}, nil), os.ErrNotExist)
}

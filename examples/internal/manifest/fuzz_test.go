package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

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

// FuzzCutJSON checks that the items of an array are cut as encoding/json cuts them, and that a
// fault of syntax stays in some piece.
func FuzzCutJSON(f *testing.F) {
	for _, seed := range []string{"", jsonA + " , " + jsonB, `"a\\\\","\\"]",[{}]`, "1,", "1}", `"a":1`, "[1}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, items string) {
		text := `{"items":[` + items + `]}`
		var got []string
		documents, valid := 0, true
		require.NoError(t, cutJSON(bufio.NewReaderSize(strings.NewReader(text), 16), func(p piece) error {
			valid = valid && json.Valid(p.text)
			if p.isItem {
				got = append(got, string(bytes.TrimSpace(p.text)))
			} else {
				documents++
			}
			return nil
		}))
		if documents == 1 && !strings.Contains(items, "#") { // A comment may follow a document.
			require.Equal(t, json.Valid([]byte(text)), valid)
		}
		var want []json.RawMessage
		if json.Unmarshal([]byte("["+items+"]"), &want) == nil {
			require.Len(t, got, len(want))
			for i := range want {
				assert.Equal(t, string(want[i]), got[i])
			}
		}
	})
}

// FuzzConvertYAML checks that a value becomes the JSON that kubectl would send.
func FuzzConvertYAML(f *testing.F) {
	for _, seed := range []string{
		"yes", "Off", "n", "'yes'", "!!str on", "0755", "0x1F", "0o17", "1_000", "1e3", "1.0", "+5", ".5", "08", "1:30",
		"~", "2024-01-02", "2024-01-02T03:04:05Z", "123456789012345678901234567890", "|\n  a\n  b", "!!binary aGk=",
		"{a: 1, <<: {a: 2, b: 3}}", "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}", "{1: a, b: [&c {}, *c]}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := []byte("value: " + value + "\n")
		want, err := yaml.YAMLToJSON(text)
		roots, ourErr := parseYAML(text, false)
		if err != nil || ourErr != nil {
			return
		}
		var d decoder
		got, err := d.appendJSON(nil, roots[0])
		require.NoError(t, err)
		if len(d.notes) == 0 {
			assert.JSONEq(t, string(want), string(got))
		}
	})
}

package syntax_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/label/syntax"
)

func compare(t *testing.T, text string) {
	t.Helper()
	if want := len(validation.IsQualifiedName(text)) == 0; syntax.IsKey(text) != want {
		t.Fatalf("IsKey(%q) should be %t", text, want)
	}
	if want := len(validation.IsValidLabelValue(text)) == 0; syntax.IsValue(text) != want {
		t.Fatalf("IsValue(%q) should be %t", text, want)
	}
}

func TestEveryShortText(t *testing.T) {
	texts := []string{""}
	for i := 0; i < len(texts); i++ {
		compare(t, texts[i])
		compare(t, texts[i]+"/a")
		if len(texts[i]) < 5 {
			for _, c := range "aZ-_./" {
				texts = append(texts, texts[i]+string(c))
			}
		}
	}
}

func TestEveryByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		for _, pattern := range []string{"?", "?a", "a?", "a?a", "?/a", "a?a/a"} {
			compare(t, strings.Replace(pattern, "?", string([]byte{byte(c)}), 1))
		}
	}
}

func TestEveryLength(t *testing.T) {
	for n := range 260 {
		text := strings.Repeat("a", n)
		compare(t, text)
		compare(t, text+"/a")
		compare(t, "a/"+text)
	}
}

func FuzzSyntax(f *testing.F) {
	f.Add("node.kubernetes.io/instance-type")
	f.Add("A_b.c-d")
	f.Fuzz(compare)
}

package kubematch_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readAll returns the repository's files that have the extension, by path.
func readAll(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == extension {
			var text []byte
			text, err = os.ReadFile(path)
			files[filepath.ToSlash(path)] = string(text)
		}
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

func oneLine(code string) string { return strings.Join(strings.Fields(code), " ") }

// samples returns what the manual may show: each example of this package as a whole program, and its body alone.
func samples(t *testing.T) (all []string) {
	t.Helper()
	example := regexp.MustCompile(`(?ms)^func Example\w*\(\) \{(.*?)^\}`)
	for path, source := range readAll(t, ".go") {
		if !strings.HasPrefix(path, "example_") {
			continue
		}
		program := strings.Replace(example.ReplaceAllString(source, "func main() {$1}"), "package kubematch_test", "package main", 1)
		all = append(all, oneLine(program))
		for _, body := range example.FindAllStringSubmatch(source, -1) {
			all = append(all, oneLine(body[1]))
		}
		assert.NotRegexp(t, `(?m)^(func|var|const|type) `, example.ReplaceAllString(source, ""), "%s has a helper, which a reader would lack", path)
	}
	return all
}

func TestEveryGoSampleInTheManualIsAWholeExample(t *testing.T) {
	tested := samples(t)
	for page, text := range readAll(t, ".md") {
		for _, sample := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !slices.Contains(tested, oneLine(sample[1])) {
				t.Errorf("%s has a sample that is no example of this package:\n%s", page, sample[1])
			}
		}
	}
}

func TestEveryNameInTheManualIsDeclared(t *testing.T) {
	sources := map[string]string{}
	for path, source := range readAll(t, ".go") {
		if !strings.HasSuffix(path, "_test.go") {
			sources[filepath.Dir(path)] += source
		}
	}
	name := regexp.MustCompile("`" + `(` + strings.Join(slices.Concat(rows...), "|") + `)\.([A-Z]\w+)(?:\.([A-Z]\w+))?`)
	pages := readAll(t, ".md")
	delete(pages, "CHANGELOG.md") // It also names what is gone.
	for page, text := range pages {
		for _, m := range name.FindAllStringSubmatch(text, -1) {
			for _, part := range m[2:] {
				declared := regexp.MustCompile(`(?m)^(func (\(.*?\) )?|type |const |\t)` + part + `\b`)
				assert.True(t, declared.MatchString(sources[m[1]]), "%s names %s", page, m[0])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*\S)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := readAll(t, ".md")
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			_, err := os.Stat(target)
			require.NoError(t, err, page)
			if link[2] != "" {
				assert.Contains(t, anchors(pages[filepath.ToSlash(target)]), link[2], "%s links to %s", page, link[0])
			}
		}
	}
}

// Package cases reads the answers that were recorded from the real Kubernetes and Karpenter.
package cases

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Kubernetes decodes each line of a recording, such as "admission", into a T. It reads testdata,
// or the plain .jsonl files in the folder that KUBEMATCH_CASES names.
func Kubernetes[T any](tb testing.TB, name string) []T {
	tb.Helper()
	if folder := os.Getenv("KUBEMATCH_CASES"); folder != "" {
		return decode[T](tb, open(tb, filepath.Join(folder, name+".jsonl")))
	}
	return Bundled[T](tb, name)
}

// Bundled is [Kubernetes] for testdata only.
func Bundled[T any](tb testing.TB, name string) []T {
	tb.Helper()
	lines, err := gzip.NewReader(open(tb, filepath.Join(moduleRoot(tb), "testdata", name+".jsonl.gz")))
	require.NoError(tb, err)
	return decode[T](tb, lines)
}

// Karpenter decodes each line of a recording, such as "nodepool", into a T. These recordings are
// not in the repository, and the test skips without them.
func Karpenter[T any](tb testing.TB, name string) []T {
	tb.Helper()
	return decode[T](tb, open(tb, external(tb, "cases", name+".jsonl")))
}

// DataPath returns the path of a file or folder of real data, such as "ec2-catalog.json". The data
// is not in the repository, and the test skips without it.
func DataPath(tb testing.TB, name string) string {
	tb.Helper()
	return external(tb, "data", name)
}

// external finds a file in the folder "shared" beside the repository.
func external(tb testing.TB, folder, name string) string {
	tb.Helper()
	path := filepath.Join(moduleRoot(tb), "..", "..", "shared", folder, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		tb.Skipf("needs %s, which is not part of the repository", path)
	}
	return path
}

func moduleRoot(tb testing.TB) string {
	tb.Helper()
	folder, err := os.Getwd()
	require.NoError(tb, err)
	for {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
		require.NotEqual(tb, folder, filepath.Dir(folder), "no go.mod above the working directory")
		folder = filepath.Dir(folder)
	}
}

func open(tb testing.TB, path string) io.Reader {
	tb.Helper()
	file, err := os.Open(path)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, file.Close()) })
	return file
}

func decode[T any](tb testing.TB, lines io.Reader) []T {
	tb.Helper()
	var all []T
	for decoder := json.NewDecoder(lines); ; {
		var one T
		err := decoder.Decode(&one)
		if errors.Is(err, io.EOF) {
			require.NotEmpty(tb, all, "the recording holds no case")
			return all
		}
		require.NoError(tb, err, "case %d", len(all)+1)
		all = append(all, one)
	}
}

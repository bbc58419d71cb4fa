package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report(strings.NewReader(`goos: linux
BenchmarkCheck/peer         	 400	   3000400 ns/op
BenchmarkCheck/kubematch-2  	9000	      9000 ns/op	 640 B/op
BenchmarkCheck/kubematch-2  	9000	      1500.2 ns/op
BenchmarkCheck/kubematch-2  	9000	      1000 ns/op
BenchmarkPack/large/kubematch 	  10	  12345678 ns/op
PASS`), &out))
	require.Equal(t, `work         peer   kubematch   ratio
Check        3ms    1.5µs       2000.0×
Pack/large   -      12.3ms      -
`, out.String())
	require.ErrorContains(t, report(strings.NewReader("FAIL"), &out), "no timing")
}

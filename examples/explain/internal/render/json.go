package render

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"

	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
)

// JSON prints the report for a program.
func JSON(w io.Writer, r *report.Report) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // keeps the first error until it is flushed
	// JSON lets DEL, the C1 controls and the marks that reverse text through.
	for line := range strings.SplitSeq(string(text), "\n") {
		_, _ = out.WriteString(cli.Escape(line))
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

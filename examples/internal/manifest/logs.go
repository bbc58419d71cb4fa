package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

// kubectl cluster-info dump prints each container's log between two lines that open so.
const (
	logStart = "==== START logs for container "
	logEnd   = "==== END logs for container "
)

// withoutLogs reads each line of such a log as an empty one, so that the others keep their numbers.
type withoutLogs struct {
	r              *bufio.Reader
	midLine, found bool
	end            []byte // of the log that is being read
}

func (w *withoutLogs) Read(p []byte) (int, error) {
	opening, err := w.r.Peek(len(logStart))
	if w.end != nil || !w.midLine && string(opening) == logStart {
		return copy(p, "\n"), w.skipLine()
	}
	if len(opening) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	text, _ := w.r.Peek(min(len(p), w.r.Buffered()))
	// Whole lines are passed on, so that the opening of one is never cut in two.
	text = text[:cmp.Or(bytes.LastIndexByte(text, '\n')+1, len(text))]
	if i := bytes.Index(text[1:], []byte(logStart)); i >= 0 {
		text = text[:i+1]
	}
	w.midLine = !bytes.HasSuffix(text, []byte("\n"))
	return w.r.Discard(copy(p, text))
}

func (w *withoutLogs) skipLine() error {
	line, err := w.r.ReadBytes('\n')
	switch line = bytes.TrimSpace(line); {
	case w.end == nil:
		w.found, w.end = true, append([]byte(logEnd), bytes.TrimPrefix(line, []byte(logStart))...)
	case bytes.HasSuffix(line, w.end): // A log need not end its last line.
		w.end = nil
	case errors.Is(err, io.EOF):
		return errors.New("the dump ends early, inside a container's log")
	default:
		return err
	}
	return nil
}

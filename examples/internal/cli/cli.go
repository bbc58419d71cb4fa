// Package cli holds what the example commands share: flags, and text that is safe on a terminal.
package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Parse is flags.Parse, but takes flags after the operands too, as kubectl does.
func Parse(flags *flag.FlagSet, args []string) (operands []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		parsed := len(args) - flags.NArg()
		if flags.NArg() == 0 || parsed > 0 && args[parsed-1] == "--" {
			return append(operands, flags.Args()...), nil
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

// Usage prints a command's help, and its flags after it.
func Usage(w io.Writer, help string, flags *flag.FlagSet) {
	_, _ = io.WriteString(w, help) // There is nowhere to report a failure.
	flags.SetOutput(w)
	flags.PrintDefaults()
}

// Say prints a message of the command as one safe line.
func Say(w io.Writer, command, message string) {
	_, _ = fmt.Fprintf(w, "%s: %s\n", command, Escape(message)) // There is nowhere to report a failure.
}

// Escape writes each character that a terminal might obey or hide as \uXXXX. Inside a JSON string
// that means the same as the character.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, _ := w.(*os.File)
	info, err := f.Stat() // It fails for nil.
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// HasInput reports whether r is a pipe, or a file with content. It reads nothing, so it never waits.
// A socket counts as a pipe, because ksh and Node.js make their pipes that way.
func HasInput(r io.Reader) bool {
	f, _ := r.(*os.File)
	info, err := f.Stat()
	return err == nil && (info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || info.Mode().IsRegular() && info.Size() > 0)
}

// Price writes an hourly price to the hundredth of a cent. A catalog names no currency.
func Price(price float64, unknown bool) string {
	if unknown {
		return "price unknown"
	}
	return strconv.FormatFloat(price, 'f', 4, 64) + "/h"
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

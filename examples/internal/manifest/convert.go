package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v2"
)

// YAML is read by kubectl's own parser, which settles what scalars, merges and aliases mean.
// sigs.k8s.io/yaml would also write the JSON, but it expands aliases without bound, and drops what
// follows a document without a word.

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	repeatedKey   = regexp.MustCompile(`^line (\d+): key (.*) already set in map$`)
	opensAsNoYAML = regexp.MustCompile("(?m)^\\s*(```|//)")

	errAliases = errors.New("the aliases of a document may make up at most 99% of its values, and less of a large one, as for kubectl")
)

func (d *decoder) decodeYAML(p piece) error {
	roots, err := parseYAML(p.text, true)
	if errors.As(err, new(*yaml.TypeError)) {
		if err := d.noteRepeatedKeys(p); err != nil {
			return err
		}
		roots, err = parseYAML(p.text, false)
	}
	if err != nil {
		return yamlFault(p, err)
	}
	for _, root := range roots {
		if err := d.decodeRoot(p, root); err != nil {
			return err
		}
	}
	return nil
}

// parseYAML reads to the end, so that nothing is lost where the parser sees more documents than the cutter did.
func parseYAML(text []byte, strict bool) (roots []any, err error) {
	parser := yaml.NewDecoder(bytes.NewReader(text))
	parser.SetStrict(strict)
	for {
		var root any
		err := parser.Decode(&root)
		switch {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		case root != nil:
			roots = append(roots, root)
		}
	}
}

func (d *decoder) noteRepeatedKeys(p piece) error {
	// To replace a merged key is no fault, so the merges are made plain keys.
	_, err := parseYAML(bytes.ReplaceAll(p.text, []byte("<<"), []byte("<>")), true)
	var repeats *yaml.TypeError
	if !errors.As(err, &repeats) {
		return nil
	}
	lineOf := map[string]int{}
	for _, message := range repeats.Errors {
		match := repeatedKey.FindStringSubmatch(message)
		if match == nil || match[2] == `"<>"` {
			continue
		}
		line, _ := strconv.Atoi(match[1]) // It is all digits.
		lineOf[match[2]] = p.line + line - 1
		d.notes = append(d.notes, note{line: lineOf[match[2]], message: match[2] + " is given twice, and only the last counts"})
	}
	if lineOf[`"kind"`] > 0 && lineOf[`"metadata"`] > 0 {
		return lineError{lineOf[`"kind"`], errTwoKinds}
	}
	return nil
}

// decodeRoot takes the items of a list one by one, as the cutter of JSON does.
func (d *decoder) decodeRoot(p piece, root any) error {
	items, isList := root.([]any)
	if isList {
		root = map[any]any{"items": items}
	}
	members, _ := root.(map[any]any)
	items, isList = members["items"].([]any)
	if isList {
		members["items"] = nil
	}
	for i, item := range items {
		line := p.line
		if len(p.itemLines) == len(items) {
			line = p.itemLines[i]
		}
		if err := d.decodeValue(piece{line: line, isItem: true}, item); err != nil {
			return err
		}
	}
	if p.continues {
		return nil
	}
	return d.decodeValue(piece{line: p.line}, root)
}

func (d *decoder) decodeValue(p piece, value any) error {
	text, err := d.appendJSON(nil, value)
	p.err = cmp.Or(err, d.spend(len(text)))
	if p.err == nil {
		p.text = text
	}
	return d.decodeJSON(p)
}

func (d *decoder) appendJSON(text []byte, value any) (_ []byte, err error) {
	// The factor leaves room for the quotes and escapes that JSON adds.
	if len(text) > 2*maxObjectSize {
		return nil, errObjectSize
	}
	switch value := value.(type) {
	case string:
		return appendQuoted(text, value), nil
	case map[any]any:
		return d.appendMapping(text, value)
	case []any:
		text = append(text, '[')
		for i := 0; i < len(value) && err == nil; i++ {
			text, err = d.appendJSON(separated(text, i), value[i])
		}
		return append(text, ']'), err
	}
	scalar, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("%v has no JSON form; if it is text, put it in quotes", value)
	}
	return append(text, scalar...), nil
}

func (d *decoder) appendMapping(text []byte, mapping map[any]any) (_ []byte, err error) {
	type member struct {
		key    string
		isText bool
		value  any
	}
	members := make([]member, 0, len(mapping))
	for key, value := range mapping {
		name, isText := key.(string)
		if _, isWhole := key.(int); !isText {
			name, isText = fmt.Sprint(key), isWhole
		}
		members = append(members, member{name, isText, value})
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	text = append(text, '{')
	for i := 0; i < len(members) && err == nil; i++ {
		m := members[i]
		if !m.isText {
			d.notes = append(d.notes, note{message: "YAML reads a key as " + m.key + "; if it is text such as on or no, put it in quotes"})
		}
		text, err = d.appendJSON(append(appendQuoted(separated(text, i), m.key), ':'), m.value)
	}
	return append(text, '}'), err
}

func appendQuoted(text []byte, value string) []byte {
	text, _ = jsontext.AppendQuote(text, value) // It replaces invalid UTF-8, as kubectl does.
	return text
}

func separated(text []byte, index int) []byte {
	if index == 0 {
		return text
	}
	return append(text, ',')
}

func yamlFault(p piece, err error) error {
	line, cause := 1, err.Error()
	if match := yamlErrorLine.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = cause[len(match[0]):]
	}
	unknownAnchor := strings.HasPrefix(cause, "unknown anchor")
	// These messages of the parser quote a value, which may be a password.
	switch {
	case strings.HasPrefix(cause, "invalid map key"):
		cause = "a key must be text"
	case unknownAnchor:
		cause = "a value opens with *, and no anchor has that name; if it is text, put it in quotes"
	case strings.HasPrefix(cause, "cannot decode"):
		cause = "a value does not suit its tag, such as !!int"
	}
	switch {
	case strings.Contains(cause, "excessive aliasing"):
		return errAliases
	case strings.HasPrefix(cause, "exceeded max depth"):
		return errDepth
	case bytes.Contains(p.text, []byte("{{")):
		cause += "; if this is a template, render it first"
	case bytes.Contains(p.text, []byte("\n\t")):
		cause += "; YAML is indented with spaces, not tabs"
	case opensAsNoYAML.Match(p.text):
		cause += "; remove the lines that open with ``` or //"
	case bytes.Contains(p.text, []byte("\u00a0")):
		cause += "; the text has non-breaking spaces, as if copied from a web page"
	case len(p.itemLines) > 0 && unknownAnchor:
		cause += fmt.Sprintf("; the items of a list over %d MiB cannot share anchors", batchSize>>20)
	}
	return lineError{p.line + max(line, 1) - 1, errors.New("invalid YAML: " + cause)}
}

// Package manifest reads Kubernetes objects from files as people save them: YAML or JSON, one
// object or many, plain or in lists, in UTF-8 or UTF-16.
//
// Nothing is dropped in silence. What is not read is counted, what is ignored is a warning, and an
// error names the file, the document and the cause. Lists are read a few items at a time, so a dump
// of a large cluster is never held as text.
package manifest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The limits on input. The API server takes objects of at most 3 MiB, and a cluster has at most
// 150,000 pods.
const (
	maxFileSize   = 4 << 30
	maxObjectSize = 8 << 20
	maxObjects    = 1_000_000
	maxDepth      = 200
)

var (
	errFileSize   = fmt.Errorf("a file may have at most %d GiB", maxFileSize>>30)
	errObjectSize = fmt.Errorf("an object may have at most %d MiB, with its aliases expanded; a longer list must be JSON or block-style YAML", maxObjectSize>>20)
	errObjects    = fmt.Errorf("the input may hold at most %d objects", maxObjects)
	errDepth      = fmt.Errorf("values may be nested at most %d deep", maxDepth)
)

// Loader gathers the objects of several files. The zero value is ready to use.
type Loader struct {
	// Namespace is given to objects that need one and name none. Empty means "default".
	Namespace string
	// Progress, if set, is called after each object with the number read so far.
	Progress func(objects int)

	objects   map[identity]located
	skipped   map[string]int
	warnings  []Warning
	generated map[identity]int // how many names each generateName has given
	count     int
}

// Warning is something in a file that was ignored, and may have been meant.
type Warning struct {
	Where   string `json:"where"`
	Message string `json:"message"`
}

// position is a place in the input. Documents and items count from 1, and empty documents do not count.
type position struct {
	file                 string
	document, item, line int
}

func (p position) String() string {
	text := p.file
	if p.line > 0 {
		text += fmt.Sprintf(":%d", p.line)
	}
	if p.document > 0 {
		text += fmt.Sprintf(": document %d", p.document)
	}
	if p.item > 0 {
		text += fmt.Sprintf(", item %d", p.item)
	}
	return text
}

func (p position) wrap(err error) error { return fmt.Errorf("%s: %w", p, err) }

func (l *Loader) warn(at position, format string, args ...any) {
	l.warnings = append(l.warnings, Warning{Where: at.String(), Message: fmt.Sprintf(format, args...)})
}

// ReadPaths reads files and folders, and stdin for "-". Of a folder it reads the .yaml, .yml and
// .json files at any depth, but no hidden ones.
func (l *Loader) ReadPaths(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		if err := l.readPath(path, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) readPath(path string, stdin io.Reader) error {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return l.readFile(path, stdin)
	}
	found := false
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		found = true
		return l.readFile(filepath.Join(path, name), nil)
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder holds no .yaml, .yml or .json file", path)
	}
	return err
}

func (l *Loader) readFile(path string, stdin io.Reader) error {
	f, err := Open(path, stdin)
	if err != nil {
		return err
	}
	defer f.Close()
	return l.Read(f.Name(), f)
}

// opensJSON tells JSON from YAML's flow style, whose keys need no quotes. A slash opens a
// comment, which JSON refuses and YAML would take for part of a key.
var opensJSON = regexp.MustCompile(`^[\s\[]*\{\s*["/]`)

// Read reads one file of UTF-8. The name is for messages.
func (l *Loader) Read(name string, r io.Reader) error {
	text := bufio.NewReader(&cappedReader{r: r, left: maxFileSize, past: errFileSize})
	f := &file{loader: l, name: name, line: 1}
	opening, err := text.Peek(text.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return position{file: name}.wrap(err)
	case slices.Contains(opening, 0):
		return position{file: name}.wrap(errors.New("this is not text, or is UTF-16 without a byte order mark; save it as UTF-8"))
	case opensJSON.Match(opening):
		err = f.readJSON(text)
	default:
		err = f.readYAML(text)
	}
	if err == nil && f.documents == 0 {
		l.warn(position{file: name}, "holds no objects")
	}
	return err
}

// file is the progress through one file.
type file struct {
	loader    *Loader
	name      string
	line      int // where the text that is not yet parsed begins
	documents int // how many are finished
}

// here is the given line of the document being read.
func (f *file) here(line int) position {
	return position{file: f.name, document: f.documents + 1, line: line}
}

// cappedReader is an io.LimitedReader that fails at its limit, where that one pretends to end.
type cappedReader struct {
	r    io.Reader
	left int64
	past error
}

func (c *cappedReader) Read(p []byte) (int, error) {
	if c.left < 0 {
		return 0, c.past
	}
	n, err := c.r.Read(p[:min(int64(len(p)), c.left+1)])
	c.left -= int64(n)
	return n, err
}

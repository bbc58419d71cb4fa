// Package manifest reads Kubernetes objects from files as people save them: YAML or JSON, one
// object or many, plain or in lists, in UTF-8 or UTF-16.
//
// Nothing is dropped in silence. What is not read is counted, what is ignored is a warning, and an
// error names the file, the document and the cause.
//
// A file is cut into pieces as it is read, and the pieces are decoded on all processors, so a dump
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

	"github.com/kubematch/kubematch/internal/api/object"
)

// Loader gathers the objects of several files. The zero value is ready to use.
type Loader struct {
	// Namespace is given to objects that need one and name none. Empty means "default".
	Namespace string
	// Progress, if set, is called after each object with the number read so far.
	Progress func(objects int)

	typed     *typedOptions
	objects   []*located
	skipped   map[string]int
	warnings  []Warning
	said      map[string]bool    // the notes that are given only once
	generated map[object.Key]int // how many names each generateName has given
	scheduler *located
	count     int
	excess    int // see maxExcess
}

// Warning is something in a file that was ignored, and may have been meant.
type Warning struct {
	Where   string `json:"where"`
	Message string `json:"message"`
	// Invalid is set if kubectl apply would fail on it.
	Invalid bool `json:"invalid,omitempty"`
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

// ReadPaths reads files and folders, and stdin for "-".
func (l *Loader) ReadPaths(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		if err := l.readPath(path, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) readPath(path string, stdin io.Reader) error {
	info, err := os.Stat(path)
	if path != "-" && err == nil && info.IsDir() {
		return l.ReadFolder(path, os.DirFS(path))
	}
	if slices.Contains(kustomizations, filepath.Base(path)) {
		return needsKustomize(filepath.Dir(path))
	}
	f, err := Open(path, stdin)
	if err != nil {
		return err
	}
	defer f.Close()
	return l.Read(f.Name(), f)
}

var kustomizations = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func needsKustomize(folder string) error {
	return fmt.Errorf("%s: the folder has a kustomization, which changes what its files say; run kubectl kustomize %[1]s | explain -", folder)
}

// ReadFolder reads the .yaml, .yml and .json files at any depth, but no hidden ones. A file that
// holds something other than Kubernetes objects, as Helm's values.yaml does, is skipped with a
// warning. The name is for messages.
func (l *Loader) ReadFolder(name string, folder fs.FS) error {
	found := false
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		hidden := path != "." && strings.HasPrefix(filepath.Base(path), ".")
		holds := func(file string) bool {
			_, err := fs.Stat(folder, filepath.ToSlash(filepath.Join(path, file)))
			return err == nil
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() && slices.ContainsFunc(kustomizations, holds):
			return needsKustomize(filepath.Join(name, path))
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		found = true
		return l.readInFolder(filepath.Join(name, path), folder, path)
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder holds no .yaml, .yml or .json file", name)
	}
	return err
}

func (l *Loader) readInFolder(name string, folder fs.FS, path string) error {
	opened, err := folder.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	f, err := newFile(name, opened)
	if err != nil {
		return err
	}
	defer f.Close()
	before := l.count
	documents, err := l.read(name, f)
	switch {
	case errors.Is(err, errNoObject) && l.count == before:
		l.warnings = append(l.warnings, Warning{Where: name, Message: "was skipped, as it holds no Kubernetes objects"})
		return nil
	case err == nil && documents == 0:
		l.warnings = append(l.warnings, Warning{Where: name, Message: holdsNothing})
	}
	return err
}

const holdsNothing = "holds no objects"

// Read reads one file of UTF-8. The name is for messages.
func (l *Loader) Read(name string, r io.Reader) error {
	documents, err := l.read(name, r)
	if err == nil && documents == 0 {
		l.warnings = append(l.warnings, Warning{Where: name, Message: holdsNothing, Invalid: true})
	}
	return err
}

// opensJSON tells JSON from YAML's flow style, whose keys need no quotes. A slash opens a
// comment, which JSON refuses and YAML would take for part of a key.
var opensJSON = regexp.MustCompile(`^[\s\[]*\{\s*["/]`)

const bufferSize = 64 << 10

func (l *Loader) read(name string, r io.Reader) (documents int, err error) {
	if l.typed == nil {
		l.typed = &typedOptions{sharingOptions(true), sharingOptions(false)}
		l.skipped, l.said, l.generated = map[string]int{}, map[string]bool{}, map[object.Key]int{}
	}
	logs := &withoutLogs{r: bufio.NewReaderSize(&cappedReader{r: r, left: maxFileSize}, bufferSize)}
	text := bufio.NewReaderSize(logs, bufferSize)
	f := &collector{loader: l, name: name}
	opening, err := text.Peek(4096)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return 0, position{file: name}.wrap(err)
	case slices.Contains(opening, 0):
		return 0, position{file: name}.wrap(errors.New("this is not text, or is UTF-16 without a byte order mark; save it as UTF-8"))
	case opensJSON.Match(opening):
		err = cutJSON(text, f.add)
	default:
		err = cutYAML(text, 1, f.add)
	}
	if err == nil {
		err = f.finish()
	}
	if logs.found {
		l.warn(note{message: "kubectl cluster-info dump leaves out some kinds, and most namespaces unless given --all-namespaces; -cluster reads them all"}, position{file: name})
	}
	return f.documents, err
}

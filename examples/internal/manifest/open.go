package manifest

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is an open text file that reads as UTF-8, whichever byte order mark it starts with.
type File struct {
	io.Reader
	name   string
	closer io.Closer
}

// Open opens a file, or stdin for "-".
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return &File{asUTF8(stdin), "standard input", io.NopCloser(stdin)}, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return newFile(path, f)
}

func newFile(name string, f fs.File) (*File, error) {
	opened := &File{asUTF8(f), name, f}
	info, err := f.Stat()
	if err == nil && info.Size() > maxFileSize {
		opened.Close()
		return nil, position{file: name}.wrap(errFileSize)
	}
	return opened, nil
}

// Name is the file's name in messages.
func (f *File) Name() string { return f.name }

// Close cannot lose anything, as the file was only read.
func (f *File) Close() { _ = f.closer.Close() }

// ReadWith hands a file to the reader of another format, such as a catalog's, and names it in errors.
func ReadWith[T any](read func(io.Reader) (T, error), path string, stdin io.Reader) (value T, err error) {
	f, err := Open(path, stdin)
	if err != nil {
		return value, err
	}
	defer f.Close()
	if value, err = read(f); err != nil {
		err = fmt.Errorf("%s: %w", f.name, err)
	}
	return value, err
}

func asUTF8(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, bufferSize), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// Package journal keeps what muster has done and is about to do, as plain files
// that commands can read whether or not the daemon runs.
//
// A file is replaced whole or grows by whole lines, and is synced, so neither a
// reader nor a crash sees half of a change. No file holds raw state, and secrets appear only
// as keyed hashes, apart from the sensitive results in secrets/.
package journal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/google/renameio/v2"
)

// version is the format that this muster writes, and the newest that it reads.
const version = 2

// Journal is the folder of one workspace of one pipeline. Any process may read
// it or leave a request; all other writes need the Lock.
type Journal struct {
	dir string

	mu     sync.Mutex
	cached cachedRecord
}

// Name says whose journal it is.
type Name struct{ Pipeline, Workspace string }

// Open touches nothing: folders are made by the first write.
func Open(stateDir string, name Name) *Journal {
	return &Journal{dir: filepath.Join(stateDir, name.Pipeline, url.PathEscape(name.Workspace), "journal")}
}

// List names the journals in a state directory. What it cannot read is left out.
func List(stateDir string) []Name {
	var names []Name
	folders, _ := fs.Glob(os.DirFS(stateDir), "*/*/journal")
	for _, folder := range folders {
		parts := strings.Split(folder, "/")
		if workspace, err := url.PathUnescape(parts[1]); err == nil {
			names = append(names, Name{Pipeline: parts[0], Workspace: workspace})
		}
	}
	return names
}

// PinsPath is where the host-key pins belong.
func (j *Journal) PinsPath() string { return j.path(pinsFile) }

func (j *Journal) path(parts ...string) string {
	return filepath.Join(append([]string{j.dir}, parts...)...)
}

// Error is a failure to read or write the journal. Whoever meets one must stop
// rather than act without a record.
type Error struct {
	Path string
	Err  error
	// Advice says what to do.
	Advice string
}

func (e *Error) Error() string { return fmt.Sprintf("journal %s: %v; %s", e.Path, e.Err, e.Advice) }
func (e *Error) Unwrap() error { return e.Err }

const tooManyFiles = "raise the limit on open files (`ulimit -n`, or LimitNOFILE for the service), or lower parallel"

func readError(path string, err error) error {
	advice := "run muster as the user who owns the state directory"
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		advice = tooManyFiles
	}
	return &Error{path, errors.Unwrap(err), advice}
}

func damaged(path string, err error) error {
	return &Error{path, fmt.Errorf("damaged: %w", err), "restore it from a backup, or move the journal away and run `muster adopt`"}
}

func writeError(path string, err error) error {
	advice := "check the folder's owner and mode, or choose another with --state-dir"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		advice = "the state directory is full. Free some space and try again: what was recorded before is whole"
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		advice = tooManyFiles
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return &Error{path, err, advice}
}

// Header starts every document.
type Header struct {
	Version int `json:"version"`
}

func (h *Header) header() *Header { return h }

// document is the stored form of one file. What the engine changes as it works,
// such as a run or the record, is copied to and from one field by field.
type document interface{ header() *Header }

// validator is a document with rules that JSON's syntax does not enforce.
type validator interface{ validate() error }

// Verify reads the documents that a reconcile depends on, so that a journal
// which is damaged or too new is refused before anything in it is touched.
func (j *Journal) Verify() error {
	_, recordErr := j.Record()
	_, runErr := j.Latest()
	_, findingErr := j.Finding()
	_, healthErr := j.Health()
	for _, err := range []error{recordErr, runErr, findingErr, healthErr} {
		if err != nil {
			return err
		}
	}
	if _, err := read(j.path(keyFile), &Key{}); err != nil {
		return err
	}
	_, err := read(j.path(syncFile), &syncDocument{})
	return err
}

// read reports whether the file exists.
func read(path string, into document) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, readError(path, err)
	}
	defer file.Close()
	return true, decode(path, file, into)
}

func decode(path string, content io.Reader, into document) error {
	decoder := newDecoder(content)
	err := decoder.Decode(into)
	// A newer format may not fit today's types, and its version says why.
	if found := into.header().Version; found > version {
		return &Error{path, fmt.Errorf("a newer muster wrote it, in format %d; this one reads up to %d", found, version),
			"upgrade muster. The journal has not been changed"}
	}
	if err == nil && into.header().Version < 1 {
		err = errors.New("it has no format version")
	}
	if doc, hasRules := into.(validator); hasRules && err == nil {
		err = doc.validate()
	}
	if doc, grows := into.(growing); grows && err == nil {
		err = readChanges(io.MultiReader(decoder.Buffered(), content), doc)
	}
	if err != nil {
		return damaged(path, err)
	}
	return nil
}

func encode(doc document) ([]byte, error) {
	doc.header().Version = version
	return encodeLine(doc)
}

func write(path string, doc document) error {
	content, err := encode(doc)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return writeFile(path, content)
}

func writeFile(path string, content []byte) error { return replaceFile(path, writing(content)) }

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}

func replaceFile(path string, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return writeError(dir, err)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return writeError(path, err)
	}
	// This fails only once the file has taken its place.
	defer func() { _ = file.Cleanup() }()
	buffered := bufio.NewWriter(file)
	if err := cmp.Or(fill(buffered), buffered.Flush()); err != nil {
		return writeError(path, err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return writeError(path, err)
	}
	// The rename is durable only once its folder is.
	if err := syncDir(dir); err != nil {
		return writeError(dir, err)
	}
	return nil
}

func makeDir(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// remove takes a file that may not exist.
func (j *Journal) remove(parts ...string) error {
	path := j.path(parts...)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(path, err)
	}
	return nil
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/report"
)

// reportFile is one --report.
type reportFile struct {
	path   string
	encode func(report.Apply) string
	// stream is set in place of file for one of muster's own.
	stream io.Writer
	file   *os.File
	// rewritable is set for a regular file.
	rewritable bool
	// shared is set for GitHub's summary of a step, to which others add too.
	shared bool
	// written is what the file has of this report.
	written string
}

// openReports fails before any work if a report could not be written. From then on each
// file says that the apply is unfinished, so that a muster that is killed leaves neither
// an earlier job's pass nor nothing.
func (a *app) openReports(flags []string, stdoutTaken bool) (files []*reportFile, err error) {
	unfinished := report.Stopped(report.Unfinished, "muster has not come to its end: it is still at work, or it was killed")
	for _, flag := range flags {
		file, failed := a.openReport(flag, files, stdoutTaken)
		if failed == nil {
			files = append(files, file)
			stdoutTaken = stdoutTaken || file.stream == a.stdout
		}
		if failed == nil && file.rewritable {
			failed = file.write(unfinished)
		}
		if failed != nil {
			err = errors.Join(err, usagef("--report %s: %w", flag, failed))
		}
	}
	return files, err
}

func (a *app) openReport(flag string, others []*reportFile, stdoutTaken bool) (*reportFile, error) {
	format, path, _ := strings.Cut(flag, "=")
	encoders := map[string]func(report.Apply) string{"junit": report.Apply.JUnit, "markdown": report.Apply.Markdown}
	f := &reportFile{path: path, encode: encoders[format]}
	toStdout := path == "-" || sameFile(path, "/dev/stdout") && !sameFile(path, os.DevNull)
	switch {
	case f.encode == nil:
		return nil, errors.New("write junit=FILE or markdown=FILE; for JSON there is --json")
	case path == "":
		return nil, fmt.Errorf("no file is named; write %s=FILE, and if that is a variable, see that it is set", format)
	case toStdout && stdoutTaken:
		return nil, errors.New("standard output is taken by --json or another report; name a file")
	case toStdout:
		f.stream = a.stdout
		return f, nil
	case sameFile(path, "/dev/stderr"):
		f.stream = a.stderr
		return f, nil
	}
	for _, other := range others {
		if other.rewritable && sameFile(path, other.path) {
			return nil, errors.New("another report goes to that file; give each its own")
		}
	}
	return f, f.open()
}

func (f *reportFile) open() error {
	var err error
	f.file, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("%w; name a file that can be written, in a folder that exists", err)
	}
	info, err := f.file.Stat()
	f.rewritable = err == nil && info.Mode().IsRegular()
	f.shared = sameFile(f.path, os.Getenv("GITHUB_STEP_SUMMARY"))
	return nil
}

// write replaces what was written before. It does so in place, since the command may
// have become a user who cannot make a file there.
func (f *reportFile) write(apply report.Apply) error {
	text := f.encode(apply)
	if f.stream != nil {
		_, err := io.WriteString(f.stream, text)
		return err
	}
	var kept []byte
	if f.rewritable && f.shared {
		content, err := io.ReadAll(io.NewSectionReader(f.file, 0, math.MaxInt64))
		if err != nil {
			return err
		}
		kept = bytes.Replace(content, []byte(f.written), nil, 1)
		// Blank lines end whatever block comes before, and the report's last.
		text = "\n\n" + text + "\n"
	}
	if f.rewritable {
		if err := f.file.Truncate(0); err != nil {
			return err
		}
	}
	f.written = text
	_, err := f.file.Write(append(kept, text...))
	return err
}

// finish writes the report for the last time.
func (f *reportFile) finish(apply report.Apply) error {
	err := f.write(apply)
	if f.file != nil {
		err = errors.Join(err, f.file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the report %s: %w", f.path, err)
	}
	return nil
}

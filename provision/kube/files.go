package kube

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/provision"
)

// putScript takes the file, its folder, its draft and its mode. A broken connection
// ends the input as a whole file does, so the input starts with the size.
const putScript = `cd && umask 077 && mkdir -p -- "$2" && read -r size || exit
cat >"$3" && [ "$(wc -c <"$3")" -eq "$size" ] && chmod "$4" "$3" && mv -f -- "$3" "$1" && exit
rm -f -- "$3"; exit 1`

// Put implements provision.Executor. It is for small files, and Unpack for the rest.
func (p *Pod) Put(ctx context.Context, name string, content io.Reader, mode fs.FileMode) error {
	whole, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	input := append(fmt.Appendf(nil, "%d\n", len(whole)), whole...)
	name = homedir.Relative(name)
	dir := path.Dir(name)
	return persist(ctx, func() error {
		arguments := []string{name, dir, path.Join(dir, draft.Name()), fmt.Sprintf("%o", mode.Perm())}
		return p.succeed(ctx, putScript, arguments, bytes.NewReader(input), io.Discard)
	})
}

// missingCode is how getScript says that there is no such file.
const (
	missingCode = 44
	getScript   = `cd && [ -e "$1" ] || exit 44; cat <"$1"`
)

// Get implements provision.Executor.
func (p *Pod) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	var file io.ReadCloser
	err := persist(ctx, func() error {
		stream, feed := io.Pipe()
		go func() {
			feed.CloseWithError(p.succeed(ctx, getScript, []string{homedir.Relative(name)}, bytes.NewReader(nil), feed))
		}()
		content := bufio.NewReader(stream)
		if _, err := content.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		file = struct {
			io.Reader
			io.Closer
		}{content, stream}
		return nil
	})
	if failed, isFailure := errors.AsType[*provision.ScriptError](err); isFailure && failed.Code == missingCode {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return file, err
}

// An image that has Ansible has Python, though it may have no tar.
const unpackScript = `cd && (umask 077; mkdir -p -- "$1") && cd -- "$1" || exit
if command -v tar >/dev/null; then tar -xpf - || exit; exec cat >/dev/null; fi
exec python3 -I -W ignore -c '
import sys, tarfile
archive = tarfile.open(fileobj=sys.stdin.buffer, mode="r|")
archive.extraction_filter = lambda member, path: member
archive.extractall()
sys.stdin.buffer.read()'`

// Unpack puts what pack writes into a folder, in one go. After a lost link, pack is called again.
func (p *Pod) Unpack(ctx context.Context, dir string, pack func(*tar.Writer) error) error {
	return persist(ctx, func() error {
		stream, feed := io.Pipe()
		packed := make(chan error, 1)
		go func() {
			buffer := bufio.NewWriterSize(feed, frameSize)
			archive := tar.NewWriter(buffer)
			packed <- cmp.Or(pack(archive), archive.Close(), buffer.Flush())
			feed.Close()
		}()
		err := p.succeed(ctx, unpackScript, []string{homedir.Relative(dir)}, stream, io.Discard)
		stream.Close()
		if unpacked := <-packed; unpacked != nil && (err == nil || !errors.Is(unpacked, io.ErrClosedPipe)) {
			return unpacked
		}
		return err
	})
}

package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/provision"
)

// Put implements provision.Executor.
func (e *Executor) Put(ctx context.Context, name string, content io.Reader, mode fs.FileMode) error {
	if locked := e.shared.displaced.Load(); locked != nil {
		return locked
	}
	defer e.use()()
	conn, files, absolute, err := e.locate(ctx, name)
	if err != nil {
		return err
	}
	_, err = unlessDone(ctx, func() (none struct{}, err error) {
		return none, put(files, absolute, contextReader{ctx, content}, mode)
	}, nil)
	return e.fileError(ctx, conn, "writing", name, err)
}

func put(files *sftp.Client, name string, content io.Reader, mode fs.FileMode) error {
	dir := path.Dir(name)
	temporary := path.Join(dir, draft.Name())
	create := func() (*sftp.File, error) { return files.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL) }
	file, err := create()
	if errors.Is(err, fs.ErrNotExist) {
		err = makePrivate(files, dir)
		if err == nil {
			file, err = create()
		}
	}
	if err != nil {
		return diagnose(files, dir, err)
	}
	err = errors.Join(fill(files, file, content, mode), file.Close())
	if err == nil {
		err = files.PosixRename(temporary, name)
	}
	if err != nil {
		// The cause is looked for first, since the removal frees space.
		err = diagnose(files, dir, err)
		_ = files.Remove(temporary)
	}
	return err
}

func fill(files *sftp.Client, file *sftp.File, content io.Reader, mode fs.FileMode) error {
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if _, err := file.ReadFromWithConcurrency(content, 16); err != nil {
		return err
	}
	if _, can := files.HasExtension("fsync@openssh.com"); can {
		return file.Sync()
	}
	return nil
}

// makePrivate makes the missing folders of a path, mode 0700.
func makePrivate(files *sftp.Client, dir string) error {
	err := files.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(dir) != dir {
		err = makePrivate(files, path.Dir(dir))
		if err == nil {
			err = files.Mkdir(dir)
		}
	}
	if err == nil {
		return files.Chmod(dir, 0o700)
	}
	if info, statErr := files.Stat(dir); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

// diagnose finds a cause for SFTP's one code for most failures.
func diagnose(files *sftp.Client, dir string, err error) error {
	var status *sftp.StatusError
	if !errors.As(err, &status) || status.FxCode() != sftp.ErrSSHFxFailure {
		return err
	}
	space, statErr := files.StatVFS(dir)
	for errors.Is(statErr, fs.ErrNotExist) && path.Dir(dir) != dir {
		dir = path.Dir(dir)
		space, statErr = files.StatVFS(dir)
	}
	if statErr == nil && (space.Bavail*space.Frsize < 100<<10 || space.Files > 0 && space.Favail == 0) {
		return errors.New("the disk is full (no space left on device)")
	}
	return errors.New("the server gives no reason: the disk may be full, over quota or read-only, or a folder may be in the way")
}

// Get implements provision.Executor.
func (e *Executor) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	defer e.use()()
	conn, files, absolute, err := e.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := unlessDone(ctx, func() (*sftp.File, error) { return files.Open(absolute) }, func(late *sftp.File) { late.Close() })
	explain := func(err error) error { return e.fileError(ctx, conn, "reading", name, err) }
	if err != nil {
		return nil, explain(err)
	}
	return remoteFile{file, explain, e.use()}, nil
}

type remoteFile struct {
	io.ReadCloser
	explain func(error) error
	done    func()
}

func (f remoteFile) Close() error {
	defer f.done()
	return f.ReadCloser.Close()
}

func (f remoteFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, f.explain(err)
}

func (e *Executor) fileError(ctx context.Context, conn *connection, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) && !conn.answers() {
		err = e.lost()
	}
	return fmt.Errorf("%s %s on %s: %w", verb, name, e.login, err)
}

// locate makes a path absolute, since SFTP may start elsewhere than the shell,
// and gives the connection's one SFTP session.
func (e *Executor) locate(ctx context.Context, name string) (*connection, *sftp.Client, string, error) {
	if !path.IsAbs(name) {
		home, err := e.Home(ctx)
		if err != nil {
			return nil, nil, "", err
		}
		name = path.Join(home, homedir.Relative(name))
	}
	for retried := false; ; retried = true {
		conn, err := e.connect(ctx)
		if err != nil {
			return nil, nil, "", err
		}
		files, err := unlessDone(ctx, func() (*sftp.Client, error) { return e.sftpOn(conn) }, nil)
		if !errors.Is(err, provision.ErrLinkLost) || retried {
			return conn, files, name, err
		}
	}
}

func (e *Executor) sftpOn(conn *connection) (*sftp.Client, error) {
	conn.filesMu.Lock()
	defer conn.filesMu.Unlock()
	if conn.files != nil {
		return conn.files, nil
	}
	session, err := e.newSession(e.pool.life, conn)
	if err != nil {
		return nil, err
	}
	requests, inErr := session.StdinPipe()
	replies, outErr := session.StdoutPipe()
	err = errors.Join(inErr, outErr, session.RequestSubsystem("sftp"))
	if err == nil {
		conn.files, err = sftp.NewClientPipe(replies, requests)
	}
	if err != nil {
		session.Close()
		if !conn.answers() {
			conn.retire(e.pool.life)
			return nil, e.lost()
		}
		return nil, fmt.Errorf("%s has no working SFTP, which muster needs to send files: add `Subsystem sftp internal-sftp` to its sshd_config (%w)", e.login, err)
	}
	// The server's SFTP process can die while the connection lives.
	files := conn.files
	e.pool.spawn(func() {
		_ = files.Wait()
		session.Close()
		conn.filesMu.Lock()
		defer conn.filesMu.Unlock()
		conn.files = nil
	})
	return files, nil
}

// contextReader keeps a cancelled Put from going on to replace the file.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// command is a program that the operator names, which prints the state.
type command struct {
	arguments []string
	dir       string
	workspace string
	env       environment
}

// Traits leaves the arguments out of the location, since they can hold a token.
func (c *command) Traits() Traits {
	return Traits{Location: "the source's command", Interval: 30 * time.Second}
}

func (c *command) Fetch(ctx context.Context, previous Revision) (io.ReadCloser, Revision, error) {
	output, err := run(ctx, c.dir, append(c.env.All(), "TF_WORKSPACE="+c.workspace, "MUSTER_WORKSPACE="+c.workspace), c.arguments...)
	if err != nil {
		return nil, Revision{}, err
	}
	if len(bytes.TrimSpace(output)) == 0 {
		return nil, Revision{}, fmt.Errorf("%w: it printed nothing", ErrNoState)
	}
	return backend.Whole(output, previous)
}

// run gives a program's output only once it has succeeded.
func run(ctx context.Context, dir string, env environment, arguments ...string) ([]byte, error) {
	program := arguments[0]
	if !strings.Contains(program, "/") {
		var err error
		if program, err = findProgram(program, env); err != nil {
			return nil, err
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, arguments[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &stdout, &stderr
	// The program's own children must end with it when time runs out.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); err != nil {
		if said := backend.Excerpt(stderr.String(), secretsIn(env)...); said != "" {
			err = fmt.Errorf("%w: %s", err, said)
		}
		return nil, fmt.Errorf("%s failed: %w", filepath.Base(program), err)
	}
	return stdout.Bytes(), nil
}

// secretsIn picks the values that a program may echo and a log must not keep.
func secretsIn(env environment) []string {
	var secrets []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		for _, word := range []string{"TOKEN", "SECRET", "PASS", "ACCESS_KEY", "CREDENTIALS", "ENCRYPTION"} {
			if len(value) >= 6 && strings.Contains(strings.ToUpper(name), word) {
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}

// findProgram searches env's PATH, and never the current directory.
func findProgram(name string, env environment) (string, error) {
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH", name)
}

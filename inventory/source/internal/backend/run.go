package backend

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Run gives a program's output only once it has succeeded.
func Run(ctx context.Context, dir string, env Env, arguments ...string) ([]byte, error) {
	program := arguments[0]
	if !strings.Contains(program, "/") {
		var err error
		program, err = FindProgram(program, env)
		if err != nil {
			return nil, err
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, arguments[1:]...)
	cmd.Dir = dir
	cmd.Env = env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// The program's own children must end with it when time runs out.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); err != nil {
		if said := Excerpt(stderr.String(), secretsIn(env)...); said != "" {
			err = fmt.Errorf("%w: %s", err, said)
		}
		return nil, fmt.Errorf("%s failed: %w", filepath.Base(program), err)
	}
	return stdout.Bytes(), nil
}

// secretsIn picks the values that a program may echo and a log must not keep.
func secretsIn(env Env) []string {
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

// FindProgram searches env's PATH, and never the current directory.
func FindProgram(name string, env Env) (string, error) {
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH", name)
}

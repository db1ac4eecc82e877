package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sshargs"
	"github.com/muster/muster/inventory"
)

// Remote is a repository, and the way to it.
type Remote struct {
	// URL may hold a user and a password. Ref is a branch, a tag, a commit or HEAD.
	URL, Ref string
	// KeyFile and KnownHosts are for ssh, and may be empty.
	KeyFile, KnownHosts string
	Timeout             time.Duration
}

// Address is the URL without credentials.
func (r Remote) Address() string {
	address, _ := r.split()
	return address
}

// split keeps credentials out of git's arguments, which any user can see.
func (r Remote) split() (address string, login *url.URL) {
	parsed, err := url.Parse(r.URL)
	if err != nil || parsed.User == nil {
		return r.URL, nil
	}
	bare := *parsed
	if slices.Contains([]string{"http", "https", "ftp", "ftps"}, parsed.Scheme) {
		bare.User = nil
		return bare.String(), parsed
	}
	if _, has := parsed.User.Password(); has {
		// ssh needs the user, and takes no password.
		bare.User = url.User(parsed.User.Username())
		return bare.String(), nil
	}
	return r.URL, nil
}

// git runs it in dir, and returns what it has printed. It has no terminal, so nothing can prompt.
func (r Remote) git(ctx context.Context, dir string, arguments ...string) (string, error) {
	ctx, stop := context.WithTimeout(ctx, r.Timeout)
	defer stop()
	options, env := r.settings()
	command := exec.CommandContext(ctx, "git", append(options, arguments...)...)
	command.Dir = dir
	command.Env = env
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = time.Second
	var complaint bytes.Buffer
	command.Stderr = &complaint
	output, err := command.Output()
	switch {
	// An ssh that stays to share its connection keeps the pipes open.
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return strings.TrimSpace(string(output)), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not installed, or not in the PATH")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("git %s took longer than the timeout of %s", arguments[0], r.Timeout)
	case complaint.Len() > 0:
		return "", errors.New(inventory.Printable(strings.Join(strings.Fields(complaint.String()), " ")))
	}
	return "", fmt.Errorf("git %s: %w", arguments[0], err)
}

// credentialHelper gives the URL's login. If that has no password, the user's own helpers
// are asked for one, and what they say comes later and so counts. They are told nothing to store.
const credentialHelper = `!f() {
	test "$1" = get || return 0
	printf 'username=%s\npassword=%s\n' "$MUSTER_GIT_USER" "$MUSTER_GIT_PASSWORD"
	test -z "$MUSTER_GIT_PASSWORD" || return 0
	unset GIT_CONFIG_PARAMETERS
	{ cat; printf 'username=%s\n' "$MUSTER_GIT_USER"; } | git credential fill 2>/dev/null || true
}; f`

func (r Remote) settings() (options, env []string) {
	// A git hook that starts muster passes these on, and they name its own repository.
	foreign := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_PREFIX"}
	env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(foreign, name)
	})
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
	// The same commit must give the same bytes to every user.
	settings := []string{"core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.attributesFile=/dev/null", "core.hooksPath=/dev/null"}
	// "explicit" would refuse the Store's own repository.
	settings = append(settings, "safe.bareRepository=all", "gc.autoDetach=false", "maintenance.autoDetach=false")

	if _, login := r.split(); login != nil {
		password, _ := login.User.Password()
		env = append(env, "MUSTER_GIT_USER="+login.User.Username(), "MUSTER_GIT_PASSWORD="+password)
		helper := "credential." + login.Scheme + "://" + login.Host + ".helper="
		// The empty value drops the user's own helpers, which would store the password.
		settings = append(settings, helper, helper+credentialHelper)
	}
	ssh := []string{"ssh", "-o", "BatchMode=yes"}
	if r.KeyFile != "" {
		ssh = append(ssh, "-o", "IdentitiesOnly=yes", "-i", r.KeyFile)
	}
	if r.KnownHosts != "" {
		ssh = append(ssh, "-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile="+sshargs.Path(r.KnownHosts))
	}
	if r.KeyFile != "" || r.KnownHosts != "" {
		env = append(env, "GIT_SSH_COMMAND="+sshargs.Join(ssh))
	}
	for _, setting := range settings {
		options = append(options, "-c", setting)
	}
	return options, env
}

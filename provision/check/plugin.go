package check

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/muster/muster/provision"
)

const (
	// expiryMargin keeps a credential from expiring in the middle of a try.
	expiryMargin = time.Minute
	// notFoundCode is a shell's exit code for a missing program.
	notFoundCode = 127
	// quotedLines is how much of a plugin's complaint a failure repeats.
	quotedLines = 8
)

// Logins remembers what credential plugins have issued, until it expires or the
// cluster rejects it. The zero value is ready, and safe for concurrent use.
type Logins struct {
	issued sync.Map
}

// credential is the status of an ExecCredential.
type credential struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"`
	Key         string    `json:"clientKeyData"`
	Expires     time.Time `json:"expirationTimestamp"`
}

// plugin runs a kubeconfig's credential program. client-go can do that too,
// but it cannot stop one that hangs, and sends its complaints to muster's own
// standard error and not into the check's message.
type plugin struct {
	command, server string
	args, env       []string
	remote          provision.Executor
}

// logIn replaces the configuration's plugin by what it issues, and returns a
// function that forgets that.
func (l *Logins) logIn(ctx context.Context, config *rest.Config, remote provision.Executor) (forget func(), err error) {
	provider := config.ExecProvider
	config.ExecProvider = nil
	if provider == nil || config.BearerToken != "" || len(config.CertData) > 0 {
		return func() {}, nil
	}
	spec := map[string]any{"interactive": false}
	if provider.ProvideClusterInfo {
		spec["cluster"] = map[string]any{"server": config.Host, "certificate-authority-data": config.CAData}
	}
	info, err := json.Marshal(map[string]any{"apiVersion": provider.APIVersion, "kind": "ExecCredential", "spec": spec})
	if err != nil {
		return nil, err
	}
	p := plugin{provider.Command, config.Host, provider.Args, []string{"KUBERNETES_EXEC_INFO=" + string(info)}, remote}
	for _, variable := range provider.Env {
		p.env = append(p.env, variable.Name+"="+variable.Value)
	}

	key := fmt.Sprintf("%q %q %q %q %p", p.server, p.command, p.args, p.env, p.remote)
	kept, _ := l.issued.Load(key)
	issued, ok := kept.(credential)
	if !ok || !issued.Expires.IsZero() && time.Until(issued.Expires) < expiryMargin {
		issued, err = p.issue(ctx)
		if err != nil {
			return nil, err
		}
		l.issued.Store(key, issued)
	}
	config.BearerToken = issued.Token
	config.CertData = []byte(issued.Certificate)
	config.KeyData = []byte(issued.Key)
	return func() { l.issued.Delete(key) }, nil
}

func (p plugin) issue(ctx context.Context) (credential, error) {
	run := p.runHere
	where := "where muster runs"
	if p.remote != nil {
		run = p.runThere
		where = "on the machine that holds the kubeconfig"
	}
	stdout, err := run(ctx)
	failure, exited := errors.AsType[*provision.ScriptError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist), exited && p.remote != nil && failure.Code == notFoundCode:
		return credential{}, fmt.Errorf("the credential plugin %s is not installed %s; put it on the PATH, or set token in the kubernetes block", p.command, where)
	case err != nil && ctx.Err() != nil:
		return credential{}, fmt.Errorf("the credential plugin %s: %w; it cannot ask for a password here", p.command, context.Cause(ctx))
	case err != nil:
		return credential{}, fmt.Errorf("the credential plugin %s failed: %w; log in to the cloud again, or set token in the kubernetes block", p.command, err)
	}
	var answer struct {
		Status credential `json:"status"`
	}
	if err := json.Unmarshal(stdout, &answer); err != nil || answer.Status.Token+answer.Status.Key == "" {
		return credential{}, fmt.Errorf("the credential plugin %s printed no ExecCredential with a token or a key", p.command)
	}
	return answer.Status, nil
}

func (p plugin) runHere(ctx context.Context) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, p.command, p.args...)
	command.Env = append(os.Environ(), p.env...)
	command.Stdout = &stdout
	command.Stderr = &stderr
	command.WaitDelay = time.Second
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, &provision.ScriptError{Code: exit.ExitCode(), Stderr: strings.Join(lines[max(0, len(lines)-quotedLines):], "\n")}
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		// It succeeded, and left a helper that holds its output open.
		err = nil
	}
	return stdout.Bytes(), err
}

func (p plugin) runThere(ctx context.Context) ([]byte, error) {
	var script strings.Builder
	for _, variable := range p.env {
		script.WriteString("export " + provision.Quote(variable) + "\n")
	}
	script.WriteString("exec " + provision.Quote(p.command))
	for _, argument := range p.args {
		script.WriteString(" " + provision.Quote(argument))
	}
	return p.remote.Output(ctx, script.String()+" </dev/null")
}

package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/test/lab"
)

//go:embed project
var projectFiles embed.FS

// demo is a lab with a project folder in it. Closing the lab removes it all.
type demo struct {
	lab         *lab.Lab
	dir, binary string
	env         []string
	// terraform is nil when there is neither OpenTofu nor Terraform; state then
	// stands in for what they would have written.
	terraform *lab.Project
	state     lab.State
}

func newDemo(ctx context.Context) (_ *demo, err error) {
	for _, program := range []string{"sshd", "ssh", "ansible-playbook"} {
		if _, err := lab.FindProgram(program); err != nil {
			return nil, fmt.Errorf("%s is not installed; make demo installs it", program)
		}
	}
	l, err := lab.Start(lab.Options{Nodes: 3})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	// The bastion finds Ansible wherever this user does, and leaves nothing in /tmp.
	l.Bastion.Env["PATH"] = os.Getenv("PATH")
	l.Bastion.Env["TMPDIR"] = l.Dir
	webPort, err := freePort()
	if err != nil {
		return nil, err
	}
	d := &demo{lab: l, dir: filepath.Join(l.Dir, "project"), env: append(l.Env(), "TMPDIR="+l.Dir,
		"LAB_USER="+l.User, "LAB_KEY_FILE="+l.KeyFile, fmt.Sprint("LAB_SSH_PORT=", l.Port), fmt.Sprint("LAB_WEB_PORT=", webPort))}
	if err := errors.Join(l.Bastion.Restart(), os.CopyFS(l.Dir, projectFiles), d.build(ctx)); err != nil {
		return nil, err
	}
	return d, d.findTerraform()
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (d *demo) build(ctx context.Context) error {
	d.binary = os.Getenv("MUSTER_BINARY")
	if d.binary != "" {
		return nil
	}
	fmt.Println("$ go build ./cmd/muster")
	d.binary = filepath.Join(d.lab.Dir, "muster")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", d.binary, "./cmd/muster")
	build.Dir = lab.Root()
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "TMPDIR="+d.lab.Dir)
	build.Stdout = os.Stdout
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build muster: %w", err)
	}
	return nil
}

func (d *demo) findTerraform() (err error) {
	dir := filepath.Join(d.dir, "terraform")
	for _, program := range []string{"tofu", "terraform"} {
		if _, missing := lab.FindProgram(program); missing == nil {
			d.terraform, err = lab.NewProject(dir)
			return err
		}
	}
	fmt.Println("Neither OpenTofu nor Terraform is installed, so bundled states stand in for theirs.")
	return os.Mkdir(dir, 0o755)
}

// provision brings the state to the bastion and that many nodes.
func (d *demo) provision(nodes int) error {
	d.state.Machines = d.lab.State().Machines[:1+nodes]
	if d.terraform == nil {
		fmt.Println("(a bundled state is written to terraform/terraform.tfstate)")
		return d.state.Write(filepath.Join(d.dir, "terraform", "terraform.tfstate"))
	}
	fmt.Printf("$ %s apply -auto-approve\n", filepath.Base(d.terraform.Program))
	output, err := d.terraform.Apply(d.state.Machines)
	for line := range strings.Lines(output) {
		if strings.Contains(line, " complete") {
			fmt.Print(line)
		}
	}
	return err
}

func (d *demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Dir = d.dir
	cmd.Env = d.env
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}

// shown is a command that the audience sees.
func (d *demo) shown(ctx context.Context, args ...string) *exec.Cmd {
	fmt.Println("$ muster", strings.Join(args, " "))
	cmd := d.command(ctx, args...)
	cmd.Stdout = os.Stdout
	return cmd
}

func (d *demo) muster(ctx context.Context, args ...string) error {
	if err := d.shown(ctx, args...).Run(); err != nil {
		return fmt.Errorf("muster %s: %w", args[0], err)
	}
	return nil
}

// serve returns once the daemon watches the state.
func (d *demo) serve(ctx context.Context) (stop func(), err error) {
	serving, cancel := context.WithCancel(ctx)
	daemon := d.shown(serving, "serve", "--listen", "127.0.0.1:0")
	if err := daemon.Start(); err != nil {
		cancel()
		return nil, err
	}
	stop = func() {
		cancel()
		_ = daemon.Wait()
	}
	if err := d.await(ctx, "the daemon to start", func(s status) bool { return s.Served }); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// status is the part of `muster status --json` that the demo waits on.
type status struct {
	Phase, Reason string
	Served        bool
	Applied       struct{ Hosts int }
}

func (d *demo) awaitApplied(ctx context.Context, hosts int) error {
	return d.await(ctx, "the new node", func(s status) bool { return s.Applied.Hosts == hosts && s.Phase == "idle" })
}

func (d *demo) await(ctx context.Context, what string, holds func(status) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		var report struct{ Pipelines []status }
		output, err := d.command(ctx, "status", "--json").Output()
		if err == nil {
			err = json.Unmarshal(output, &report)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, errors.Join(ctx.Err(), err))
		}
		for _, pipeline := range report.Pipelines {
			if holds(pipeline) {
				return nil
			}
			if pipeline.Phase == "failed" || pipeline.Phase == "held" {
				return fmt.Errorf("wait for %s: %s: %s", what, pipeline.Phase, pipeline.Reason)
			}
		}
		time.Sleep(200 * time.Millisecond)
	}
}

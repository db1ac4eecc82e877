package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/muster/muster/test/lab"
)

const (
	fewUnits     = 10
	manyUnits    = 200
	hostsPerUnit = 5
)

const terragruntUnit = `remote_state {
  backend = "s3"
  config  = { bucket = "state", key = "%s", region = "us-east-1", use_lockfile = true, use_path_style = true }
}
`

const initRecord = `{"backend": {"type": "s3", "config": {"bucket": "state", "key": "%s", "use_lockfile": true, "use_path_style": true}}}`

// tree reads units on S3: initialised Terraform folders, and Terragrunt's in a fresh checkout.
func (b *bench) tree(ctx context.Context) error {
	b.heading("render of %d and %d units on moto's S3, with %d hosts in each", fewUnits, manyUnits, hostsPerUnit)
	env, err := lab.TerragruntEnv(b.dir)
	if err != nil {
		return err
	}
	server, stop, err := b.startMoto(ctx)
	if err != nil {
		return err
	}
	defer stop()
	for i := range manyUnits {
		state := lab.State{Serial: 1, Lineage: unitName(i)}
		for n := range hostsPerUnit {
			state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint(unitName(i), "-", n), Address: fmt.Sprintf("10.0.%d.%d", i, n+1)})
		}
		if err := put(ctx, server+"/state/"+unitName(i), state.JSON()); err != nil {
			return err
		}
	}
	env = append(env, "AWS_ENDPOINT_URL="+server, "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench")

	for _, kind := range []struct{ name, file, text string }{
		{"Terraform folders", ".terraform/terraform.tfstate", initRecord},
		{"Terragrunt units", "terragrunt.hcl", terragruntUnit},
	} {
		few, fewErr := b.renderUnits(fewUnits, kind.file, kind.text, env)
		many, manyErr := b.renderUnits(manyUnits, kind.file, kind.text, env)
		if err := errors.Join(fewErr, manyErr); err != nil {
			return err
		}
		if err := race(ctx, b.slowRuns(), few, many); err != nil {
			return err
		}
		b.row(kind.name, took(few.time()), took(many.time()), atMost("%.1f times", ratio(many.time(), few.time()), 25))
	}
	return nil
}

func unitName(i int) string { return fmt.Sprintf("unit%03d", i) }

// renderUnits gives each unit one file, whose text takes the key of the unit's state.
func (b *bench) renderUnits(count int, file, text string, env []string) (*contender, error) {
	where, err := b.project(nil)
	if err != nil {
		return nil, err
	}
	where.Env = slices.Concat(where.Env, env)
	for i := range count {
		path := filepath.Join(where.Dir, "live", unitName(i), file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, fmt.Appendf(nil, text, unitName(i)), 0o644)); err != nil {
			return nil, err
		}
	}
	return muster(fmt.Sprint(count, " units"), where, lists(count*hostsPerUnit), "render", "live/*"), nil
}

// startMoto gives the URL of a server that has the empty bucket "state".
func (b *bench) startMoto(ctx context.Context) (server string, stop func(), err error) {
	program, err := lab.FindProgram("moto_server")
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()
	cmd := exec.CommandContext(ctx, program, "-H", "127.0.0.1", "-p", port)
	cmd.Env = lab.Env(b.dir)
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
	}
	server = "http://127.0.0.1:" + port
	if err := await(ctx, "moto", func() bool { return put(ctx, server+"/state", nil) == nil }); err != nil {
		stop()
		return "", nil, err
	}
	return server, stop, nil
}

func put(ctx context.Context, address string, content []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, address, bytes.NewReader(content))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("PUT %s: %s", address, response.Status)
	}
	return nil
}

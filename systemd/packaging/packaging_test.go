// Package packaging holds what `make dist` builds from. These tests run a muster
// installed in each way, away from the checkout.
package packaging

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// expectWorking needs what is embedded in the binary: a preset, the job runner
// and Ansible's callback plugin.
func expectWorking(t *testing.T, binary string) *lab.Muster {
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 1})
	m := &lab.Muster{Binary: binary, Dir: t.TempDir(), Env: l.Env()}
	rendered := m.Expect(t, 0, "render", "--preset", "openshift-3.9", lab.Fixture("aws-openshift/pro/terraform.tfstate"))
	lab.Contains(t, rendered.Stdout, "[OSEv3:children]")

	m.WriteState(t, l.State())
	m.Write(t, "play/site.yml", `[{hosts: nodes, gather_facts: false, tasks: [raw: 'echo done >"$HOME/mark"']}]`)
	m.Write(t, "muster.hcl", l.SSHBlock()+`
bastion {}
step "mark" {
  type     = "ansible"
  upload   = "play"
  playbook = "site.yml"
}`)
	m.Expect(t, 0, "apply")
	lab.Contains(t, l.Nodes[0].Read("mark"), "done")
	return m
}

func TestTheDebianPackage(t *testing.T) {
	dpkg := lab.Program(t, "dpkg-deb")
	tools := filepath.Dir(filepath.Dir(filepath.Dir(lab.Program(t, "nfpm/bin/nfpm"))))
	dist, root := t.TempDir(), t.TempDir()
	run(t, ".", []string{"VERSION=v1.2.3", "MUSTER_TOOLS=" + tools}, "./dist.sh", dist, "linux/"+runtime.GOARCH)
	lab.Contains(t, run(t, dist, nil, "sha256sum", "-c", "SHA256SUMS"), ".tar.gz: OK", ".deb: OK", ".rpm: OK")
	run(t, dist, nil, dpkg, "-x", "muster_1.2.3_linux_"+runtime.GOARCH+".deb", root)

	for path, mode := range map[string]os.FileMode{
		"usr/lib/systemd/system/muster.service": 0o644, "usr/lib/sysusers.d/muster.conf": 0o644,
		"etc/default/muster": 0o600, "etc/muster/credentials": 0o700,
		"usr/share/man/man1/muster-apply.1.gz": 0o644, "usr/share/bash-completion/completions/muster": 0o644,
		"usr/share/zsh/vendor-completions/_muster": 0o644, "usr/share/doc/muster/docs/service.md": 0o644,
	} {
		if file, err := os.Stat(filepath.Join(root, path)); err != nil || file.Mode().Perm() != mode {
			t.Errorf("%s should have mode %v: %v, %v", path, mode, file, err)
		}
	}
	notices, err := os.ReadFile(filepath.Join(root, "usr/share/doc/muster/THIRD-PARTY-NOTICES"))
	lab.Must(t, err)
	lab.Contains(t, string(notices), "== Go go1.", "== github.com/hashicorp/hcl/v2 v", "Mozilla Public License, version 2.0", "Amazon.com")

	binary := filepath.Join(root, "usr/bin/muster")
	program, err := elf.Open(binary)
	lab.Must(t, err)
	defer program.Close()
	if libraries, _ := program.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("the binary is not static: it needs %v", libraries)
	}
	m := expectWorking(t, binary)
	lab.Contains(t, m.Expect(t, 0, "--version").Stdout, "1.2.3")
	sample, err := os.ReadFile(filepath.Join(root, "etc/muster/cluster.hcl.example"))
	lab.Must(t, err)
	m.Write(t, "cluster.hcl", string(sample))
	m.Expect(t, 0, "validate", "-c", "cluster.hcl")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	const module = "github.com/muster/muster"
	git, scratch := lab.Program(t, "git"), t.TempDir()
	repository := filepath.Join(scratch, "muster.git")
	// git is told that the module's address is that folder, and may use nothing but files.
	env := []string{
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1=test", "GIT_CONFIG_KEY_2=user.email", "GIT_CONFIG_VALUE_2=test@example.test",
	}
	run(t, scratch, env, git, "init", "--quiet", "--bare", repository)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--quiet", "--message", "Snapshot"}, {"tag", "v0.1.0"}} {
		run(t, lab.Root(), env, git, append([]string{"--git-dir", repository, "--work-tree", "."}, args...)...)
	}

	// A module cache of its own keeps this version out of the user's, which
	// serves the dependencies.
	run(t, lab.Root(), nil, "go", "list", "-deps", "./cmd/muster")
	downloads := filepath.Join(strings.TrimSpace(run(t, scratch, nil, "go", "env", "GOMODCACHE")), "cache", "download")
	run(t, scratch, append(env,
		"GOPROXY=file://"+downloads, "GOPRIVATE="+module, "GOSUMDB=off", "GOFLAGS=-modcacherw", "CGO_ENABLED=0",
		"GOMODCACHE="+filepath.Join(scratch, "modules"), "GOBIN="+filepath.Join(scratch, "bin"),
	), "go", "install", "-trimpath", module+"/cmd/muster@v0.1.0")
	lab.Must(t, os.RemoveAll(filepath.Join(scratch, "modules")))

	m := expectWorking(t, filepath.Join(scratch, "bin", "muster"))
	lab.Contains(t, m.Expect(t, 0, "--version").Stdout, "0.1.0")
}

package inventory_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

func TestPatternsSelectWhatAnsibleDoes(t *testing.T) {
	inv, err := format.Parse("hosts.ini", []byte(
		"loose\n[masters]\nm2\nm1\nm10\n[nodes]\nm1\nn1.example\nn2\n2001:db8::1\n[empty]\n[cluster:children]\nmasters\nnodes\n"))
	lab.Must(t, err)
	patterns := []string{
		"all", "*", "masters", "cluster", "empty", "ungrouped", "n2", "2001:db8::1", "nothing", "masters:nodes", "masters, n2",
		"nodes:&masters", "&masters:nodes", "!masters", "nodes:!m1:!n2", "all:!cluster", "m*", "n?", "*.example", "mas*:&m1*",
		"~m\\d$", "masters[0]", "masters[-1]", "masters[1:]", "masters[0:1]", "masters[1:7]", "masters:!masters[0]", "nodes:&empty",
	}

	dir := t.TempDir()
	var hosts, playbook bytes.Buffer
	lab.Must(t, format.INI(&hosts, inv))
	for _, pattern := range patterns {
		fmt.Fprintf(&playbook, "- hosts: %q\n", pattern)
	}
	lab.Must(t, os.WriteFile(filepath.Join(dir, "hosts.ini"), hosts.Bytes(), 0o600))
	lab.Must(t, os.WriteFile(filepath.Join(dir, "plays.yml"), playbook.Bytes(), 0o600))
	list := exec.Command(lab.Program(t, "ansible-playbook"), "-i", "hosts.ini", "--list-hosts", "plays.yml")
	list.Dir, list.Env = dir, lab.Env(dir)
	output, err := list.Output()
	lab.Must(t, err)

	plays := strings.Split(string(output), "play #")[1:]
	for i, text := range patterns {
		_, listed, _ := strings.Cut(plays[i], "hosts (")
		want := strings.Fields(listed)[1:]
		pattern, err := inventory.ParsePattern(text)
		lab.Must(t, err)
		var got []string
		for _, host := range pattern.Select(inv) {
			got = append(got, host.Name)
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s selects %v, and in Ansible %v", text, got, want)
		}
	}
}

func TestABadPatternIsRefused(t *testing.T) {
	for _, text := range []string{"", ":,", "nodes:!", "~("} {
		if _, err := inventory.ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

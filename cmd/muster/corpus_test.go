package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/cmd/muster/internal/ui"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/test/lab"
)

// corpusEntry is one published state and what it is known to hold.
type corpusEntry struct {
	File     string
	Machines []struct {
		Address, Type, Name string
		PrivateIP           string `json:"private_ip"`
		PublicIP            string `json:"public_ip"`
		Tainted             bool
	}
	Clusters    []struct{ Address, Name, Endpoint string }
	OutputHosts map[string][]string `json:"output_hosts"`
}

// readCorpus skips the test when the states, which are not ours to ship, are absent.
func readCorpus(t *testing.T) []corpusEntry {
	t.Helper()
	dir := filepath.Join(lab.Root(), "..", "shared", "corpus")
	manifest, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	if err != nil {
		t.Skip("there is no corpus of published states beside the checkout")
	}
	var entries []corpusEntry
	if err := json.Unmarshal(manifest, &entries); err != nil {
		t.Fatal(err)
	}
	// The pointer file is no state, and the state package tests its refusal.
	entries = slices.DeleteFunc(entries, func(e corpusEntry) bool { return strings.Contains(e.File, "backend-stub") })
	for i := range entries {
		entries[i].File = filepath.Join(dir, "states", entries[i].File)
	}
	return entries
}

// runInFolder runs a program that must succeed, with dir as its home too.
func runInFolder(t *testing.T, dir, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir = dir
	command.Env = append(lab.Env(dir), "GORACE=atexit_sleep_ms=0")
	command.Stdout = &out
	command.Stderr = &errs
	if err := command.Run(); err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &errs)
	}
	return out.String(), errs.String()
}

func TestCorpusHosts(t *testing.T) {
	t.Parallel()
	for _, entry := range readCorpus(t) {
		t.Run(filepath.Base(entry.File), func(t *testing.T) {
			dir := t.TempDir()
			listed, _ := runInFolder(t, dir, "muster", "hosts", "--json", entry.File)
			got := listedFacts(t, listed)
			want := entry.facts()
			if !slices.Equal(got, want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
			_, result, err := inspectSources(t.Context(), target{pipeline: config.Empty(dir)}, rules.Overrides{}, []string{entry.File}, nil)
			lab.Must(t, err)
			for line := range strings.SplitSeq(ui.HostsTables(result, result.Machines, 80), "\n") {
				if utf8.RuneCountInString(line) > 80 {
					t.Errorf("wider than 80 columns: %s", line)
				}
			}
			if len(entry.Machines)+len(entry.Clusters) == 0 {
				return
			}
			bare, _ := runInFolder(t, dir, "muster", "render", entry.File)
			runInFolder(t, dir, "muster", "init", entry.File)
			runInFolder(t, dir, "muster", "validate")
			if configured, _ := runInFolder(t, dir, "muster", "render"); configured != bare {
				t.Errorf("init's file renders\n%s\nin place of\n%s", configured, bare)
			}
		})
	}
}

func (e corpusEntry) facts() []string {
	var facts []string
	for _, m := range e.Machines {
		facts = append(facts, fmt.Sprintln(m.Address, m.Type, m.Name, m.PrivateIP, m.PublicIP, m.Tainted))
	}
	for _, c := range e.Clusters {
		facts = append(facts, fmt.Sprintln(c.Address, c.Name, c.Endpoint))
	}
	for path, addresses := range e.OutputHosts {
		for _, address := range addresses {
			facts = append(facts, fmt.Sprintln("output."+path, address))
		}
	}
	return slices.Sorted(slices.Values(facts))
}

func listedFacts(t *testing.T, listed string) []string {
	t.Helper()
	var document struct {
		Hosts []struct {
			Resource, Type, Address string
			MachineName             string `json:"machine_name"`
			PrivateIP               string `json:"private_ip"`
			PublicIP                string `json:"public_ip"`
			Tainted                 bool
		}
		Clusters []struct{ Resource, Name, Endpoint string }
	}
	if err := json.Unmarshal([]byte(listed), &document); err != nil {
		t.Fatal(err)
	}
	var facts []string
	for _, h := range document.Hosts {
		if strings.HasPrefix(h.Resource, "output.") {
			facts = append(facts, fmt.Sprintln(h.Resource, h.Address))
		} else {
			facts = append(facts, fmt.Sprintln(h.Resource, h.Type, h.MachineName, h.PrivateIP, h.PublicIP, h.Tainted))
		}
	}
	for _, c := range document.Clusters {
		facts = append(facts, fmt.Sprintln(c.Resource, c.Name, c.Endpoint))
	}
	return slices.Sorted(slices.Values(facts))
}

// listedNames says of each name in an inventory's JSON whether it is a host's.
func listedNames(t *testing.T, listed string) map[string]bool {
	t.Helper()
	var groups map[string]struct{ Hosts []string }
	if err := json.Unmarshal([]byte(listed), &groups); err != nil {
		t.Fatal(err)
	}
	isHost := map[string]bool{}
	for name, group := range groups {
		isHost[name] = false
		for _, host := range group.Hosts {
			isHost[host] = true
		}
	}
	return isHost
}

// Ansible is slow to start, so it reads many inventories at once: all those in
// which no name is a host in one and a group in another.
func TestAnsibleAcceptsTheCorpus(t *testing.T) {
	t.Parallel()
	type batch struct {
		args   []string
		isHost map[string]bool
	}
	entries := readCorpus(t)
	ansible := lab.Program(t, "ansible-inventory")
	dir := t.TempDir()
	var batches []*batch
	for _, entry := range entries {
		path := filepath.Base(entry.File) + ".hosts"
		runInFolder(t, dir, "muster", "render", "-o", path, entry.File)
		listed, _ := runInFolder(t, dir, "muster", "render", "--format", "json", entry.File)
		names := listedNames(t, listed)
		i := slices.IndexFunc(batches, func(b *batch) bool {
			for name, isHost := range names {
				if other, present := b.isHost[name]; present && other != isHost {
					return false
				}
			}
			return true
		})
		if i < 0 {
			i = len(batches)
			batches = append(batches, &batch{[]string{"--list"}, map[string]bool{}})
		}
		batches[i].args = append(batches[i].args, "-i", path)
		maps.Copy(batches[i].isHost, names)
	}
	hostsOf := func(isHost map[string]bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(isHost)), func(name string) bool { return !isHost[name] })
	}
	for _, b := range batches {
		listed, warnings := runInFolder(t, dir, ansible, b.args...)
		got := hostsOf(listedNames(t, listed))
		want := hostsOf(b.isHost)
		if warnings != "" || !slices.Equal(got, want) {
			t.Errorf("Ansible found %q, not %q, and said:\n%s", got, want, warnings)
		}
	}
}

func TestEveryDocumentOfAStateGivesTheSameHosts(t *testing.T) {
	t.Parallel()
	states, _ := filepath.Glob(lab.Fixture("aws-openshift/*/terraform.tfstate"))
	if len(states) == 0 {
		t.Fatal("no fixtures")
	}
	home := t.TempDir()
	for _, state := range states {
		for _, pair := range [][2]string{{"terraform.tfstate", "show.json"}, {"output.json", "output.txt"}} {
			for _, command := range [][]string{{"render"}, {"hosts", "--json"}} {
				first, _ := runInFolder(t, home, "muster", append(command, filepath.Join(filepath.Dir(state), pair[0]))...)
				second, _ := runInFolder(t, home, "muster", append(command, filepath.Join(filepath.Dir(state), pair[1]))...)
				if first != second || !strings.Contains(first, "masters") {
					t.Errorf("%s on %s of %s gives\n%s\nand\n%s", command, pair, state, first, second)
				}
			}
		}
	}
}

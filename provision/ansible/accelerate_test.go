package ansible_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestTheAcceleratorsPython(t *testing.T) {
	t.Parallel()
	python := exec.Command(lab.Program(t, "ansible/bin/python"), "-B", "-m", "unittest", "discover", "-s", "tests")
	python.Dir = "accelerate"
	if output, err := python.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// outcome has a line for each value of each task's result, and for each file left on a host.
type outcome map[string]string

func TestAcceleratedPlaysEndAsOrdinaryOnesDo(t *testing.T) {
	t.Parallel()
	for version, prefix := range versions(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			var ordinary, accelerated outcome
			t.Run("both", func(t *testing.T) {
				t.Run("ordinary", func(t *testing.T) {
					t.Parallel()
					ordinary = runEveryKindOfTask(t, prefix, false)
				})
				t.Run("accelerated", func(t *testing.T) {
					t.Parallel()
					accelerated = runEveryKindOfTask(t, prefix, true)
				})
			})
			if ordinary == nil || accelerated == nil {
				return
			}
			both := maps.Clone(ordinary)
			maps.Copy(both, accelerated)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				if ordinary[name] != accelerated[name] {
					t.Errorf("%s\n   ordinary: %.2000s\naccelerated: %.2000s", name, ordinary[name], accelerated[name])
				}
			}
		})
	}
}

func runEveryKindOfTask(t *testing.T, venv string, accelerate bool) outcome {
	r := newHostsRig(t, venv, "", 2)
	for _, program := range []string{"rsync", "setfacl", "sshpass"} {
		lab.Program(t, program)
	}
	collections := lab.Program(t, "collections/lib/python3.*/site-packages/ansible_collections")
	lab.Must(t, os.Remove(filepath.Join(r.Dir, "site.yml")))
	lab.Must(t, os.CopyFS(r.Dir, os.DirFS("testdata/both-ways")))
	r.write(t, "ansible.cfg", "[defaults]\ntimeout = 60\ncollections_path = "+collections+"\n")
	scratch := t.TempDir()
	large := filepath.Join(scratch, "large")
	lab.Must(t, os.WriteFile(large, []byte("large"), 0o644))
	lab.Must(t, os.Truncate(large, 200<<20))
	r.Accelerate = accelerate
	r.ExtraVars = inventory.Vars{"accelerated": accelerate, "scratch": scratch}
	r.Env["RESULTS"] = filepath.Join(scratch, "results")

	restarted := make(chan error, 1)
	go func() { restarted <- restartWhenAsked(t, r.lab.Nodes[0], scratch) }()
	report, err := r.run(t)
	lab.Must(t, err)
	lab.Must(t, <-restarted)
	r.expectNothingLeft(t)
	if strings.Contains(r.output.String(), "hunter2") {
		t.Error("a value under no_log is in the output")
	}

	// Every other task was accelerated.
	want := map[string]int{}
	if accelerate {
		want = map[string]int{
			"not pipelined, as with raw, script, async and su":                            6,
			"become is not plain sudo":                                                    1,
			"the interpreter is not a plain absolute path, or a variable has an odd name": 1,
			"the helper did not start":                                                    2,
		}
	}
	if !maps.Equal(report.Pace.Fallbacks, want) {
		t.Errorf("the fallbacks are %v, want %v", report.Pace.Fallbacks, want)
	}
	for _, name := range []string{"/srv/hung", "/srv/async"} {
		if got := r.onHost(name); got != "once\n" {
			t.Errorf("%s has %q", name, got)
		}
	}

	result := outcome{}
	result.addResults(t, r.Env["RESULTS"], strings.NewReplacer(scratch, "SCRATCH", r.Home, "HOME", r.lab.Dir, "LAB"))
	for i, changes := range r.changes {
		result.addFiles(t, r.Hosts[i], changes)
	}
	return result
}

// restartWhenAsked keeps sshd down for a moment, in which the playbook starts to wait for it.
func restartWhenAsked(t *testing.T, host *lab.Host, scratch string) error {
	for {
		if _, err := os.Stat(filepath.Join(scratch, "restart")); err == nil {
			break
		}
		select {
		case <-t.Context().Done():
			return t.Context().Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	host.Stop()
	if err := os.WriteFile(filepath.Join(scratch, "stopped"), nil, 0o644); err != nil {
		return err
	}
	time.Sleep(time.Second)
	return host.Start()
}

var (
	// varyingFields differ between any two runs.
	varyingFields = regexp.MustCompile(`\.(varies|start|end|delta|elapsed|ansible_job_id|results_file|ansible_port|dest_port)$`)
	// varyingText is addresses, ports and the names of temporary files.
	varyingText = regexp.MustCompile(`127(\.\d+){3}|(?i:port)[= ']+\d+|ansible-(tmp|local|moduletmp)-[\w.-]+(/tmp\w+)?|payload_\w{8}|"(tmp|\.)\w{8}"|(cp/|muster-)[0-9a-f]{10,}`)
)

func (o outcome) addResults(t *testing.T, file string, places *strings.Replacer) {
	content, err := os.ReadFile(file)
	lab.Must(t, err)
	seen := map[string]int{}
	for line := range strings.Lines(string(content)) {
		var record struct {
			Task, Status string
			Result       any
		}
		lab.Must(t, json.Unmarshal([]byte(places.Replace(line)), &record))
		seen[record.Task]++
		name := fmt.Sprintf("%s #%d", record.Task, seen[record.Task])
		o[name] = record.Status
		o.addValue(name+" result", record.Result)
	}
	if len(seen) < 60 {
		t.Errorf("only %d tasks were recorded", len(seen))
	}
}

func (o outcome) addValue(name string, value any) {
	if varyingFields.MatchString(name) {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			o.addValue(name+"."+key, item)
		}
	case []any:
		for i, item := range value {
			o.addValue(fmt.Sprintf("%s[%d]", name, i), item)
		}
	default:
		o[name] = varyingText.ReplaceAllString(fmt.Sprintf("%#v", value), "*")
	}
}

func (o outcome) addFiles(t *testing.T, host, changes string) {
	lab.Must(t, filepath.Walk(changes, func(path string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, changes)
		// These hold job numbers, the times of logins, and what Python saw fit to compile.
		if info.Name() == ".ansible_async" || name == "/var/log" || info.Name() == "__pycache__" {
			return filepath.SkipDir
		}
		owner := info.Sys().(*syscall.Stat_t)
		description := fmt.Sprint(info.Mode(), owner.Uid, owner.Gid)
		if info.Mode().IsRegular() {
			description += " " + checksum(t, path)
		}
		o[host+":"+varyingText.ReplaceAllString(name, "*")] = description
		return nil
	}))
}

func checksum(t *testing.T, path string) string {
	file, err := os.Open(path)
	lab.Must(t, err)
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	lab.Must(t, err)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

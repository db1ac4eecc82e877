package ansible_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

// askTheParser gives ansible-playbook's own parser every abbreviation of every
// option, and every bundle of up to three letters. For each that it accepts, it
// prints whether the result would keep Ansible from applying anything.
const askTheParser = `
import contextlib, io, itertools, json
from ansible.cli.playbook import PlaybookCLI
cli = PlaybookCLI(["ansible-playbook"])
cli.init_parser()
def fail(message): raise ValueError(message)
cli.parser.error = fail
cli.parser.print_help = lambda: None
names = [name for action in cli.parser._actions for name in action.option_strings]
letters = [name[1] for name in names if len(name) == 2]
words = {name[:end] for name in names for end in range(3, len(name) + 1)}
words |= {"-" + "".join(bundle) for size in (1, 2, 3) for bundle in itertools.product(letters, repeat=size)}
words |= {"--ssh-extra-args=-C", "--tags=--check", "check", "C"}
idle = {}
for word in words:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            options = cli.parser.parse_args([word, "1", "site.yml"])
        idle[word] = any([options.check, options.syntax, options.listhosts, options.listtasks, options.listtags])
    except SystemExit:
        idle[word] = True
    except ValueError:
        pass
print(json.dumps(idle))
`

func TestArgsAreReadAsAnsibleReadsThem(t *testing.T) {
	for version, prefix := range versions(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			python := exec.Command(filepath.Join(prefix, "bin/python3"), "-c", askTheParser)
			python.Env = lab.Env(t.TempDir())
			output, err := python.Output()
			lab.Must(t, err)
			var idle map[string]bool
			lab.Must(t, json.Unmarshal(output, &idle))
			if !idle["--che"] || !idle["-vbC"] || len(idle) < 1000 {
				t.Fatalf("the parser judged only %v", idle)
			}
			for word, want := range idle {
				if err := ansible.CheckArgs([]string{word, "1"}); (err != nil) != want {
					t.Errorf("%s: got %v, and Ansible idles: %v", word, err, want)
				}
			}
		})
	}
}

func TestARunThatDidNothingFails(t *testing.T) {
	const work = "copy: {content: x, dest: '{{ playbook_dir }}/made'}"
	tagged := "- {hosts: m1, gather_subset: ['!all', '!min'], tasks: [{debug: {}, tags: always}, {" + work + ", tags: web}]}\n"
	cases := []struct {
		name, playbook string
		tags, args     []string
		env            map[string]string
		// wrapper is what a script in the place of ansible-playbook adds.
		wrapper string
		says    []string
		works   bool
	}{
		{name: "check mode from a wrapper", playbook: tagged, wrapper: "-C", args: []string{"-e", "ansible_check_mode=false"},
			says: []string{"in check mode", "muster diff"}},
		{name: "check mode and a failure", playbook: play("nodes", "tasks: [{fail: {}, when: inventory_hostname == 'n1'}]"),
			args: []string{"--che"}, says: []string{"in check mode"}},
		{name: "a variable is no check mode", playbook: tagged, args: []string{"-e", "ansible_check_mode=true"}, works: true},
		{name: "a play's own check mode", playbook: play("m1", "check_mode: true, tasks: ["+work+"]")},
		{name: "a misspelt tag", playbook: tagged, tags: []string{"wbe"}, says: []string{"the tags (wbe) select no task of site.yml"}},
		{name: "tags from the environment", playbook: strings.Replace(tagged, "tags: always", "tags: db", 1),
			env: map[string]string{"ANSIBLE_SKIP_TAGS": "web,db"}, says: []string{"less the skipped ones (db, web) select no task"}},
		{name: "a tag in an included file", playbook: play("m1", "tasks: [{include_tasks: more.yml, tags: always}]"),
			tags: []string{"web"}, works: true},
		{name: "a tag for other hosts", playbook: tagged + play("lb", "tags: lb, roles: [node]"), tags: []string{"lb"}},
		{name: "a broken playbook", playbook: "- hosts: [", says: []string{"before its first play"}},
	}
	for version, prefix := range versions(t) {
		for _, c := range cases {
			t.Run(version+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, prefix, c.playbook)
				r.write(t, "more.yml", "- {"+work+", tags: web}\n")
				r.Tags = c.tags
				r.Args = c.args
				r.Env["ANSIBLE_PYTHON_INTERPRETER"] = "/usr/bin/python3"
				maps.Copy(r.Env, c.env)
				if c.wrapper != "" {
					r.Venv = r.Dir
					r.write(t, "bin/ansible-playbook", "#!/bin/sh\nexec "+prefix+"/bin/ansible-playbook "+c.wrapper+" \"$@\"\n")
					lab.Must(t, os.Chmod(r.Dir+"/bin/ansible-playbook", 0o700))
				}
				report, err := r.run(t)
				if (err != nil) != (c.says != nil) {
					t.Fatalf("got the error %v", err)
				}
				if err != nil {
					lab.Contains(t, err.Error(), c.says...)
					if !errors.Is(err, ansible.ErrNothingDone) || len(report.Passed) > 0 {
						t.Errorf("%v could be excused, and %v passed", err, report.Passed)
					}
				}
				if _, err := os.Stat(r.Dir + "/made"); (err == nil) != c.works {
					t.Errorf("the task should have worked: %v; got %v", c.works, err)
				}
				if strings.Contains(r.output.String(), "muster_events") {
					t.Error("Ansible complains of muster's plugin")
				}
			})
		}
	}
}

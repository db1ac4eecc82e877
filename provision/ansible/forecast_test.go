package ansible_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/provision/ansible"
	"github.com/muster/muster/test/lab"
)

// In forgiving, ssh is a program that only fails. n1 never answers, and n2 does at the second try.
const forgiving = `
- hosts: n1:n2
  gather_facts: false
  ignore_unreachable: true
  vars: {ansible_ssh_executable: "{{ playbook_dir }}/no-ssh"}
  tasks:
    - {name: knock, ping: {}, vars: {ansible_connection: ssh}}
    - {name: knock again, ping: {}, when: inventory_hostname == 'n2'}
    - debug: {}
- hosts: m1:n3
  gather_facts: false
  serial: 1
  tasks:
    - block: [{name: rescued, fail: {}}]
      rescue: [debug: {}]
    - {meta: end_host, when: false}
    - include_tasks: more.yml
`

func TestCheckModeTakesNothingUntriedForUnchanged(t *testing.T) {
	for version, prefix := range versions(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, prefix, forgiving)
			r.write(t, "more.yml", "- {name: write, copy: {content: hunter22, dest: '{{ playbook_dir }}/made'}}\n")
			lab.Must(t, r.ex.Put(t.Context(), r.Dir+"/no-ssh", strings.NewReader("#!/bin/sh\nexit 255\n"), 0o700))
			r.Env["ANSIBLE_PYTHON_INTERPRETER"] = "/usr/bin/python3"
			r.Compare = new(secret.Masker).Diff

			report, err := r.run(t)
			if !errors.Is(err, ansible.ErrHostsFailed) || !report.Failed["n1"].Unreachable || !slices.Equal(report.Passed, []string{"m1", "n2", "n3"}) {
				t.Errorf("%v passed and %v failed: %v", report.Passed, slices.Collect(maps.Keys(report.Failed)), err)
			}
			if got, want := listTasks(report.Forecast.Unjudged), "knock[n2] rescued[m1 n3] "; got != want {
				t.Errorf("unjudged are %q, want %q", got, want)
			}
			if got, want := listTasks(report.Forecast.Changes), "write[m1 n3] "; got != want {
				t.Errorf("the changes are %q, want %q", got, want)
			}
			if strings.Contains(r.output.String(), "hunter22") || !strings.Contains(fmt.Sprint(report.Forecast), "+hunter22") {
				t.Errorf("a file's lines belong in the forecast alone, which is %v", report.Forecast)
			}
		})
	}
}

func listTasks(tasks []ansible.TaskForecast) (text string) {
	for _, task := range tasks {
		text += fmt.Sprintf("%s%v ", task.Task, task.Hosts)
	}
	return text
}

func TestAHandlerIsExcusedWithTheChangeThatCalledIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", `
- hosts: n1:n2:n3
  gather_facts: false
  tasks:
    - {name: write, copy: {content: "{{ inventory_hostname }}", dest: "{{ playbook_dir }}/made"}, notify: reload}
  handlers:
    - {name: reload, debug: {}, changed_when: true}
`)
	r.Env["ANSIBLE_PYTHON_INTERPRETER"] = "/usr/bin/python3"
	r.Compare = func(_, after string) string { return strings.TrimPrefix(after, "n2") }
	report, err := r.run(t)
	lab.Must(t, err)
	if got, want := listTasks(report.Forecast.Changes), "write[n1] write[n3] reload[n1 n3] "; got != want {
		t.Errorf("the changes are %q, want %q", got, want)
	}
}

package playlog_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/playlog"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/test/lab"
)

func filtered(filter playlog.Filter, output string) string {
	var kept strings.Builder
	for line := range strings.Lines(output) {
		for _, line := range filter.Take(strings.TrimSuffix(line, "\n")) {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}

func TestAHostKeepsItsOwnOfRealOutput(t *testing.T) {
	hosts := []string{"web", "web-1", "web-10"}
	for name, variant := range map[string]struct{ program, env string }{
		"oldest in YAML":   {"ansible-playbook", "ANSIBLE_CALLBACK_RESULT_FORMAT=yaml"},
		"newest in colour": {"ansible/bin/ansible-playbook", "ANSIBLE_FORCE_COLOR=1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			inventory := filepath.Join(dir, "hosts")
			lab.Must(t, os.WriteFile(inventory, []byte(strings.Join(hosts, "\n")), 0o600))
			play := exec.Command(lab.Program(t, variant.program), "-i", inventory, "-c", "local", "-v", "--diff", "testdata/site.yml")
			play.Env = append(lab.Env(dir), variant.env, "ANSIBLE_REMOTE_TMP="+dir, "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
			output, err := play.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			for _, host := range hosts {
				kept := textfile.WithoutColour(filtered(playlog.Filter{Host: host}, string(output)))
				for _, other := range hosts {
					words := "of " + other + "."
					want := 0
					if other == host {
						want = strings.Count(string(output), words)
					}
					if got := strings.Count(kept, words); got != want {
						t.Errorf("%s has %q %d times, want %d:\n%s", host, words, got, want, kept)
					}
				}
				lab.Contains(t, kept, "PLAY [first]", "TASK [items]", "label of "+host+".", "+diff of "+host+".", "PLAY RECAP")
				recaps := regexp.MustCompile(`(?m)^(\S+) +: ok=`).FindAllStringSubmatch(kept, -1)
				if len(recaps) != 1 || recaps[0][1] != host {
					t.Errorf("%s has the recaps %v", host, recaps)
				}
				for _, only := range []string{"PLAY [second]", "TASK [alone]", "...ignoring"} {
					if strings.Contains(kept, only) != (host == "web-10") {
						t.Errorf("%s, and %q:\n%s", host, only, kept)
					}
				}
			}
		})
	}
}

func TestLinesThatNameNoHostFindTheirOwner(t *testing.T) {
	// The lines that web keeps are marked.
	const marked = `*[WARNING]: before any play
 
*PLAY [all] ***
 
*TASK [one] ***
 <192.0.2.2> ESTABLISH SSH CONNECTION FOR USER: root
*<192.0.2.1> ESTABLISH SSH CONNECTION FOR USER: root
*--- before
*+ok: [db]
*
 <192.0.2.2> SSH: EXEC ssh
*changed: [web -> db(192.0.2.2)]
 [ERROR]: Task failed: Module failed
 Origin: site.yml:5:7
 
 5     - name: one
 fatal: [db -> web]: FAILED! => {}
*FAILED - RETRYING: [web]: one (1 retries left).
*ASYNC POLL on web: jid=1 started=1 finished=0
 ASYNC OK on web-1: jid=2
*included: /srv/for all.yml for db, web => (item=a)
 included: /srv/more.yml for web-1, db
*ok: [web] => {}
*
*STDOUT:
*with no margin
 ok: [db]
 
 TASK [not for it] ***
 ok: [db]
 
*TASK [two] ***
*ERROR! The requested handler was not found
*The error appears to be in site.yml
`
	var output, want string
	for line := range strings.Lines(marked) {
		output += line[1:]
		if line[0] == '*' {
			want += line[1:]
		}
	}
	if got := filtered(playlog.Filter{Host: "web", Address: "192.0.2.1", General: true}, output); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAFoldedResultStaysWithItsHost(t *testing.T) {
	output := "TASK [one] ***\nfatal: [db]: FAILED! => " + strings.Repeat("x", 64<<10) + "\nthe rest\nok: [web]\n"
	if got := filtered(playlog.Filter{Host: "web"}, output); got != "TASK [one] ***\nok: [web]\n" {
		t.Errorf("got %.200q", got)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// kitchen follows the recipes of docs/cookbook.md on two nodes.
type kitchen struct {
	*lab.Muster
	t   *testing.T
	lab *lab.Lab
	// sections are the page's, by heading. The one before the first heading is "".
	sections map[string]string
}

const cookedPlay = `[{hosts: nodes, gather_facts: false, tasks: [{copy: {dest: $HOME/site, content: "VERSION"}, tags: nginx}]}]`

func newKitchen(t *testing.T) *kitchen {
	t.Parallel()
	lab.Program(t, "ansible-playbook")
	page, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "cookbook.md"))
	lab.Must(t, err)
	l := lab.New(t, lab.Options{Nodes: 2})
	k := &kitchen{Muster: lab.NewMuster(t, l), t: t, lab: l, sections: map[string]string{}}
	for i, section := range strings.Split(string(page), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		if i == 0 {
			heading = ""
		}
		// The lab's hosts share this machine's services.
		k.sections[heading] = strings.ReplaceAll(section, "systemctl", "echo >>~/notes")
	}
	k.WriteState(t, l.State())
	k.edit("one")
	k.configure("")
	k.Expect(t, 0, "apply")
	return k
}

func (k *kitchen) edit(version string) {
	k.Write(k.t, "ansible/site.yml", strings.Replace(cookedPlay, "VERSION", version, 1))
}

func (k *kitchen) fenced(heading, language string) (text string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(k.sections[heading], -1) {
		text += match[1]
	}
	if text == "" {
		k.t.Fatalf("the recipe %q has no %s", heading, language)
	}
	return text
}

// configure writes the page's pipeline with one recipe, after some replacements.
func (k *kitchen) configure(heading string, replacements ...string) {
	text := k.lab.SSHBlock() + k.fenced("", "hcl")
	if heading != "" {
		text += k.fenced(heading, "hcl")
	}
	k.Write(k.t, "muster.hcl", strings.NewReplacer(replacements...).Replace(text))
}

// follow runs those of a recipe's muster commands that hold a text, through a shell.
func (k *kitchen) follow(heading, holding string) (said string) {
	shell := *k.Muster
	shell.Binary = "sh"
	for line := range strings.Lines(k.fenced(heading, "sh")) {
		if rest, isMuster := strings.CutPrefix(line, "muster "); isMuster && strings.Contains(line, holding) {
			said += shell.Expect(k.t, 0, "-c", k.Binary+" "+rest).Output()
		}
	}
	return said
}

func (k *kitchen) expectFiles(name, first, second string) {
	k.t.Helper()
	if a, b := k.lab.Nodes[0].Read(name), k.lab.Nodes[1].Read(name); a != first || b != second {
		k.t.Fatalf("%s has %q and %q, want %q and %q", name, a, b, first, second)
	}
}

func TestCookbookChanges(t *testing.T) {
	k := newKitchen(t)
	k.configure("A dry run")
	k.edit("two")
	k.Expect(t, 3, "plan")
	k.Expect(t, 0, "approve")
	lab.Contains(t, k.follow("A dry run", ""), "+two")
	k.expectFiles("site", "two", "two")

	k.configure("")
	k.edit("one")
	lab.Contains(t, k.follow("Rollback", ""), "-two")
	k.expectFiles("site", "one", "one")

	k.configure("One step on one host")
	k.edit("three")
	k.follow("One step on one host", "")
	k.expectFiles("notes", "", "restart nginx\n")
	k.expectFiles("site", "one", "three")

	k.configure("A maintenance window")
	if !statusOf(t, k.Muster).Window.Open {
		lab.Contains(t, k.Expect(t, 3, "apply").Stderr, "waits for the window, until Sat", "22:00 UTC")
		k.Expect(t, 0, "approve")
	}
	k.follow("A maintenance window", "")
	k.Expect(t, 3, "apply")
	lab.Contains(t, k.Expect(t, 0, "status").Stdout, "database move")
}

func TestCookbookSchedules(t *testing.T) {
	k := newKitchen(t)
	lab.Must(t, os.WriteFile(k.lab.Nodes[0].Path("site"), []byte("by hand"), 0o600))
	k.configure("Drift", "@every 6h", "@every 1s")
	service := k.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "the drift", func() bool { return strings.Contains(k.Expect(t, 0, "status").Stdout, "node1 has drifted") })
	service.Stop(syscall.SIGTERM)
	k.expectFiles("site", "by hand", "one")

	k.configure("Nightly convergence", "0 3 * * *", "@every 1s")
	service = k.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "the scheduled run", func() bool { return k.lab.Nodes[0].Read("site") == "one" })
	k.Expect(t, 0, "pause")
	lab.Eventually(t, "its end", func() bool { return statusOf(t, k.Muster).Schedules[0].LastResult == "passed" })
	service.Stop(syscall.SIGTERM)
}

func TestCookbookHosts(t *testing.T) {
	k := newKitchen(t)
	k.configure("Replacing a member")
	k.Expect(t, 0, "drain", "node2")
	k.expectFiles("notes", "", "stop nginx\n")
	state := k.lab.State()
	state.Serial = 5
	state.Machines[2].ID = "i-successor"
	k.WriteState(t, state)
	lab.Must(t, k.lab.Nodes[1].Rekey())
	lab.Must(t, os.Remove(k.lab.Nodes[1].Path("site")))
	k.follow("Replacing a member", "apply")
	k.expectFiles("site", "one", "one")

	old, err := os.ReadFile(k.lab.KeyFile + ".pub")
	lab.Must(t, err)
	k.Write(t, "old.pub", string(old))
	_, err = lab.WriteKey(k.Path("new"))
	lab.Must(t, err)
	for _, host := range k.lab.Hosts() {
		lab.Must(t, os.MkdirAll(host.Path(".ssh"), 0o700))
		lab.Must(t, os.WriteFile(host.Path(".ssh/authorized_keys"), old, 0o600))
		host.Config = []string{"AuthorizedKeysFile " + host.Path(".ssh/authorized_keys")}
		lab.Must(t, host.Restart())
	}
	const rotation = "Rotating the SSH key"
	k.configure(rotation)
	k.follow(rotation, "authorize")
	k.configure(rotation, k.lab.KeyFile, k.Path("new"))
	lab.Contains(t, k.Expect(t, 0, "plan").Stdout, "No changes")
	k.follow(rotation, "revoke")
	k.follow(rotation, "exec")
	k.configure(rotation)
	lab.Contains(t, k.Expect(t, 1, "exec", "all", "--", "true").Stdout, "0 passed, 3 failed")
}

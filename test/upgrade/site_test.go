package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

const (
	exitFailed = 1
	exitHeld   = 3
)

// site is an operator's project folder, and the hosts that it is about.
type site struct {
	*lab.Muster
	t   *testing.T
	lab *lab.Lab
	// leftOut are the hosts that a plan or a status is compared without.
	leftOut []string
}

// newSite has a bastion and three nodes, and an empty project.
func newSite(t *testing.T, scenario scenario) *site {
	l := lab.New(t, lab.Options{Nodes: 3, Fixed: scenario.lab})
	s := &site{Muster: lab.NewMuster(t, l), t: t, lab: l, leftOut: scenario.leftOut}
	// The agent holds the key, so that no configuration needs its path.
	s.Env = append(s.Env, "SSH_AUTH_SOCK="+l.AgentSocket)
	if scenario.foreignAddresses {
		s.leadEveryAddressToTheFirstNode()
	}
	return s
}

// leadEveryAddressToTheFirstNode also takes muster's network away, so that it
// could reach no address of the state even if it ignored the ProxyCommand.
func (s *site) leadEveryAddressToTheFirstNode() {
	lab.NeedRoot(s.t)
	proxy, err := s.node(1).ProxyCommand()
	lab.Must(s.t, err)
	writeFile(s.t, filepath.Join(s.lab.Home, ".ssh", "config"), "Host *\n  ProxyCommand "+proxy+"\n")

	s.Launcher = []string{
		lab.Program(s.t, "unshare"), "--net", "sh", "-c", `"$0" link set lo up && exec "$@"`, lab.Program(s.t, "ip"),
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	lab.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	lab.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(content)
}

func (s *site) node(number int) *lab.Host { return s.lab.Nodes[number-1] }

// folders are the project, the operator's home and the hosts' homes, by name.
func (s *site) folders() map[string]string {
	folders := map[string]string{"project": s.Dir, "operator": s.lab.Home}
	for _, host := range s.lab.Hosts() {
		folders[host.Name] = host.Home
	}
	return folders
}

// state has the bastion and the nodes with those numbers.
func (s *site) state(serial int, nodes ...int) *lab.State {
	state := &lab.State{
		Serial:   serial,
		Machines: []lab.Machine{s.lab.Bastion.Machine("bastion")},
		Secrets:  map[string]any{"password": "made-up-password"},
	}
	for _, number := range nodes {
		state.Machines = append(state.Machines, s.node(number).Machine("node"))
	}
	return state
}

func (s *site) setState(state *lab.State) { s.Write(s.t, "terraform.tfstate", string(state.JSON())) }

// muster runs a command that must exit with that code, and returns its standard output.
func (s *site) muster(code int, args ...string) string {
	s.t.Helper()
	return s.Expect(s.t, code, args...).Stdout
}

// takeNotes returns what steps have noted since it was last called, as sorted "WHERE: NOTE" lines.
func (s *site) takeNotes() []string {
	var notes []string
	for name, folder := range s.folders() {
		path := filepath.Join(folder, "notes")
		content, _ := os.ReadFile(path)
		for line := range strings.Lines(string(content)) {
			notes = append(notes, name+": "+strings.TrimSpace(line))
		}
		lab.Must(s.t, os.RemoveAll(path))
	}
	slices.Sort(notes)
	return notes
}

func (s *site) wantNotes(want ...string) {
	s.t.Helper()
	if got := s.takeNotes(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("the steps noted %q, want %q", got, want)
	}
}

// apply checks the exit code, and which steps ran where.
func (s *site) apply(code int, notes ...string) {
	s.t.Helper()
	s.muster(code, "apply")
	s.wantNotes(notes...)
}

// status is what must carry over of `muster status --json`. Wording may change, and so is left out.
type status struct {
	Phase   string
	Applied *struct {
		Serial, Hosts int
		Lineage       string
	}
	LastRun *struct {
		ID, Result string
		Events     []string
		Steps      []struct {
			Name, Type, Result string
			Hosts              []struct{ Name, Result string }
		}
	} `json:"last_run"`
	Held             *hold
	Pending, Skipped []struct{ Host string }
}

type hold struct {
	ID     string
	Guards []struct{ Name string }
}

// plan is what must carry over of `muster plan --json`.
type plan struct {
	Added, Updated, Replaced, Removed []struct{ Name, Resource string }
	Events                            []string
	Steps                             []struct {
		Name          string
		Events, Hosts []string
	}
	Held *hold
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func (s *site) decodeStatus(text string) status {
	s.t.Helper()
	decoded := decode[struct{ Pipelines []status }](s.t, text).Pipelines[0]
	decoded.Skipped = slices.DeleteFunc(decoded.Skipped, func(note struct{ Host string }) bool { return s.isLeftOut(note.Host) })
	return decoded
}

func (s *site) decodePlan(text string) plan {
	s.t.Helper()
	decoded := decode[plan](s.t, text)
	for i, step := range decoded.Steps {
		decoded.Steps[i].Hosts = slices.DeleteFunc(step.Hosts, s.isLeftOut)
	}
	return decoded
}

func (s *site) isLeftOut(host string) bool { return slices.Contains(s.leftOut, host) }

func (s *site) status() status {
	s.t.Helper()
	return s.decodeStatus(s.muster(0, "status", "--json"))
}

// answers are the reading commands' exit codes and output, by the name of the file that stores each.
func (s *site) answers() map[string]string {
	planned, err := s.Run("plan", "--json")
	lab.Must(s.t, err)
	return map[string]string{
		"status.json": s.muster(0, "status", "--json"),
		"plan.json":   planned.Stdout,
		"plan.exit":   fmt.Sprintln(planned.Code),
		"logs.txt":    s.muster(0, "logs"),
	}
}

func wantSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Errorf("%s:\n got %s\nwant %s", what, gotText, wantText)
	}
}

// Package upgrade checks that today's binary carries on from what the first
// release stored. README.md says how the stored files are made.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/lab"
)

// scenario is one situation in which muster is upgraded.
type scenario struct {
	name string
	// lab numbers its addresses and host keys, which the stored files name.
	lab uint8
	// before leads the release there. It runs only while recording.
	before func(*site)
	// foreignAddresses is set when the state's addresses are not the lab's.
	foreignAddresses bool
	// workDue is set when the release's serve would also go on to run steps.
	workDue bool
	// leftOut are hosts that today's binary rightly skips and the release did not.
	leftOut []string
	// after are the things that today's binary must do, each from the stored files.
	after map[string]func(*site)
}

func TestUpgrade(t *testing.T) {
	for _, scenario := range slices.Concat(scenarios, editionScenarios) {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			t.Run("reads the same and starts no new run", func(t *testing.T) {
				s := newSite(t, scenario)
				released := s.restore(scenario.name)
				s.wantAnswers(released)
				if !scenario.workDue {
					s.wantIdleService(s.decodeStatus(released["status.json"]))
				}
			})
			for name, after := range scenario.after {
				t.Run(name, func(t *testing.T) {
					s := newSite(t, scenario)
					s.restore(scenario.name)
					after(s)
				})
			}
		})
	}
}

func (s *site) wantAnswers(released map[string]string) {
	t := s.t
	got := s.answers()
	wantSame(t, "status", s.decodeStatus(got["status.json"]), s.decodeStatus(released["status.json"]))
	wantSame(t, "the exit code of plan", got["plan.exit"], released["plan.exit"])
	// There is no plan while the state is missing.
	if released["plan.json"] != "" {
		wantSame(t, "plan", s.decodePlan(got["plan.json"]), s.decodePlan(released["plan.json"]))
	}
	lab.Contains(t, got["logs.txt"], strings.Split(released["logs.txt"], "\n")...)
}

// wantIdleService serves until the check has had several rounds. The service
// probes only once it has compared the state with the journal.
func (s *site) wantIdleService(released status) {
	service := s.Background(s.t, "serve", "--listen", "127.0.0.1:0")
	if _, err := os.Stat(s.Path("terraform.tfstate")); err == nil {
		lab.Eventually(s.t, "three rounds of the check", func() bool {
			probes, _ := os.ReadFile(filepath.Join(s.lab.Home, "probes"))
			return len(probes) >= 3
		})
	} else {
		// With no state nothing is probed, and no run can start.
		lab.Eventually(s.t, "the service", func() bool { return strings.Contains(s.muster(0, "status", "--json"), `"served": true`) })
	}
	service.Stop(syscall.SIGTERM)
	s.wantNotes()
	wantSame(s.t, "status after serve", s.status(), released)
}

// wantNoRun is for a journal with nothing left to do.
func wantNoRun(s *site) {
	s.t.Helper()
	before := s.status()
	if planned := decode[plan](s.t, s.muster(0, "plan", "--json")); len(planned.Events)+len(planned.Steps) > 0 {
		s.t.Errorf("plan has work: %+v", planned)
	}
	s.apply(0)
	wantSame(s.t, "status after apply", s.status(), before)
}

// approveStoredHold checks that apply keeps the hold that the release stored, and approves it by that ID.
func (s *site) approveStoredHold(guard string) {
	s.t.Helper()
	stored := s.status().Held
	if stored == nil || stored.Guards[0].Name != guard {
		s.t.Fatalf("the hold is %+v, want the guard %s", stored, guard)
	}
	s.apply(exitHeld)
	wantSame(s.t, "the hold after apply", s.status().Held, stored)
	s.muster(0, "approve", stored.ID)
}

// wantPinsInForce gives the first node a new key. Were a pin not found, that key would be taken on first use.
func (s *site) wantPinsInForce(hosts ...string) {
	s.t.Helper()
	lab.Must(s.t, s.node(1).Rekey())
	for _, host := range hosts {
		ran, err := s.Run("ssh", host, "echo logged in")
		lab.Must(s.t, err)
		if ran.Code == 0 || !strings.Contains(ran.Stderr, "host key") {
			s.t.Errorf("%s was not refused with a new key: exit code %d\n%s", host, ran.Code, ran.Output())
		}
	}
}

// everyHostKeepsItsPin is for the scenarios whose hosts all lead to the first node.
func everyHostKeepsItsPin(s *site) {
	var names, notes []string
	for _, host := range decode[struct{ Hosts []struct{ Name string } }](s.t, s.muster(0, "hosts", "--json")).Hosts {
		names = append(names, host.Name)
		notes = append(notes, fmt.Sprint("node1: configure ", host.Name))
	}
	s.muster(0, "apply", "--force")
	s.wantNotes(notes...)
	s.wantPinsInForce(names...)
}

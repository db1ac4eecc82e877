package upgrade

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/muster/muster/test/lab"
)

type tests = map[string]func(*site)

var scenarios = []scenario{
	{name: "applied", lab: 1, before: applyAndServe, after: tests{
		"apply starts no run": wantNoRun,
		"results and secrets are kept": func(s *site) {
			lab.Contains(s.t, s.muster(0, "result", "format", "node2"), "disk of node2")
			s.setState(s.state(2, 1, 2, 3))
			s.apply(0, append(addsNode3, "node3: join made-up-token")...)
		},
		"a step that runs once is not repeated": func(s *site) {
			s.muster(0, "apply", "--force")
			s.wantNotes("node1: configure", "node2: configure", "operator: finish")
		},
		"an edit is still seen": func(s *site) {
			s.Write(s.t, "files/app.conf", "port = 81\n")
			s.apply(0, "node1: configure", "node2: configure", "operator: finish")
		},
		"pins are in force": func(s *site) {
			s.muster(0, "ssh", "node1", "true")
			s.wantPinsInForce("node1")
		},
		"the token is accepted": wantStoredToken,
	}},
	{name: "drained", lab: 2, before: func(s *site) {
		s.applyFleet(1, 2, 3)
		s.muster(0, "drain", "node3")
	}, after: tests{
		"apply starts no run": wantNoRun,
		"the host is still left out": func(s *site) {
			s.muster(0, "apply", "--force")
			s.wantNotes("node1: configure", "node2: configure", "operator: finish")
		},
	}},
	{name: "failed", lab: 3, before: func(s *site) {
		s.applyFleet(1, 2)
		s.setState(s.state(2, 1, 2, 3))
		writeFile(s.t, s.node(2).Path("fail"), "")
		s.muster(exitFailed, "apply")
	}, after: tests{
		"apply resumes on the host that failed": func(s *site) {
			s.apply(0, "node2: configure", "node3: join made-up-token", "operator: finish")
			wantNoRun(s)
		},
	}},
	{name: "pending", lab: 4, workDue: true, before: func(s *site) {
		s.startFleet(1, 2)
		s.editConfiguration(`upload  = "files"`, "upload  = \"files\"\n  tolerate = 1")
		writeFile(s.t, s.node(2).Path("fail"), "")
		s.muster(0, "apply")
	}, after: tests{
		"the host catches up alone": func(s *site) {
			s.apply(0, "node2: configure")
			wantNoRun(s)
		},
	}},
	{name: "paused", lab: 5, before: func(s *site) {
		s.applyFleet(1, 2)
		s.muster(0, "pause")
		s.setState(s.state(2, 1, 2, 3))
	}, after: tests{
		"resume lets the change through": func(s *site) {
			s.muster(0, "resume")
			s.apply(0, append(addsNode3, "node3: join made-up-token")...)
		},
	}},

	{name: "held-removal", lab: 6, before: holdRemoval, after: tests{
		"the ID approves it": func(s *site) {
			s.approveStoredHold("max_removed")
			s.apply(0, "operator: leave node2,node3")
		},
	}},
	{name: "approved", lab: 7, workDue: true, before: func(s *site) {
		holdRemoval(s)
		s.muster(0, "approve")
	}, after: tests{
		"the approval stands": func(s *site) { s.apply(0, "operator: leave node2,node3") },
	}},
	{name: "held-serial", lab: 8, before: func(s *site) {
		s.applyFleet(1, 2)
		state := s.state(0, 1, 2, 3)
		state.Machines[3].Tainted = true
		s.setState(state)
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) {
			s.approveStoredHold("serial")
			s.apply(0, append(addsNode3, "node3: join made-up-token")...)
		},
	}},
	{name: "held-missing", lab: 9, before: func(s *site) {
		s.applyFleet(1, 2)
		s.editConfiguration("ssh {", "source \"default\" {\n  from = \"terraform.tfstate\"\n}\n\nssh {")
		lab.Must(s.t, os.Remove(s.Path("terraform.tfstate")))
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) { s.approveStoredHold("missing") },
		"it lapses when the state is back": func(s *site) {
			s.setState(s.state(1, 1, 2))
			s.apply(0)
		},
	}},
	{name: "held-unknown", lab: 10, before: func(s *site) {
		s.interruptUpdate()
		lab.Must(s.t, os.RemoveAll(s.jobFolder(s.node(1))))
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) {
			s.approveStoredHold("unknown_outcome")
			s.apply(0, "node1: configure", "operator: finish")
		},
	}},
	{name: "held-ahead", lab: 11, before: func(s *site) {
		applyOnBastion(s)
		s.setState(s.state(2, 1, 2, 3))
		s.muster(0, "apply", "--state-dir", s.t.TempDir())
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) {
			s.approveStoredHold("bastion_ahead")
			s.apply(0)
		},
	}},

	{name: "open", lab: 12, workDue: true, before: (*site).interruptUpdate, after: tests{
		"a job that has ended is not started again": func(s *site) {
			s.apply(0, "operator: finish")
			wantSame(s.t, "the last run", s.status().LastRun.ID, "2")
			wantNoRun(s)
		},
		"serve follows a job that still runs": wantRunningJobFollowed,
	}},
	{name: "open-on-bastion", lab: 13, workDue: true, before: func(s *site) {
		applyOnBastion(s)
		s.Write(s.t, "files/app.conf", "port = 81\n")
		s.killDuringStep("configure", s.node(1))
	}, after: tests{
		"the same runner carries on": func(s *site) { s.apply(0, "operator: finish") },
		"a new runner carries on": func(s *site) {
			lab.Must(s.t, os.RemoveAll(s.Path(".muster")))
			s.apply(0, "operator: finish")
			wantNoRun(s)
		},
	}},
	{name: "bastion", lab: 14, before: applyOnBastion, after: tests{
		"apply starts no run": wantNoRun,
		"a new runner restores the journal": func(s *site) {
			stored := s.status()
			lab.Must(s.t, os.RemoveAll(s.Path(".muster")))
			s.apply(0)
			wantSame(s.t, "the restored status", s.status(), stored)
			lab.Contains(s.t, s.muster(0, "result", "format", "node2"), "disk of node2")
			s.wantPinsInForce("node1")
		},
	}},
	{name: "playbook", lab: 15, before: func(s *site) {
		s.startPlaybook()
		s.muster(0, "apply")
	}, after: tests{
		"apply starts no run": wantNoRun,
		"Ansible trusts the pins": func(s *site) {
			lab.Program(s.t, "ansible-playbook")
			s.muster(0, "apply", "--force")
			s.wantNotes("node1: play", "node2: play")
		},
	}},
	{name: "open-playbook", lab: 16, workDue: true, before: func(s *site) {
		s.startPlaybook()
		s.killDuringStep("play", s.lab.Bastion)
	}, after: tests{
		"it is judged and not started again": func(s *site) {
			s.apply(0)
			wantSame(s.t, "the run's result", s.status().LastRun.Result, "passed")
			wantNoRun(s)
		},
	}},

	{name: "two-sites", lab: 40, before: applyTwoSites, after: tests{
		"apply starts no run": wantNoRun,
		"the Windows machine has its group": func(s *site) {
			lab.Contains(s.t, s.muster(0, "render"), "[windows]\nnode1\n")
		},
		"a host goes through its own bastion, with its pin": func(s *site) {
			s.lab.Bastion.Stop()
			s.muster(0, "ssh", "node2", "true")
			lab.Must(s.t, s.node(2).Rekey())
			lab.Contains(s.t, s.Expect(s.t, exitFailed, "ssh", "node2", "true").Stderr, "host key of node2 has changed")
		},
	}},

	{name: "providers", lab: 17, foreignAddresses: true, before: func(s *site) {
		s.applyToEveryHost(readFile(s.t, "testdata/input/providers/terraform.tfstate"))
	}, after: tests{"apply starts no run": wantNoRun, "pins are in force": everyHostKeepsItsPin}},
	{name: "aws", lab: 18, foreignAddresses: true, before: func(s *site) {
		s.applyToEveryHost(readFile(s.t, lab.Fixture("aws-openshift/dev-1-initial/terraform.tfstate")))
	}, after: tests{"apply starts no run": wantNoRun, "pins are in force": everyHostKeepsItsPin}},
	{name: "outputs", lab: 19, foreignAddresses: true, before: applyOutputs, after: tests{
		"apply starts no run": wantNoRun,
		"pins are in force":   everyHostKeepsItsPin,
	}},
	{name: "held-host-key", lab: 20, foreignAddresses: true, workDue: true, before: func(s *site) {
		applyOutputs(s)
		lab.Must(s.t, s.node(1).Rekey())
		s.editConfiguration("echo configure", "echo  configure")
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) {
			lab.Must(s.t, s.node(1).Rekey())
			s.approveStoredHold("host_key")
			s.apply(0, "node1: configure 10.0.0.1", "node1: configure db", "node1: configure web-1")
		},
	}},
}

// addsNode3 is what the fleet's steps note for a third node, apart from "join".
var addsNode3 = []string{"node1: configure", "node2: configure", "node3: format", "node3: configure", "operator: finish"}

// startProject copies a folder of testdata/input, and gives its configuration a check.
func (s *site) startProject(input string) {
	lab.Must(s.t, os.CopyFS(s.Dir, os.DirFS("testdata/input/"+input)))
	s.Write(s.t, "muster.hcl", readFile(s.t, s.Path("muster.hcl"))+readFile(s.t, "testdata/input/check.hcl"))
}

func (s *site) editConfiguration(from, to string) {
	s.Write(s.t, "muster.hcl", strings.Replace(readFile(s.t, s.Path("muster.hcl")), from, to, 1))
}

func (s *site) startFleet(nodes ...int) {
	s.startProject("fleet")
	s.setState(s.state(1, nodes...))
}

func (s *site) applyFleet(nodes ...int) {
	s.startFleet(nodes...)
	s.muster(0, "apply")
	s.takeNotes()
}

func applyOnBastion(s *site) {
	s.startFleet(1, 2)
	s.editConfiguration("ssh {", "bastion {}\n\nssh {")
	s.muster(0, "apply")
	s.takeNotes()
}

func (s *site) startPlaybook() {
	lab.Program(s.t, "ansible-playbook")
	s.startProject("playbook")
	s.setState(s.state(1, 1, 2))
}

// applyTwoSites has two sources with a bastion each, of which the release used
// the first for all. A step reads every group, and node1 runs Windows.
func applyTwoSites(s *site) {
	windows := s.node(1).Machine("node")
	windows.Attributes = map[string]any{"get_password_data": true, "subnet_id": "subnet-a"}
	first := lab.State{Serial: 1, Machines: []lab.Machine{s.lab.Bastion.Machine("bastion"), windows}}
	second := lab.State{Serial: 1, Machines: []lab.Machine{s.node(3).Machine("bastion"), s.node(2).Machine("node")}}
	s.setState(&first)
	s.Write(s.t, "second.tfstate", string(second.JSON()))
	s.Write(s.t, "muster.hcl", readFile(s.t, "testdata/input/two-sites.hcl")+readFile(s.t, "testdata/input/check.hcl"))
	s.muster(0, "apply")
}

// applyAndServe also leaves what only the service writes: its token, and the checks' health.
func applyAndServe(s *site) {
	s.applyFleet(1, 2)
	s.wantIdleService(s.status())
}

func holdRemoval(s *site) {
	s.applyFleet(1, 2, 3)
	s.editConfiguration("ssh {", "guard {\n  max_removed = 1\n}\n\nssh {")
	s.setState(s.state(2, 1))
	s.muster(exitHeld, "apply")
}

// interruptUpdate leaves run 2 open, with "configure" passed on node2 and launched on node1.
func (s *site) interruptUpdate() {
	s.applyFleet(1, 2)
	s.Write(s.t, "files/app.conf", "port = 81\n")
	s.killDuringStep("configure", s.node(1))
}

func (s *site) applyToEveryHost(state string) {
	s.Write(s.t, "muster.hcl", readFile(s.t, "testdata/input/every-host.hcl")+readFile(s.t, "testdata/input/check.hcl"))
	s.Write(s.t, "terraform.tfstate", state)
	s.muster(0, "apply")
}

// applyOutputs has a host for each thing that can identify one: an id, a name and an address.
func applyOutputs(s *site) {
	state := lab.State{Serial: 1, Outputs: map[string]any{
		"master_ips": []string{"10.0.0.1"},
		"nodes": map[string]any{
			"web-1": map[string]any{"ip": "10.0.1.1", "vars": map[string]any{"rack": 4}},
			"db":    map[string]any{"ip": "10.0.1.2", "id": "vm-7"},
		},
	}}
	s.applyToEveryHost(string(state.JSON()))
}

func wantStoredToken(s *site) {
	token := strings.TrimSpace(readFile(s.t, s.Path(".muster/api-token")))
	s.Background(s.t, "serve", "--listen", "127.0.0.1:0")
	var address []byte
	lab.Eventually(s.t, "the service's address", func() bool {
		address, _ = os.ReadFile(s.Path(".muster/api-url"))
		return len(address) > 0
	})
	url := strings.TrimRight(string(address), "/\n") + "/api/v1/pipelines"
	for credential, want := range map[string]int{token: http.StatusOK, "another-made-up-token": http.StatusUnauthorized} {
		request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
		lab.Must(s.t, err)
		request.Header.Set("Authorization", "Bearer "+credential)
		response, err := http.DefaultClient.Do(request)
		lab.Must(s.t, err)
		response.Body.Close()
		wantSame(s.t, fmt.Sprint("the answer to ", credential), response.StatusCode, want)
	}
}

func wantRunningJobFollowed(s *site) {
	endJob := s.reviveJob(s.node(1))
	service := s.Background(s.t, "serve", "--listen", "127.0.0.1:0")
	// The release was killed before the job printed this.
	lab.Eventually(s.t, "the job's last line", func() bool {
		return strings.Count(s.muster(0, "logs"), "ended") == 2
	})
	wantSame(s.t, "the phase while the job runs", s.status().Phase, "running")
	endJob()
	lab.Eventually(s.t, "the run's end", func() bool { return s.status().LastRun.Result != "running" })
	service.Stop(syscall.SIGTERM)
	s.wantNotes("operator: finish")
	wantSame(s.t, "the lines that the jobs began with", strings.Count(s.muster(0, "logs"), "begun"), 2)
	wantNoRun(s)
}

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/test/lab"
)

// openShiftRig is the OpenShift example, with a lab in the place of dev.
type openShiftRig struct {
	*lab.Muster
	t   *testing.T
	lab *lab.Lab
	// hosts is by the address in the fixtures.
	hosts   map[string]*lab.Host
	cluster string
	// apiProbes and routerProbes count the requests for the right paths.
	apiProbes, routerProbes atomic.Int64
}

// The machines of the fixtures, by address.
const (
	awsMaster1, awsMaster2, awsMaster3 = "172.16.10.4", "172.16.11.4", "172.16.12.4"
	awsInfra                           = "172.16.20.4"
	awsNode1, awsNode2, awsNode3       = "172.16.30.4", "172.16.31.4", "172.16.32.4"
	awsNode2Again                      = "172.16.31.5"
)

func openShiftExample(t *testing.T) string {
	return readText(t, filepath.Join(lab.Root(), "docs/examples/openshift-aws/muster.hcl"))
}

func readText(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(content)
}

func newOpenShiftRig(t *testing.T) *openShiftRig {
	lab.Program(t, "ansible-playbook")
	l := lab.New(t, lab.Options{Nodes: 8, Isolated: true, BastionWithoutKey: true})
	r := &openShiftRig{Muster: lab.NewMuster(t, l), t: t, lab: l, cluster: t.TempDir()}
	r.hosts = map[string]*lab.Host{"203.0.113.10": l.Bastion, "172.16.40.4": l.Bastion}
	for i, address := range []string{awsMaster1, awsMaster2, awsMaster3, awsInfra, awsNode1, awsNode2, awsNode3, awsNode2Again} {
		r.hosts[address] = l.Nodes[i]
		l.Nodes[i].Env["CLUSTER"] = r.cluster
		lab.Must(t, l.Nodes[i].Restart())
	}
	lab.Must(t, os.Mkdir(r.cluster+"/nodes", 0o755))

	// What the example's README has the operator set up.
	r.Env = append(r.Env, "OPENSHIFT_SSH_USER="+l.User)
	lab.Must(t, os.CopyFS(l.Bastion.Path("openshift-ansible"), os.DirFS("testdata/openshift")))
	lab.Must(t, os.Mkdir(l.Home+"/.ssh", 0o700))
	lab.Must(t, os.Symlink(l.KeyFile, l.Home+"/.ssh/openshift-dev"))
	lab.Must(t, os.WriteFile(l.Home+"/.ssh/config", fmt.Appendf(nil, "Host *\n  Port %d\n", l.Port), 0o600))

	api := httptest.NewTLSServer(countingHealth("/healthz/ready", &r.apiProbes))
	t.Cleanup(api.Close)
	for _, master := range l.Nodes[:3] {
		lab.Must(t, os.MkdirAll(master.Path("bin"), 0o755))
		lab.Must(t, os.Symlink(l.Bastion.Path("openshift-ansible/oc"), master.Path("bin/oc")))
		_, err := master.Forward("127.0.0.1:8443", api.Listener.Addr().String())
		lab.Must(t, err)
	}
	router := httptest.NewServer(countingHealth("/healthz", &r.routerProbes))
	t.Cleanup(router.Close)
	_, err := r.hosts[awsInfra].Forward("127.0.0.1:1936", router.Listener.Addr().String())
	lab.Must(t, err)
	return r
}

func countingHealth(path string, count *atomic.Int64) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		count.Add(1)
		fmt.Fprint(w, "ok")
	})
	return mux
}

// awsStateIn writes a fixture as a workspace's state. Each address becomes its
// host's, or else one on loopback where nothing listens.
func awsStateIn(t *testing.T, m *lab.Muster, workspace, fixture string, hosts map[string]*lab.Host, user string) {
	text := readText(t, lab.Fixture("aws-openshift/"+fixture+"/terraform.tfstate"))
	text = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b`).ReplaceAllStringFunc(text, func(address string) string {
		if host := hosts[address]; host != nil {
			return host.Address
		}
		return "127" + address[strings.Index(address, "."):]
	})
	text = strings.ReplaceAll(text, "ansible_user=centos", "ansible_user="+user)
	m.Write(t, "terraform/terraform.tfstate.d/"+workspace+"/terraform.tfstate", text)
}

// applyFixture returns what happened to the cluster's nodes, in the fixtures' addresses.
func (r *openShiftRig) applyFixture(fixture string) []string {
	r.t.Helper()
	awsStateIn(r.t, r.Muster, "dev", fixture, r.hosts, r.lab.User)
	lab.Must(r.t, os.WriteFile(r.cluster+"/events", nil, 0o644))
	r.Expect(r.t, 0, "apply", "--workspace", "dev")
	api := r.apiProbes.Swap(0)
	router := r.routerProbes.Swap(0)
	if api < 3 || router < 1 {
		r.t.Errorf("with %s the API was probed %d times and the router %d", fixture, api, router)
	}
	events := readText(r.t, r.cluster+"/events")
	for address, host := range r.hosts {
		events = strings.ReplaceAll(events, " "+host.Address+"\n", " "+address+"\n")
	}
	return strings.FieldsFunc(events, func(c rune) bool { return c == '\n' })
}

// expectSettled looks at the inventory that a run has left on the bastion.
func (r *openShiftRig) expectSettled(nodes int, firstMaster string) {
	r.t.Helper()
	text := r.lab.Bastion.Read("muster/muster/dev/inventory.ini")
	inv, err := format.Parse("inventory.ini", []byte(text))
	lab.Must(r.t, err)
	if len(inv.Group("new_nodes").Hosts) > 0 || len(inv.Group("nodes").Hosts) != nodes || inv.Group("masters").Hosts[0] != firstMaster {
		r.t.Errorf("want no new_nodes, %d nodes and %s as the first master:\n%s", nodes, firstMaster, text)
	}
}

func TestOpenShiftOnAWSExample(t *testing.T) {
	t.Parallel()
	for _, from := range []struct{ name, line, firstMaster string }{
		{"preset", "# output =", "master-tf01-dev"},
		{"output", "output =", "ip-172-16-10-4.eu-west-1.compute.internal"},
	} {
		t.Run(from.name, func(t *testing.T) {
			t.Parallel()
			r := newOpenShiftRig(t)
			r.Write(t, "muster.hcl", strings.Replace(openShiftExample(t), "# output =", from.line, 1))
			expect := func(got []string, want ...string) {
				t.Helper()
				if !slices.Equal(got, want) {
					t.Fatalf("the cluster saw %q, want %q", got, want)
				}
			}
			sorted := func(events []string) []string { return slices.Sorted(slices.Values(events)) }

			expect(sorted(r.applyFixture("dev-1-initial")),
				"joined "+awsMaster1, "joined "+awsMaster2, "joined "+awsMaster3, "joined "+awsInfra, "joined "+awsNode1)
			r.expectSettled(5, from.firstMaster)

			expect(sorted(r.applyFixture("dev-2-scaled")), "joined "+awsNode2, "joined "+awsNode3)
			r.expectSettled(7, from.firstMaster)

			r.hosts[awsNode2].PowerOff()
			expect(r.applyFixture("dev-3-replaced"), "deleted "+awsNode2, "joined "+awsNode2Again)
			r.expectSettled(7, from.firstMaster)

			expect(r.applyFixture("dev-3-replaced"))

			const installed = "prerequisites\ndeploy primary\n"
			for address, want := range map[string]string{
				awsMaster1: installed + "approve 2\napprove 1\n", awsMaster2: installed, awsMaster3: installed,
				awsInfra: "prerequisites\ndeploy infra\n", awsNode1: installed,
				awsNode2: "scaleup primary\n", awsNode3: "scaleup primary\n", awsNode2Again: "scaleup primary\n",
				"203.0.113.10": "",
			} {
				if got := r.hosts[address].Read("visits"); got != want {
					t.Errorf("%s saw %q, want %q", address, got, want)
				}
			}
		})
	}
}

func TestTheOpenShiftExamplePlansEachWorkspaceAndHoldsOnlyPro(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	m.Write(t, "muster.hcl", openShiftExample(t))
	fixtures := map[string]string{"dev": "dev-1-initial", "pre": "pre-terraform", "pro": "pro"}
	for workspace, fixture := range fixtures {
		awsStateIn(t, m, workspace, fixture, nil, "centos")
	}
	for workspace := range fixtures {
		lab.Contains(t, m.Expect(t, 0, "render", "--workspace", workspace).Stdout,
			"master-tf03-"+workspace, "openshift_master_default_subdomain=apps."+workspace+".example.test")
		ran, err := m.Run("plan", "--workspace", workspace)
		lab.Must(t, err)
		lab.Contains(t, ran.Stdout, "prerequisites", "install", "node-tf01-"+workspace)
		if held := strings.Contains(ran.Output(), "muster approve"); held != (workspace == "pro") {
			t.Errorf("the plan for %s:\n%s", workspace, ran.Output())
		}
	}
}

func TestInitWritesTheStepsOfTheOpenShiftExample(t *testing.T) {
	t.Parallel()
	m := lab.NewMuster(t, nil)
	awsStateIn(t, m, "dev", "dev-1-initial", nil, "centos")
	m.Expect(t, 0, "init", "--preset", "openshift-3.9", "terraform/terraform.tfstate.d/dev/terraform.tfstate")
	stages := func(text string) []string {
		return regexp.MustCompile(`(?ms)^(step|check) ".*?^}`).FindAllString(text, -1)
	}
	// The example's etcd hosts are its masters, which that step leaves alone.
	written := slices.DeleteFunc(stages(readText(t, m.Path("muster.hcl"))), func(stage string) bool {
		return strings.HasPrefix(stage, `step "add-etcd"`)
	})
	if example := stages(openShiftExample(t)); len(example) == 0 || !slices.Equal(written, example) {
		t.Errorf("init wrote\n%s\n\nand the example has\n%s", strings.Join(written, "\n"), strings.Join(example, "\n"))
	}
}

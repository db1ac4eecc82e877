package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/test/lab"
)

func TestFourSlicesConfigureTwentyHostsOnceAndShowNoSecret(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 20)
	const extra, variable = "extra-5c1e77a0", "variable-90bd41f3"
	r.Env = append(r.Env, "EXTRA="+extra, "VARIABLE="+variable)
	r.configure(r.play("site", "nodes", countTask+stallTask+`    - raw: echo {{ groups.nodes | length }} {{ extra }} {{ lookup('env', 'VARIABLE') }} >~/seen
`, `slices = 4
extra_vars = { extra = env("EXTRA") }
options { environment_variables = { VARIABLE = env("VARIABLE") } }`))
	firstOfEach := r.lab.Nodes[:4]
	r.touch("stall", firstOfEach...)
	apply := r.Background(t, "apply")
	r.awaitStalled(firstOfEach...)

	pods := r.names("pods")
	shown := r.list("jobs") + r.list("pods") + r.list("events") + r.list("secrets") + r.list("configmaps")
	for _, pod := range pods {
		log, err := r.cluster.Get("/api/v1/namespaces/" + r.namespace + "/pods/" + pod + "/log")
		lab.Must(t, err)
		shown += log
	}
	r.clear("stall", firstOfEach...)
	shown += r.wantCode(apply, 0).Output() + r.list("events")
	key, err := os.ReadFile(r.lab.KeyFile)
	lab.Must(t, err)
	for _, secret := range []string{extra, variable, strings.Split(string(key), "\n")[3]} {
		if strings.Contains(shown, secret) || strings.Contains(shown, base64.RawStdEncoding.EncodeToString([]byte(secret))) {
			t.Errorf("%q is shown", secret)
		}
	}

	r.wantCounts(strings.Repeat("1", 20))
	if passed := r.hostsThat(agent.ResultPassed); len(pods) != 4 || len(passed) != 20 {
		t.Errorf("the pods %v passed on %v", pods, passed)
	}
	lab.Contains(t, r.lab.Nodes[19].Read("seen"), "20 "+extra+" "+variable)
	if log := r.Expect(t, 0, "logs", "--host", "node7").Stdout; strings.Count(log, "changed: [") != 3 || strings.Count(log, "TASK [Count]") != 1 {
		t.Errorf("the log of node7 is:\n%s", log)
	}
	r.wantNothingLeft()
}

func TestSlicesAddUpToOneStep(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 4)
	// The first batch has a slice that no play matches, and the second has one that fails whole.
	step := r.play("site", "nodes:!node2", countTask, "slices = 2\nbatch = 2\ngate = [\"up\"]\ntolerate = 1")
	r.configure(step, `check "up" {
  hosts = "nodes"
  script_health {
    type   = "bash"
    script = "echo probed >>~/count"
  }
}`)
	r.touch("fail", r.lab.Nodes[3])
	ran, err := r.Run("apply")
	lab.Must(t, err)
	lab.Contains(t, ran.Output(), "node4: tolerated")
	r.wantCounts("1011")
	if status := r.status(); len(status.Pending) != 1 || status.Pending[0].Host != "node4" || status.LastRun.Result != agent.ResultPassed {
		t.Errorf("%+v is pending after:\n%s", status.Pending, ran.Output())
	}
	if order := r.lab.Nodes[0].Read("count"); !strings.Contains(order, "ran\nprobed\n") {
		t.Errorf("node1 noted %q", order)
	}
	r.wantNothingLeft()

	r.clear("fail", r.lab.Nodes[3])
	r.configure(r.play("nobody", "databases", countTask, "slices = 2\non = [\"manual\"]"))
	lab.Contains(t, r.Expect(t, 1, "run", "nobody").Stderr, "matched no host")

	r.configure(r.play("adding", "node1", fmt.Sprintf(`    - add_host: {name: extra, groups: fresh, ansible_host: %s}
- hosts: fresh,node2
  gather_facts: false
  tasks:
`, r.lab.Nodes[2].Address)+countTask, "slices = 2\non = [\"manual\"]"))
	r.Expect(t, 0, "run", "adding")
	r.wantCounts("1121")
	r.wantNothingLeft()
}

func TestAFailureOrACancelLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 2)
	first, second := r.lab.Nodes[0], r.lab.Nodes[1]
	r.configure(r.play("site", "nodes", countTask+`    - copy: {content: made, dest: "{{ inventory_dir }}/made"}
      delegate_to: localhost
      when: inventory_hostname == "node2"
    - {raw: "mkdir -p {{ inventory_dir }}/certs; ln -sf /nowhere {{ inventory_dir }}/certs/broken", delegate_to: localhost}
`+stallTask, "slices = 2"))
	r.touch("fail", second)
	lab.Contains(t, r.Expect(t, 1, "apply").Stderr, `node2: task "Count"`)
	r.wantNothingLeft()

	r.clear("fail", second)
	r.touch("stall", second)
	for _, followed := range []bool{true, false} {
		apply := r.Background(t, "apply")
		r.awaitStalled(second)
		if !followed {
			apply.Stop(syscall.SIGKILL)
			// A runner that leads elsewhere must not make the pod look lost.
			file, err := os.ReadFile(r.Path("muster.hcl"))
			lab.Must(t, err)
			r.Write(t, "admin", r.cluster.Kubeconfig("{token: "+lab.AdminToken+"}"))
			r.Write(t, "muster.hcl", strings.NewReplacer(r.namespace, "default", `"kubeconfig"`, `"admin"`).Replace(string(file)))
			lab.Contains(t, r.Expect(t, 1, "cancel").Stderr, "is running in the namespace "+r.namespace, "now leads to the namespace default")
			// The journal alone must then lead to the pod.
			lab.Must(t, os.Remove(r.Path("terraform.tfstate")))
			r.Write(t, "muster.hcl", "")
		}
		r.Expect(t, 0, "cancel")
		apply.Wait()
		if run := r.status().LastRun; run.Result != agent.ResultCancelled || !slices.Equal(r.left("made"), []string{"made"}) {
			t.Errorf("followed %v: the run is %+v, and brought back %q", followed, run, r.left("made"))
		}
		r.wantNothingLeft()
		r.clear("stalled", second)
		lab.Must(t, os.Remove(r.Path(".muster/muster/default/made")))
	}
	r.clear("stall", second)
	if first.Read("count") != "ran\n" {
		t.Errorf("the slice that had passed noted %q", first.Read("count"))
	}
}

func TestAPodHasAllThatAPlaybookNeeds(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 1)
	node := r.lab.Nodes[0]
	// More than a ConfigMap holds, and more than one request to the API may carry.
	large := make([]byte, 5<<20)
	_, _ = rand.Read(large)
	r.Write(t, "project/files/large", string(large))
	lab.Must(t, os.Symlink("files/large", r.Path("project/link")))
	r.Write(t, "role/tasks/main.yml", "- shell: echo {{ token }} {{ lookup('pipe', 'command -v tar || sha256sum link') }} >~/seen\n")
	r.Write(t, "role/meta/main.yml", "dependencies: []\n")
	r.Write(t, "requirements.yml", "- {src: role.tar.gz, name: fetched}\n")
	r.Write(t, "password", "vault-8d1c")
	r.Write(t, "vars/group_vars/nodes.yml", "token: from-the-vault\n")
	for _, words := range [][]string{
		{"tar", "-czf", "project/role.tar.gz", "role"},
		{"ansible-vault", "encrypt", "--vault-password-file", "password", "vars/group_vars/nodes.yml"},
	} {
		command := exec.Command(lab.Program(t, words[0]), words[1:]...)
		command.Dir = r.Dir
		command.Env = r.Env
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	// A whiteout takes tar out of the image, so Python must stand in for it.
	image := lab.Image{Name: "lab.test/no-tar:1", User: "0", Files: map[string]string{"/usr/bin/.wh.tar": ""}}
	lab.Must(t, r.cluster.Import(image))
	r.runner = fmt.Sprintf("image = %q\npod = file(\"pod.yaml\")", image.Name)
	r.Write(t, "pod.yaml", "spec: {securityContext: {runAsUser: 4321}, containers: [{name: ansible, securityContext: {readOnlyRootFilesystem: true}}]}")
	r.configure(r.play("site", "nodes", "    - include_role: {name: fetched}\n    - {raw: 'cd {{ inventory_dir }}; mkdir certs; echo key >certs/key; ln -s /nowhere certs/broken', delegate_to: localhost}\n    - shell: cat /proc/$PPID/cmdline >~/parent\n", ""), `
inventory { vars_dir = "vars" }
ansible {
  venv           = "not-in-the-pod"
  requirements   = "requirements.yml"
  vault_password = file("password")
  accelerate     = true
}`)
	r.Expect(t, 0, "apply")
	lab.Contains(t, node.Read("seen"), fmt.Sprintf("from-the-vault %x", sha256.Sum256(large)))
	lab.Contains(t, fmt.Sprint(r.left("certs/*")), "[key\n]")
	// The accelerator's helper has started the command.
	lab.Contains(t, node.Read("parent"), "muster-helper")

	node.Stop()
	lab.Must(t, node.Rekey())
	lab.Must(t, node.Start())
	if ran, _ := r.Run("run", "site"); ran.Code == 0 || !strings.Contains(ran.Output(), "host key") {
		t.Errorf("with another host key, exit code %d:\n%s", ran.Code, ran.Output())
	}
	r.wantNothingLeft()
}

func TestAPodTakesEachHostsRouteAndKey(t *testing.T) {
	t.Parallel()
	r := newRunnerRigIn(t, lab.New(t, lab.Options{Nodes: 3, BastionWithoutKey: true}))
	nodes := r.lab.Nodes
	state := r.lab.State()
	state.Machines = state.Machines[1:]
	r.WriteState(t, state)
	// No pod can dial the third node, whose variable names a jump host.
	lab.Must(t, r.cluster.Reach(r.lab.Bastion, nodes[0], nodes[1]))
	r.Write(t, "vars/host_vars/node3.yml", fmt.Sprintf("ansible_ssh_common_args: -o ProxyJump=%s@%s\n", r.lab.User, r.lab.Bastion.Endpoint()))
	_, err := lab.WriteKey(r.Path("own"))
	lab.Must(t, err)
	nodes[1].Config = append(nodes[1].Config, "AuthorizedKeysFile "+r.Path("own.pub"))
	lab.Must(t, nodes[1].Restart())
	r.Write(t, "vars/host_vars/node2.yml", "ansible_ssh_private_key_file: "+r.Path("own")+"\n")
	r.Write(t, "door", `#!/bin/bash
echo >>~/door-used
exec 3<>"/dev/tcp/$1/$2"
cat <&3 &
cat >&3
kill $!
`)
	lab.Must(t, os.Chmod(r.Path("door"), 0o755))
	blocks := []string{
		r.play("site", "nodes", countTask+"    - raw: test {{ lookup('pipe', 'cat ~/door-used | wc -l') }} -gt 0\n", ""), `inventory { vars_dir = "vars" }`,
		fmt.Sprintf("route {\nwhere = host.name == \"node1\"\ncommand = [\"./door\", host.address, \"%d\"]\n}", r.lab.Port),
	}
	r.configure(blocks...)
	lab.Contains(t, r.Expect(t, 1, "apply").Stderr, "has no "+r.Path("door"))

	door, err := os.ReadFile(r.Path("door"))
	lab.Must(t, err)
	// The pod has a /tmp of its own, so the program is mounted into that.
	r.runner += fmt.Sprintf("\npod = %q", fmt.Sprintf(`spec: {volumes: [{name: door, configMap: {name: door, defaultMode: 493}}],
  containers: [{name: ansible, volumeMounts: [{name: door, subPath: door, mountPath: %q}]}]}`, r.Path("door")))
	r.cluster.Apply(t, r.namespace, fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: door}\ndata: {door: %q}", door))
	r.configure(blocks...)
	r.Expect(t, 0, "apply")
	r.wantCounts("111")
}

func TestDiffRunAndDriftUseTheRunner(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 2)
	const password = "{{ lookup('password', inventory_dir + '/credentials/one') | hash }}"
	site := r.play("site", "nodes", `    - {name: Write, copy: {content: "`+password+`\n", dest: "{{ homes[inventory_hostname] }}/motd"}}`+"\n",
		fmt.Sprintf("slices = 2\nextra_vars = { homes = { node1 = %q, node2 = %q } }", r.lab.Nodes[0].Home, r.lab.Nodes[1].Home))
	r.configure(site)
	lab.Contains(t, r.Expect(t, 0, "diff").Stdout, "Write", r.lab.Nodes[0].Path("motd"), r.lab.Nodes[1].Path("motd"))
	if made := r.left("credentials/*"); len(made) > 0 || r.lab.Nodes[0].Read("motd") != "" {
		t.Errorf("a diff has changed a host, or brought back %q", made)
	}

	// Each slice makes a password of its own, if both have begun before either ends.
	r.Write(t, "project/clash.yml", "- hosts: nodes\n  gather_facts: false\n  tasks:\n"+stallTask+"    - debug: {msg: \""+password+"\"}\n")
	r.configure(site, strings.ReplaceAll(strings.Replace(site, "slices", "on = [\"manual\"]\nslices", 1), "site", "clash"))
	r.touch("stall", r.lab.Nodes...)
	clash := r.Background(t, "run", "clash")
	r.awaitStalled(r.lab.Nodes...)
	r.clear("stall", r.lab.Nodes...)
	lab.Contains(t, r.wantCode(clash, 1).Stderr, "credentials/one in inventory_dir, and so did another slice")
	if made := r.left("credentials/one*"); len(made) != 2 || made[0] == made[1] {
		t.Errorf("the passwords that are kept are %q", made)
	}

	r.configure(site, "drift {\nsteps = [\"site\"]\nschedule = \"@every 2s\"\nrepair = true\n}")
	r.Expect(t, 0, "apply")
	applied := r.lab.Nodes[0].Read("motd")
	if applied == "" || r.lab.Nodes[1].Read("motd") != applied {
		t.Fatalf("the slices wrote %q and %q", applied, r.lab.Nodes[1].Read("motd"))
	}
	r.touch("motd", r.lab.Nodes[1])
	serve := r.Background(t, "serve", "--listen", "127.0.0.1:0")
	lab.Eventually(t, "the drift to be repaired", func() bool { return r.lab.Nodes[1].Read("motd") == applied })
	lab.Eventually(t, "the repair to end", func() bool { return r.status().LastRun.Result == agent.ResultPassed })
	serve.Stop(syscall.SIGTERM)
	if repaired := r.hostsThat(agent.ResultPassed); !slices.Equal(repaired, []string{"node2"}) {
		t.Errorf("the repair was on %v", repaired)
	}
}

func TestAPodThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRunnerRig(t, 1)
	step := r.play("site", "nodes", countTask, "")
	ansible := fmt.Sprintf("image = %q\n", lab.AnsibleImage)
	for runner, want := range map[string]string{
		fmt.Sprintf("image = %q", lab.ShellImage):                                                                      "has no ansible-playbook, ssh on its PATH",
		ansible + `pod = "spec: {nodeSelectr: {a: b}}"`:                                                                `unknown field "spec.template.spec.nodeSelectr"`,
		ansible + "wait = \"1s\"\n" + `pod = "spec: {nodeSelector: {a: b}}"`:                                           "no pod started within 1s",
		`image = "lab.test/absent:1"` + "\n" + `pod = "spec: {containers: [{name: ansible, imagePullPolicy: Never}]}"`: "ErrImageNeverPull",
	} {
		r.runner = runner
		r.configure(step)
		lab.Contains(t, r.Expect(t, 1, "apply").Stderr, want)
		r.wantNothingLeft()
	}

	// These may pass by themselves, so muster tells of them while it waits.
	waitsFor := func(runner, want string) {
		r.runner = runner
		r.configure(step)
		apply := r.Background(t, "apply")
		lab.Eventually(t, want, func() bool { return strings.Contains(apply.Output(), want) })
		r.Expect(t, 0, "cancel")
		apply.Wait()
		r.wantNothingLeft()
	}
	waitsFor(ansible+`pod = "spec: {nodeSelector: {a: b}}"`, "didn't match Pod's node affinity/selector")
	r.cluster.Apply(t, r.namespace, "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: none}\nspec: {hard: {pods: 0}}")
	lab.Eventually(t, "the quota to be counted", func() bool { return strings.Contains(r.list("resourcequotas"), `"used"`) })
	waitsFor(ansible, "exceeded quota: none")
	r.cluster.Apply(t, r.namespace, "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: no-jobs}\nspec: {hard: {count/jobs.batch: 0}}")
	lab.Eventually(t, "that quota too", func() bool { return strings.Count(r.list("resourcequotas"), `"used"`) == 2 })
	waitsFor(ansible, "exceeded quota: no-jobs")

	r.cluster.Kubectl(t, "patch", "role", "muster-runner", "--namespace", r.namespace, "--type=json", `--patch=[{"op": "remove", "path": "/rules/0/verbs/1"}]`)
	r.awaitPermission("no", "delete", "jobs")
	first := "step \"first\" {\ntype = \"bash\"\nhosts = \"nodes\"\ncontent = \"echo ran >>~/count\"\n}\n"
	r.configure(first, step)
	lab.Contains(t, r.Expect(t, 1, "apply").Stderr, "may not delete jobs in the namespace "+r.namespace)
	r.Write(t, "muster.hcl", first+step+"runner \"pool\" {\nimage = \"a\"\nkubeconfig = \"kubeconfig\"\n}\n")
	lab.Contains(t, r.Expect(t, 1, "apply").Stderr, "no key for the hosts")
	r.wantCounts("0")
}

package discover

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

// showGroups is the roles, then a plus and the words.
func showGroups(m *Machine) string {
	var words []string
	for _, word := range m.Words {
		words = append(words, word.Group)
	}
	slices.Sort(words)
	return strings.TrimSuffix(showRoles(m)+"+"+strings.Join(words, ","), "+")
}

func TestOwnWords(t *testing.T) {
	for name, test := range map[string]struct{ state, want string }{
		"a resource":             {instances("control-plane[0]", "master[0]", "nodes[0]", "workers[0]"), "masters+control_plane | masters+master | nodes | nodes+workers"},
		"a longer name":          {instances("k8s_master_node[0]"), "masters+k8s_master_node,master"},
		"a tag":                  {instances("vm m Role=Control-Plane"), "masters+Control-Plane,Control_Plane"},
		"a tag and the resource": {instances("db1[0] a Role=worker", "masters[0] b Role=web", "workers[0] c Role=worker"), "nodes+worker | web | nodes+worker,workers"},
		"a key":                  {instances(`vm["alice"]`, `vm["db1"]`, `vm["worker-eu"]`, `web["eu-west-1"]`), "- | -+db | nodes+worker | web"},
		"the machine's name":     {instances("vm[0] shop-master-1", "vm[1] shop-worker-1", "vm[2] shop-db-1"), "masters+master | nodes+worker | -"},
		"no word of a prefix":    {instances("host shop-master-db", "vm shop-master-web"), "- | -"},
		"numbered modules":       {instances("db1/this", "db2/this", "web_01/vm"), "-+db | -+db | -+web"},
		"the innermost module":   {instances("pro.module.db/this", "shop/web[0]"), "-+db | web"},
		"numbered resources":     {instances("app1", "ec2", "s3", "ubuntu2204[0]"), "-+app | - | -+s3 | ubuntu2204"},
		"a provider's prefix":    {`proxmox_vm_qemu.proxmox_vm_cache[0] {}` + "\n" + instances("aws-ec2-web[0]", "aws_vm[0]"), "aws_ec2_web+web | aws_vm | proxmox_vm_cache+cache"},
		"no word steers a run":   {instances("all1/this", "localhost1/this", "muster_added1/this"), "- | - | -"},
		"an output":              {`output.worker_ips ["10.0.0.1"]` + "\n" + `output.z [{"ip":"10.0.0.2","role":"master"}]`, "nodes+worker | masters+master"},
		"a declared host":        {instances("workers[0] w") + `ansible_host.workers {"name":"w","groups":["a-b"]}`, "a_b,nodes+a-b"},

		"a tool's agent":          {instances("build-agent[0]", "vm[0] zabbix-agent-1", "vm[1] x role=ci-agent"), "-+build_agent | -+zabbix_agent | ci_agent+ci-agent"},
		"several of one block":    {instances("ci-agent[0]", "ci-agent[1]", "vm[0] a-node-1", "vm[1] a-node-2", "vm[2] a-worker-3"), "-+ci_agent | -+ci_agent | nodes+node | nodes+node | nodes+worker"},
		"a cluster's agent":       {instances("k3s-agent[0]", "shop_agents[0]"), "nodes+agent,k3s_agent | nodes+agents,shop_agents"},
		"an agent with a master":  {instances("jenkins-agent[0]", "jenkins-master[0]"), "nodes+agent,jenkins_agent | masters+jenkins_master,master"},
		"an agent that is a node": {instances("vm m role=build-agent,node"), "build_agent,nodes+build-agent,node"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showGroups, test.want) })
	}
}

func TestNoNameIsDoubled(t *testing.T) {
	for name, test := range map[string]struct{ state, want string }{
		"a module and its resource": {instances("shop_web/web[1]", "web/web[0]"), "shop_web-1 | web-0"},
		"a resource and its key":    {instances(`node["node1"]`, `node["nodejs"]`, `web["web-1"]`), "node1 | node-nodejs | web-1"},
		"numbers stay":              {instances(`a["1"]/vm["1"]`), "a-1-vm-1"},
		"the group stays":           {instances("web/web"), "web-host"},
		"the short name is taken":   {instances("a web-0", "web/web[0]"), "web-0 | aws-instance-web-0"},
		"its own name after all":    {instances("queue/queue queue role=queue"), "queue"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showName, test.want) })
	}
}

func TestTheFirstEditionKnowsNoOwnWords(t *testing.T) {
	document := stateOf(t, instances("build-agent[0]", "db1/this", "queue/queue queue role=queue", "web/web[0]")+`ansible_host.z {"name":"h","groups":["h","a-b"]}`)
	found := findIn(t, document, Options{Edition: inventory.FirstEdition})
	expect(t, found, func(m *Machine) string { return m.Name + " " + showGroups(m) }, "z a_b,h | build-agent-0 nodes | db1-this - | queue-queue queue | web-web-0 web")
}

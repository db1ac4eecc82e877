package discover

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

// instances writes one aws_instance for each `ADDRESS [NAME [TAG=VALUE]]`, in
// which the address leaves out the type.
func instances(list ...string) string {
	var lines string
	for _, item := range list {
		fields := append(strings.Split(item, " "), "", "")
		key, value, _ := strings.Cut(fields[2], "=")
		module, name, nested := strings.Cut(fields[0], "/")
		address := "aws_instance." + module
		if nested {
			address = "module." + module + ".aws_instance." + name
		}
		lines += fmt.Sprintf("%s {\"tags\":{\"Name\":%q,%q:%q}}\n", address, fields[1], key, value)
	}
	return lines
}

func TestRoles(t *testing.T) {
	for name, test := range map[string]struct{ state, want string }{
		"the strongest word":         {instances("vm master-node01"), "masters"},
		"every word":                 {instances("a-jump", "b_control_plane", "c-CTRL1", "d-etcds", "e-ingresses", "f-routers", "g-agents", "h-compute"), "bastions | masters | masters | etcd | infra | infra | nodes | nodes"},
		"no part of a word":          {instances("vm[0] remastered", "vm[1] nodejs", "vm[2] control"), "- | - | -"},
		"a tag decides alone":        {instances("master m ROLE=worker"), "nodes"},
		"a tag of its own":           {instances("master m role=web"), "web"},
		"a tag that is both":         {instances("vm m Roles=db-master,etcd,Control-Plane"), "db_master,etcd,masters"},
		"Kubespray's tag":            {instances("vm m kubespray_groups=kube_node,k8s_cluster"), "k8s_cluster,kube_node,nodes"},
		"an empty tag is none":       {instances("master m Role="), "masters"},
		"a tag becomes a valid name": {instances("vm m ansible_group=web-1.0,3d"), "_3d,web_1_0"},
		"a tag cannot steer a run":   {instances("vm m role=muster_removed,all,ungrouped"), "role_muster_removed"},
		"a tag that is a word":       {`digitalocean_droplet.vm {"tags":["infra","role:master"]}`, "masters"},
		"a vSphere category": {`vsphere_virtual_machine.vm {"tags":["t"]}
			data.vsphere_tag.t {"id":"t","name":"worker","category_id":"c"}
			vsphere_tag_category.c {"id":"c","name":"Role"}`, "nodes"},
		"an IONOS label": {`ionoscloud_server.master {"label":[{"key":"role","value":"db"}]}`, "db,masters"},
		"Nutanix's categories": {`nutanix_virtual_machine.vm {"categories":[{"name":"role","value":"db"},{"name":"role","value":"web"}]}
			nutanix_virtual_machine_v2.vm {"categories":[{"ext_id":"c"}]}
			nutanix_category_v2.c {"id":"c","key":"Role","value":"worker"}`, "db,web | nodes"},
		"the key before the resource":    {instances(`cloudinit-nodes["master01"]`, `vms["bastion"]`), "masters | bastions"},
		"a module's key":                 {instances(`pool["master"]/node`), "masters"},
		"the resource before the module": {instances("masters/worker"), "nodes"},
		"the inner module":               {instances("infra.module.etcd/this"), "etcd"},
		"the module before the name":     {instances("workers/this master"), "nodes"},
		"a resource's own":               {instances("db-replica[0]", `k8s["master"] m`), "db_replica | k8s,masters"},
		"generic names":                  {instances("domain a", "ec2_instance b", "main c", "server d", "vms e"), "- | - | - | - | -"},
		"servers beside agents":          {instances("agent[0]", "server[0]"), "nodes | server"},
		"a resource named as its host":   {instances("db", "web web"), "- | -"},
		"a shared prefix":                {instances("a/this shop-master-db", "b/this shop-master-web"), "- | -"},
		"what follows the prefix":        {instances("vm[0] infra-master-1", "vm[1] infra-worker-1", "vm[2] infra-web"), "masters | nodes | -"},
		"the prefix of a numbering":      {instances("k8s[0] pro-master-1", "k8s[1] pro-master-2"), "k8s,masters | k8s,masters"},
		"the prefix when nothing tells":  {instances("a/this worker-eu", "b/this worker-us"), "nodes | nodes"},
		"a prefix ends with a word":      {instances("vm[0] masterful", "vm[1] master"), "- | masters"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showRoles, test.want) })
	}
}

func TestNames(t *testing.T) {
	for name, test := range map[string]struct{ state, want string }{
		"its own":                 {instances("a web.example.com"), "web.example.com"},
		"missing":                 {instances("app/web[0]", `app["eu"]/db`), "app-web-0 | app-eu-db"},
		"keys stay whole":         {instances(`vm["a"]`, `vm["win-1.10.0.3.74"]`), "vm-a | vm-win-1.10.0.3.74"},
		"natural order":           {instances("kafka[10]", "kafka[2]"), "kafka-2 | kafka-10"},
		"unusable":                {instances("a -oProxyCommand=x", "b localhost", "c all", "d x[1:3]"), "a | b | c | d"},
		"shared":                  {instances("a[0] web", "a[1] web", "b db"), "a-0 | a-1 | db"},
		"a group's":               {instances("app web role=web", "etcd", "web[0] nodes"), "app | etcd-host | web-0"},
		"an own name has the say": {instances("a", "b a"), "aws-instance-a | a"},
		"two types":               {instances("a") + `hcloud_server.a {}`, "aws-instance-a | hcloud-server-a"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showName, test.want) })
	}
}

func TestNamesAreAlwaysValidAndDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"a", "a-0", "a-b", "b", "web", "nodes", "etcd", "all", "a-host", "localhost", "é", "a:b", "_", "0"}
	pick := func() string { return texts[random.IntN(len(texts))] }
	for range 150 {
		addresses := map[string]bool{}
		for range 12 {
			name := []string{"a", "a-b", "web", "etcd", "all"}[random.IntN(5)]
			addresses[[]string{name, name + `["` + pick() + `"]`, "a/" + name}[random.IntN(3)]] = true
		}
		var list []string
		for _, address := range sortedKeys(addresses) {
			list = append(list, address+" "+pick()+[]string{"", " role=" + pick()}[random.IntN(2)])
		}
		found := find(t, instances(list...))
		taken := groupNames(found.Machines, nil)
		for group := range taken {
			if !inventory.ValidGroupName(group) {
				t.Fatalf("the group %q, from %q", group, list)
			}
		}
		for _, m := range found.Machines {
			if taken[m.Name] && !fillsItsGroup(found, m) || !inventory.ValidHostName(m.Name) {
				t.Fatalf("the name %q, from %q", m.Name, list)
			}
			taken[m.Name] = true
		}
	}
}

// fillsItsGroup reports whether the machine alone has its name, as a host and as a role.
func fillsItsGroup(found *Found, m *Machine) bool {
	return slices.Contains(m.Roles, m.Name) && !slices.ContainsFunc(found.Machines, func(other *Machine) bool {
		return other != m && (other.Name == m.Name || slices.Contains(other.Roles, m.Name))
	})
}

func BenchmarkFind10000(b *testing.B) {
	var lines strings.Builder
	for i := range 10000 {
		tags := fmt.Sprintf(`{"Name":"node-%d","Role":"node"}`, i)
		fmt.Fprintf(&lines, `aws_instance.node[%d] {"id":"i-%d","availability_zone":"z","private_ip":"10.0.%d.%d","public_ip":"","tags":%s,"tags_all":%s}`+"\n",
			i, i, i/250, i%250+1, tags, tags)
	}
	snapshot := read(b, stateOf(b, lines.String()+`aws_eip.a {"instance":"i-1","public_ip":"192.0.2.1"}`), Options{})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Find(snapshot, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

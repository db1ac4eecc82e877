package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/test/lab"
)

// editionScenarios are about states that today's binary reads otherwise than the release.
var editionScenarios = []scenario{
	{name: "marks", lab: 41, foreignAddresses: true, before: func(s *site) {
		s.applyToEveryHost(markedState(1, "1", "m1", "running"))
	}, after: tests{
		"apply starts no run": wantNoRun,
		"pins are in force":   everyHostKeepsItsPin,
		"an edited MAC address is no change": func(s *site) {
			s.apply(0)
			s.Write(s.t, "terraform.tfstate", markedState(2, "1", "m2", "running"))
			s.apply(0)
			everyHostKeepsItsPin(s)
		},
		"a new MAC address with a new key is not recorded": func(s *site) {
			s.apply(0)
			lab.Must(s.t, s.node(1).Rekey())
			s.Write(s.t, "terraform.tfstate", markedState(2, "1", "m2", "running"))
			ran, err := s.Run("apply")
			lab.Must(s.t, err)
			lab.Contains(s.t, ran.Output(), "host key", "bpg")
			wantSame(s.t, "the applied serial", s.status().Applied.Serial, 1)
		},
		"each later reinstall is a replacement": func(s *site) {
			s.apply(0)
			s.wantMarkedReplaced(2, "2")
			s.wantMarkedReplaced(3, "1")
		},
		"serve records the marks": func(s *site) {
			s.wantIdleService(s.status())
			s.wantMarkedReplaced(2, "2")
		},
	}},
	{name: "marks-on-bastion", lab: 42, before: func(s *site) {
		s.startProject("fleet")
		s.editConfiguration("ssh {", "bastion {}\n\nssh {")
		s.Write(s.t, "terraform.tfstate", s.openStackFleet(1, "jammy"))
		s.muster(0, "apply")
	}, after: tests{
		"a new runner sees a later reinstall": func(s *site) {
			lab.Must(s.t, os.RemoveAll(s.Path(".muster")))
			s.apply(0)
			lab.Must(s.t, os.RemoveAll(s.Path(".muster")))
			lab.Must(s.t, s.node(2).Rekey())
			s.Write(s.t, "terraform.tfstate", s.openStackFleet(2, "noble"))
			s.apply(0, "operator: leave node2", "node2: format", "node1: configure", "node2: configure", "node2: join", "operator: finish")
			lab.Must(s.t, os.RemoveAll(s.Path(".muster")))
			s.apply(0)
			s.wantPinsInForce("node1")
		},
	}},

	{name: "editor-files", lab: 46, before: func(s *site) {
		s.startProject("fleet")
		s.editConfiguration("ssh {", `step "sync" {
  on      = ["update"]
  type    = "bash"
  watch   = ["site", "conf/*"]
  content = "echo sync >>~/notes"
}

ssh {`)
		s.Write(s.t, "terraform.tfstate", s.openStackFleet(1, "jammy"))
		for _, name := range []string{"site/site.yml", "site/.site.yml.swp", "conf/a.conf~"} {
			s.Write(s.t, name, "first\n")
		}
		s.muster(0, "apply")
	}, after: tests{
		"they have left the digest with no run": func(s *site) {
			wantNoRun(s)
			lab.Must(s.t, os.Remove(s.Path("site/.site.yml.swp")))
			lab.Must(s.t, os.Remove(s.Path("conf/a.conf~")))
			wantNoRun(s)
			s.Write(s.t, "site/site.yml", "second\n")
			s.apply(0, "operator: sync")
		},
	}},

	{name: "editor-files-failed", lab: 47, workDue: true, before: func(s *site) {
		s.startProject("fleet")
		const steps = `
step "installer" {
  on      = ["create"]
  type    = "bash"
  watch   = ["site"]
  content = "echo installer >>~/notes"
}

step "later" {
  on      = ["create"]
  type    = "bash"
  content = "test -e ~/mended"
  options { attempts = 1 }
}
`
		s.Write(s.t, "muster.hcl", steps+s.lab.SSHBlock())
		s.Write(s.t, "terraform.tfstate", s.openStackFleet(1, "jammy"))
		s.Write(s.t, "site/site.yml~", "first\n")
		s.muster(exitFailed, "apply")
	}, after: tests{
		"the installer is not repeated": func(s *site) { s.apply(exitFailed) },
	}},

	{name: "words", lab: 61, foreignAddresses: true, before: func(s *site) {
		s.Write(s.t, "muster.hcl", wordsConfiguration+readFile(s.t, "testdata/input/every-host.hcl")+readFile(s.t, "testdata/input/check.hcl"))
		s.Write(s.t, "terraform.tfstate", stateOf(1, wordsMachines))
		s.muster(0, "apply")
	}, after: tests{
		"the new groups start no run": func(s *site) {
			wantNoRun(s)
			lab.Contains(s.t, s.muster(0, "render"), "[workers]\nworkers-0\n", "[master]\nmaster\n", "[db]\ndb1\ndb2\n", "[cache]\n",
				"[web-servers]\ngate\n", "[web_servers]\ngate\n", "[nodes]\nworkers-0\n\n")
		},
		"no host is renamed or brought in": func(s *site) {
			s.muster(0, "apply", "--force")
			s.wantNotes(append(configured("aws_cache-0", "build-agent-0", "db1", "db2", "gate", "lb-host", "master", "mq", "web-web-0", "workers-0"), "operator: list")...)
		},
		"a new host is named as the others are": func(s *site) {
			s.apply(0)
			s.Write(s.t, "terraform.tfstate", stateOf(2, wordsMachines+`
				aws_instance.web["web-2"] {"id":"i-12","private_ip":"10.0.0.12"}`))
			lab.Contains(s.t, s.muster(0, "plan"), "+ web-web-2", "1 to add")
		},
	}},

	{name: "logins", lab: 71, foreignAddresses: true, before: func(s *site) {
		s.applyToEveryHost(stateOf(1, `
			azurerm_linux_virtual_machine.a {"id":"a","name":"a","virtual_machine_id":"1","private_ip_address":"10.0.0.1","admin_username":"azureuser"}
			openstack_compute_instance_v2.o {"id":"2","name":"o","access_ip_v4":"10.0.0.2","metadata":{"ssh_user":"admin","ssh_port":"2200"}}`))
	}, after: tests{
		"they start no run and refuse no key": func(s *site) {
			wantNoRun(s)
			lab.Contains(s.t, s.muster(0, "explain", "o"), "default_user", "2200")
			s.muster(0, "apply", "--force")
			s.wantNotes(configured("a", "o")...)
		},
	}},

	{name: "later-types", lab: 62, foreignAddresses: true, leftOut: []string{"gpu"}, before: func(s *site) {
		s.Write(s.t, "hosts.ini", "10.0.0.4\n")
		s.Write(s.t, "muster.hcl", "inventory {\n  base = \"hosts.ini\"\n}\n\n"+readFile(s.t, "testdata/input/every-host.hcl")+readFile(s.t, "testdata/input/check.hcl"))
		s.Write(s.t, "terraform.tfstate", stateOf(1, `
			ionoscloud_server.web {"id":"1","primary_ip":"10.0.0.1","label":[{"key":"role","value":"db"}]}
			ionoscloud_gpu_server.gpu {"id":"2","primary_ip":"10.0.0.2"}
			digitalocean_kubernetes_cluster.k8s {"id":"3","name":"k8s","endpoint":"https://k8s.invalid"}
			opentelekomcloud_ecs_instance_v1.kept {"id":"4","name":"kept","nics":[{"ip_address":"10.0.0.4"}]}`))
		s.muster(0, "apply")
	}, after: tests{
		"apply starts no run": wantNoRun,
		"a forced run takes in the machine, and removes nothing": func(s *site) {
			s.apply(0)
			s.muster(0, "apply", "--force")
			s.wantNotes(configured("10.0.0.4", "gpu", "web")...)
		},
		"naming the cluster takes it in": func(s *site) {
			s.apply(0)
			s.editConfiguration("inventory {", "kubernetes {\n  cluster = \"digitalocean_kubernetes_cluster.k8s\"\n}\n\ninventory {")
			lab.Contains(s.t, s.muster(0, "plan"), "+ k8s")
		},
	}},

	{name: "looked-up-members", lab: 83, foreignAddresses: true, leftOut: []string{"web-i-2"}, before: func(s *site) {
		s.applyToEveryHost(stateOf(1, `
			aws_instance.db {"id":"i-1","private_ip":"10.0.0.1"}
			aws_autoscaling_group.web {"id":"web"}
			data.aws_instances.web {"instance_tags":{"aws:autoscaling:groupName":"web"},"ids":["i-2"],"private_ips":["10.0.0.2"]}
			data.aws_instances.theirs {"instance_tags":{"Team":"other"},"ids":["i-3"],"private_ips":["10.0.0.3"]}`))
	}, after: tests{
		"apply starts no run": wantNoRun,
		"a forced run takes in the group's member alone": func(s *site) {
			s.apply(0)
			s.muster(0, "apply", "--force")
			s.wantNotes(configured("db", "web-i-2")...)
		},
	}},

	{name: "readings", lab: 43, foreignAddresses: true, leftOut: readingsLeftOut, before: applyReadings, after: tests{
		"apply starts no run": wantNoRun,
		"a forced run takes in the new readings": func(s *site) {
			s.apply(0)
			s.muster(0, "apply", "--force")
			s.wantNotes(configured("docker", "external", "found", "linode", "plain", "stale")...)
			wantNoRun(s)
			s.wantPinsInForce("docker", "external", "linode")
		},
		"the next change takes in the hosts that waited": func(s *site) {
			s.apply(0)
			lab.Contains(s.t, s.muster(0, "plan"), "found", "only this release of muster can reach it")
			s.Write(s.t, "terraform.tfstate", strings.Replace(readingsState(2), "10.0.0.9", "10.0.0.99", 1))
			s.apply(0, configured("docker", "external", "found", "linode", "plain", "stale")...)
		},
		"adopt takes in the hosts that would wait": func(s *site) {
			s.muster(0, "adopt")
			wantNoRun(s)
			wantSame(s.t, "the applied hosts", s.status().Applied.Hosts, 8)
		},
		"an edit that comes with the upgrade is seen": func(s *site) {
			s.Write(s.t, "terraform.tfstate", strings.Replace(readingsState(2), "10.0.0.9", "10.0.0.99", 1))
			updated := s.decodePlan(s.answers()["plan.json"]).Updated
			if len(updated) != 1 || updated[0].Name != "plain" {
				s.t.Errorf("the updated hosts are %v", updated)
			}
			s.apply(0, configured("docker", "external", "linode", "plain")...)
		},
	}},
	{name: "readings-held", lab: 44, foreignAddresses: true, leftOut: readingsLeftOut, before: func(s *site) {
		applyReadings(s)
		s.editConfiguration("inventory {", "guard {\n  approve = true\n}\n\ninventory {")
		s.editConfiguration("echo configure", "echo  configure")
		s.muster(exitHeld, "apply")
	}, after: tests{
		"the ID approves it": func(s *site) {
			s.approveStoredHold("approve")
			s.apply(0, configured("docker", "external", "linode", "plain")...)
			wantNoRun(s)
		},
	}},
	{name: "readings-failed", lab: 45, foreignAddresses: true, leftOut: readingsLeftOut, before: func(s *site) {
		applyReadings(s)
		s.editConfiguration("echo configure $MUSTER_HOST >>~/notes", "echo configure $MUSTER_HOST >>~/notes; [ ! -e ~/fail ]")
		writeFile(s.t, s.node(1).Path("fail"), "")
		s.muster(exitFailed, "apply")
	}, after: tests{
		"apply tries it again": func(s *site) { s.apply(0, configured("docker", "external", "linode", "plain")...) },
	}},
}

// wordsMachines have groups and names that the release did not give them.
const wordsMachines = `
	aws_instance.master {"id":"i-1","private_ip":"10.0.0.1"}
	aws_instance.workers[0] {"id":"i-2","private_ip":"10.0.0.2"}
	aws_instance.db1 {"id":"i-3","private_ip":"10.0.0.3"}
	aws_instance.db2 {"id":"i-4","private_ip":"10.0.0.4"}
	aws_instance.aws_cache[0] {"id":"i-5","private_ip":"10.0.0.5"}
	aws_instance.build-agent[0] {"id":"i-6","private_ip":"10.0.0.6"}
	aws_instance.mq {"id":"i-7","private_ip":"10.0.0.7","tags":{"Name":"queue","Role":"queue"}}
	aws_instance.web["web-0"] {"id":"i-8","private_ip":"10.0.0.8"}
	aws_instance.web["web-1"] {"id":"i-9","private_ip":"10.0.0.9"}
	ansible_host.gate {"name":"gate","groups":["web-servers"],"variables":{"ansible_host":"10.0.0.10"}}
	ansible_host.lb {"name":"lb","groups":["lb"],"variables":{"ansible_host":"10.0.0.11"}}`

const wordsConfiguration = `inventory {
  exclude = host.name == "web-web-1"
  group "workers" {
    vars = { pool = "general" }
  }
}

step "list" {
  on      = ["update"]
  type    = "bash"
  hosts   = "localhost"
  content = "echo list >>~/notes"
  options {
    environment_variables = { GROUPS_SEEN = join(" ", keys(group)), NODES = join(" ", group.nodes[*].name) }
  }
}

`

// stateOf writes a state. Each line is a resource's address and its attributes.
func stateOf(serial int, lines string) string {
	var resources []string
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		address, attributes, _ := strings.Cut(strings.TrimSpace(line), " ")
		address, isData := strings.CutPrefix(address, "data.")
		kind, name, _ := strings.Cut(address, ".")
		name, key, hasKey := strings.Cut(strings.TrimSuffix(name, "]"), "[")
		if hasKey {
			key = `"index_key":` + key + ","
		}
		mode := "managed"
		if isData {
			mode = "data"
		}
		resources = append(resources, fmt.Sprintf(`{"mode":%q,"type":%q,"name":%q,"instances":[{%s"attributes":%s}]}`, mode, kind, name, key, attributes))
	}
	const outputs = `{"password":{"value":"made-up-password","type":"string","sensitive":true}}`
	return fmt.Sprintf(`{"version":4,"serial":%d,"lineage":"editions","outputs":%s,"resources":[%s]}`, serial, outputs, strings.Join(resources, ",\n"))
}

// markedMachines has one machine of each type that has marks, named after its resource.
const markedMachines = `
	alicloud_instance.alibaba {"id":"1","private_ip":"10.0.0.1","image_id":"image-MARK"}
	equinix_metal_device.equinix {"id":"2","access_private_ipv4":"10.0.0.2","operating_system":"os-MARK"}
	huaweicloud_compute_instance.huawei {"id":"3","access_ip_v4":"10.0.0.3","image_id":"image-MARK"}
	incus_instance.incus {"ipv4_address":"10.0.0.4","mac_address":"MAC-4","image":"image-MARK","device":[{"properties":{"hwaddr":"MAC-4"}}]}
	oci_core_instance.oracle {"id":"5","private_ip":"10.0.0.5","source_details":[{"source_id":"image-MARK"}]}
	openstack_compute_instance_v2.openstack {"id":"6","access_ip_v4":"10.0.0.6","image_id":"image-MARK"}
	proxmox_lxc.lxc {"id":"pve/lxc/MARK07","network":[{"hwaddr":"MAC-7","ip":"10.0.0.7/24"}]}
	proxmox_lxc_guest.lxc-guest {"id":"pve/lxc/MARK08","network":[{"mac":"MAC-8","ipv4_address":"10.0.0.8/24"}]}
	proxmox_virtual_environment_container.bpg-container {"id":"MARK09","network_interface":[{"mac_address":"MAC-9"}],"ipv4":{"eth0":"10.0.0.9"}}
	proxmox_virtual_environment_vm.bpg {"id":"MARK10","network_device":[{"mac_address":"MAC-10"}],"ipv4_addresses":[["10.0.0.10"]]}
	proxmox_vm_qemu.qemu {"id":"pve/qemu/MARK11","network":[{"macaddr":"MAC-11"}],"default_ipv4_address":"10.0.0.11"}
	scaleway_baremetal_server.scaleway-metal {"id":"12","ipv4":[{"address":"192.0.2.12"}],"os":"fr-par-2/os-MARK"}
	scaleway_instance_server.scaleway {"id":"13","private_ip":"10.0.0.13","root_volume":[{"volume_id":"fr-par-1/volume-MARK"}]}
	tencentcloud_instance.tencent {"id":"14","private_ip":"10.0.0.14","image_id":"image-MARK"}
	vultr_bare_metal_server.vultr-metal {"id":"15","main_ip":"192.0.2.15","os_id":MARK}
	vultr_server.vultr {"id":"16","main_ip":"192.0.2.16","os_id":MARK}`

// markedState also has a machine that is never replaced, so that the rest are no new cluster.
func markedState(serial int, mark, mac, survivorsPower string) string {
	survivor := "\naws_instance.survivor " + `{"id":"i-1","private_ip":"10.0.1.1","instance_state":"` + survivorsPower + `"}`
	return stateOf(serial, strings.NewReplacer("MARK", mark, "MAC", mac).Replace(markedMachines)+survivor)
}

// wantMarkedReplaced gives the marked machines new systems. All hosts lead to one
// node and so get its new key, which is why the survivor is stopped.
func (s *site) wantMarkedReplaced(serial int, mark string) {
	var names []string
	for line := range strings.Lines(strings.TrimSpace(markedMachines)) {
		_, name, _ := strings.Cut(strings.Fields(line)[0], ".")
		names = append(names, name)
	}
	lab.Must(s.t, s.node(1).Rekey())
	s.Write(s.t, "terraform.tfstate", markedState(serial, mark, "m1", "stopped"))
	s.apply(exitHeld)

	var replaced []string
	for _, host := range decode[plan](s.t, s.answers()["plan.json"]).Replaced {
		replaced = append(replaced, host.Name)
	}
	wantSame(s.t, "the replaced hosts", slices.Sorted(slices.Values(replaced)), slices.Sorted(slices.Values(names)))
	s.approveStoredHold("max_removed")
	s.apply(0, append(configured(names...), "operator: leave")...)
	wantNoRun(s)
}

// configured is what every-host.hcl notes for some hosts.
func configured(hosts ...string) []string {
	var notes []string
	for _, host := range hosts {
		notes = append(notes, "node1: configure "+host)
	}
	return notes
}

// openStackFleet has the bastion and two nodes, the second with that image.
func (s *site) openStackFleet(serial int, image string) string {
	instance := func(host *lab.Host, image string) string {
		attributes, err := json.Marshal(map[string]string{"id": "id-" + host.Name, "name": host.Name, "access_ip_v4": host.Address, "image_id": image})
		lab.Must(s.t, err)
		return fmt.Sprintf("openstack_compute_instance_v2.%s %s\n", host.Name, attributes)
	}
	return stateOf(serial, instance(s.lab.Bastion, "jammy")+instance(s.node(1), "jammy")+instance(s.node(2), image))
}

// readingsState has machines whose address or power state the release got wrong.
// It gave "found" no address, took "stale" for stopped, and "parked" for running.
func readingsState(serial int) string {
	return stateOf(serial, `
		aws_instance.plain {"id":"i-1","private_ip":"10.0.0.9"}
		aws_instance.stale {"id":"i-2","private_ip":"10.0.0.2","instance_state":"stopped"}
		aws_ec2_instance_state.stale {"instance_id":"i-2","state":"running"}
		libvirt_domain.docker {"id":3,"uuid":"u3"}
		data.libvirt_domain_interface_addresses.docker {"id":"u3","interfaces":[{"name":"docker0","addrs":[{"addr":"172.17.0.1"}]},{"name":"ens3","addrs":[{"addr":"10.0.0.3"}]}]}
		libvirt_domain.booting {"id":4,"uuid":"u4"}
		data.libvirt_domain_interface_addresses.booting {"id":"u4","interfaces":[{"name":"lo","addrs":[{"addr":"127.0.0.1"}]}]}
		linode_instance.linode {"id":"5","ip_address":"203.0.113.5","interface":[{"purpose":"vpc","ipv4":[{"vpc":"10.0.0.5"}]}]}
		openstack_compute_instance_v2.external {"id":"6","access_ip_v4":"203.0.113.6","network":[{"fixed_ip_v4":"203.0.113.6"},{"fixed_ip_v4":"10.0.0.6"}]}
		proxmox_lxc_guest.found {"id":"pve/lxc/107","networks":[{"net0":[{"mac":"m7","ipv4":[{"address":"10.0.0.7/24"}]}]}]}
		vsphere_virtual_machine.parked {"uuid":"u8","default_ip_address":"10.0.0.8","power_state":"off"}`)
}

var readingsLeftOut = []string{"booting", "found", "parked"}

func applyReadings(s *site) {
	const variables = "inventory {\n  group \"all\" {\n    host_vars = { ip = host.private_ip }\n  }\n}\n\n"
	s.Write(s.t, "muster.hcl", variables+readFile(s.t, "testdata/input/every-host.hcl")+readFile(s.t, "testdata/input/check.hcl"))
	s.Write(s.t, "terraform.tfstate", readingsState(1))
	s.muster(0, "apply")
}

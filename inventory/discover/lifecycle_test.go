package discover

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/muster/muster/inventory"
)

// life is a machine's attributes, and the changes that each event makes to them.
// The samples are model-written, from the providers' schemas.
type life struct {
	running string
	// madeAgain is a new machine, and reinstalled a new system under the same id.
	madeAgain, reinstalled []string
	// edited is the same machine after an edit in place, a refresh or an import.
	edited []string
	// unseen is a replacement or reinstall that leaves no proof in the state.
	unseen  []string
	stopped []string
}

type changes = []string

var newID = changes{`{"id":"2"}`}

const volumeImage = "Attempt to boot from volume - no image supplied"

// lives has an entry for the first type of each machineType.
var lives = map[string]life{
	"alicloud_instance": {
		running:     `{"id":"1","image_id":"a","system_disk_id":"d-1","status":"Running"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"image_id":"b","system_disk_id":"d-2"}`, `{"image_id":"b"}`, `{"system_disk_id":"d-2"}`},
		edited:      changes{`{"instance_name":"b","system_disk_size":80}`, `{"system_disk_id":null}`},
		stopped:     changes{`{"status":"Stopped"}`},
	},
	"aws_instance": {
		running:   `{"id":"1","instance_type":"a","user_data":"a","instance_state":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"instance_type":"b","user_data":"b"}`},
		stopped:   changes{`{"instance_state":"stopped"}`},
	},
	"aws_lightsail_instance": {
		running:   `{"id":"web","arn":"arn:1"}`,
		madeAgain: changes{`{"arn":"arn:2"}`},
		edited:    changes{`{"ip_address_type":"ipv4"}`},
	},
	"aws_spot_instance_request": {
		running:   `{"id":"sir-1","spot_instance_id":"i-1","instance_state":"running"}`,
		madeAgain: changes{`{"spot_instance_id":"i-2"}`},
		edited:    changes{`{"tags":{"a":"b"}}`},
		stopped:   changes{`{"instance_state":"stopped"}`},
	},
	"azurerm_linux_virtual_machine": {
		running:   `{"id":"/web","virtual_machine_id":"1"}`,
		madeAgain: changes{`{"virtual_machine_id":"2"}`},
		edited:    changes{`{"id":"/WEB","size":"b"}`},
	},
	"azurerm_virtual_machine": {
		running: `{"id":"/web","storage_image_reference":[{"sku":"a"}]}`,
		edited:  changes{`{"vm_size":"b"}`},
		unseen:  changes{`{"storage_image_reference":[{"sku":"b"}]}`},
	},
	"cloudstack_instance": {
		running:   `{"id":"1","template":"ubuntu","start_vm":true}`,
		madeAgain: newID,
		edited:    changes{`{"template":"its-uuid"}`, `{"start_vm":false}`},
	},
	"digitalocean_droplet": {
		running:   `{"id":"1","image":"ubuntu","status":"active"}`,
		madeAgain: newID,
		edited:    changes{`{"image":"1234","size":"b"}`},
		stopped:   changes{`{"status":"off"}`},
	},
	"equinix_metal_device": {
		running:     `{"id":"1","operating_system":"a","user_data":"a","reinstall":[{"enabled":true}],"state":"active"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"operating_system":"b"}`},
		edited:      changes{`{"hostname":"b"}`},
		unseen:      changes{`{"user_data":"b"}`},
		stopped:     changes{`{"state":"inactive"}`, `{"state":"powering_off"}`},
	},
	"exoscale_compute": {
		running:   `{"id":"1","state":"Running"}`,
		madeAgain: newID,
		edited:    changes{`{"template_id":"a"}`},
		stopped:   changes{`{"state":"Stopped"}`},
	},
	"exoscale_compute_instance": {
		running:   `{"id":"1","state":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"disk_size":80}`},
		stopped:   changes{`{"state":"stopped"}`},
	},
	"exoscale_instance_pool": {
		running:   `{"id":"p","template_id":"a","instances":[{"id":"1"}]}`,
		madeAgain: changes{`{"instances":[{"id":"2"}]}`},
		edited:    changes{`{"template_id":"b"}`},
	},
	"google_compute_instance": {
		running:   `{"id":"web","instance_id":"1","current_status":"RUNNING"}`,
		madeAgain: changes{`{"instance_id":"2"}`},
		edited:    changes{`{"id":"projects/p/zones/z/instances/web","creation_timestamp":"2026-01-01T00:00:00Z"}`},
		stopped:   changes{`{"current_status":"TERMINATED"}`, `{"current_status":"SUSPENDING"}`},
	},
	"hcloud_server": {
		running:   `{"id":"1","image":"ubuntu","status":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"image":"1234","server_type":"b"}`},
		stopped:   changes{`{"status":"off"}`},
	},
	"huaweicloud_compute_instance": {
		running:     `{"id":"1","image_id":"a","image_name":"a","status":"ACTIVE"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"image_id":"b","image_name":"b"}`},
		edited:      changes{`{"image_name":"Image not found"}`, `{"flavor_id":"b"}`},
		stopped:     changes{`{"status":"SHUTOFF"}`},
	},
	"ibm_compute_vm_instance": {running: `{"id":"1"}`, madeAgain: newID, edited: changes{`{"hostname":"b"}`}},
	"ibm_is_bare_metal_server": {
		running:     `{"id":"1","image":"a","status":"running"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"image":"b"}`},
		edited:      changes{`{"name":"b"}`},
		unseen:      changes{`{"user_data":"b"}`},
		stopped:     changes{`{"status":"stopped"}`},
	},
	"ibm_pi_instance": {
		running:   `{"id":"c/1","instance_id":"1","status":"ACTIVE"}`,
		madeAgain: changes{`{"id":"c/2","instance_id":"2"}`},
		edited:    changes{`{"pi_instance_name":"b","pi_image_id":"its-copy"}`},
		stopped:   changes{`{"status":"SHUTOFF"}`},
	},
	"nutanix_virtual_machine_v2": {
		running:   `{"id":"1","power_state":"ON"}`,
		madeAgain: newID,
		edited:    changes{`{"name":"b","generation_uuid":"g"}`},
		stopped:   changes{`{"power_state":"OFF"}`},
	},
	"opentelekomcloud_ecs_instance_v1": {running: `{"id":"1"}`, madeAgain: newID, edited: changes{`{"flavor":"b"}`}},
	"ibm_is_instance": {
		running:   `{"id":"1","status":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"profile":"b"}`},
		stopped:   changes{`{"status":"stopped"}`},
	},
	"incus_instance": {
		running:   `{"name":"web","image":"images:debian/12","mac_address":"m1","ipv4_address":"10.0.0.5","status":"Running"}`,
		madeAgain: changes{`{"mac_address":"m2"}`, `{"image":"images:debian/13"}`},
		edited: changes{
			`{"name":"renamed","image":null}`,
			`{"mac_address":"m2","device":[{"name":"eth0","type":"nic","properties":{"hwaddr":"m2"}}]}`,
			`{"mac_address":"m2","device":[{"name":"a","type":"nic"},{"name":"eth0","type":"nic"}]}`,
			`{"mac_address":"m2","ipv4_address":"172.17.0.1"}`,
			`{"mac_address":"m2","ipv4_address":"10.244.0.1","interfaces":{"eth0":{"name":"eth0","ips":[{"address":"10.0.0.5"}]}}}`,
		},
		unseen:  changes{`{"mac_address":"m1"}`},
		stopped: changes{`{"status":"Stopped","mac_address":null,"ipv4_address":null}`, `{"status":"Frozen"}`},
	},
	"ionoscloud_server": {
		running:   `{"id":"1","vm_state":"RUNNING"}`,
		madeAgain: newID,
		edited:    changes{`{"cores":4}`},
		stopped:   changes{`{"vm_state":"SHUTOFF"}`, `{"vm_state":"SUSPENDED"}`},
	},
	"libvirt_domain": {
		running:   `{"id":3,"uuid":"u1","running":true}`,
		madeAgain: changes{`{"uuid":"u2"}`},
		edited:    changes{`{"id":4}`, `{"running":null}`},
		unseen:    changes{`{"devices":{"disks":[{"source":{"volume":{"volume":"b"}}}]}}`},
		stopped:   changes{`{"id":-1,"running":false}`},
	},
	"linode_instance": {
		running:   `{"id":"1","disk":[{"id":1,"label":"a"}],"status":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"type":"b"}`},
		unseen:    changes{`{"disk":[{"id":2,"label":"b"}]}`},
		stopped:   changes{`{"status":"offline"}`},
	},
	"nutanix_virtual_machine": {
		running:   `{"id":"1","power_state":"ON"}`,
		madeAgain: newID,
		edited:    changes{`{"num_sockets":4}`},
		stopped:   changes{`{"power_state":"OFF"}`},
	},
	"oci_core_instance": {
		running:     `{"id":"1","source_details":[{"source_type":"image","source_id":"a"}],"state":"RUNNING"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"source_details":[{"source_type":"image","source_id":"b"}]}`},
		edited:      changes{`{"source_details":[{"source_id":"a","boot_volume_size_in_gbs":"80"}]}`, `{"source_details":[]}`},
		stopped:     changes{`{"state":"STOPPED"}`},
	},
	"opennebula_virtual_machine": {
		running:   `{"id":"1","state":3}`,
		madeAgain: newID,
		edited:    changes{`{"memory":4096}`},
		stopped:   changes{`{"state":4}`, `{"state":5}`, `{"state":8}`, `{"state":9}`},
	},
	"openstack_compute_instance_v2": {
		running:     `{"id":"1","image_id":"a","image_name":"a","power_state":"active"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"image_id":"b","image_name":"b"}`},
		edited: changes{
			`{"image_name":"renamed"}`, `{"image_name":"Image not found"}`, `{"image_id":"` + volumeImage + `"}`, `{"image_id":null}`,
			`{"power_state":"migrating"}`,
		},
		stopped: changes{`{"power_state":"shutoff"}`, `{"power_state":"shelved"}`, `{"power_state":"shelved_offloaded"}`, `{"power_state":"paused"}`},
	},
	"opentelekomcloud_compute_instance_v2": {
		running:   `{"id":"1","image_name":"a","power_state":"active"}`,
		madeAgain: newID,
		edited:    changes{`{"image_name":"Image not found"}`},
		stopped:   changes{`{"power_state":"shutoff"}`, `{"power_state":"shelved"}`},
	},
	"proxmox_lxc": {
		running:   `{"id":"a/lxc/100","ostemplate":"local:vztmpl/a.tar.zst","network":[{"hwaddr":"m1"}],"start":true}`,
		madeAgain: changes{`{"id":"a/lxc/107"}`, `{"ostemplate":"local:vztmpl/b.tar.zst"}`},
		edited:    changes{`{"network":[{"hwaddr":"m2"}]}`, `{"id":"b/lxc/100"}`, `{"ostemplate":null,"start":false}`},
		unseen:    changes{`{"network":[{"hwaddr":"m2"}]}`},
	},
	"proxmox_lxc_guest": {
		running:   `{"id":"a/lxc/100","clone":[{"id":0,"name":"a"}],"networks":[{"net0":[{"mac":"m1"}]}],"power_state":"running"}`,
		madeAgain: changes{`{"id":"a/lxc/107"}`, `{"clone":[{"id":0,"name":"b"}]}`},
		edited:    changes{`{"networks":[],"network":[{"mac":"m2"}]}`, `{"template":[{"file":"b"}]}`},
		unseen:    changes{`{"networks":[{"net0":[{"mac":"m2"}]}]}`},
		stopped:   changes{`{"power_state":"stopped"}`},
	},
	"proxmox_virtual_environment_container": {
		running:   `{"id":"100","operating_system":[{"template_file_id":"local:vztmpl/a"}],"network_interface":[{"mac_address":"m1"}],"started":true}`,
		madeAgain: changes{`{"id":"107"}`, `{"operating_system":[{"template_file_id":"local:vztmpl/b"}]}`},
		edited:    changes{`{"network_interface":[{"mac_address":"m2"}]}`, `{"operating_system":[{"template_file_id":""}]}`},
		unseen:    changes{`{"network_interface":[{"mac_address":"m2"}]}`},
		stopped:   changes{`{"started":false}`},
	},
	"proxmox_virtual_environment_vm": {
		running:   `{"id":"100","clone":[{"vm_id":9000}],"network_device":[{"mac_address":"m1"}],"started":true}`,
		madeAgain: changes{`{"id":"107"}`, `{"id":"107","network_device":[{"mac_address":"m2"}]}`, `{"clone":[{"vm_id":9001}]}`},
		edited:    changes{`{"network_device":[{"mac_address":"m2"}]}`, `{"smbios":[{"uuid":"u"}]}`, `{"clone":[],"node_name":"b"}`},
		unseen:    changes{`{"network_device":[{"mac_address":"m2"}]}`},
		stopped:   changes{`{"started":false}`},
	},
	"proxmox_vm_qemu": {
		running:   `{"id":"a/qemu/100","clone":"a","clone_id":0,"smbios":[{"uuid":"u1"}],"network":[{"macaddr":"m1"}],"power_state":"running"}`,
		madeAgain: changes{`{"smbios":[{"uuid":"u2"}]}`, `{"id":"a/qemu/107"}`, `{"clone":"b"}`},
		edited:    changes{`{"network":[{"macaddr":"m2"}]}`, `{"id":"b/qemu/100"}`, `{"smbios":[{"uuid":"U1"}]}`, `{"smbios":[],"clone":null}`},
		unseen:    changes{`{"full_clone":false}`},
		stopped:   changes{`{"power_state":"stopped"}`, `{"power_state":"","vm_state":"stopped"}`},
	},
	"scaleway_baremetal_server": {
		running:     `{"id":"1","os":"fr-par-2/a","ssh_key_ids":["a"],"reinstall_on_config_changes":true}`,
		madeAgain:   newID,
		reinstalled: changes{`{"os":"fr-par-2/b"}`},
		edited:      changes{`{"os":"a"}`, `{"os":null}`},
		unseen:      changes{`{"ssh_key_ids":["b"]}`},
	},
	"scaleway_instance_server": {
		running:     `{"id":"1","image":"ubuntu_noble","root_volume":[{"volume_id":"fr-par-1/a"}],"state":"started"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"root_volume":[{"volume_id":"fr-par-1/b"}]}`},
		edited:      changes{`{"image":"fr-par-1/its-uuid"}`, `{"root_volume":[{"volume_id":"a","size_in_gb":80}]}`},
		stopped:     changes{`{"state":"stopped"}`, `{"state":"standby"}`},
	},
	"tencentcloud_instance": {
		running:     `{"id":"1","image_id":"a","disable_monitor_service":false,"keep_image_login":false,"instance_status":"RUNNING"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"image_id":"b"}`, `{"disable_monitor_service":true}`},
		edited:      changes{`{"disable_monitor_service":null}`, `{"disable_automation_service":false}`},
		unseen:      changes{`{"keep_image_login":true}`},
		stopped:     changes{`{"instance_status":"STOPPED"}`, `{"instance_status":"SHUTDOWN"}`},
	},
	"triton_machine": {
		running:   `{"id":"1","state":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"package":"b"}`},
		stopped:   changes{`{"state":"stopped"}`},
	},
	"upcloud_server": {running: `{"id":"1"}`, madeAgain: newID, edited: changes{`{"plan":"b"}`}},
	"vkcs_compute_instance": {
		running:   `{"id":"1","image_name":"a","power_state":"active"}`,
		madeAgain: newID,
		edited:    changes{`{"image_name":"Image not found"}`},
		stopped:   changes{`{"power_state":"shutoff"}`, `{"power_state":"shelved_offloaded"}`},
	},
	"vsphere_virtual_machine": {
		running:   `{"id":"1","uuid":"1","power_state":"on"}`,
		madeAgain: changes{`{"id":"2","uuid":"2"}`},
		edited:    changes{`{"num_cpus":4}`},
		stopped:   changes{`{"power_state":"off"}`, `{"power_state":"suspended"}`},
	},
	"vultr_bare_metal_server": {
		running:     `{"id":"1","os_id":186,"app_id":1,"status":"active"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"os_id":1743,"app_id":0}`, `{"app_id":2}`},
		edited:      changes{`{"label":"b"}`, `{"app_id":0}`},
	},
	"vultr_instance": {
		running:   `{"id":"1","power_status":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"plan":"b"}`},
		stopped:   changes{`{"power_status":"stopped"}`},
	},
	"vultr_server": {
		running:     `{"id":"1","os_id":186,"power_status":"running"}`,
		madeAgain:   newID,
		reinstalled: changes{`{"os_id":270}`},
		edited:      changes{`{"label":"b"}`},
		stopped:     changes{`{"power_status":"stopped"}`},
	},
	"yandex_compute_instance": {
		running:   `{"id":"1","status":"running"}`,
		madeAgain: newID,
		edited:    changes{`{"platform_id":"b"}`},
		stopped:   changes{`{"status":"stopped"}`},
	},
	"yandex_compute_instance_group": {
		running:   `{"id":"g","instances":[{"instance_id":"1","status":"RUNNING_ACTUAL"}]}`,
		madeAgain: changes{`{"instances":[{"instance_id":"2"}]}`},
		edited:    changes{`{"instances":[{"instance_id":"1","status":"RUNNING_OUTDATED"}]}`},
		stopped:   changes{`{"instances":[{"instance_id":"1","status":"STOPPED"}]}`},
	},
}

func TestTheLifeOfEveryMachineType(t *testing.T) {
	for _, p := range providers() {
		for _, kind := range p.machines {
			life, present := lives[kind.types[0]]
			switch {
			case !present || life.edited == nil:
				t.Errorf("%s has no life, or no edit in it", kind.types[0])
			case (kind.power == nil) != (life.stopped == nil), (kind.unseen == "") != (life.unseen == nil),
				(kind.incarnation == nil) != (life.madeAgain == nil):
				t.Errorf("the cases of %s are not those that the manual says it shows", kind.types[0])
			default:
				for _, name := range kind.types {
					t.Run(name, func(t *testing.T) { life.check(t, name) })
				}
			}
		}
	}
}

func (l life) check(t *testing.T, resourceType string) {
	before := changedMachine(t, resourceType, l.running, `{}`)
	if before.Stopped {
		t.Error("it is stopped from the start")
	}
	if shows := before.ShowsReplacement(); shows != (l.unseen == nil) {
		t.Errorf("ShowsReplacement is %t", shows)
	}
	for _, event := range []struct {
		name          string
		changes       []string
		same, stopped bool
	}{
		{"made again", l.madeAgain, false, false},
		{"reinstalled", l.reinstalled, false, false},
		{"edited in place", l.edited, true, false},
		{"replaced with no proof", l.unseen, true, false},
		{"stopped", l.stopped, true, true},
	} {
		for _, change := range event.changes {
			after := changedMachine(t, resourceType, l.running, change)
			same := inventory.SameMachine(&before.Host, &after.Host)
			after.Follow(&before.Host)
			kept := after.Incarnation == before.Incarnation
			if same != event.same || kept != event.same || after.Stopped != event.stopped {
				t.Errorf("%s by %s: the same machine %t, the same incarnation %t, stopped %t", event.name, change, same, kept, after.Stopped)
			}
		}
	}
}

// changedMachine lays a change over some attributes.
func changedMachine(t *testing.T, resourceType, attributes, change string) *Machine {
	t.Helper()
	merged := map[string]json.RawMessage{}
	for _, object := range []string{attributes, change} {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(object), &fields); err != nil {
			t.Fatalf("%s: %v", object, err)
		}
		maps.Copy(merged, fields)
	}
	encoded, _ := json.Marshal(merged)
	m := find(t, resourceType+".this "+string(encoded)).Machines[0]
	m.Evidence = m.ReadEvidence()
	return m
}

func TestAnotherResourceSaysWhetherAnInstanceRuns(t *testing.T) {
	found := find(t, `
		aws_instance.a {"id":"i-1","instance_state":"running"}
		aws_instance.b {"id":"i-2","instance_state":"stopped"}
		aws_instance.c {"id":"i-3","instance_state":"stopped"}
		aws_ec2_instance_state.a {"instance_id":"i-1","state":"stopped"}
		aws_ec2_instance_state.b {"instance_id":"i-2","state":"running"}`)
	expect(t, found, showPower, "stopped | running | stopped")
}

func showPower(m *Machine) string {
	if m.Stopped {
		return "stopped"
	}
	return "running"
}

func TestTheOperatorsIncarnationIsNotSecondGuessed(t *testing.T) {
	describe := func(string, map[string]any) (Facts, error) { return Facts{Incarnation: "mine"}, nil }
	options := Options{Custom: []MachineType{{Type: "openstack_compute_instance_v2", Describe: describe}}}
	m := findIn(t, stateOf(t, `openstack_compute_instance_v2.a {"id":"1","image_id":"a"}`), options).Machines[0]
	if evidence := m.ReadEvidence(); evidence != nil || m.Incarnation != "mine" {
		t.Errorf("the incarnation is %s, with the evidence %+v", m.Incarnation, evidence)
	}
}

func TestWhatChangesOnALiveCluster(t *testing.T) {
	const gke = `google_container_cluster.a {"endpoint":"192.0.2.1","master_auth":[{"cluster_ca_certificate":"a"}]} ! master_auth`
	const aks = `azurerm_kubernetes_cluster.a {"fqdn":"a.example","private_fqdn":"a.private.example"}`
	for name, test := range map[string]struct {
		before, after string
		same          bool
	}{
		"GKE takes its private endpoint": {gke, `google_container_cluster.a {"endpoint":"10.0.0.2","master_auth":[{"cluster_ca_certificate":"a"}]}`, true},
		"GKE is made again":              {gke, `google_container_cluster.a {"endpoint":"192.0.2.1","master_auth":[{"cluster_ca_certificate":"b"}]}`, false},
		"AKS drops its public name":      {aks, `azurerm_kubernetes_cluster.a {"fqdn":"","private_fqdn":"a.private.example"}`, true},
		"private AKS is made again":      {aks, `azurerm_kubernetes_cluster.a {"fqdn":"b.example","private_fqdn":"b.private.example"}`, false},
		"AKS is made again as public":    {aks, `azurerm_kubernetes_cluster.a {"fqdn":"a.example"}`, false},
	} {
		asHost := func(state string) *inventory.Host {
			cluster := find(t, state).Clusters[0]
			return &inventory.Host{Incarnation: cluster.Incarnation, Evidence: cluster.Evidence}
		}
		if got := inventory.SameMachine(asHost(test.before), asHost(test.after)); got != test.same {
			t.Errorf("%s: the same cluster is %t", name, got)
		}
	}
}

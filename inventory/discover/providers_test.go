package discover

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/genstate"
)

func TestEveryMachineType(t *testing.T) {
	// Each wants: name, incarnation, zone, private address, public address.
	samples := map[string][2]string{
		"alicloud_instance":                     {`{"id":"i-1","instance_name":"a","availability_zone":"z","private_ip":"10.0.0.1","public_ip":"192.0.2.1"}`, "a i-1 z 10.0.0.1 192.0.2.1"},
		"aws_instance":                          {`{"id":"i-1","tags":{"Name":"a"},"availability_zone":"z","private_ip":"10.0.0.1","public_ip":"","ipv6_addresses":["2001:db8::1"]}`, "a i-1 z 10.0.0.1 -"},
		"aws_lightsail_instance":                {`{"id":"a","arn":"arn:1","name":"a","private_ip_address":"10.0.0.1","public_ip_address":"192.0.2.1"}`, "a arn:1 - 10.0.0.1 192.0.2.1"},
		"aws_spot_instance_request":             {`{"id":"sir-1","spot_instance_id":"i-1","tags_all":{"Name":"a"},"private_ip":"10.0.0.1"}`, "a i-1 - 10.0.0.1 -"},
		"azurerm_linux_virtual_machine":         {`{"id":"/a","name":"a","virtual_machine_id":"u","zone":"","location":"z","private_ip_address":"10.0.0.1","public_ip_address":"192.0.2.1"}`, "a u z 10.0.0.1 192.0.2.1"},
		"azurerm_virtual_machine":               {`{"id":"/a","name":"a","zones":["2"]}`, "a - 2 - -"},
		"cloudstack_instance":                   {`{"id":"u","name":"a","zone":"z","ip_address":"10.0.0.1"}`, "a u z 10.0.0.1 -"},
		"digitalocean_droplet":                  {`{"id":"1","name":"a","region":"z","ipv4_address":"192.0.2.1","ipv4_address_private":"10.0.0.1","ipv6":false}`, "a 1 z 10.0.0.1 192.0.2.1"},
		"equinix_metal_device":                  {`{"id":"u","hostname":"a","metro":"z","network":[{"address":"2001:db8::1","public":true},{"address":"192.0.2.1","public":true},{"address":"10.0.0.1","public":false}]}`, "a u z 10.0.0.1 192.0.2.1"},
		"exoscale_compute":                      {`{"id":"u","name":"a","ip_address":"192.0.2.1"}`, "a u - - 192.0.2.1"},
		"exoscale_compute_instance":             {`{"id":"u","name":"a","zone":"z","public_ip_address":"192.0.2.1","network_interface":[{"ip_address":"10.0.0.1"}]}`, "a u z 10.0.0.1 192.0.2.1"},
		"exoscale_instance_pool":                {`{"id":"p","instances":[{"id":"u","name":"a","public_ip_address":"192.0.2.1"}]}`, "a u - - 192.0.2.1"},
		"google_compute_instance":               {`{"id":"a","instance_id":"7","name":"a","zone":"z","network_interface":[{"network_ip":"10.0.0.1","access_config":[]},{"network_ip":"10.1.0.1","access_config":[{"nat_ip":"192.0.2.1"}]}]}`, "a 7 z 10.0.0.1 192.0.2.1"},
		"hcloud_server":                         {`{"id":"1","name":"a","location":"z","ipv4_address":"","ipv6_address":"2001:db8::1"}`, "a 1 z - 2001:db8::1"},
		"huaweicloud_compute_instance":          {`{"id":"u","name":"a","access_ip_v4":"10.0.0.1","public_ip":"192.0.2.1"}`, "a u - 10.0.0.1 192.0.2.1"},
		"ibm_compute_vm_instance":               {`{"id":"1","hostname":"a","datacenter":"z","ipv4_address":"192.0.2.1","ipv4_address_private":"10.0.0.1"}`, "a 1 z 10.0.0.1 192.0.2.1"},
		"ibm_is_bare_metal_server":              {`{"id":"u","name":"a","zone":"z","primary_network_attachment":[{"virtual_network_interface":[{"primary_ip":[{"address":"10.0.0.1"}]}]}]}`, "a u z 10.0.0.1 -"},
		"ibm_pi_instance":                       {`{"id":"c/u","instance_id":"u","pi_instance_name":"a","pi_network":[{"ip_address":"10.0.0.1","external_ip":"192.0.2.1"}]}`, "a u - 10.0.0.1 192.0.2.1"},
		"nutanix_virtual_machine_v2":            {`{"id":"u","name":"a","nics":[{"network_info":[{"ipv4_info":[{"learned_ip_addresses":[{"value":"127.0.0.1"},{"value":"10.0.0.1"}]}]}]}]}`, "a u - 10.0.0.1 -"},
		"opentelekomcloud_ecs_instance_v1":      {`{"id":"u","name":"a","availability_zone":"z","nics":[{"ip_address":"10.0.0.1"}]}`, "a u z 10.0.0.1 -"},
		"ibm_is_instance":                       {`{"id":"u","name":"a","zone":"z","primary_network_interface":[{"primary_ip":[{"address":"10.0.0.1"}]}]}`, "a u z 10.0.0.1 -"},
		"incus_instance":                        {`{"name":"a","mac_address":"m","ipv4_address":"10.0.0.1"}`, "a m - 10.0.0.1 -"},
		"ionoscloud_server":                     {`{"id":"u","name":"a","primary_ip":"192.0.2.1"}`, "a u - - 192.0.2.1"},
		"libvirt_domain":                        {`{"id":"u","name":"a","network_interface":[{"addresses":[]},{"addresses":["fe80::1","2001:db8::1","10.0.0.1"]}]}`, "a u - 10.0.0.1 -"},
		"linode_instance":                       {`{"id":"1","label":"a","region":"z","private_ip":true,"private_ip_address":"192.168.1.1","ip_address":"192.0.2.1"}`, "a 1 z 192.168.1.1 192.0.2.1"},
		"nutanix_virtual_machine":               {`{"id":"u","name":"a","nic_list_status":[{"ip_endpoint_list":[{"ip":"10.0.0.1"}]}]}`, "a u - 10.0.0.1 -"},
		"oci_core_instance":                     {`{"id":"o","display_name":"a","availability_domain":"z","private_ip":"10.0.0.1","public_ip":"192.0.2.1"}`, "a o z 10.0.0.1 192.0.2.1"},
		"opennebula_virtual_machine":            {`{"id":"1","name":"a","ip":"192.0.2.1"}`, "a 1 - - 192.0.2.1"},
		"openstack_compute_instance_v2":         {`{"id":"u","name":"a","access_ip_v4":"","network":[{"fixed_ip_v4":"10.9.0.1","access_network":false},{"fixed_ip_v4":"10.0.0.1","access_network":true}]}`, "a u - 10.0.0.1 -"},
		"opentelekomcloud_compute_instance_v2":  {`{"id":"u","name":"a","access_ip_v4":"10.0.0.1"}`, "a u - 10.0.0.1 -"},
		"proxmox_lxc_guest":                     {`{"id":"pve/lxc/1","name":"a","target_node":"z","network":[{"mac":"m","ipv4_address":"10.0.0.1/24"}]}`, "a m z 10.0.0.1 -"},
		"proxmox_lxc":                           {`{"id":"pve/lxc/1","hostname":"a","target_node":"z","network":[{"hwaddr":"m","ip":"10.0.0.1/24"}]}`, "a m z 10.0.0.1 -"},
		"proxmox_virtual_environment_container": {`{"id":"1","node_name":"z","initialization":[{"hostname":"a","ip_config":[{"ipv4":[{"address":"dhcp"}]}]}],"network_interface":[{"mac_address":"m"}],"ipv4":{"docker0":"172.17.0.1","eth0":"10.0.0.1"}}`, "a m z 10.0.0.1 -"},
		"proxmox_virtual_environment_vm":        {`{"id":"1","name":"a","network_device":[{"mac_address":"m"}],"network_interface_names":["lo","eth0","docker0"],"ipv4_addresses":[["127.0.0.1"],["192.0.2.1"],["172.17.0.1"]]}`, "a m - - 192.0.2.1"},
		"proxmox_vm_qemu":                       {`{"id":"pve/qemu/1","name":"a","smbios":[{"uuid":"u"}],"default_ipv4_address":"","ipconfig0":"gw=10.0.0.254,ip=10.0.0.1/24"}`, "a u - 10.0.0.1 -"},
		"scaleway_baremetal_server":             {`{"id":"u","name":"a","ips":[{"address":"2001:db8::1"},{"address":"192.0.2.1"}]}`, "a u - - 192.0.2.1"},
		"scaleway_instance_server":              {`{"id":"z/u","name":"a","zone":"z","private_ips":[{"address":"fd00::1"},{"address":"10.0.0.1"}],"public_ips":[{"address":"2001:db8::1"},{"address":"192.0.2.1"}]}`, "a z/u z 10.0.0.1 192.0.2.1"},
		"tencentcloud_instance":                 {`{"id":"i","instance_name":"a","private_ip":"10.0.0.1","public_ip":"192.0.2.1"}`, "a i - 10.0.0.1 192.0.2.1"},
		"triton_machine":                        {`{"id":"u","name":"a","ips":["192.0.2.1","10.0.0.1"]}`, "a u - 10.0.0.1 192.0.2.1"},
		"upcloud_server":                        {`{"id":"u","hostname":"a","network_interface":[{"type":"public","ip_address":"192.0.2.1"},{"type":"utility","ip_address":"10.0.0.1"}]}`, "a u - 10.0.0.1 192.0.2.1"},
		"vkcs_compute_instance":                 {`{"id":"u","name":"a","availability_zone":"z","access_ip_v4":"10.0.0.1"}`, "a u z 10.0.0.1 -"},
		"vsphere_virtual_machine":               {`{"id":"a","uuid":"u","name":"a","default_ip_address":"192.0.2.1","guest_ip_addresses":["192.0.2.1","172.17.0.1"]}`, "a u - - 192.0.2.1"},
		"vultr_bare_metal_server":               {`{"id":"u","label":"a","region":"z","main_ip":"192.0.2.1"}`, "a u z - 192.0.2.1"},
		"vultr_server":                          {`{"id":"u","label":"a","main_ip":"192.0.2.1","internal_ip":"10.0.0.1"}`, "a u - 10.0.0.1 192.0.2.1"},
		"vultr_instance":                        {`{"id":"u","label":"a","region":"z","main_ip":"0.0.0.0","internal_ip":"10.0.0.1"}`, "a u z 10.0.0.1 -"},
		"yandex_compute_instance":               {`{"id":"u","name":"a","zone":"z","network_interface":[{"ip_address":"10.0.0.1","nat_ip_address":"192.0.2.1"}]}`, "a u z 10.0.0.1 192.0.2.1"},
		"yandex_compute_instance_group":         {`{"id":"g","instances":[{"instance_id":"u","name":"a","zone_id":"z","network_interface":[{"ip_address":"10.0.0.1"}]}]}`, "a u z 10.0.0.1 -"},
	}
	for _, p := range providers() {
		for _, kind := range p.machines {
			sample, present := samples[kind.types[0]]
			if !present {
				t.Errorf("%s has no sample", kind.types[0])
				continue
			}
			for _, name := range kind.types {
				t.Run(name, func(t *testing.T) {
					expect(t, find(t, name+".this "+sample[0]), func(m *Machine) string {
						return dashed(m.MachineName, m.Incarnation, m.Zone, m.PrivateIP, m.PublicIP)
					}, sample[1])
				})
			}
		}
	}
}

func TestSharingTheWorkAmongCoresChangesNothing(t *testing.T) {
	var document bytes.Buffer
	if err := genstate.Write(&document, genstate.Options{Hosts: 1501}); err != nil {
		t.Fatal(err)
	}
	snapshot, err := state.Read(&document, Keep(Options{}))
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := describeAll(snapshot.Resources, knownTypes())
	if len(alone) != 1501 || slices.Contains(alone, nil) {
		t.Fatal("one core did not describe every machine")
	}
	for _, cores := range []int{2, 3, 16} {
		runtime.GOMAXPROCS(cores)
		if !reflect.DeepEqual(describeAll(snapshot.Resources, knownTypes()), alone) {
			t.Errorf("%d cores describe the machines differently from one", cores)
		}
	}
}

func TestStoppedMachines(t *testing.T) {
	for resource, stopped := range map[string]bool{
		`aws_instance.a {"instance_state":"stopped","private_ip":"10.0.0.1"}`:                    true,
		`aws_instance.a {"instance_state":"running"}`:                                            false,
		`aws_instance.a {"instance_state":"pending"}`:                                            false,
		`aws_instance.a {"id":"i-1"}`:                                                            false,
		`google_compute_instance.a {"current_status":"TERMINATED"}`:                              true,
		`google_compute_instance.a {"current_status":"RUNNING"}`:                                 false,
		`openstack_compute_instance_v2.a {"power_state":"shutoff"}`:                              true,
		`vkcs_compute_instance.a {"power_state":"shutoff"}`:                                      true,
		`yandex_compute_instance.a {"status":"stopped"}`:                                         true,
		`yandex_compute_instance_group.a {"instances":[{"instance_id":"u","status":"STOPPED"}]}`: true,
		`scaleway_instance_server.a {"state":"standby"}`:                                         true,
		`oci_core_instance.a {"state":"STOPPED"}`:                                                true,
		`hcloud_server.a {"status":"off"}`:                                                       true,
		`linode_instance.a {"status":"offline"}`:                                                 true,
		`digitalocean_droplet.a {"status":"off"}`:                                                true,
	} {
		if got := find(t, resource).Machines[0].Stopped; got != stopped {
			t.Errorf("%s: Stopped is %t", resource, got)
		}
	}
}

func TestAttributesOfTheWrongShapeAreNoCrash(t *testing.T) {
	for name, entry := range knownTypes() {
		for _, value := range []string{`null`, `7`, `"x"`, `[null,[7],{"a":[]}]`, `{"a":{"b":null}}`} {
			fields := `{"` + strings.Join(entry.attributes(), `":`+value+`,"`) + `":` + value + `}`
			for _, m := range find(t, name+".this "+fields).Machines {
				if m.Name == "" || m.PrivateIP != "" || m.PublicIP != "" {
					t.Errorf("%s %s gave %s", name, fields, showHost(m))
				}
			}
		}
	}
}

func TestAttachedAddresses(t *testing.T) {
	const one = `aws_instance.a {"id":"i-1","private_ip":"10.0.0.1","public_ip":"192.0.2.1","primary_network_interface_id":"eni-1"}` + "\n"
	const nova = `vkcs_compute_instance.a {"id":"u","access_ip_v4":"10.0.0.1","network":[{"port":"p"}]}` + "\n"
	for name, test := range map[string]struct{ state, want string }{
		"an elastic address replaces a stale one": {one + `module.net.aws_eip.a {"id":"e","instance":"i-1","public_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"by interface":               {one + `aws_eip.a {"id":"e","instance":"","network_interface":"eni-1","public_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"attached to something else": {one + `aws_eip.nat {"id":"e","network_interface":"eni-nat","public_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.1"},
		"on a second interface":      {one + `aws_eip.a {"id":"e","instance":"i-1","private_ip":"10.1.0.1","public_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.1"},
		"an association by allocation": {one + `aws_eip.a {"id":"e","instance":"","public_ip":"192.0.2.9"}
			aws_eip_association.a {"instance_id":"i-1","allocation_id":"e"}`, "10.0.0.1 192.0.2.9"},
		"an address that moved leaves its old machine": {one + `aws_instance.b {"id":"i-2","private_ip":"10.0.0.2"}
			aws_eip.a {"id":"e","instance":"i-1","public_ip":"192.0.2.1"}
			aws_eip_association.a {"instance_id":"i-2","public_ip":"192.0.2.1"}`, "10.0.0.1 - | 10.0.0.2 192.0.2.1"},
		"a spot request's instance": {`aws_spot_instance_request.a {"id":"sir-1","spot_instance_id":"i-1","private_ip":"10.0.0.1"}
			aws_eip.a {"instance":"i-1","public_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"Azure's primary interface, whatever the case of its id": {`azurerm_virtual_machine.a {"id":"/vm","primary_network_interface_id":"/RG/b","network_interface_ids":["/RG/a","/RG/b"]}
			azurerm_network_interface.a {"id":"/rg/a","private_ip_address":"10.1.0.1"}
			azurerm_network_interface.b {"id":"/rg/b","ip_configuration":[{"private_ip_address":"10.0.0.1","public_ip_address_id":"/RG/ip"}]}
			azurerm_public_ip.a {"id":"/rg/ip","ip_address":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"Azure's dynamic address, read back": {`azurerm_virtual_machine.a {"id":"/vm","network_interface_ids":["/a"]}
			azurerm_network_interface.a {"id":"/a","ip_configuration":[{"private_ip_address":"10.0.0.1","public_ip_address_id":"/ip"}]}
			azurerm_public_ip.a {"id":"/ip","ip_address":""}
			data.azurerm_public_ip.a {"id":"/ip","ip_address":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"an empty address blanks nothing": {`azurerm_linux_virtual_machine.a {"id":"/vm","network_interface_ids":["/a"],"public_ip_address":"192.0.2.1"}
			azurerm_network_interface.a {"id":"/a","ip_configuration":[{"private_ip_address":"10.0.0.1","public_ip_address_id":"/ip"}]}
			azurerm_public_ip.a {"id":"/ip","ip_address":""}`, "10.0.0.1 192.0.2.1"},
		"floating, by instance":  {nova + `vkcs_compute_floatingip_associate.a {"instance_id":"u","floating_ip":"10.9.9.9"}`, "10.0.0.1 10.9.9.9"},
		"floating, by port":      {nova + `vkcs_networking_floatingip_associate.a {"port_id":"p","floating_ip":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"floating, by fixed ip":  {nova + `vkcs_networking_floatingip.a {"port_id":"other","fixed_ip":"10.0.0.1","address":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"floating, not attached": {nova + `vkcs_networking_floatingip.a {"port_id":"","address":"192.0.2.9"}`, "10.0.0.1 -"},
		"a fixed ip that is shared": {nova + `vkcs_compute_instance.b {"id":"v","access_ip_v4":"10.0.0.1"}
			vkcs_networking_floatingip.a {"fixed_ip":"10.0.0.1","address":"192.0.2.9"}`, "10.0.0.1 - | 10.0.0.1 -"},
		"ids that are numbers, each in its own cloud": {`hcloud_server.a {"id":"48683380","ipv4_address":"192.0.2.1"}
			digitalocean_droplet.b {"id":"48683380","ipv4_address":"192.0.2.2"}
			hcloud_server_network.a {"server_id":48683380,"ip":"10.0.0.1"}
			hcloud_floating_ip.a {"id":"5","ip_address":"192.0.2.9"}
			hcloud_floating_ip_assignment.a {"floating_ip_id":5,"server_id":48683380}`, "- 192.0.2.2 | 10.0.0.1 192.0.2.9"},
		"Oracle's reserved address": {`oci_core_instance.a {"id":"o","private_ip":"10.0.0.1"}
			data.oci_core_private_ips.a {"id":"q","private_ips":[{"id":"p","ip_address":"10.0.0.1"}]}
			oci_core_public_ip.a {"id":"r","private_ip_id":"p","ip_address":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"Linode's interfaces": {`linode_instance.a {"id":"7"}
			linode_interface.a {"linode_id":7,"public":{"ipv4":{"assigned_addresses":[{"address":"192.0.2.8"},{"address":"192.0.2.9","primary":true}]}}}
			linode_interface.b {"linode_id":7,"vlan":{"ipam_address":"10.0.0.1/24"}}`, "10.0.0.1 192.0.2.9"},
		"Open Telekom Cloud's elastic address": {`opentelekomcloud_ecs_instance_v1.a {"id":"u","nics":[{"ip_address":"10.0.0.1","port_id":"p"}]}
			opentelekomcloud_vpc_eip_v1.a {"publicip":[{"ip_address":"192.0.2.9","port_id":"p"}]}`, "10.0.0.1 192.0.2.9"},
		"IBM's bare metal": {`ibm_is_bare_metal_server.a {"id":"u","primary_network_interface":[{"id":"n","primary_ip":[{"address":"10.0.0.1"}]}]}
			ibm_is_bare_metal_server_network_interface_floating_ip.a {"target":"n","address":"192.0.2.9"}`, "10.0.0.1 192.0.2.9"},
		"libvirt's data source": {`libvirt_domain.a {"id":3,"uuid":"u","name":"a"}
			data.libvirt_domain_interface_addresses.a {"id":"u","interfaces":[{"addrs":[{"addr":"127.0.0.1"}]},{"addrs":[{"addr":"10.0.0.1"}]}]}`, "10.0.0.1 -"},
		"Proxmox's own address, not the virtual one": {`proxmox_virtual_environment_vm.a {"initialization":[{"ip_config":[{"ipv4":[{"address":"10.0.0.1/24"}]}]}],"ipv4_addresses":[["10.0.0.200","10.0.0.1"]]}`, "10.0.0.1 -"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, find(t, test.state), showAddresses, test.want) })
	}
}

func TestWhatIsNoMachine(t *testing.T) {
	found := find(t, `
		data.aws_instance.other {"id":"i-1","private_ip":"10.0.0.1"}
		aws_spot_instance_request.open {"id":"sir-1"}
		proxmox_virtual_environment_vm.base {"id":"9","template":true}
		aws_autoscaling_group.web {"id":"web"}`)
	if len(found.Machines) != 0 || len(found.Ignored) != 3 {
		t.Errorf("machines %v, ignored %v", found.Machines, found.Ignored)
	}
	if len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], "aws_autoscaling_group.web") {
		t.Errorf("warnings %q", found.Warnings)
	}
}

func TestMembersOfAGroupHaveTheirOwnIdentity(t *testing.T) {
	found := find(t, `yandex_compute_instance_group.g {"instance_template":[{"labels":{"role":"worker"}}],"instances":[{"instance_id":"b"},{"instance_id":"a"}]}`)
	expect(t, found, func(m *Machine) string { return dashed(m.Key, m.Name, showRoles(m)) },
		"yandex_compute_instance_group.g#b g-b nodes | yandex_compute_instance_group.g#a g-a nodes")
}

func TestAPlannedMachineHasAnIncarnationOfItsOwn(t *testing.T) {
	snapshot := read(t, stateOf(t, `aws_spot_instance_request.worker {}`), Options{})
	snapshot.Resources[0].Pending = true
	found, err := Find(snapshot, Options{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, found, func(m *Machine) string { return m.Incarnation }, "planned:aws_spot_instance_request.worker")
}

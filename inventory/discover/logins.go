package discover

import (
	"strconv"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

// loginPaths say where a type records who can log in, and on which port.
type loginPaths struct{ user, port string }

func loginsByType() map[string]loginPaths {
	// Kubespray's Terraform writes these for its terraform.py.
	kubespray := loginPaths{user: "metadata.ssh_user", port: "metadata.ssh_port"}
	azure := loginPaths{user: "admin_username"}
	return map[string]loginPaths{
		"openstack_compute_instance_v2": kubespray, "opentelekomcloud_compute_instance_v2": kubespray,
		"huaweicloud_compute_instance": kubespray, "vkcs_compute_instance": kubespray,
		"azurerm_linux_virtual_machine": azure, "azurerm_windows_virtual_machine": azure,
		"azurerm_virtual_machine": {user: "os_profile.admin_username"},
	}
}

func loginKeep() state.Keep {
	sparse := map[string][]string{}
	for name, login := range loginsByType() {
		sparse[name] = []string{topLevel(login.user)}
	}
	return state.Keep{Sparse: sparse}
}

// readLogins passes over a sensitive login, as discovery does over every sensitive attribute.
func (f *finder) readLogins() {
	if f.options.Edition == inventory.FirstEdition {
		return
	}
	byType := loginsByType()
	for _, m := range f.Machines {
		from, known := byType[m.Type]
		if !known {
			continue
		}
		var login inventory.Login
		if user := (paths{from.user}).text(m.Attributes); inventory.ValidUser(user) {
			login.User = user
			m.Why.Login = f.attributePhrase(from.user)
		}
		if port, err := strconv.ParseUint(paths{from.port}.text(m.Attributes), 10, 16); from.port != "" && err == nil && port > 0 {
			login.Port = int(port)
			m.Why.Login = f.attributePhrase(topLevel(from.port))
		}
		if login != (inventory.Login{}) {
			m.Login = &login
		}
	}
}

package discover

import (
	"strings"

	"github.com/muster/muster/inventory/state"
)

// windowsKeep is what markWindows needs of a state.
func windowsKeep() state.Keep {
	ec2 := []string{"ami", "get_password_data"}
	gce := []string{"boot_disk"}
	return state.Keep{
		Types:  map[string][]string{"data.aws_ami": {"id", "platform"}},
		Common: map[string][]string{"aws_instance": ec2, "aws_spot_instance_request": ec2},
		Sparse: map[string][]string{
			"google_compute_instance": gce, "google_compute_instance_from_template": gce,
			"azurerm_virtual_machine":        {"os_profile_windows_config", "storage_os_disk"},
			"proxmox_virtual_environment_vm": {"operating_system"},
			"vsphere_virtual_machine":        {"guest_id"},
		},
	}
}

func (f *finder) markWindows() {
	images := map[string]bool{}
	for i := range f.snapshot.Resources {
		if image := &f.snapshot.Resources[i]; image.Type == "aws_ami" && strings.EqualFold(text(image.Attributes["platform"]), "windows") {
			images[text(image.Attributes["id"])] = true
		}
	}
	for _, m := range f.Machines {
		m.Why.Windows = whyWindows(m, images)
	}
}

// whyWindows is empty unless the state says that the machine runs Windows.
func whyWindows(m *Machine, windowsImages map[string]bool) string {
	lower := func(path string) string { return strings.ToLower(paths{path}.text(m.Attributes)) }
	switch m.Type {
	case "azurerm_windows_virtual_machine":
		return "its type"
	case "azurerm_virtual_machine":
		if blocks, _ := m.Attributes["os_profile_windows_config"].([]any); len(blocks) > 0 {
			return "the attribute os_profile_windows_config"
		}
		if lower("storage_os_disk.os_type") == "windows" {
			return "the attribute storage_os_disk.os_type"
		}
	case "aws_instance", "aws_spot_instance_request":
		// Only Windows has a password for EC2 to hand over.
		if m.commonText("get_password_data") == "true" {
			return "the attribute get_password_data"
		}
		if len(windowsImages) > 0 && windowsImages[m.commonText("ami")] {
			return "the platform of its aws_ami"
		}
	case autoscalingGroup:
		if lower("platform") == "windows" {
			return "the platform that EC2 gives"
		}
	case "google_compute_instance", "google_compute_instance_from_template":
		if image := lower("boot_disk.initialize_params.image"); strings.Contains(image, "windows-cloud/") || strings.Contains(image, "windows-sql-cloud/") {
			return "the image of its boot disk"
		}
	case "proxmox_virtual_environment_vm":
		// The types of Windows, and no others, start with a w: w2k8, win11, wxp.
		if strings.HasPrefix(lower("operating_system.type"), "w") {
			return "the attribute operating_system.type"
		}
	case "vsphere_virtual_machine":
		if strings.HasPrefix(lower("guest_id"), "win") {
			return "the attribute guest_id"
		}
	}
	return ""
}

// commonText reads an attribute that was kept with state.Keep.Common.
func (m *Machine) commonText(name string) string {
	if resource := m.origin.resource; resource != nil && resource.Common[name] != nil {
		return text(resource.Common[name])
	}
	return text(m.Attributes[name])
}

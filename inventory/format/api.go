// Package format writes an inventory so that Ansible reads back exactly what
// it holds, and reads the inventories that people write.
package format

import (
	"errors"
	"io"

	"github.com/muster/muster/inventory"
)

var errUnfinished = errors.New("unfinished")

// Names lists the formats that Write knows.
func Names() []string { return []string{"ini", "yaml", "json", "ssh-config", "kubeconfig"} }

// Write encodes the inventory in the named format.
func Write(w io.Writer, format string, inv *inventory.Inventory) error { return errUnfinished }

// INI writes Ansible's INI format.
func INI(w io.Writer, inv *inventory.Inventory) error { return errUnfinished }

// YAML writes Ansible's YAML format.
func YAML(w io.Writer, inv *inventory.Inventory) error { return errUnfinished }

// JSON writes the answer to --list.
func JSON(w io.Writer, inv *inventory.Inventory) error { return errUnfinished }

// HostJSON writes the answer to --host: {} for a host that is not listed.
func HostJSON(w io.Writer, inv *inventory.Inventory, name string) error { return errUnfinished }

// SSHConfig writes a file for ssh -F.
func SSHConfig(w io.Writer, inv *inventory.Inventory) error { return errUnfinished }

// SSHOptions is what the ssh block says for every host. A host's own variables win.
type SSHOptions struct {
	User                                 string
	Port                                 int
	KeyFile, CertificateFile, KnownHosts string
	// HostKeyChecking is a value of StrictHostKeyChecking, or empty.
	HostKeyChecking string
}

// SSHConfigWith is SSHConfig with defaults.
func SSHConfigWith(w io.Writer, inv *inventory.Inventory, options SSHOptions) error {
	return errUnfinished
}

// KubeconfigOptions adjusts a kubeconfig.
type KubeconfigOptions struct {
	// Private prefers the endpoint inside the cluster's network.
	Private bool
	// Token replaces the clusters' own credentials.
	Token string
}

// Kubeconfig writes one context for each cluster. The first is current.
func Kubeconfig(w io.Writer, clusters []*inventory.Cluster, options KubeconfigOptions) error {
	return errUnfinished
}

// ExtraVars returns a file for `ansible-playbook -e @FILE` in which strings stay literal.
func ExtraVars(vars inventory.Vars) ([]byte, error) { return nil, errUnfinished }

// HostLine returns a host's line in an INI inventory, without the line break.
func HostLine(host *inventory.Host) (string, error) { return "", errUnfinished }

// Parse reads and validates an INI, YAML or JSON inventory. Every string is literal.
func Parse(name string, text []byte) (*inventory.Inventory, error) { return nil, errUnfinished }

// ParseTrusted is Parse for a file that the operator wrote: its templates stay Jinja.
func ParseTrusted(name string, text []byte) (*inventory.Inventory, error) { return nil, errUnfinished }

// LooksLikeInventory reports whether text is meant as an inventory, valid or not.
func LooksLikeInventory(text []byte) bool { return false }

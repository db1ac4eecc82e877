// Package localhost knows the host that Ansible makes up for a play on the controller.
package localhost

// IsName reports whether Ansible takes a name for that host, unless the inventory has it.
func IsName(name string) bool {
	return name == "localhost" || name == "127.0.0.1" || name == "::1"
}

package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
)

// Connection is how Ansible would log in to a host. A field is empty when no
// variable sets it, or when only Ansible can evaluate that variable.
type Connection struct {
	// Plugin is ansible_connection; see OverSSH.
	Plugin string
	// Address is the host's name when nothing gives an address.
	Address string
	// Port is as it was written; see PortNumber.
	Port          string
	User, KeyFile string
	// Password must never be printed.
	Password string
}

// Connection reads the variables of Ansible's ssh plugin. Of two spellings the
// plugin takes the longer, wherever each is set.
func (r *Resolver) Connection(host *Host) Connection {
	if len(host.Vars)+len(r.files.Hosts)+len(r.inherited) == 0 {
		return Connection{Address: cmp.Or(host.Address, host.Name)}
	}
	text := func(spellings ...string) string {
		for _, name := range spellings {
			if setting, isSet := r.Setting(host, name); isSet {
				return plainText(setting.Value)
			}
		}
		return ""
	}
	// Boxing the address in a Setting would allocate for every host.
	address := host.Address
	if address == "" || len(host.Vars) > 0 || len(r.files.Hosts) > 0 {
		address = text("ansible_host")
	}
	return Connection{
		Plugin:   text("ansible_connection"),
		Address:  cmp.Or(text("ansible_ssh_host"), address, host.Address, host.Name),
		Port:     text("ansible_ssh_port", "ansible_port"),
		User:     text("ansible_ssh_user", "ansible_user"),
		KeyFile:  text("ansible_ssh_private_key_file", "ansible_private_key_file"),
		Password: text("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
	}
}

// PortNumber is zero when no port is set.
func (c Connection) PortNumber() (int, error) {
	if c.Port == "" {
		return 0, nil
	}
	port, err := strconv.ParseUint(c.Port, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("the ansible_port %q is not a port", c.Port)
	}
	return int(port), nil
}

// Endpoint is ADDRESS:PORT. A host with no port of its own has defaultPort, or
// 22 when that is zero.
func (c Connection) Endpoint(defaultPort int) string {
	return net.JoinHostPort(c.Address, cmp.Or(c.Port, strconv.Itoa(cmp.Or(defaultPort, 22))))
}

// plainText is the text of a string or a number, and empty for anything else.
func plainText(value any) string {
	switch value := value.(type) {
	case Secret:
		return plainText(value.Value)
	case json.Number:
		return string(value)
	case string:
		return value
	}
	return ""
}

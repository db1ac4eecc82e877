package hosts

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
)

// storedAccess is as much of the configuration as it takes to reach a run's jobs.
// Whatever decides which machine is dialled belongs here, and no credential does.
type storedAccess struct {
	Dir        string         `json:"dir"`
	VarsDir    string         `json:"vars_dir,omitempty"`
	Login      storedLogin    `json:"login"`
	KnownHosts string         `json:"known_hosts,omitempty"`
	Strict     bool           `json:"strict,omitempty"`
	Bastion    *storedBastion `json:"bastion,omitempty"`
}

type storedLogin struct {
	User            string `json:"user,omitempty"`
	Port            int    `json:"port,omitempty"`
	KeyFile         string `json:"key_file,omitempty"`
	CertificateFile string `json:"certificate_file,omitempty"`
}

type storedBastion struct {
	Login   storedLogin `json:"login"`
	Mode    string      `json:"mode"`
	Address string      `json:"address"`
	Host    string      `json:"host,omitempty"`
	Dir     string      `json:"dir,omitempty"`
}

func storeLogin(login config.Login) storedLogin {
	return storedLogin{User: login.User, Port: login.Port, KeyFile: login.KeyFile, CertificateFile: login.CertificateFile}
}

func (l storedLogin) load() config.Login {
	return config.Login{User: l.User, Port: l.Port, KeyFile: l.KeyFile, CertificateFile: l.CertificateFile}
}

// EncodeAccess writes down how a pipeline's hosts are reached, for a `cancel` that
// has neither the state nor the configuration. Keys and passwords are left out.
func EncodeAccess(pipeline *config.Pipeline, access *config.Access) ([]byte, error) {
	stored := storedAccess{
		Dir: pipeline.Dir, VarsDir: pipeline.Rules.VarsDir,
		Login: storeLogin(access.SSH.Login), KnownHosts: access.SSH.KnownHosts, Strict: access.SSH.Strict,
	}
	if bastion := access.Bastion; bastion != nil {
		stored.Bastion = &storedBastion{Login: storeLogin(bastion.Login), Mode: string(bastion.Mode), Address: bastion.Address, Dir: bastion.Dir}
		if bastion.Host != nil {
			stored.Bastion.Host = bastion.Host.Name
		}
	}
	return json.Marshal(stored)
}

// DecodeAccess reads what EncodeAccess wrote. The pipeline that it gives has no steps.
func DecodeAccess(content []byte, name string, inv *inventory.Inventory) (*config.Pipeline, *config.Access, error) {
	var stored storedAccess
	if err := json.Unmarshal(content, &stored); err != nil {
		return nil, nil, fmt.Errorf("read how the run reached its hosts: %w", err)
	}
	pipeline := config.Empty(stored.Dir)
	pipeline.Name = name
	pipeline.Rules.VarsDir = stored.VarsDir
	access := &config.Access{SSH: config.SSH{Login: stored.Login.load(), KnownHosts: stored.KnownHosts, Strict: stored.Strict}}
	if bastion := stored.Bastion; bastion != nil {
		pipeline.Bastion = config.BastionMode(bastion.Mode)
		access.Bastion = &config.Bastion{
			Login: bastion.Login.load(), Mode: pipeline.Bastion, Address: bastion.Address, Host: inv.Host(bastion.Host), Dir: bastion.Dir,
		}
	}
	return pipeline, access, nil
}

package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/provision/ansible"
)

func hasKey(login config.Login) bool { return len(login.Key) > 0 || login.KeyFile != "" }

func (s *Session) copiesCredentials() bool { return s.onBastion() && s.access.Bastion.CopyCredentials }

// sharesCredentials reports whether Ansible may have the keys and the password.
func (s *Session) sharesCredentials() bool { return !s.onBastion() || s.copiesCredentials() }

// nameOfKey is the name of a key's file among the run's secrets.
func (s *Session) nameOfKey(key config.Login) string {
	is := func(login config.Login) bool {
		return bytes.Equal(login.Key, key.Key) && login.KeyFile == key.KeyFile && login.CertificateFile == key.CertificateFile
	}
	switch {
	case is(s.access.SSH.Login):
		return "key"
	case s.access.Bastion != nil && is(s.access.Bastion.Login):
		return "bastion-key"
	}
	return "key-" + digest(key.KeyFile+" "+key.CertificateFile)
}

func (s *Session) ansibleLogin(ctx context.Context, name string, login config.Login) (ansible.Login, error) {
	switch {
	case s.copiesCredentials(), s.inPod() && hasKey(login):
		return s.copyLogin(ctx, name, login)
	case s.onBastion():
		return ansible.Login{User: login.User, Port: login.Port}, nil
	}
	local := ansible.Login{User: login.User, Port: login.Port, KeyFile: login.KeyFile, CertificateFile: login.CertificateFile}
	var err error
	if len(login.Key) > 0 {
		local.KeyFile, err = s.putKey(ctx, name, login.Key)
	}
	return local, err
}

// copyLogin puts the key and its certificate where Ansible runs, for the run.
func (s *Session) copyLogin(ctx context.Context, name string, login config.Login) (copied ansible.Login, err error) {
	copied = ansible.Login{User: login.User, Port: login.Port}
	if !hasKey(login) {
		login = s.access.Bastion.Login
	}
	if !hasKey(login) && s.access.SSH.Password != "" {
		return copied, nil
	}
	if !hasKey(login) {
		return copied, errors.New(`credentials = "copy" has no key to copy; set key_file or key in the ssh block`)
	}
	key := login.Key
	if len(key) == 0 {
		key, err = os.ReadFile(login.KeyFile)
		if err != nil {
			return copied, fmt.Errorf("read the key to copy: %w", err)
		}
	}
	copied.KeyFile, err = s.putKey(ctx, name, key)
	if err != nil {
		return copied, err
	}
	// ssh finds KEY-cert.pub by itself, so a key that has one must keep it.
	file := login.CertificateFile
	if _, err := os.Stat(login.KeyFile + "-cert.pub"); file == "" && login.KeyFile != "" && err == nil {
		file = login.KeyFile + "-cert.pub"
	}
	if file == "" {
		return copied, nil
	}
	certificate, err := os.ReadFile(file)
	if err != nil {
		return copied, fmt.Errorf("read the certificate to copy: %w", err)
	}
	copied.CertificateFile, err = s.putSecret(ctx, s.control, name+"-cert.pub", certificate)
	return copied, err
}

// putKey ends the key with a line break, without which ssh refuses it.
func (s *Session) putKey(ctx context.Context, name string, key []byte) (string, error) {
	return s.putSecret(ctx, s.control, name, fmt.Appendf(nil, "%s\n", bytes.TrimSpace(key)))
}

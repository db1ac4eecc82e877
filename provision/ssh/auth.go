package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring is the keys offered for one login, in order.
type keyring struct {
	signers []ssh.Signer
	// origins say where they came from, and what was passed over, for errors.
	origins []string
	inAgent []ssh.Signer
}

// gatherKeys may use the agent until ctx ends. A key that muster was told to
// use is the only one offered, since sshd hangs up after six wrong ones.
func gatherKeys(ctx context.Context, l login, agentSocket string) (*keyring, error) {
	ring := &keyring{}
	if l.Key != "" {
		if err := ring.addKey("the configured key", []byte(l.Key), ""); err != nil {
			return nil, err
		}
		return ring, ring.addCertificates(l)
	}
	if socket := cmp.Or(l.settings.agentSocket, agentSocket); socket != "" && socket != "none" {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
			ring.inAgent, _ = agent.NewClient(conn).Signers()
		}
	}
	if l.KeyFile != "" {
		if err := ring.addFile(l.KeyFile); err != nil {
			return nil, err
		}
		return ring, ring.addCertificates(l)
	}
	for _, path := range l.settings.identityFiles {
		if err := ring.addFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			ring.origins = append(ring.origins, "but "+err.Error())
		}
	}
	if !l.settings.identitiesOnly && len(ring.inAgent) > 0 {
		ring.origins = append(ring.origins, "the SSH agent's keys")
		for _, signer := range ring.inAgent {
			if signerFor(ring.signers, signer.PublicKey()) == nil {
				ring.signers = append(ring.signers, signer)
			}
		}
	}
	if len(ring.signers) == 0 && l.Password == "" {
		return nil, fmt.Errorf("there is no key to log in with: set key_file, key or password in the ssh block, or load a key into an SSH agent%s",
			strings.Join(append([]string{""}, ring.origins...), "; "))
	}
	if err := ring.addCertificates(l); err != nil {
		return nil, err
	}
	if l.Password != "" {
		ring.signers = ring.signers[:min(len(ring.signers), keysBeforePassword)]
	}
	return ring, nil
}

func (r *keyring) addFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the SSH key: %w", err)
	}
	if err := r.addKey(path, content, path+".pub"); err != nil {
		return err
	}
	// Like ssh, take a certificate that lies beside its key, if it is usable.
	_ = r.addCertificate(path + "-cert.pub")
	return nil
}

// addKey turns to the agent for a key that it cannot use by itself: one with a
// passphrase, one on a hardware token, or a public key.
func (r *keyring) addKey(origin string, content []byte, publicPath string) error {
	signer, err := ssh.ParsePrivateKey(content)
	if err != nil {
		beside, _ := os.ReadFile(publicPath)
		public, _, _, _, _ := ssh.ParseAuthorizedKey(slices.Concat(beside, []byte("\n"), content))
		var locked *ssh.PassphraseMissingError
		if errors.As(err, &locked) && locked.PublicKey != nil {
			public = locked.PublicKey
		}
		signer = signerFor(r.inAgent, public)
		if signer == nil && locked != nil {
			return fmt.Errorf("%s has a passphrase: load it into an SSH agent with ssh-add", origin)
		}
		if signer == nil {
			return fmt.Errorf("%s is not a private key in OpenSSH or PEM form", origin)
		}
	}
	r.signers = append(r.signers, signer)
	r.origins = append(r.origins, origin)
	return nil
}

func (r *keyring) addCertificates(l login) error {
	for _, path := range l.settings.certificateFiles {
		// One from ~/.ssh/config may well be for another key.
		_ = r.addCertificate(path)
	}
	if l.CertificateFile == "" {
		return nil
	}
	return r.addCertificate(l.CertificateFile)
}

func (r *keyring) addCertificate(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the SSH certificate: %w", err)
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	certificate, ok := public.(*ssh.Certificate)
	if !ok {
		return fmt.Errorf("%s is not an SSH certificate", path)
	}
	key := signerFor(r.signers, certificate.Key)
	if key == nil {
		return fmt.Errorf("the certificate %s is not for %s", path, strings.Join(r.origins, " or "))
	}
	signer, err := ssh.NewCertSigner(certificate, key)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	r.signers = slices.Insert(r.signers, 0, signer)
	r.origins = append(r.origins, path)
	return nil
}

func signerFor(signers []ssh.Signer, public ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if public != nil && bytes.Equal(signer.PublicKey().Marshal(), public.Marshal()) {
			return signer
		}
	}
	return nil
}

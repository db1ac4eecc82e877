package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// WriteKey makes a key pair at path and path.pub.
func WriteKey(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return key, writeKeyPair(path, key)
}

func writeKeyPair(path string, key ed25519.PrivateKey) error {
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(path, pem.EncodeToMemory(block), 0o600),
		os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(public), 0o600))
}

func (l *Lab) makeClientKey() error {
	key, err := WriteKey(l.KeyFile)
	if err != nil {
		return err
	}
	keys := agent.NewKeyring()
	if err := keys.Add(agent.AddedKey{PrivateKey: key}); err != nil {
		return err
	}
	listener, err := net.Listen("unix", l.AgentSocket)
	if err != nil {
		return err
	}
	l.onClose(func() { listener.Close() })
	go serveEach(listener, func(client net.Conn) { _ = agent.ServeAgent(keys, client) })
	return nil
}

// serveEach handles connections until the listener is closed.
func serveEach(listener net.Listener, handle func(net.Conn)) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			handle(client)
		}()
	}
}

package lab

import (
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"testing"
)

// Nginx is a real proxy that ends TLS. Its address is known before it starts, so
// that what stands behind it can be told of it.
type Nginx struct {
	// Address is HOST:PORT. Authority has signed the certificate for it.
	Address   string
	Authority *Certificate
}

// NewNginx chooses the address, and starts nothing.
func NewNginx(t testing.TB) *Nginx {
	return &Nginx{Address: loopback(freePorts(t, 1)[0]), Authority: NewAuthority(t)}
}

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  scgi_temp_path scgi;
  uwsgi_temp_path uwsgi;
  server {
    listen %s ssl;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
%s
  }
}
`

// Start serves these location blocks until the test ends.
func (n *Nginx) Start(t testing.TB, locations string) {
	t.Helper()
	program := Program(t, "nginx")
	dir := t.TempDir()
	pair := n.Authority.ForServer(t, "127.0.0.1")
	config := fmt.Sprintf(nginxConfig, n.Address, locations)
	Must(t, writeFiles(dir, 0o600, map[string]string{"nginx.conf": config, "cert.pem": pair.PEM, "key.pem": pair.Key}))
	startBackendServer(t, exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr"), syscall.SIGKILL, func() bool {
		conn, err := net.Dial("tcp", n.Address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

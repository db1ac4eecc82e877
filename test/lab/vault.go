package lab

import (
	"net/http"
	"os/exec"
	"syscall"
	"testing"
)

// NewVault starts HashiCorp Vault's development server, and gives the environment
// in which the vault command is logged in to it.
func NewVault(t testing.TB) (env []string) {
	const token = "lab-token"
	address := loopback(freePorts(t, 1)[0])
	cmd := exec.Command(Program(t, "vault"), "server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+token, "-dev-listen-address="+address)
	cmd.Env = Env(t.TempDir())
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool {
		// The store is mounted some time after the server listens.
		request, err := http.NewRequest(http.MethodGet, "http://"+address+"/v1/secret/config", nil)
		Must(t, err)
		request.Header.Set("X-Vault-Token", token)
		return succeeds(request)
	})
	return []string{"VAULT_ADDR=http://" + address, "VAULT_TOKEN=" + token}
}

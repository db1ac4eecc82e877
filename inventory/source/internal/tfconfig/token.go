package tfconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Token finds a host's API token. It looks where Terraform does, in its order,
// and last at TFE_TOKEN. Origin says where the token came from.
func Token(ctx context.Context, host string, env backend.Env) (token, origin string, err error) {
	var load loader
	files := cliConfigFiles(&load, env)
	names := []string{canonicalHost(host)}
	if bare, _, err := net.SplitHostPort(names[0]); err == nil {
		names = append(names, bare) // a shell cannot put a port in a variable's name
	}
	for _, name := range names {
		if token, variable := tokenFromEnv(name, env); token != "" {
			return token, variable, nil
		}
		if token, file := tokenFromFiles(name, files); token != "" {
			return token, file, nil
		}
	}
	if token, err := tokenFromHelper(ctx, names[0], files, env); token != "" || err != nil {
		return token, "the credentials helper", err
	}
	if token := env.Get("TFE_TOKEN"); token != "" {
		return token, "TFE_TOKEN", nil
	}
	variable := "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(names[len(names)-1])
	err = fmt.Errorf("no token for %s; run `terraform login %s`, or set %s or TFE_TOKEN", host, host, variable)
	if load.skipped != nil {
		err = fmt.Errorf("%w (passed over: %w)", err, load.skipped)
	}
	return "", "", err
}

func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if ascii, err := idna.Punycode.ToASCII(host); err == nil {
		return ascii
	}
	return host
}

func tokenFromEnv(host string, env backend.Env) (token, variable string) {
	for _, entry := range slices.Backward(env.All()) {
		variable, token, _ := strings.Cut(entry, "=")
		encoded, isToken := strings.CutPrefix(variable, "TF_TOKEN_")
		if isToken && canonicalHost(strings.NewReplacer("__", "-", "_", ".").Replace(encoded)) == host {
			return token, variable
		}
	}
	return "", ""
}

func tokenFromFiles(host string, files []cliConfigFile) (token, path string) {
	for _, file := range slices.Backward(files) {
		if token := backend.Settings(forHost(file.Credentials, host)).Text("token"); token != "" {
			return token, file.path
		}
	}
	return "", ""
}

func tokenFromHelper(ctx context.Context, host string, files []cliConfigFile, env backend.Env) (string, error) {
	for _, file := range slices.Backward(files) {
		for _, name := range slices.Sorted(maps.Keys(file.Helpers)) {
			program := findHelper(name, env)
			if program == "" {
				continue
			}
			output, err := backend.Run(ctx, "", env.All(), slices.Concat([]string{program}, file.Helpers[name].Args, []string{"get", host})...)
			if err != nil {
				return "", err
			}
			var answer struct{ Token string }
			if json.Unmarshal(output, &answer) != nil {
				return "", fmt.Errorf("%s did not answer in JSON", program)
			}
			return answer.Token, nil
		}
	}
	return "", nil
}

func findHelper(name string, env backend.Env) string {
	plugins := filepath.Join(env.Get("HOME"), ".terraform.d", "plugins")
	for _, dir := range []string{plugins, filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH)} {
		program := filepath.Join(dir, "terraform-credentials-"+name)
		versions, _ := filepath.Glob(program + "_v*")
		for _, path := range append(versions, program) {
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return ""
}

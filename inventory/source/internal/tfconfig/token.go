package tfconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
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

type cliConfigFile struct {
	path string
	body hcl.Body
}

// cliConfigFiles are in the order in which a later one wins.
func cliConfigFiles(load *loader, env backend.Env) []cliConfigFile {
	var paths []string
	if named := env.Get("TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"); named != "" {
		paths = []string{named}
	} else {
		if xdg := env.Get("XDG_CONFIG_HOME"); xdg != "" {
			paths = append([]string{filepath.Join(xdg, "opentofu", "tofurc")}, rcFilesIn(filepath.Join(xdg, "opentofu"))...)
		}
		if home := env.Get("HOME"); home != "" {
			paths = append(paths, filepath.Join(home, ".terraformrc"), filepath.Join(home, ".tofurc"))
			paths = append(paths, rcFilesIn(filepath.Join(home, ".terraform.d"))...)
		}
	}
	var files []cliConfigFile
	for _, path := range paths {
		if body := load.file(path); body != nil {
			files = append(files, cliConfigFile{path, body})
		}
	}
	return files
}

func rcFilesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func tokenFromFiles(host string, files []cliConfigFile) (token, path string) {
	for _, file := range slices.Backward(files) {
		for _, block := range slices.Backward(blocksOf([]hcl.Body{file.body}, "credentials", 1)) {
			if canonicalHost(block.Labels[0]) == host && evaluateInto(attributeOf(block.Body, "token"), nil, &token) {
				return token, file.path
			}
		}
	}
	return "", ""
}

func tokenFromHelper(ctx context.Context, host string, files []cliConfigFile, env backend.Env) (string, error) {
	for _, file := range slices.Backward(files) {
		for _, block := range blocksOf([]hcl.Body{file.body}, "credentials_helper", 1) {
			program := findHelper(block.Labels[0], env)
			if program == "" {
				continue
			}
			var arguments []string
			evaluateInto(attributeOf(block.Body, "args"), nil, &arguments)
			output, err := backend.Run(ctx, "", env.All(), slices.Concat([]string{program}, arguments, []string{"get", host})...)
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

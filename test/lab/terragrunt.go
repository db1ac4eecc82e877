package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// TerragruntEnv is what real Terragrunt needs beyond Env, with home as the HOME. It
// runs OpenTofu, whose only source of providers is a folder beside Terragrunt.
func TerragruntEnv(home string) ([]string, error) {
	terragrunt, err := FindProgram("terragrunt/bin/terragrunt")
	tofu, tofuErr := FindProgram("tofu")
	if err := errors.Join(err, tofuErr); err != nil {
		return nil, err
	}
	settings := filepath.Join(home, "tofurc")
	mirror := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", filepath.Join(filepath.Dir(terragrunt), "..", "plugins"))
	return []string{
		"PATH=" + filepath.Dir(terragrunt) + ":" + filepath.Dir(tofu) + ":" + os.Getenv("PATH"),
		"TF_CLI_CONFIG_FILE=" + settings, "TG_TF_PATH=" + tofu, "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true",
		"TG_NO_AUTO_PROVIDER_CACHE_DIR=true",
	}, os.WriteFile(settings, []byte(mirror), 0o644)
}

// Terragrunt runs it in dir, with an environment that has TerragruntEnv.
func Terragrunt(dir string, env []string, args ...string) (stdout string, err error) {
	program, err := FindProgram("terragrunt/bin/terragrunt")
	if err != nil {
		return "", err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = env
	cmd.SysProcAttr = tiedToParent()
	output, err := cmd.Output()
	if failed, is := errors.AsType[*exec.ExitError](err); is {
		err = fmt.Errorf("terragrunt %v: %w\n%s%s", args, err, output, failed.Stderr)
	}
	return string(output), err
}

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const projectSource = `variable "hosts" {
  type = map(object({ address = string, role = string }))
}

resource "terraform_data" "host" {
  for_each = var.hosts
  input    = each.value
}

output "hosts" {
  value = [for name, host in terraform_data.host : {
    name = name
    id   = host.id
    ip   = host.output.address
    role = host.output.role
  }]
}
`

// Project is a real OpenTofu project whose machines are terraform_data
// resources, terraform_data.host["NAME"], listed in the output "hosts".
type Project struct {
	Dir       string
	StateFile string
	// Program is OpenTofu, or else Terraform.
	Program string
	// Env has further variables for the program.
	Env []string
}

// NewProject writes the project into dir and initialises it.
func NewProject(dir string) (*Project, error) {
	program, err := FindProgram("tofu")
	if err != nil {
		var missing error
		program, missing = FindProgram("terraform")
		if missing != nil {
			return nil, err
		}
	}
	p := &Project{Dir: dir, StateFile: filepath.Join(dir, "terraform.tfstate"), Program: program}
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "main.tf"), []byte(projectSource), 0o644)); err != nil {
		return nil, err
	}
	_, err = p.Run("init")
	return p, err
}

// Apply makes these the project's machines, going by Name, Address and Role.
func (p *Project) Apply(machines []Machine, args ...string) (output string, err error) {
	hosts := map[string]any{}
	for _, machine := range machines {
		hosts[machine.Name] = map[string]string{"address": machine.Address, "role": machine.Role}
	}
	variables, err := json.Marshal(map[string]any{"hosts": hosts})
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(p.Dir, "terraform.tfvars.json"), variables, 0o644); err != nil {
		return "", err
	}
	return p.Run(append([]string{"apply", "-auto-approve"}, args...)...)
}

// Run runs any command of the program in the project.
func (p *Project) Run(args ...string) (output string, err error) {
	cmd := exec.Command(p.Program, args...)
	cmd.Dir = p.Dir
	cmd.SysProcAttr = tiedToParent()
	cmd.Env = append(Env(p.Dir), "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
	cmd.Env = append(cmd.Env, p.Env...)
	text, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(p.Program), args[0], err, text)
	}
	return string(text), err
}

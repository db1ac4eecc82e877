package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

// The provider is over a gigabyte and takes minutes of processor time, so it is asked for.
var withAWSProvider = flag.Bool("aws-provider", false,
	"apply Terragrunt's units with the AWS provider; first `micromamba install -p ~/.cache/muster/tools/terragrunt -c conda-forge terraform-provider-aws`")

const terragruntRoot = `
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket         = "state"
    key            = "${path_relative_to_include()}/terraform.tfstate"
    region         = "us-east-1"
    dynamodb_table = "locks"
    use_path_style = true
  }
}
inputs = { environment = basename(dirname(get_terragrunt_dir())), name = basename(get_terragrunt_dir()) }
`

const awsModule = `
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" { region = "us-east-1" }
variable "environment" {}
variable "name" {}
`

const awsNetwork = awsModule + `
resource "aws_vpc" "this" { cidr_block = "127.9.0.0/16" }
resource "aws_subnet" "this" {
  vpc_id     = aws_vpc.this.id
  cidr_block = "127.9.1.0/24"
}
output "subnet" { value = aws_subnet.this.id }
`

const awsMachine = awsModule + `
variable "subnet" {}
resource "aws_instance" "this" {
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = var.subnet
  tags          = { Name = "${var.environment}-${var.name}" }
}
output "subnet" { value = var.subnet }
`

const paperNetwork = `output "subnet" { value = "127.9.1.0/24" }`

const paperMachineModule = `
variable "environment" {}
variable "name" {}
variable "subnet" {}
output "hosts" { value = [{ name = "${var.environment}-${var.name}", ip = cidrhost(var.subnet, length(var.name)) }] }
output "subnet" { value = var.subnet }
`

func newTerragruntRig(t *testing.T) *fleetRig {
	lab.Program(t, "terragrunt/bin/terragrunt")
	lab.Program(t, "tofu")
	r := newFleetRig(t, nil, &lab.State{})
	env, err := lab.TerragruntEnv(t.TempDir())
	lab.Must(t, err)
	r.Env = append(r.Env, env...)
	return r
}

func (r *fleetRig) terragrunt(dir string, args ...string) string {
	r.t.Helper()
	output, err := lab.Terragrunt(r.Path(dir), r.Env, args...)
	lab.Must(r.t, err)
	return output
}

func TestRunAllCausesOneRun(t *testing.T) {
	t.Parallel()
	r := newTerragruntRig(t)
	moto := lab.NewMoto(t)
	address, err := url.Parse(moto.URL)
	lab.Must(t, err)
	r.Env = slices.Concat(r.Env, moto.Env, []string{"AWS_ENDPOINT_URL=" + address.Query().Get("endpoint")})
	r.Write(t, "live/root.hcl", terragruntRoot)
	r.Write(t, "modules/network/main.tf", paperNetwork)
	r.Write(t, "modules/machine/main.tf", paperMachineModule)
	// The quiet period must outlast the gap between two units, on a busy machine too.
	settle := "20s"
	if *withAWSProvider {
		r.Write(t, "modules/network/main.tf", awsNetwork)
		r.Write(t, "modules/machine/main.tf", awsMachine)
		settle = "1m"
	}
	const unit = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\nterraform { source = \"../../../modules/%s\" }\n"
	const after = "dependency \"before\" { config_path = \"../%s\" }\ninputs = { subnet = dependency.before.outputs.subnet }\n"
	for _, environment := range []string{"dev", "pro"} {
		r.Write(t, "live/"+environment+"/vpc/terragrunt.hcl", fmt.Sprintf(unit, "network"))
		r.Write(t, "live/"+environment+"/db/terragrunt.hcl", fmt.Sprintf(unit+after, "machine", "vpc"))
		r.Write(t, "live/"+environment+"/web/terragrunt.hcl", fmt.Sprintf(unit+after, "machine", "db"))
	}
	lab.Contains(t, r.Expect(t, 1, "hosts", "live/pro").Stderr, "no unit has been applied yet (db, vpc, web)")
	if made, _ := filepath.Glob(r.Path("live/*/*/.terra*")); len(made) > 0 {
		t.Errorf("looking made %v", made)
	}

	r.configure(fmt.Sprintf(`source "live" {
		from       = "live/${workspace}"
		workspaces = ["dev", "pro"]
		interval   = "2s"
		settle     = %q
	}`, settle), r.lifecycle())
	r.serve()
	r.terragrunt("live", "run", "--all", "--", "apply")
	r.awaitNotes(2)
	r.ran("install dev-db,dev-web", "install pro-db,pro-web")

	// The daemon goes on looking, and downloads nothing.
	seen := len(moto.Requests())
	answers := map[int]int{}
	lab.Eventually(t, "two more looks at each unit", func() bool {
		requests := moto.Requests()
		for _, request := range requests[seen:] {
			if strings.HasSuffix(request.Path, ".tfstate") {
				answers[request.Status]++
			}
		}
		seen = len(requests)
		return answers[http.StatusNotModified] >= 12 || len(answers) > 1
	})
	if len(answers) > 1 {
		t.Errorf("the answers were %v", answers)
	}
	if i := slices.IndexFunc(moto.Requests(), func(request lab.Request) bool { return request.ByMuster && request.Writes() }); i >= 0 {
		t.Errorf("muster wrote: %+v", moto.Requests()[i])
	}
	r.ran()
}

func TestTerragruntUnitsWithNoRemoteState(t *testing.T) {
	t.Parallel()
	r := newTerragruntRig(t)
	r.Write(t, "module/main.tf", "variable \"name\" {}\nvariable \"ip\" {}\noutput \"hosts\" { value = [{ name = var.name, ip = var.ip }] }")
	const unit = "terraform { source = %q }\ninputs = { name = %q, ip = %q }\n"
	r.Write(t, "dev/db/terragrunt.hcl", fmt.Sprintf(unit, r.Path("module"), "db", "127.9.1.1"))
	r.Write(t, "dev/web/terragrunt.hcl", fmt.Sprintf(unit, r.Path("module"), "web", "127.9.1.2"))
	r.terragrunt("dev", "run", "--all", "--", "apply")
	inventory := r.Expect(t, 0, "render", "dev").Stdout
	lab.Contains(t, inventory, "db ansible_host=127.9.1.1", "web ansible_host=127.9.1.2")

	for _, command := range [][]string{{"state", "pull"}, {"output", "-json"}} {
		piped := r.Command("render")
		piped.Stdin = strings.NewReader(r.terragrunt("dev", append([]string{"run", "--all", "--"}, command...)...))
		output, err := piped.CombinedOutput()
		lab.Must(t, err)
		lab.Contains(t, string(output), "db ansible_host=127.9.1.1", "web ansible_host=127.9.1.2")
	}

	// The copy has the caches of dev, and with them its states.
	lab.Must(t, os.CopyFS(r.Path("pro"), os.DirFS(r.Path("dev"))))
	lab.Contains(t, r.Expect(t, 1, "render", "pro").Stderr, "no unit has been applied yet")

	// Nothing tells whether this one has a state, so it must not pass for one that has none.
	r.Write(t, "dev/dns/terragrunt.hcl", "")
	r.Write(t, "dev/dns/main.tf", "terraform {\n  backend \"consul\" {}\n}")
	lab.Contains(t, r.Expect(t, 1, "render", "dev").Stderr, "unit dns", "terragrunt init")

	r.Write(t, "single/terragrunt.hcl", fmt.Sprintf(unit, r.Path("module"), "one", "127.9.1.3"))
	r.terragrunt("single", "run", "--", "workspace", "new", "eu")
	r.terragrunt("single", "run", "--", "apply", "-auto-approve")
	lab.Contains(t, r.Expect(t, 0, "render", "--workspace", "eu", "single").Stdout, "one ansible_host=127.9.1.3")
	lab.Contains(t, r.Expect(t, 1, "render", "--workspace", "us", "single").Stderr, "the workspace does not exist")
}

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/muster/muster/test/lab"
)

// Ansible must find the same in what muster makes of a template as in OpenTofu's text.
func TestAnUnchangedTemplateGivesWhatTemplatefileDoes(t *testing.T) {
	m := comparer(t, "")
	templates := map[string]string{
		"loops.ini": `[web]
%{ for i, ip in web_ips ~}
web${i + 1} ansible_host=${ip} ansible_port=${port} weight=${element(weights, i)}
%{ endfor ~}
[db]
%{ for name, host in dbs }${name} ansible_host=${host.ip}%{ if host.primary } primary=True%{ endif }
%{ endfor }
[all:vars]
first="{{ groups.web[0] }}"
peers=${join(",", web_ips)}
sizes=${jsonencode(weights)}
escaped=$${HOME}
`,
		"lines.ini": "[all]\n${connection_strings}\n${host} ansible_user=${cluster}\n\n[etcd]\n${master_hosts}\n",
		"indented.yml": `all:
  vars:
    ${indent(4, yamlencode(settings))}
    port: ${port}
  children:
    db:
      hosts:
%{ for name, host in dbs ~}
        ${name}: {ansible_host: ${host.ip}}
%{ endfor ~}
`,
		"encoded.yml": `${yamlencode({ db = { hosts = dbs, vars = settings } })}`,
	}
	project := `
locals {
  lines = formatlist("m%d ansible_host=%s", range(2), ["10.0.2.1", "10.0.2.2"])
  vars = {
    web_ips  = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
    weights  = [1, 2.5]
    port     = "2222"
    dbs      = { b = { ip = "10.0.1.2", primary = false }, a = { ip = "10.0.1.1", primary = true } }
    settings = { answer = "yes", version = "1.10", octal = "010", time = "12:30", list = [1, null, "two words"], text = "a\nb" }

    connection_strings = join("\n", local.lines)
    master_hosts       = "m1\nm0"
    host               = "10.0.3.1"
    cluster            = "admin"
  }
}
output "web_ips" { value = local.vars.web_ips }
output "dbs" { value = local.vars.dbs }
output "connection_strings" { value = local.vars.connection_strings }
output "master_hosts" { value = local.vars.master_hosts }
resource "terraform_data" "vars" { input = local.vars }
output "texts" {
  sensitive = true
  value     = { for name in fileset("templates", "*") : name => templatefile("templates/${name}", local.vars) }
}
`
	m.Write(t, "main.tf", project)
	for name, text := range templates {
		m.Write(t, "templates/"+name, text)
	}
	tofu := &lab.Project{Dir: m.Dir, Program: lab.Program(t, "tofu")}
	_, err := tofu.Run("apply", "-auto-approve")
	lab.Must(t, err)
	output, err := tofu.Run("output", "-json", "texts")
	lab.Must(t, err)
	var texts map[string]string
	lab.Must(t, json.Unmarshal([]byte(output), &texts))

	m.Write(t, "muster.hcl", `inventory {
  template_vars = {
    for name, value in resource["terraform_data.vars"].input : name => value
    if !contains(["web_ips", "dbs", "connection_strings", "master_hosts"], name)
  }
}`)
	for name := range templates {
		m.Write(t, name, texts[name])
		lab.Contains(t, m.Expect(t, 0, "compare", name, "--template", "templates/"+name).Stdout, "No difference")
	}
}

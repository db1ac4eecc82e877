package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestAMisspeltPlaybookGetsAWarning(t *testing.T) {
	const upload = "upload = \"ansible\"\n"
	const bastion = "bastion { address = \"127.0.0.1\" }\n"
	for _, c := range []struct{ playbook, more, blocks, warning string }{
		{playbook: `"stie.yml"`, more: upload, warning: "site.hcl:3: playbook names DIR/ansible/stie.yml, which is not there"},
		{playbook: `"stie.yml"`, more: upload, blocks: bastion, warning: "DIR/ansible/stie.yml"},
		{playbook: `"site.prod.yml"`, more: upload, warning: "DIR/ansible/site.prod.yml"},
		{playbook: `"ansible/site.yml"`, more: upload, warning: "DIR/ansible/ansible/site.yml"},
		{playbook: `"site.yml"`, more: upload + `options { cwd = "plays" }`, warning: "DIR/ansible/plays/site.yml"},
		{playbook: `"site.yml"`, more: `upload = "ansibel"`, warning: "upload names DIR/ansibel"},
		{playbook: `"site.yml"`, more: upload},
		{playbook: `"plays/web.yml"`, more: upload},
		{playbook: `"web.yml"`, more: upload + `options { cwd = "plays" }`},
		{playbook: `"../site.yml"`, more: upload + `options { cwd = "plays" }`},
		{playbook: `"k3s.orchestration.site"`, more: upload},
		{playbook: `"k3s.orchestration.site.yml"`, more: upload},
		{playbook: `"k3s.orchestration.site"`},
		{playbook: `"/opt/gone/site.yml"`, more: upload, blocks: bastion},
		{playbook: `"~/gone/site.yml"`, more: upload, blocks: bastion},
		{playbook: `"../../gone.yml"`, more: upload, blocks: bastion},
		{playbook: `"gone.yml"`, more: upload + `options { cwd = "/opt/gone" }`, blocks: bastion},
		{playbook: `"gone.yml"`, more: upload + `options { cwd = "~/gone" }`, blocks: bastion},
		{playbook: `"gone.yml"`, more: upload + `options { cwd = output.folder }`},
		{playbook: `output.playbook`, more: upload},
	} {
		p := load(t, fmt.Sprintf("step \"s\" {\ntype = \"ansible\"\nplaybook = %s\n%s\n}\n%s", c.playbook, c.more, c.blocks))
		lab.Must(t, os.MkdirAll(filepath.Join(p.Dir, "ansible/plays"), 0o700))
		write(t, p.Dir, "ansible/site.yml", "")
		write(t, p.Dir, "ansible/plays/web.yml", "")
		got := strings.ReplaceAll(strings.Join(p.Warnings(), "\n"), p.Dir, "DIR")
		if (got == "") != (c.warning == "") || !strings.Contains(got, c.warning) || strings.Contains(got, "\n") {
			t.Errorf("%s with %q: got %q, want %q", c.playbook, c.more, got, c.warning)
		}
	}
}

func TestVariablesBesideTheProjectsInventoryGetAWarning(t *testing.T) {
	const warning = `site.hcl:1: the group_vars and host_vars in DIR/ansible/env are not read, since muster replaces ` +
		`the inventory that ansible.cfg names; set vars_dir = "ansible/env" in the inventory block`
	for _, c := range []struct{ playbook, more, blocks, warning string }{
		{playbook: "site.yml", more: `upload = "ansible"`, warning: warning},
		{playbook: "site.yml", more: `options { cwd = "ansible" }`, warning: warning},
		{playbook: "env/site.yml", more: `upload = "ansible"`},
		{playbook: "site.yml", more: "upload = \"ansible\"\nargs = [\"-i\", \"env\"]"},
		{playbook: "site.yml", more: `options { cwd = "ansible" }`, blocks: "bastion {}"},
	} {
		p := load(t, fmt.Sprintf("step \"s\" {\ntype = \"ansible\"\nplaybook = %q\n%s\n}\n%s", c.playbook, c.more, c.blocks))
		lab.Must(t, os.MkdirAll(filepath.Join(p.Dir, "ansible/env/group_vars"), 0o700))
		write(t, p.Dir, "ansible/"+c.playbook, "")
		write(t, p.Dir, "ansible/ansible.cfg", "[defaults]\ninventory = env/hosts\n")
		got := strings.ReplaceAll(strings.Join(p.Warnings(), "\n"), p.Dir, "DIR")
		if (got == "") != (c.warning == "") || !strings.HasSuffix(got, c.warning) {
			t.Errorf("%s with %q: got %q, want %q", c.playbook, c.more, got, c.warning)
		}
		p.Rules.VarsDir = filepath.Join(p.Dir, "ansible/env")
		if got := p.Warnings(); len(got) > 0 {
			t.Errorf("with vars_dir: %q", got)
		}
	}
}

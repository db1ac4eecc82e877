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

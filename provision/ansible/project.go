package ansible

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
)

// Project is what Inspect found on the machine where Ansible runs.
type Project struct {
	configPath string
	config     []byte
	// variables are those of the job's environment that config depends on.
	variables map[string]string
	// keys are default key files in a HOME where ssh would not look by itself.
	keys    []string
	tempDir string
}

// MissingError means that something which a playbook needs is not there.
type MissingError struct {
	What Requisite
	Path string
}

// Requisite is a thing that a playbook needs.
type Requisite string

// The things that Inspect looks for.
const (
	Directory Requisite = "working directory"
	Program   Requisite = "program"
	File      Requisite = "playbook"
)

func (e *MissingError) Error() string {
	return fmt.Sprintf("the %s %s was not found", e.What, inventory.Printable(e.Path))
}

// inspectScript prints NAME=VALUE fields, each ended by a zero byte. It looks for
// ansible.cfg in Ansible's own order.
const inspectScript = `
field() { printf '%s=%s\000' "$1" "$2"; }
missing() { field missing "$1"; field path "$2"; exit 0; }
cd "$dir" 2>/dev/null || missing 'working directory' "$dir"
command -v "$program" >/dev/null || missing program "$program"
[ -z "$playbook" ] || [ -e "$playbook" ] || missing playbook "$playbook"
(umask 077; mkdir -p "$sockets") || exit
[ ! -d "${TMPDIR:-}" ] || field temp "$TMPDIR"
named=${ANSIBLE_CONFIG:-}
case $named in '' | /*) ;; '~/'*) named=$HOME/${named#??} ;; *) named=$dir/$named ;; esac
[ ! -d "$named" ] || named=$named/ansible.cfg
here=$dir/ansible.cfg
if [ -f "$here" ] && [ -n "$(find . -prune -perm -002)" ]; then here=; fi
for file in "$named" "$here" "$HOME/.ansible.cfg" /etc/ansible/ansible.cfg; do
  if [ -f "$file" ] && [ -r "$file" ]; then field file "$file"; field config "$(cat "$file")"; break; fi
done
if [ "$HOME" != "$(eval echo "~$(id -un)")" ]; then
  for key in id_ed25519 id_ecdsa id_rsa; do
    [ ! -f "$HOME/.ssh/$key" ] || field key "$HOME/.ssh/$key"
  done
fi
`

// Inspect finds the project's ansible.cfg, and gives a *MissingError if the
// playbook could not start.
func (p *Playbook) Inspect(ctx context.Context, ex provision.Executor) (*Project, error) {
	output, err := ex.Output(ctx, p.inspection())
	if err != nil {
		return nil, fmt.Errorf("look for Ansible: %w", err)
	}
	project := &Project{variables: map[string]string{}}
	var missing Requisite
	for field := range strings.SplitSeq(string(output), "\x00") {
		switch name, value, _ := strings.Cut(field, "="); name {
		case "missing":
			missing = Requisite(value)
		case "path":
			return nil, &MissingError{missing, value}
		case "file":
			project.configPath = value
		case "config":
			project.config = []byte(value + "\n")
		case "temp":
			project.tempDir = value
		case "key":
			project.keys = append(project.keys, value)
		default:
			project.variables[name] = value
		}
	}
	return project, nil
}

func (p *Playbook) inspection() string {
	program := "ansible-playbook"
	playbook := ""
	if p.Venv != "" {
		program = path.Join(p.Venv, "bin", program)
	}
	if !IsCollectionPlaybook(p.Path) {
		playbook = resolve(p.Dir, p.Path)
	}
	// The empty field parts the rest from whatever a login script has printed.
	script := fmt.Sprintf("printf '\\000'\ndir=%s program=%s playbook=%s sockets=%s\n",
		provision.Quote(p.Dir), provision.Quote(program), provision.Quote(playbook), provision.Quote(p.usualSocketParent()))
	variables := append(foldedVariables(), homeVariable)
	for _, name := range slices.Concat(variables, []string{"ANSIBLE_CONFIG", "PATH"}) {
		if value, ok := p.Env[name]; ok {
			script += name + "=" + provision.Quote(value) + "\n"
		}
	}
	script += inspectScript
	for _, name := range variables {
		script += fmt.Sprintf("field %[1]s \"${%[1]s:-}\"\n", name)
	}
	return script
}

// IsCollectionPlaybook recognises NAMESPACE.COLLECTION.NAME, which is no file.
// Ansible allows an extension after it, so site.prod.yml is a part short.
func IsCollectionPlaybook(name string) bool {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".yml"), ".yaml")
	return strings.Count(name, ".") >= 2 && !strings.Contains(name, "/")
}

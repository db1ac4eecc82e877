package desired

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
)

const kubeconfigFormat = "kubeconfig"

// RenderOptions say which Document to make.
type RenderOptions struct {
	// Format is one of format.Names.
	Format string
	// NoJump leaves the routes out, as for use on the bastion.
	NoJump bool
	// Strict makes every warning an error.
	Strict bool
}

// Document is an inventory that is ready to leave the process: it has each
// host's route, and the logins of the ssh and bastion blocks.
type Document struct {
	Inventory *inventory.Inventory
	// Warnings are about what is missing or will not work. Notes are only hints.
	Warnings, Notes []string

	pipeline *config.Pipeline
	built    *rules.Result
	options  RenderOptions
	// address is the kind of endpoint that the command line asks for.
	address string
	files   inventory.VarFiles
	// login has the variables that stand for the ssh block.
	login inventory.Vars
}

// Render builds the inventory that `muster render` and `--list` give. What a
// preset's installer would refuse is an error.
func (s *State) Render(options RenderOptions) (*Document, error) {
	built, err := s.build(BuildOptions{Strict: options.Strict})
	if err != nil {
		return nil, err
	}
	d := newDocument(s.pipeline, built, built.Inventory, options)
	d.address = s.address
	if options.Format == kubeconfigFormat {
		d.Notes = nil
		return d, nil
	}
	if err := built.Check(); err != nil {
		return nil, err
	}
	input, err := routingToRender(s.pipeline, built)
	if err != nil {
		return nil, err
	}
	return d, d.finish(input)
}

// Export is the document of an inventory that a pipeline applies, which it does
// not change. Its routes are those that the pipeline's steps take.
func Export(p *config.Pipeline, built *rules.Result, inv *inventory.Inventory, formatName string) (*Document, error) {
	d := newDocument(p, built, inv.Clone(), RenderOptions{Format: formatName})
	if len(inv.Hosts) == 0 {
		// The ssh block may read outputs that were destroyed with the hosts.
		return d, nil
	}
	input, err := p.Routing(built)
	if err != nil {
		return nil, err
	}
	input.Inventory = inv
	return d, d.finish(input)
}

func newDocument(p *config.Pipeline, built *rules.Result, inv *inventory.Inventory, options RenderOptions) *Document {
	return &Document{Inventory: inv, Warnings: slices.Clip(built.Warnings), Notes: slices.Clip(built.Notes), pipeline: p, built: built, options: options}
}

// routingToRender is for an inventory that is used on the operator's machine,
// which needs the state's bastions even if the configuration names none.
func routingToRender(p *config.Pipeline, built *rules.Result) (route.Input, error) {
	input, err := p.Routing(built)
	// terraform-inventory knows no bastions, and its stand-in gives what it gave.
	input.UseBastions = p.Rules.Preset != rules.LegacyPreset
	if !input.UseBastions {
		input.Gate = nil
	}
	return input, err
}

// finish writes the routes and logins into the inventory.
func (d *Document) finish(input route.Input) error {
	export := route.Export{Routes: true, Logins: true}
	if d.options.NoJump {
		input.Rule = nil
		input.UseBastions = false
		export = route.Export{Logins: true, OnGate: d.pipeline.Bastion == config.OnBastion}
	}
	input.StateLogins = stateLogins(d.pipeline, d.Inventory)
	table, err := route.New(input)
	if err != nil {
		return err
	}
	warnings := table.Warnings
	if export.Routes {
		d.Notes = append(d.Notes, table.Caveats...)
	} else {
		warnings = warningsWithoutRoutes(table)
	}
	if d.options.Strict && len(warnings) > 0 {
		return errors.New(strings.Join(warnings, "\n") + "\n(--strict makes a warning an error)")
	}
	d.Warnings = append(d.Warnings, warnings...)
	table.Write(d.Inventory, export)
	d.login = table.FromBlock
	if len(table.FromState) > 0 {
		d.Notes = append(d.Notes, "the state gives "+strings.Join(table.FromState, " and ")+", which Ansible prefers to -u and ~/.ssh/config; "+
			"to choose the login yourself, set it in the ssh block")
	}
	d.files = input.Files
	if d.options.Format == "ini" && d.Inventory.LooseGroupNames {
		d.dropGroupsUnfitForINI()
	}
	return nil
}

// warningsWithoutRoutes are about the hosts that only their routes tell apart.
func warningsWithoutRoutes(table *route.Table) []string {
	const mostPairs = 5
	pairs := table.Twins()
	if len(pairs) == 0 {
		return nil
	}
	return []string{"with --no-jump, different machines have one address and a play could run on the wrong one: " +
		strings.Join(pairs[:min(len(pairs), mostPairs)], "; ") + "; exclude the other site's hosts, or keep the routes"}
}

func (d *Document) dropGroupsUnfitForINI() {
	var fit []*inventory.Group
	for _, group := range d.Inventory.Groups {
		if strings.ContainsAny(group.Name, " :[]#") {
			d.Warnings = append(d.Warnings, "INI cannot carry the group "+strconv.Quote(group.Name)+"; --list has it")
		} else {
			fit = append(fit, group)
		}
	}
	d.Inventory.Groups = fit
}

// FormatOf is the format that a file's name suggests: yaml, json or else ini.
func FormatOf(path string) string {
	switch filepath.Ext(path) {
	case ".yml", ".yaml":
		return "yaml"
	case ".json":
		return "json"
	}
	return "ini"
}

// HoldsSecrets reports whether a file that has the document must be private.
func (d *Document) HoldsSecrets() bool {
	return d.options.Format == kubeconfigFormat || d.Inventory.HasSecrets()
}

// Encode gives the whole document or nothing, since half an inventory must never get out.
func (d *Document) Encode() ([]byte, error) {
	// Growing the buffer to the size of a large inventory would touch three times the memory.
	text := bytes.NewBuffer(make([]byte, 0, 256*len(d.Inventory.Hosts)))
	var err error
	switch d.options.Format {
	case kubeconfigFormat:
		err = d.encodeKubeconfig(text)
	case "ssh-config":
		err = d.encodeSSHConfig(text)
	default:
		err = format.Write(text, d.options.Format, d.Inventory)
	}
	if err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

func (d *Document) scope() *config.Scope { return config.NewScope(d.built, d.built.Inventory, nil) }

func (d *Document) encodeSSHConfig(text *bytes.Buffer) error {
	if len(d.Inventory.Hosts) == 0 {
		return nil
	}
	blocks, err := d.pipeline.Route(d.scope())
	if err != nil {
		return err
	}
	ssh := blocks.SSH
	options := format.SSHOptions{
		User: ssh.User, Port: ssh.Port, KeyFile: ssh.KeyFile, CertificateFile: ssh.CertificateFile, KnownHosts: ssh.KnownHosts, Files: &d.files,
	}
	if ssh.Strict {
		options.HostKeyChecking = "yes"
	}
	return format.SSHConfigWith(text, d.Inventory, options)
}

func (d *Document) encodeKubeconfig(text *bytes.Buffer) error {
	kubernetes, err := d.pipeline.Kubernetes(d.scope())
	if err != nil {
		return err
	}
	clusters := d.Inventory.Clusters
	var options format.KubeconfigOptions
	if kubernetes != nil {
		options = format.KubeconfigOptions{Private: kubernetes.Private, Token: kubernetes.Token}
		if kubernetes.Cluster != nil {
			clusters = []*inventory.Cluster{kubernetes.Cluster}
		}
	}
	if d.address != "" {
		options.Private = d.address == "private"
	}
	return format.Kubeconfig(text, clusters, options)
}

// Variables are a host's own and its groups', as Ansible merges them. A sensitive value is an
// inventory.Secret. Those of vars_dir are left out, since nothing tells which of them are secret.
func (d *Document) Variables(host *inventory.Host) inventory.Vars {
	vars := inventory.Vars{}
	for name, setting := range inventory.NewResolver(d.Inventory, inventory.VarFiles{}).Settings(host) {
		vars[name] = setting.Value
	}
	return vars
}

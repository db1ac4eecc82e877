package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
)

// renderer makes the inventory for render, --list and their kin.
type renderer struct {
	*app
	target  target
	options renderOptions
	reader  *desired.Reader
	// doneReading is collectRarely's.
	doneReading func()
}

// document is an inventory that is ready to be encoded.
type document struct {
	*rules.Result
	*renderer
	route *config.Route
}

func (a *app) newRenderer(options renderOptions, args []string, use stdinUse) (*renderer, error) {
	doneReading := collectRarely()
	t, err := a.targetToRead()
	if err != nil {
		return nil, err
	}
	options.overrides.Legacy = rules.LegacyKeys{Address: os.Getenv("TF_KEY_NAME"), Name: os.Getenv("TF_HOSTNAME_KEY_NAME")}
	pipeline := *t.pipeline
	if pipeline.Rules, err = pipeline.Rules.With(options.overrides); err != nil {
		return nil, err
	}
	if pipeline.Rules.Preset == rules.LegacyPreset && len(args) == 0 {
		args = legacySources()
	}
	t.pipeline = &pipeline
	reader, err := desired.Open(t.pipeline, desired.Options{
		Workspace: t.workspace, Sources: args, Stdin: a.stdin, Piped: bool(use), Survey: bool(use),
	})
	return &renderer{app: a, target: t, options: options, reader: reader, doneReading: doneReading}, err
}

func (r *renderer) read(ctx context.Context) (*document, error) {
	current, err := r.reader.ReadWithin(ctx, r.options.wait, func(wait *desired.WaitError) { r.tell("muster: waiting: %s", wait.Reason) })
	r.doneReading()
	if err != nil {
		return nil, err
	}
	d := &document{renderer: r}
	d.Result, err = current.Build(desired.BuildOptions{Jump: !r.options.noJump, Strict: r.options.strict, Via: d.findRoute})
	if err != nil {
		return nil, err
	}
	if r.options.format == "kubeconfig" {
		return d, nil
	}
	if err := d.Check(); err != nil {
		return nil, err
	}
	return d, d.finish()
}

// findRoute evaluates the ssh and bastion blocks, once the groups are known.
func (d *document) findRoute(built *rules.Result) (_ inventory.Jump, err error) {
	if d.route, err = d.target.pipeline.Route(config.NewScope(built, built.Inventory, nil)); err != nil {
		return inventory.Jump{}, err
	}
	return d.route.Bastion, nil
}

// finish adds what the ssh block says, under whatever the inventory says itself.
func (d *document) finish() error {
	if d.route == nil {
		if _, err := d.findRoute(d.Result); err != nil {
			return err
		}
	}
	inv, ssh := d.Inventory, d.route.SSH
	if d.options.format == "ini" && inv.LooseGroupNames {
		inv.Groups = slices.DeleteFunc(inv.Groups, func(group *inventory.Group) bool {
			unfit := strings.ContainsAny(group.Name, " :[]#")
			if unfit {
				d.Warnings = append(d.Warnings, "INI cannot carry the group "+strconv.Quote(group.Name)+"; --list has it")
			}
			return unfit
		})
	}
	login := loginVars(ssh.User, ssh.Port)
	// On the bastion, a path of this machine would mean nothing.
	if ssh.KeyFile != "" && (d.target.pipeline.Bastion != config.OnBastion || !d.options.noJump) {
		login["ansible_ssh_private_key_file"] = ssh.KeyFile
	}
	if len(login) > 0 {
		if inv.Group(inventory.All) == nil {
			inv.Groups = append(inv.Groups, &inventory.Group{Name: inventory.All})
		}
		all := inv.Group(inventory.All)
		all.Vars = underlaid(all.Vars, login)
	}
	if bastion := d.route.Bastion; bastion.User != ssh.User || bastion.Port != ssh.Port {
		for _, host := range inv.Members(inventory.Bastions) {
			host.Vars = underlaid(host.Vars, loginVars(bastion.User, bastion.Port))
		}
	}
	return nil
}

func loginVars(user string, port int) inventory.Vars {
	vars := inventory.Vars{}
	if user != "" {
		vars["ansible_user"] = user
	}
	if port != 0 {
		vars["ansible_port"] = json.Number(strconv.Itoa(port))
	}
	return vars
}

// underlaid returns defaults with vars laid over them.
func underlaid(vars, defaults inventory.Vars) inventory.Vars {
	maps.Copy(defaults, vars)
	return defaults
}

func (d *document) holdsSecrets() bool {
	return d.options.format == "kubeconfig" || d.Inventory.HasSecrets()
}

// newBuffer has room for a usual inventory, since growing would touch three times the memory.
func (d *document) newBuffer() *bytes.Buffer {
	return bytes.NewBuffer(make([]byte, 0, 256*len(d.Inventory.Hosts)))
}

func (d *document) encode(w io.Writer) error {
	switch d.options.format {
	case "kubeconfig":
		return d.encodeKubeconfig(w)
	case "ssh-config":
		ssh := d.route.SSH
		options := format.SSHOptions{
			User: ssh.User, Port: ssh.Port, KeyFile: ssh.KeyFile, CertificateFile: ssh.CertificateFile, KnownHosts: ssh.KnownHosts,
		}
		if ssh.Strict {
			options.HostKeyChecking = "yes"
		}
		return format.SSHConfigWith(w, d.Inventory, options)
	}
	return format.Write(w, d.options.format, d.Inventory)
}

func (d *document) encodeKubeconfig(w io.Writer) error {
	clusters, options := d.Inventory.Clusters, format.KubeconfigOptions{}
	kubernetes, err := d.target.pipeline.Kubernetes(config.NewScope(d.Result, d.Inventory, nil))
	if err != nil {
		return err
	}
	if kubernetes != nil {
		options = format.KubeconfigOptions{Private: kubernetes.Private, Token: kubernetes.Token}
		if kubernetes.Cluster != nil {
			clusters = []*inventory.Cluster{kubernetes.Cluster}
		}
	}
	if address := d.options.overrides.Address; address != "" {
		options.Private = address == "private"
	}
	return format.Kubeconfig(w, clusters, options)
}

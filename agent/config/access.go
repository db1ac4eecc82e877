package config

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/attr"
	"github.com/muster/muster/inventory"
)

// Access is the evaluated ssh, bastion, ansible, kubernetes and runner blocks. Local
// paths are absolute. What was not set is zero.
type Access struct {
	SSH SSH
	// Bastion is nil when there is no bastion block.
	Bastion *Bastion
	Ansible AnsibleSetup
	// Kubernetes is nil when there is no kubernetes block.
	Kubernetes *Kubernetes
	// Runners are by name.
	Runners map[string]*Runner
	// Clusters are all those in the inventory.
	Clusters []*inventory.Cluster
	// Secrets are the keys, passwords and tokens in all of them, to mask in logs.
	Secrets []string
	// Sensitive are the texts of any values in them that are marked so.
	Sensitive []string
}

// Login is who connects, and with which key.
type Login struct {
	User string
	Port int
	// Key is the text of a private key.
	Key                      []byte
	KeyFile, CertificateFile string
}

// SSH is the ssh block.
type SSH struct {
	Login
	// Password is given when no key is accepted.
	Password   string
	KnownHosts string
	// Strict is host_keys = "strict".
	Strict bool
	// Wait is how long a new machine's sshd may take to come up.
	Wait time.Duration
}

// Bastion is the bastion block.
type Bastion struct {
	// Login holds only what the block itself overrides.
	Login
	Mode    BastionMode
	Address string
	// Host is the inventory's host with that address, or nil.
	Host *inventory.Host
	// Dir is on the bastion; a relative one starts at the login's home.
	Dir             string
	CopyCredentials bool
}

// AnsibleSetup is the ansible block.
type AnsibleSetup struct {
	// Venv and Requirements are as written, since they may be on the bastion.
	Venv, Requirements            string
	VaultPassword, BecomePassword string
	Accelerate                    bool
}

// Kubernetes is the kubernetes block.
type Kubernetes struct {
	// Cluster is the one that the block picks, or nil.
	Cluster *inventory.Cluster
	// Kubeconfig is a local file, or with Remote a file on the bastion.
	Kubeconfig, Context string
	Remote              bool
	// Private asks for the cluster's private endpoint; the default with a bastion.
	Private bool
	Token   string
}

// Access evaluates the ssh, bastion, ansible, kubernetes and runner blocks.
func (p *Pipeline) Access(scope *Scope) (*Access, error) {
	file := p.reader(scope, "ssh", "bastion", "ansible", "kubernetes", "runner")
	access := p.readAccess(file)
	access.Runners = readRunners(file)
	access.Sensitive = file.Eval.Secrets
	access.Clusters = scope.inventory.Clusters
	if access.Bastion != nil && !file.Eval.Problems.HasErrors() {
		findBastion(file.Block("bastion"), access.Bastion, scope)
	}
	if access.Kubernetes != nil {
		access.Kubernetes.Cluster = findCluster(file.Block("kubernetes"), access.Clusters)
	}
	if err := errorOf(file, nil); err != nil {
		return nil, err
	}
	return access, nil
}

// NeedsApproval evaluates the guard block's approve.
func (p *Pipeline) NeedsApproval(scope *Scope) (bool, error) {
	guard := p.reader(scope, "guard").Block("guard")
	return guard.Flag("approve", false), errorOf(guard, nil)
}

// reader prepares to evaluate the top-level blocks of those kinds.
func (p *Pipeline) reader(scope *Scope, kinds ...string) reader {
	var expressions []hcl.Expression
	for _, block := range p.file.Blocks {
		if slices.Contains(kinds, block.Type) {
			expressions = append(expressions, expressionsOf(block.Body)...)
		}
	}
	return scope.evaluation(p.Dir, nil, expressions...).File(p.file)
}

// readAccess reads all that does not have to be looked up in the inventory.
func (p *Pipeline) readAccess(file reader) *Access {
	access := &Access{}
	// A credential is a secret however it was written. The line end of a file
	// that holds one is no part of it.
	credential := func(r reader, name string) string {
		text := strings.TrimRight(r.Text(name), "\r\n")
		if text != "" {
			access.Secrets = append(access.Secrets, text)
		}
		return text
	}
	key := func(r reader) []byte {
		r.Exclusive("key", "key_file")
		text := credential(r, "key")
		if text == "" {
			return nil
		}
		if !strings.Contains(text, "PRIVATE KEY") {
			r.Invalid("key", "must be the text of a private key; a path goes in key_file")
		}
		return []byte(text + "\n")
	}

	access.SSH = readSSH(file.Block("ssh"))
	access.SSH.Key = key(file.Block("ssh"))
	access.SSH.Password = credential(file.Block("ssh"), "password")
	if r := file.Block("bastion"); r.Present() {
		access.Bastion = &Bastion{
			Login:           readLogin(r),
			Mode:            p.Bastion,
			Dir:             cmp.Or(strings.TrimPrefix(r.Text("dir"), "~/"), "muster"),
			CopyCredentials: r.Choice("credentials", "own", "own", "copy") == "copy",
		}
		access.Bastion.Key = key(r)
		access.Bastion.Address = readBastionAddress(r)
	}
	ansible := file.Block("ansible")
	access.Ansible = AnsibleSetup{
		Venv:           ansible.Text("venv"),
		Requirements:   ansible.Text("requirements"),
		VaultPassword:  credential(ansible, "vault_password"),
		BecomePassword: credential(ansible, "become_password"),
		Accelerate:     ansible.Flag("accelerate", false),
	}
	if r := file.Block("kubernetes"); r.Present() {
		access.Kubernetes = p.readKubernetes(r)
		access.Kubernetes.Token = credential(r, "token")
	}
	return access
}

// readSSH and readLogin leave out credentials, which whoever only renders may not have.
func readSSH(r reader) SSH {
	return SSH{
		Login:      readLogin(r),
		KnownHosts: r.Path("known_hosts"),
		Strict:     r.Choice("host_keys", "pin", "pin", "strict") == "strict",
		Wait:       r.Duration("wait", time.Minute),
	}
}

func readLogin(r reader) Login {
	return Login{
		User:            readAccount(r, "user"),
		Port:            r.Integer("port", 0, 1, 65535),
		KeyFile:         r.Path("key_file"),
		CertificateFile: r.Path("certificate_file"),
	}
}

func (p *Pipeline) readKubernetes(r reader) *Kubernetes {
	r.Exclusive("cluster", "kubeconfig")
	endpoint := "private"
	if p.Bastion == NoBastion {
		endpoint = "public"
	}
	kubernetes := &Kubernetes{
		Kubeconfig: r.Path("kubeconfig"),
		Context:    r.Text("context"),
		Private:    r.Choice("address", endpoint, "private", "public") == "private",
	}
	if kubernetes.Kubeconfig != "" && p.Bastion == OnBastion {
		if _, err := os.Stat(kubernetes.Kubeconfig); err != nil {
			kubernetes.Kubeconfig = strings.TrimPrefix(r.Text("kubeconfig"), "~/")
			kubernetes.Remote = true
		}
	}
	return kubernetes
}

func readBastionAddress(r reader) string {
	if !r.Has("address") {
		return ""
	}
	address := r.Filled("address")
	if address != "" && !inventory.ValidAddress(address) {
		r.Invalid("address", "must be an IP address or a host name alone; user and port have arguments of their own")
		return ""
	}
	return address
}

// findBastion completes the bastion from the inventory.
func findBastion(r reader, bastion *Bastion, scope *Scope) {
	bastion.Host, bastion.Address = locateBastion(r, bastion.Address, scope)
	if bastion.Address == "" {
		r.Fail(r.Node.DefRange(), "No bastion", "No host is in the group bastions. Set address here, or give a machine that role.")
	}
}

// locateBastion gives the host that the block means, or nil, and the address to
// dial. With no address written, that is the first bastion.
func locateBastion(r reader, written string, scope *Scope) (*inventory.Host, string) {
	bastions := scope.bastions()
	if written == "" {
		if len(bastions) == 0 {
			return nil, ""
		}
		return bastions[0], outsideAddress(bastions[0])
	}
	// Bastions come first, since several hosts can share an address and differ by port.
	for _, host := range slices.Concat(bastions, scope.inventory.Hosts) {
		if !slices.Contains([]string{host.Address, host.PublicIP, host.PrivateIP}, written) {
			continue
		}
		if spellsDefault(r) {
			return host, outsideAddress(host)
		}
		return host, written
	}
	if host := scope.inventory.Host(written); host != nil {
		return host, outsideAddress(host)
	}
	return nil, written
}

// spellsDefault reports whether the block's address is the default written out,
// which must then mean the same.
func spellsDefault(r reader) bool {
	expr, ok := r.Node.Body.Attributes["address"].Expr.(*hclsyntax.ScopeTraversalExpr)
	return ok && spell(expr.Traversal) == `group["bastions"][0]["address"]`
}

// outsideAddress prefers the public address to the private one. A rule such as
// `address = host.private_ip` is meant for the hosts behind the bastion.
func outsideAddress(host *inventory.Host) string {
	if host.Address == host.PrivateIP && host.PublicIP != "" {
		return host.PublicIP
	}
	return cmp.Or(host.Address, host.Name)
}

// findCluster takes a Terraform address, a cluster's name, or cluster["ADDRESS"].
func findCluster(r reader, clusters []*inventory.Cluster) *inventory.Cluster {
	if r.Has("kubeconfig") {
		return nil
	}
	var addresses []string
	for _, cluster := range clusters {
		addresses = append(addresses, cluster.Resource)
	}
	wanted := r.Value("cluster")
	if object, ok := wanted.(map[string]any); ok {
		wanted = object["resource"]
	}
	matches := clusters
	if wanted != nil {
		matches = slices.DeleteFunc(slices.Clone(clusters), func(c *inventory.Cluster) bool {
			return wanted != any(c.Resource) && wanted != any(c.Name)
		})
	}
	switch {
	case len(matches) == 1:
		return matches[0]
	case len(clusters) == 0 || r.Eval.Problems.HasErrors():
		// If the cluster was destroyed, a guard holds the run and says so.
	case wanted == nil:
		r.Fail(r.Node.DefRange(), "Which cluster?", "The state has several. Set cluster to %s.", attr.Alternatives(addresses))
	default:
		r.Invalid("cluster", "must name one of the state's clusters: %s", attr.Alternatives(addresses))
	}
	return nil
}

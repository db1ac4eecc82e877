package config

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/varsdir"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
)

// Route is the part of the ssh and bastion blocks that belongs in a rendered
// inventory. Unlike Access it holds no credential, so it can be had where the
// keys and passwords are not at hand.
type Route struct {
	SSH SSH
	// Bastion has what the bastion block sets, else the ssh block's user and port.
	//
	// Deprecated: each host has a route of its own. Use Render, in package desired.
	Bastion inventory.Jump
}

// Route evaluates just what a Route needs.
func (p *Pipeline) Route(scope *Scope) (*Route, error) {
	if p.Path == "" {
		return &Route{}, nil
	}
	file := p.reader(scope, "ssh", "bastion")
	ssh := readSSH(file.Block("ssh"))
	bastion := file.Block("bastion")
	login := readLogin(bastion)
	jump := inventory.Jump{User: cmp.Or(login.User, ssh.User), Port: cmp.Or(login.Port, ssh.Port)}
	if bastion.Has("address") && len(scope.inventory.Hosts) > 0 {
		_, jump.Address = locateBastion(bastion, bastion.Filled("address"), scope)
	}
	return &Route{SSH: ssh, Bastion: jump}, errorOf(file, nil)
}

// Routing is all that the state and the configuration say about routes. Like
// Route it needs no credential. It is for muster's own packages; other programs
// get routes from package desired.
func (p *Pipeline) Routing(built *rules.Result) (route.Input, error) {
	input := built.RouteInput()
	input.Files = varsdir.Read(p.Rules.VarsDir)
	if p.Path == "" {
		return input, nil
	}
	scope := NewScope(built, built.Inventory, nil)
	file := p.reader(scope, "ssh", "bastion")
	input.Rule = p.ruleFinder(scope)
	input.Login = publicLogin(readSSH(file.Block("ssh")).Login)
	if bastion := file.Block("bastion"); bastion.Present() {
		input.UseBastions = true
		input.BastionLogin = publicLogin(readLogin(bastion))
		if len(built.Inventory.Hosts) == 0 {
			// An output that held the address may be gone with the hosts, which is
			// no mistake. A reader of its own keeps that problem out of the result.
			bastion = p.reader(scope, "bastion").Block("bastion")
		}
		input.Gate = p.readGate(bastion, scope)
	}
	return input, errorOf(file, nil)
}

func publicLogin(login Login) route.Login {
	return route.Login{User: login.User, Port: login.Port, KeyFile: login.KeyFile, CertificateFile: login.CertificateFile}
}

func (p *Pipeline) readGate(r reader, scope *Scope) *route.Gate {
	gate := &route.Gate{RunsAnsible: p.Bastion == OnBastion}
	written := readBastionAddress(r)
	host, address := locateBastion(r, written, scope)
	gate.Host = host
	if written != "" && !spellsDefault(r) {
		gate.Address = address
	}
	return gate
}

// Kubernetes evaluates the kubernetes block alone. It is nil when there is none.
func (p *Pipeline) Kubernetes(scope *Scope) (*Kubernetes, error) {
	if p.Path == "" || findBlock(p.file, "kubernetes") == nil {
		return nil, nil
	}
	block := p.reader(scope, "kubernetes").Block("kubernetes")
	kubernetes := p.readKubernetes(block)
	kubernetes.Token = strings.TrimRight(block.Text("token"), "\r\n")
	kubernetes.Cluster = findCluster(block, scope.inventory.Clusters)
	return kubernetes, errorOf(block, nil)
}

package config

import (
	"strings"

	"github.com/muster/muster/inventory"
)

// Route is the part of the ssh and bastion blocks that belongs in a rendered
// inventory. Unlike Access it holds no credential, so it can be had where the
// keys and passwords are not at hand.
type Route struct {
	SSH SSH
	// Bastion has what the bastion block sets, else the ssh block's user and port.
	Bastion inventory.Jump
}

// Route evaluates just what a Route needs.
func (p *Pipeline) Route(scope *Scope) (*Route, error) {
	if p.Path == "" {
		return &Route{}, nil
	}
	file := p.reader(scope, "ssh", "bastion")
	ssh, bastion := file.Block("ssh"), file.Block("bastion")
	route := &Route{SSH: readSSH(ssh)}
	route.Bastion = inventory.Jump{User: route.SSH.User, Port: bastion.Integer("port", route.SSH.Port, 1, 65535)}
	if user := readAccount(bastion, "user"); user != "" {
		route.Bastion.User = user
	}
	if bastion.Has("address") && len(scope.inventory.Hosts) > 0 {
		found := &Bastion{Address: bastion.Filled("address")}
		if found.Address != "" {
			findBastion(bastion, found, scope)
		}
		route.Bastion.Address = found.Address
	}
	return route, errorOf(file, nil)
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

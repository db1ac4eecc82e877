// Package plan decides what a change to the state calls for. Everything here
// is a pure function of the applied Record and the Desired inventory, which is
// why plan, apply and serve cannot disagree.
//
// The inventories that it is given must have their secrets sealed, because its
// values go to the journal as they are.
package plan

import (
	"slices"

	"github.com/muster/muster/inventory"
)

// The events that start steps.
const (
	Create = "create"
	Add    = "add"
	Remove = "remove"
	// AfterRemove follows a Remove in the second pass, on the new inventory.
	AfterRemove = "after_remove"
	Update      = "update"
	Drain       = "drain"
	Unhealthy   = "unhealthy"
	// Manual is `muster run`, and Scheduled the clock.
	Manual    = "manual"
	Scheduled = "schedule"
	// Drift repairs what a look in check mode has found. Exec marks a command, and starts no step.
	Drift = "drift"
	Exec  = "exec"
)

// Desired is what the state and the configuration ask for.
type Desired struct {
	Inventory *inventory.Inventory
	// Absent machines exist but are not listed. They are not gone, so they
	// start no remove step.
	Absent  []Absent
	Sources []Revision
	// Tainted holds the addresses of tainted resources of any type.
	Tainted []string
	Steps   []Step
	// Code may be nil.
	Code *Code
	// LiveGroups has the ARN of each scaling group whose members the cloud has listed.
	// It is empty in a run that was stored.
	LiveGroups map[string]bool
	// Edition is the one that read the state. It is zero in a run that was stored.
	Edition inventory.Edition
}

// Absent is a stopped or excluded machine.
type Absent struct {
	Host   *inventory.Host `json:"host"`
	Reason string          `json:"reason"`
	// Excluded is set when the configuration leaves the machine out.
	Excluded bool `json:"excluded,omitempty"`
}

// Revision is the version of one source's state.
type Revision struct {
	Source    string `json:"source"`
	Serial    int64  `json:"serial"`
	HasSerial bool   `json:"has_serial,omitempty"`
	Lineage   string `json:"lineage,omitempty"`
}

// Step is what planning needs to know of a configured step.
type Step struct {
	Name string   `json:"name"`
	On   []string `json:"on"`
	// Digest covers the step's evaluated definition and its files.
	Digest string `json:"digest"`
	// SourceDigest covers its files and its definition as written. A create step that
	// has passed is repeated only when this changes.
	SourceDigest string `json:"outline,omitempty"`
	// HostDigests replaces Digest, by host name, for a step that uses `host`.
	HostDigests map[string]string `json:"host_digests,omitempty"`
}

func (s Step) digestFor(host string) string {
	if digest, ok := s.HostDigests[host]; ok {
		return digest
	}
	return s.Digest
}

func (s Step) on(event string) bool { return slices.Contains(s.On, event) }

// clusterPrefix cannot start a host's name, so a cluster's never clashes with one.
const clusterPrefix = "cluster:"

// members lists the hosts, then the clusters dressed as hosts: events treat
// the two alike.
func (d *Desired) members() []*inventory.Host {
	members := slices.Clone(d.Inventory.Hosts)
	for _, cluster := range d.Inventory.Clusters {
		members = append(members, &inventory.Host{
			Source:      cluster.Source,
			Resource:    cluster.Resource,
			Key:         cluster.Resource,
			Type:        cluster.Type,
			Incarnation: cluster.Incarnation,
			Evidence:    cluster.Evidence,
			Name:        clusterPrefix + cluster.Source + "/" + cluster.Resource,
			MachineName: cluster.Name,
			Address:     cluster.Endpoint,
		})
	}
	return members
}

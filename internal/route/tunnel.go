package route

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// The values of a route block's tunnel.
const (
	awsSSM  = "aws-ssm"
	awsEICE = "aws-eice"
	gcpIAP  = "gcp-iap"
)

// Tunnels lists the vendors' tunnels whose commands muster knows.
func Tunnels() []string { return []string{awsSSM, awsEICE, gcpIAP} }

// tunnel fills in the vendor's command.
func (t *Table) tunnel(m *machine, rule *Rule) *inventory.Route {
	login, err := t.hopOf(m, &inventory.Route{})
	if err != nil {
		return &inventory.Route{Problem: err.Error(), Why: rule.Why}
	}
	port := strconv.Itoa(cmp.Or(login.Port, 22))
	var command []string
	if rule.Tunnel == gcpIAP {
		command, err = googleCommand(m.host, rule.Project, port)
	} else {
		command, err = awsCommand(m.host, rule.Tunnel, port)
	}
	if err != nil {
		problem := "the tunnel " + rule.Tunnel + " " + err.Error() + "; narrow the where of " + rule.Why + ", or write out a command"
		return &inventory.Route{Problem: problem, Why: rule.Why}
	}
	return &inventory.Route{Command: command, Why: rule.Why}
}

func awsCommand(host *inventory.Host, tunnel, port string) ([]string, error) {
	// The check also keeps out file://, for which the aws command would read a file.
	if !isPlainName(host.ID) || !isOfCloud(host, "aws_") {
		return nil, errors.New("needs the id of an EC2 instance")
	}
	command := []string{"aws", "ssm", "start-session", "--target", host.ID, "--document-name", "AWS-StartSSHSession", "--parameters", "portNumber=" + port}
	if tunnel == awsEICE {
		command = []string{"aws", "ec2-instance-connect", "open-tunnel", "--instance-id", host.ID, "--remote-port", port}
	}
	// An id is unique across regions, so the profile's region cannot give another machine.
	if region := inventory.RegionOf(host.Zone); isPlainName(region) {
		command = append(command, "--region", region)
	}
	return command, nil
}

func googleCommand(host *inventory.Host, project, port string) ([]string, error) {
	zone := host.Zone
	name := host.MachineName
	if parts := strings.Split(host.ID, "/"); len(parts) == 6 && parts[0] == "projects" {
		project = parts[1]
		zone = parts[3]
		name = parts[5]
	}
	// A name is unique only in its project and zone, so gcloud's defaults will not do.
	// An old project's id starts with a domain and a colon.
	if !isPlainName(strings.Replace(project, ":", "-", 1)) || !isPlainName(zone) || !isPlainName(name) || !isOfCloud(host, "google_") {
		return nil, errors.New("needs the project, zone and name of a Compute Engine instance")
	}
	return []string{"gcloud", "compute", "start-iap-tunnel", name, port, "--listen-on-stdin", "--project=" + project, "--zone=" + zone, "--verbosity=warning"}, nil
}

// isOfCloud trusts a host from an output, which has no type.
func isOfCloud(host *inventory.Host, prefix string) bool {
	return strings.HasPrefix(host.Type, prefix) || strings.HasPrefix(host.Resource, "output.")
}

func isPlainName(text string) bool {
	return inventory.ValidAddress(text) && !strings.Contains(text, ":")
}

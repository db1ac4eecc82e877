package discover

import (
	"cmp"
	"encoding/base64"
	"net/netip"
	"strings"
	"time"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/state"
)

func readCluster(resource *state.Resource, kind *clusterType, source string) *inventory.Cluster {
	revealed, _ := inventory.Reveal(resource.Attributes).(map[string]any)
	access := kind.access(revealed)
	cluster := &inventory.Cluster{
		Source:   source,
		Resource: resource.Address,
		Type:     resource.Type,
		Name:     cmp.Or(kind.name.text(resource.Attributes), text(resource.Attributes["name"]), resource.Name),
		Endpoint: kind.endpoint.text(resource.Attributes),
		Tainted:  resource.Tainted,
		Access:   &access,
	}
	if kind.sensitiveEndpoint {
		cluster.Endpoint = kind.endpoint.text(revealed)
	}
	marks := kind.incarnation.all(revealed)
	switch {
	case resource.Pending:
		cluster.Incarnation = "planned:" + resource.Address
	case len(kind.incarnation) == 1:
		cluster.Incarnation = kind.incarnation.text(resource.Attributes)
	case len(marks) > 0:
		for i, mark := range marks {
			marks[i] = toTheSecond(mark)
		}
		cluster.Incarnation = digest(marks...)
	}
	if lasting := kind.lasting.text(revealed); lasting != "" && !resource.Pending {
		cluster.Evidence = &inventory.Evidence{
			Incarnation: cluster.Incarnation,
			Editable:    true,
			Marks:       map[string]string{strings.Join(kind.lasting, " or "): digest(lasting)},
		}
	}
	return cluster
}

// blockAccess reads a block whose fields are named as the Kubernetes provider's are.
func blockAccess(attributes map[string]any, block string) inventory.ClusterAccess {
	field := func(name string) string { return paths{block + "." + name}.text(attributes) }
	return inventory.ClusterAccess{
		Server:            serverURL(field("host")),
		CA:                decodePEM(field("cluster_ca_certificate")),
		ClientCertificate: decodePEM(field("client_certificate")),
		ClientKey:         decodePEM(field("client_key")),
		Token:             field("token"),
	}
}

// toTheSecond spells a time one way, because providers have changed their
// spelling between versions. Other text is left alone.
func toTheSecond(mark string) string {
	start := strings.Replace(mark[:min(len(mark), len(time.DateTime))], "T", " ", 1)
	if _, err := time.Parse(time.DateTime, start); err == nil {
		return start
	}
	return mark
}

// serverURL makes a URL of an endpoint that may be a bare address.
func serverURL(endpoint string) string {
	if endpoint == "" || strings.Contains(endpoint, "://") {
		return endpoint
	}
	if ip, err := netip.ParseAddr(endpoint); err == nil && ip.Is6() {
		endpoint = "[" + endpoint + "]"
	}
	return "https://" + endpoint
}

// decodePEM accepts PEM, or PEM in base64. Anything else gives nil.
func decodePEM(value string) []byte {
	if !strings.Contains(value, "-----BEGIN ") {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(value))
		if err != nil || len(decoded) == 0 {
			return nil
		}
		return decoded
	}
	return []byte(value)
}

// pluginArgument returns text from the state for a credential plugin's command
// line, or "" if the plugin could take it for an option or a file.
func pluginArgument(value string) string {
	if !inventory.ValidAddress(value) {
		return ""
	}
	return value
}

package format

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/muster/muster/inventory"
)

// KubeconfigOptions adjusts a kubeconfig.
type KubeconfigOptions struct {
	// Private prefers the endpoint inside the cluster's network.
	Private bool
	// Token replaces the clusters' own credentials.
	Token string
}

// Kubeconfig writes one context for each cluster. The first is current. A
// context has its cluster's name, or its Terraform address where that is shared.
func Kubeconfig(w io.Writer, clusters []*inventory.Cluster, options KubeconfigOptions) error {
	if len(clusters) == 0 {
		return errors.New("the state has no managed Kubernetes cluster to write a kubeconfig for; `muster hosts` shows what it has")
	}
	names := contextNames(clusters)
	e := &encoder{dialect: inYAML}
	e.line("apiVersion: v1\nkind: Config")
	e.field("current-context", names[0])
	e.line("clusters:")
	for i, cluster := range clusters {
		server, err := serverOf(cluster, options.Private)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", inventory.Printable(cluster.Resource), err)
		}
		e.field("- name", names[i])
		e.line("  cluster:")
		e.field("    server", server)
		e.dataField("    certificate-authority-data", cluster.Access.CA)
	}
	e.line("contexts:")
	for _, name := range names {
		e.field("- name", name)
		e.line("  context:")
		e.field("    cluster", name)
		e.field("    user", name)
	}
	e.line("users:")
	for i, cluster := range clusters {
		e.field("- name", names[i])
		if options.Token != "" {
			e.kubernetesUser(&inventory.ClusterAccess{Token: options.Token})
		} else {
			e.kubernetesUser(cluster.Access)
		}
	}
	_, err := w.Write(e.buf)
	return err
}

func contextNames(clusters []*inventory.Cluster) []string {
	uses := map[string]int{}
	for _, cluster := range clusters {
		uses[cluster.Name]++
		uses[cluster.Resource]++
	}
	names := make([]string, len(clusters))
	for i, cluster := range clusters {
		switch {
		case cluster.Name != "" && uses[cluster.Name] == 1:
			names[i] = cluster.Name
		case uses[cluster.Resource] == 1:
			names[i] = cluster.Resource
		default:
			names[i] = cluster.Source + "/" + cluster.Resource
		}
	}
	return names
}

func serverOf(cluster *inventory.Cluster, private bool) (string, error) {
	access := cluster.Access
	if access == nil || access.Server == "" && access.PrivateServer == "" {
		return "", errors.New("the state has no endpoint for it; apply or refresh it in Terraform first")
	}
	server := cmp.Or(access.Server, access.PrivateServer)
	if private {
		server = cmp.Or(access.PrivateServer, access.Server)
	}
	if parsed, err := url.Parse(server); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return "", fmt.Errorf("its endpoint %q is not an https URL, so no credentials may be sent there", server)
	}
	return server, nil
}

func (e *encoder) kubernetesUser(access *inventory.ClusterAccess) {
	if len(access.Token)+len(access.ClientCertificate)+len(access.ClientKey)+len(access.Plugin) == 0 {
		e.line("  user: {}")
		return
	}
	e.line("  user:")
	if access.Token != "" {
		e.field("    token", access.Token)
	}
	e.dataField("    client-certificate-data", access.ClientCertificate)
	e.dataField("    client-key-data", access.ClientKey)
	if len(access.Plugin) == 0 {
		return
	}
	e.line("    exec:\n      apiVersion: client.authentication.k8s.io/v1beta1\n      interactiveMode: IfAvailable")
	e.field("      command", access.Plugin[0])
	if len(access.Plugin) > 1 {
		e.line("      args:")
	}
	for _, argument := range access.Plugin[1:] {
		e.write("      - ")
		e.quoted(argument)
		e.endLine()
	}
}

func (e *encoder) field(key, text string) {
	e.write(key, ": ")
	e.quoted(text)
	e.endLine()
}

func (e *encoder) dataField(key string, data []byte) {
	if len(data) > 0 {
		e.line(key, ": ", base64.StdEncoding.EncodeToString(data))
	}
}

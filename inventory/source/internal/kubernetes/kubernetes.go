// Package kubernetes looks for the Secret of the kubernetes backend, whose own
// code creates the state of any workspace that it is asked for.
package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// RequireState gives backend.ErrNoState unless the backend would find a state.
func RequireState(ctx context.Context, block backend.Block) error {
	namespace := cmp.Or(block.Text("namespace", "KUBE_NAMESPACE"), "default")
	name := "tfstate-" + block.Workspace + "-" + block.Text("secret_suffix")
	found, err := readSecret(ctx, block, namespace, name)
	switch {
	case backend.StatusOf(err) == http.StatusNotFound:
		return fmt.Errorf("%w: the namespace %s has no Secret %s", backend.ErrNoState, namespace, name)
	case err != nil:
		return fmt.Errorf("look for the Secret %s in %s: %w", name, namespace, err)
	case found.Data["tfstate"] == "":
		return fmt.Errorf("%w: the Secret %s holds none", backend.ErrNoState, name)
	}
	// Terraform looks by labels, and would store an empty state over one that it misses.
	labels := block.Settings.Block("labels")
	for label := range labels {
		if found.Metadata.Labels[label] != labels.Text(label) && block.ByTerraform() {
			return fmt.Errorf("the Secret %s lacks the backend's label %s, so Terraform would replace it; add the label", name, label)
		}
	}
	return nil
}

type secret struct {
	Metadata struct{ Labels map[string]string }
	Data     map[string]string
}

func readSecret(ctx context.Context, block backend.Block, namespace, name string) (found secret, err error) {
	config, err := clientConfig(block)
	if err != nil {
		return found, fmt.Errorf("load the cluster's settings: %s", backend.Excerpt(err.Error()))
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return found, backend.RequestFailed(err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return found, backend.RequestFailed(err)
	}
	api := backend.API{Client: client}
	err = api.Call(ctx, http.MethodGet, server.JoinPath("api/v1/namespaces", namespace, "secrets", name).String(), nil, nil, &found)
	return found, err
}

// clientConfig lays the block's own credentials over those of a kubeconfig, as the backend does.
func clientConfig(block backend.Block) (*rest.Config, error) {
	config, err := baseConfig(block)
	if err != nil {
		return nil, err
	}
	config.Host = cmp.Or(block.Text("host", "KUBE_HOST"), config.Host)
	config.Username = cmp.Or(block.Text("username", "KUBE_USER"), config.Username)
	config.Password = cmp.Or(block.Text("password", "KUBE_PASSWORD"), config.Password)
	config.BearerToken = cmp.Or(block.Text("token", "KUBE_TOKEN"), config.BearerToken)
	config.Insecure = config.Insecure || block.Enabled("insecure", "KUBE_INSECURE", false)
	config.CAData = []byte(cmp.Or(block.Text("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"), string(config.CAData)))
	config.CertData = []byte(cmp.Or(block.Text("client_certificate", "KUBE_CLIENT_CERT_DATA"), string(config.CertData)))
	config.KeyData = []byte(cmp.Or(block.Text("client_key", "KUBE_CLIENT_KEY_DATA"), string(config.KeyData)))
	if proxy := block.Text("proxy_url", "KUBE_PROXY_URL"); proxy != "" {
		config.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy) }
	}
	return config, nil
}

func baseConfig(block backend.Block) (*rest.Config, error) {
	if block.Enabled("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG", false) {
		return rest.InClusterConfig()
	}
	paths := block.Settings.List("config_paths")
	if path := block.Text("config_path", "KUBE_CONFIG_PATH"); path != "" {
		paths = []string{path}
	} else if len(paths) == 0 {
		paths = filepath.SplitList(block.Env.Get("KUBE_CONFIG_PATHS"))
	}
	rules := &clientcmd.ClientConfigLoadingRules{}
	for _, path := range paths {
		rules.Precedence = append(rules.Precedence, block.Path(path))
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: block.Text("config_context", "KUBE_CTX")}
	overrides.Context.AuthInfo = block.Text("config_context_auth_info", "KUBE_CTX_AUTH_INFO")
	overrides.Context.Cluster = block.Text("config_context_cluster", "KUBE_CTX_CLUSTER")
	overrides.AuthInfo.Exec = pluginOf(block)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) && block.Text("host", "KUBE_HOST") != "" {
		return &rest.Config{ExecProvider: overrides.AuthInfo.Exec}, nil
	}
	return config, err
}

func pluginOf(block backend.Block) *clientcmdapi.ExecConfig {
	settings := block.Settings.Block("exec")
	if settings == nil {
		return nil
	}
	plugin := &clientcmdapi.ExecConfig{
		APIVersion: settings.Text("api_version"), Command: settings.Text("command"), Args: settings.List("args"),
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	if strings.Contains(plugin.Command, "/") {
		plugin.Command, _ = filepath.Abs(block.Path(plugin.Command))
	}
	env := settings.Block("env")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plugin.Env = append(plugin.Env, clientcmdapi.ExecEnvVar{Name: name, Value: env.Text(name)})
	}
	return plugin
}

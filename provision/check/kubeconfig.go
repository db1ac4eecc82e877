package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// load returns the settings of the chosen context, and its namespace.
func (k Kubeconfig) load(ctx context.Context) (config *rest.Config, namespace string, err error) {
	content := k.Content
	if content == nil {
		content, err = k.read(ctx, k.Path)
		if err != nil {
			return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
		}
	}
	name := strings.TrimSpace("the kubeconfig " + k.Path)
	file, err := clientcmd.Load(content)
	if err != nil {
		// The library's message can quote the file, and so a credential.
		return nil, "", fmt.Errorf("%s is not valid; `kubectl config view` shows why", name)
	}
	contexts := slices.Sorted(maps.Keys(file.Contexts))
	chosen := cmp.Or(k.Context, file.CurrentContext)
	if chosen == "" && len(contexts) == 1 {
		chosen = contexts[0]
	}
	current := file.Contexts[chosen]
	if current == nil {
		return nil, "", fmt.Errorf("%s has no context %q; set context in the kubernetes block to one of %q", name, chosen, contexts)
	}
	cluster := file.Clusters[current.Cluster]
	if cluster == nil || cluster.Server == "" {
		return nil, "", fmt.Errorf("%s has no server for the context %q", name, chosen)
	}
	user := cmp.Or(file.AuthInfos[current.AuthInfo], &clientcmdapi.AuthInfo{})
	if token := strings.TrimSpace(k.Token); token != "" {
		user = &clientcmdapi.AuthInfo{Token: token}
	}
	file.AuthInfos[current.AuthInfo] = user
	if err := k.embedFiles(ctx, cluster, user); err != nil {
		return nil, "", fmt.Errorf("reading a file that %s names: %w", name, err)
	}
	config, err = clientcmd.NewNonInteractiveClientConfig(*file, chosen, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	return config, cmp.Or(current.Namespace, "default"), nil
}

// embedFiles replaces paths by contents, so that the library opens no file on
// the wrong machine.
func (k Kubeconfig) embedFiles(ctx context.Context, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	embed := func(file *string, data *[]byte) (err error) {
		if *file != "" && len(*data) == 0 {
			*data, err = k.read(ctx, k.beside(*file))
		}
		*file = ""
		return err
	}
	token := []byte(user.Token)
	err := errors.Join(
		embed(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData),
		embed(&user.ClientCertificate, &user.ClientCertificateData),
		embed(&user.ClientKey, &user.ClientKeyData),
		embed(&user.TokenFile, &token),
	)
	user.Token = strings.TrimSpace(string(token))
	if user.Exec != nil && strings.Contains(user.Exec.Command, "/") {
		user.Exec.Command = k.beside(user.Exec.Command)
	}
	return err
}

// beside resolves a path as kubectl does, from the kubeconfig's folder.
func (k Kubeconfig) beside(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Dir(k.Path) + "/" + file
}

func (k Kubeconfig) read(ctx context.Context, file string) ([]byte, error) {
	if k.Remote != nil {
		return readThrough(ctx, k.Remote, file)
	}
	return os.ReadFile(file)
}

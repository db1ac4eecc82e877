package hosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision/check"
)

// kubernetes is the kubernetes block, with a lone cluster as its default.
func (s *Session) kubernetes() config.Kubernetes {
	chosen := config.Kubernetes{Private: s.access.Bastion != nil}
	if s.access.Kubernetes != nil {
		chosen = *s.access.Kubernetes
	}
	if chosen.Cluster == nil && chosen.Kubeconfig == "" && len(s.access.Clusters) == 1 {
		chosen.Cluster = s.access.Clusters[0]
	}
	return chosen
}

func renderKubeconfig(chosen config.Kubernetes) ([]byte, error) {
	var text bytes.Buffer
	err := format.Kubeconfig(&text, []*inventory.Cluster{chosen.Cluster}, format.KubeconfigOptions{Private: chosen.Private, Token: chosen.Token})
	return text.Bytes(), err
}

func (s *Session) kubeconfigHolder(chosen config.Kubernetes) *location {
	if chosen.Remote {
		return s.outside().control
	}
	return s.here
}

// probeKubeconfig is for Kubernetes and Flux probes, and writes no file.
func (s *Session) probeKubeconfig(ctx context.Context, from *location) (check.Kubeconfig, error) {
	switch chosen := s.kubernetes(); {
	case chosen.Kubeconfig != "":
		found := check.Kubeconfig{Path: chosen.Kubeconfig, Context: chosen.Context, Token: chosen.Token}
		holder := s.kubeconfigHolder(chosen)
		// A cluster that a playbook has built may keep the file on its own hosts.
		if from != s.here && from != s.control && holder.lacks(ctx, found.Path) {
			holder = from
		}
		if holder != s.here {
			found.Remote = holder.Executor
		}
		return found, nil
	case chosen.Cluster != nil:
		content, err := renderKubeconfig(chosen)
		return check.Kubeconfig{Content: content}, err
	case len(s.access.Clusters) > 1:
		return check.Kubeconfig{}, fmt.Errorf("the state has %d clusters; pick one with cluster in a kubernetes block", len(s.access.Clusters))
	}
	return check.Kubeconfig{}, errors.New("the state has no cluster; name a file with kubeconfig in a kubernetes block")
}

// kubeconfigFile is the value of KUBECONFIG for a step at that location, or empty.
func (s *Session) kubeconfigFile(ctx context.Context, at *location, put secretWriter) (string, error) {
	chosen := s.kubernetes()
	if chosen.Kubeconfig != "" {
		return s.adaptKubeconfig(ctx, at, chosen, put)
	}
	if chosen.Cluster == nil {
		return "", nil
	}
	// The private endpoint is for those behind the bastion.
	chosen.Private = chosen.Private && (at != s.here || s.access.Bastion == nil)
	content, err := renderKubeconfig(chosen)
	if err == nil {
		return put(ctx, at, "kubeconfig", content)
	}
	if s.access.Kubernetes != nil {
		return "", err
	}
	s.log.Debug("steps get no KUBECONFIG", "cause", err)
	return "", nil
}

// adaptKubeconfig hands on the operator's file, or a copy when it is on another
// machine or the block changes it. A step may be about to create the file, so it
// need not exist.
func (s *Session) adaptKubeconfig(ctx context.Context, at *location, chosen config.Kubernetes, put secretWriter) (string, error) {
	holder := s.kubeconfigHolder(chosen)
	if holder != at && at == s.here {
		// A file from the bastion could name any program for a step here to run.
		return "", nil
	}
	name, err := holder.absolute(ctx, chosen.Kubeconfig)
	if err != nil || holder == at && chosen.Context == "" && chosen.Token == "" {
		return name, err
	}
	file, err := holder.Get(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && holder == at:
		return name, nil
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	}
	defer file.Close()
	content, err := rewriteKubeconfig(file, name, chosen, holder != at)
	if err != nil {
		return "", fmt.Errorf("the kubeconfig %s on %s: %w", name, holder.name, err)
	}
	return put(ctx, at, "kubeconfig", content)
}

// rewriteKubeconfig applies the block's context and token, and makes the result
// independent of its folder; with embed, of this machine too.
func rewriteKubeconfig(file io.Reader, name string, chosen config.Kubernetes, embed bool) ([]byte, error) {
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Load(text)
	if err != nil {
		return nil, err
	}
	if chosen.Context != "" {
		kubeconfig.CurrentContext = chosen.Context
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil {
		return nil, fmt.Errorf("it has no context %q", kubeconfig.CurrentContext)
	}
	if chosen.Token != "" {
		current.AuthInfo = "muster"
		kubeconfig.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{Token: chosen.Token}
	}
	// The other contexts' credentials have no business in the copy.
	if err := clientcmdapi.MinifyConfig(kubeconfig); err != nil {
		return nil, err
	}
	if err := clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(kubeconfig), path.Dir(name)); err != nil {
		return nil, err
	}
	if embed {
		if err := clientcmdapi.FlattenConfig(kubeconfig); err != nil {
			return nil, err
		}
	}
	return clientcmd.Write(*kubeconfig)
}

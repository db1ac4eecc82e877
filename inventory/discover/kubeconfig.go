package discover

import (
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/inventory"
)

// storedKubeconfig is the part of a kubeconfig in a state that muster trusts.
// It has no field for a program, its arguments, its environment or a file's
// path, so a state cannot make muster run or read anything.
type storedKubeconfig struct {
	CurrentContext string `yaml:"current-context"`
	Contexts       []struct {
		Name    string
		Context struct{ Cluster, User string }
	}
	Clusters []struct {
		Name    string
		Cluster struct {
			Server string
			CA     string `yaml:"certificate-authority-data"`
		}
	}
	Users []struct {
		Name string
		User struct {
			Certificate string `yaml:"client-certificate-data"`
			Key         string `yaml:"client-key-data"`
			Token       string
		}
	}
}

// readKubeconfig returns the server and credentials of a kubeconfig's current
// context, else of its first cluster and user. Any other text gives an empty result.
func readKubeconfig(content string) inventory.ClusterAccess {
	var stored storedKubeconfig
	var access inventory.ClusterAccess
	if yaml.Unmarshal([]byte(content), &stored) != nil {
		return access
	}
	var clusterName, userName string
	for _, entry := range stored.Contexts {
		if entry.Name == stored.CurrentContext {
			clusterName = entry.Context.Cluster
			userName = entry.Context.User
		}
	}
	for i, entry := range stored.Clusters {
		if i == 0 || entry.Name == clusterName {
			access.Server = serverURL(entry.Cluster.Server)
			access.CA = decodePEM(entry.Cluster.CA)
		}
	}
	for i, entry := range stored.Users {
		if i == 0 || entry.Name == userName {
			access.ClientCertificate = decodePEM(entry.User.Certificate)
			access.ClientKey = decodePEM(entry.User.Key)
			access.Token = entry.User.Token
		}
	}
	return access
}

func hasCredentials(access inventory.ClusterAccess) bool {
	return access.Token != "" || access.ClientCertificate != nil && access.ClientKey != nil
}

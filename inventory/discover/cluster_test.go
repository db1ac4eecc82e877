package discover

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const testPEM = "-----BEGIN X-----"

func TestClusters(t *testing.T) {
	kubeconfig := func(user string) string {
		return fmt.Sprintf("%q", "clusters: [{name: c, cluster: {server: 'https://192.0.2.1:6443', certificate-authority-data: BASE64}}]\nusers: [{name: u, user: {"+user+"}}]")
	}
	const hostile = "exec: {command: /bin/evil, args: [x]}, tokenFile: /etc/shadow"
	// Each wants: endpoint, server, private server, the credentials present, plugin.
	for name, test := range map[string]struct{ state, want string }{
		"GKE": {`google_container_cluster.a {"name":"a","endpoint":"192.0.2.1","private_cluster_config":[{"private_endpoint":"10.0.0.2"}],"master_auth":[{"cluster_ca_certificate":"BASE64","client_key":"BASE64"}]} ! master_auth`,
			"192.0.2.1 https://192.0.2.1 https://10.0.0.2 ca gke-gcloud-auth-plugin"},
		"GKE by DNS alone": {`google_container_cluster.a {"endpoint":"a.gke.goog","master_auth":[{"cluster_ca_certificate":"BASE64"}],"control_plane_endpoints_config":[{"dns_endpoint_config":[{"endpoint":"a.gke.goog"}]}]}`,
			"a.gke.goog https://a.gke.goog - - gke-gcloud-auth-plugin"},
		"Yandex": {`yandex_kubernetes_cluster.a {"master":[{"external_v4_endpoint":"","internal_v4_endpoint":"https://10.0.0.2","cluster_ca_certificate":"` + testPEM + `"}]}`,
			"https://10.0.0.2 https://10.0.0.2 https://10.0.0.2 ca yc k8s create-token"},
		"EKS": {`aws_eks_cluster.a {"name":"a","arn":"arn:aws:eks:eu-west-3:1:cluster/a","endpoint":"https://a.example","certificate_authority":[{"data":"BASE64"}]}`,
			"https://a.example https://a.example - ca aws eks get-token --cluster-name a --output json --region eu-west-3"},
		"EKS named like an option": {`aws_eks_cluster.a {"name":"--profile=x","endpoint":"https://a.example"}`, "https://a.example https://a.example - - -"},
		"AKS": {`azurerm_kubernetes_cluster.a {"kube_config":[{"host":"https://a.example:443","cluster_ca_certificate":"BASE64","client_certificate":"BASE64","client_key":"BASE64"}]} ! kube_config`,
			"https://a.example:443 https://a.example:443 - ca,certificate,key -"},
		"AKS with Entra ID": {`azurerm_kubernetes_cluster.a {"kube_config":[{"host":"https://a.example","cluster_ca_certificate":"BASE64","client_key":"","password":""}]}`,
			"https://a.example https://a.example - ca kubelogin get-token --login azurecli --server-id 6dae42f8-4368-4678-94ff-3960e28e3630"},
		"AKS Automatic": {`azurerm_kubernetes_automatic_cluster.a {"kube_config":[{"host":"https://a.example","cluster_ca_certificate":"BASE64"}]} ! kube_config`,
			"https://a.example https://a.example - ca kubelogin get-token --login azurecli --server-id 6dae42f8-4368-4678-94ff-3960e28e3630"},
		"DigitalOcean": {`digitalocean_kubernetes_cluster.a {"id":"u","endpoint":"https://a.example","kube_config":[{"cluster_ca_certificate":"BASE64","token":"t"}]} ! kube_config`,
			"https://a.example https://a.example - ca doctl kubernetes cluster kubeconfig exec-credential --version=v1beta1 u"},
		"Linode": {`linode_lke_cluster.a {"api_endpoints":["https://a.example:443"],"kubeconfig":"` +
			base64.StdEncoding.EncodeToString([]byte("clusters: [{cluster: {server: 'https://a.example:443'}}]\nusers: [{user: {token: t}}]")) + `"} ! kubeconfig`,
			"https://a.example:443 https://a.example:443 - token -"},
		"Magnum": {`openstack_containerinfra_cluster_v1.a {"api_address":"https://192.0.2.1:6443","kubeconfig":{"host":"https://192.0.2.1:6443","cluster_ca_certificate":"` + testPEM + `","client_certificate":"` + testPEM + `","client_key":"` + testPEM + `"}} ! kubeconfig`,
			"https://192.0.2.1:6443 https://192.0.2.1:6443 - ca,certificate,key -"},
		"Scaleway": {`scaleway_k8s_cluster.a {"apiserver_url":"https://a.example:6443","kubeconfig":[{"host":"https://a.example:6443","cluster_ca_certificate":"BASE64","token":"t"}]} ! kubeconfig`,
			"https://a.example:6443 https://a.example:6443 - ca,token -"},
		"VK Cloud": {`vkcs_kubernetes_cluster.a {"api_address":"https://192.0.2.1:6443","api_lb_vip":"10.0.0.2","k8s_config":` + kubeconfig("token: t") + `}`,
			"https://192.0.2.1:6443 https://192.0.2.1:6443 https://10.0.0.2:6443 ca,token -"},
		"VK Cloud naming a program": {`vkcs_kubernetes_cluster_v2.a {"api_address":"192.0.2.1","k8s_config":` + kubeconfig(hostile) + `}`,
			"192.0.2.1 https://192.0.2.1:6443 - ca client-keystone-auth"},
	} {
		t.Run(name, func(t *testing.T) {
			encoded := base64.StdEncoding.EncodeToString([]byte(testPEM))
			cluster := find(t, strings.ReplaceAll(test.state, "BASE64", encoded)).Clusters[0]
			access := cluster.Access
			var present []string
			for i, value := range [][]byte{access.CA, access.ClientCertificate, access.ClientKey} {
				if string(value) == testPEM {
					present = append(present, []string{"ca", "certificate", "key"}[i])
				}
			}
			if access.Token != "" {
				present = append(present, "token")
			}
			if got := dashed(cluster.Endpoint, access.Server, access.PrivateServer, strings.Join(present, ","), strings.Join(access.Plugin, " ")); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			if stored, _ := json.Marshal(cluster); strings.Contains(string(stored), encoded) || strings.Contains(string(stored), testPEM) {
				t.Errorf("its JSON has credentials: %s", stored)
			}
		})
	}
}

func TestAClusterKeepsItsIncarnationUntilItIsMadeAgain(t *testing.T) {
	const terraformer = `{"version":3,"serial":1,"modules":[{"path":["root"],"outputs":{},"resources":{"google_container_cluster.tfer--a":{
		"type":"google_container_cluster","primary":{"id":"a","attributes":{"id":"a","name":"a","endpoint":"192.0.2.1",
		"master_auth.#":"1","master_auth.0.cluster_ca_certificate":"b25l","master_auth.0.password":"s"}}}}}]}`
	imported := findIn(t, terraformer, Options{}).Clusters[0]
	if imported.Name != "a" || imported.Access.Server != "https://192.0.2.1" || string(imported.Access.CA) != "one" {
		t.Errorf("Terraformer's state gave %+v, %+v", imported, imported.Access)
	}
	gke := func(ca string) string {
		return find(t, `google_container_cluster.a {"id":"projects/p/clusters/a","name":"a","endpoint":"192.0.2.1","master_auth":[{"cluster_ca_certificate":"`+ca+`"}]}`).Clusters[0].Incarnation
	}
	if gke("b25l") != imported.Incarnation || gke("dHdv") == imported.Incarnation {
		t.Errorf("imported %q, upgraded %q, made again %q", imported.Incarnation, gke("b25l"), gke("dHdv"))
	}
	eks := func(created string) string {
		return find(t, `aws_eks_cluster.a {"id":"a","endpoint":"https://a.example","created_at":"`+created+`"}`).Clusters[0].Incarnation
	}
	if old := eks("2022-02-08 17:27:04.711 +0000 UTC"); old != eks("2022-02-08T17:27:04Z") || old == eks("2023-01-01T00:00:00Z") {
		t.Error("EKS's incarnation must follow the time of creation and not its spelling")
	}
}

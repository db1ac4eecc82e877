package e2e

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

// clusterResource is a managed cluster as its provider stores it, with the
// lab's server as its endpoint. Every secret in it holds CANARY, or is key.
type clusterResource struct {
	kind       string
	attributes map[string]any
	// plugin and pluginCall are the credential program that it needs, if any.
	plugin, pluginCall string
	key                string
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gkeCluster(k *lab.Kubernetes) clusterResource {
	return clusterResource{kind: "google_container_cluster", plugin: "gke-gcloud-auth-plugin", attributes: map[string]any{
		"id": "projects/acme/locations/europe-west1/clusters/shop", "name": "shop", "endpoint": k.Address,
		"master_auth": []any{map[string]any{
			"cluster_ca_certificate": inBase64(k.Authority.PEM), "client_key": "CANARY-client-key", "password": "CANARY-password",
		}},
	}}
}

func yandexCluster(k *lab.Kubernetes, external, internal string) clusterResource {
	return clusterResource{kind: "yandex_kubernetes_cluster", plugin: "yc", pluginCall: "k8s create-token", attributes: map[string]any{
		"id": "cat1", "name": "shop",
		"master": []any{map[string]any{
			"cluster_ca_certificate": k.Authority.PEM, "external_v4_endpoint": external, "internal_v4_endpoint": internal,
		}},
	}}
}

func eksCluster(k *lab.Kubernetes) clusterResource {
	return clusterResource{kind: "aws_eks_cluster", plugin: "aws", pluginCall: "eks get-token --cluster-name shop", attributes: map[string]any{
		"id": "shop", "name": "shop", "arn": "arn:aws:eks:eu-west-1:111122223333:cluster/shop", "endpoint": k.Server,
		"certificate_authority": []any{map[string]any{"data": inBase64(k.Authority.PEM)}},
	}}
}

func aksCluster(t *testing.T, k *lab.Kubernetes) clusterResource {
	client := k.Authority.ForAdministrator(t, time.Hour)
	return clusterResource{kind: "azurerm_kubernetes_cluster", key: client.Key, attributes: map[string]any{
		"id": "/subscriptions/0/managedClusters/shop", "name": "shop", "kube_config_raw": k.Kubeconfig("{token: CANARY-raw}"),
		"kube_config": []any{map[string]any{
			"host": k.Server, "cluster_ca_certificate": inBase64(k.Authority.PEM), "password": "CANARY-password",
			"client_certificate": inBase64(client.PEM), "client_key": inBase64(client.Key),
		}},
	}}
}

// vkCloudCluster's own kubeconfig names a program, which must never run.
func vkCloudCluster(k *lab.Kubernetes) clusterResource {
	return clusterResource{kind: "vkcs_kubernetes_cluster", plugin: "client-keystone-auth", attributes: map[string]any{
		"id": "5f1c", "name": "shop", "api_address": k.Server,
		"k8s_config": k.Kubeconfig(`{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: named-by-state,
			env: [{name: OS_PASSWORD, value: CANARY-password}]}}`),
	}}
}

func (c clusterResource) address() string { return c.kind + ".main" }

func mustJSON(document any) string {
	text, err := json.Marshal(document)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func clusterState(serial int, clusters ...clusterResource) string {
	resources := []any{}
	for _, c := range clusters {
		resources = append(resources, map[string]any{
			"mode": "managed", "type": c.kind, "name": "main", "instances": []any{map[string]any{"attributes": c.attributes}},
		})
	}
	return mustJSON(map[string]any{"version": 4, "serial": serial, "lineage": "clusters", "outputs": map[string]any{}, "resources": resources})
}

// terraformerState is the flat version 3 form of a GKE cluster.
func terraformerState(c clusterResource) string {
	flat := map[string]any{"master_auth.#": "1", "id": c.attributes["id"], "name": c.attributes["name"], "endpoint": c.attributes["endpoint"]}
	for name, value := range c.attributes["master_auth"].([]any)[0].(map[string]any) {
		flat["master_auth.0."+name] = value
	}
	return mustJSON(map[string]any{"version": 3, "terraform_version": "0.12.31", "serial": 1, "lineage": "clusters", "modules": []any{map[string]any{
		"path": []string{"root"}, "outputs": map[string]any{},
		"resources": map[string]any{c.address(): map[string]any{
			"type": c.kind, "provider": "provider.google", "primary": map[string]any{"id": flat["id"], "attributes": flat},
		}},
	}}})
}

// clusterPlan is `terraform show -json` of a plan that updates the cluster in
// place, or replaces it.
func clusterPlan(c clusterResource, actions ...string) string {
	after := c.attributes
	unknown := map[string]any{}
	if strings.Join(actions, " ") != "update" {
		after = map[string]any{"name": c.attributes["name"]}
		unknown = map[string]any{"id": true, "endpoint": true, "master_auth": true}
	}
	values := func(attributes map[string]any) map[string]any {
		return map[string]any{"root_module": map[string]any{"resources": []any{map[string]any{
			"address": c.address(), "mode": "managed", "type": c.kind, "name": "main", "values": attributes,
		}}}}
	}
	return mustJSON(map[string]any{
		"format_version": "1.2", "terraform_version": "1.11.4", "planned_values": values(after),
		"prior_state": map[string]any{"format_version": "1.0", "values": values(c.attributes)},
		"resource_changes": []any{map[string]any{
			"address": c.address(), "mode": "managed", "type": c.kind, "name": "main",
			"change": map[string]any{"actions": actions, "before": c.attributes, "after": after, "after_unknown": unknown},
		}},
	})
}

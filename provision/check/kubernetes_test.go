package check_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/muster/muster/provision/check"
	"github.com/muster/muster/test/lab"
)

func using(t *testing.T, kubeconfig check.Kubeconfig) check.From {
	from := here(t)
	from.Kubeconfig = func(context.Context) (check.Kubeconfig, error) { return kubeconfig, nil }
	return from
}

func as(t *testing.T, k *lab.Kubernetes, user string) check.From {
	return using(t, check.Kubeconfig{Content: []byte(k.Kubeconfig(user))})
}

const admin = "{token: " + lab.AdminToken + "}"

func TestCluster(t *testing.T) {
	t.Parallel()
	k := lab.NewKubernetes(t)
	for name, test := range map[string]func(*testing.T, *lab.Kubernetes){
		"nodes": testNodes, "workloads": testWorkloads, "custom resources": testCustomResources, "pages": testPages,
		"failed though Current": testFailedThoughCurrent, "pods of workloads": testPodsOfWorkloads,
		"service": testService, "ingress": testIngress, "flux": testFlux,
		"credentials": testCredentials, "plugins": testPlugins, "kubeconfig files": testKubeconfigFiles,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

func testNodes(t *testing.T, k *lab.Kubernetes) {
	from := as(t, k, admin)
	passes(t, from, check.Kubernetes{})
	fails(t, from, check.Kubernetes{MinNodes: 1}, "nodes: 0/0 ready, at least 1 needed")
	k.Node(t, "n1", "True")
	k.Node(t, "n2", "False")
	k.Node(t, "n3", "")
	passes(t, from, check.Kubernetes{MinNodes: 1})
	fails(t, from, check.Kubernetes{MinNodes: 2}, "nodes: 1/3 ready", "node/n2: NotReady: kubelet says False", "node/n3: NotReady")
}

func testWorkloads(t *testing.T, k *lab.Kubernetes) {
	const path = "/apis/apps/v1/namespaces/default/deployments/web"
	from, web := as(t, k, admin), check.Kubernetes{Objects: []string{"deployment/web"}}
	fails(t, from, web, "deployment/web in default: not found")
	fails(t, from, check.Kubernetes{Objects: []string{"deploy"}}, "no deployments found in default")
	fails(t, from, check.Kubernetes{Objects: []string{"deploymint/web"}}, `the server doesn't have a resource type "deploymint"`)

	k.Deployment(t, "default", "web", "app: shop")
	fails(t, from, web, "deployment/web in default: 0/2 ready")
	k.RollOut(t, "default", "web", 1)
	selections := []check.Kubernetes{
		web, {Selector: "app=shop"}, {Objects: []string{"deployments.apps"}, Selector: "app in (shop)"},
		{Objects: []string{"Deployment/web"}, Namespace: "*"},
	}
	for _, probe := range selections {
		fails(t, from, probe, "deployment/web in default: 1/2 ready", "Deployment does not have minimum availability.")
	}
	k.RollOut(t, "default", "web", 2)
	for _, probe := range selections {
		passes(t, from, probe)
	}
	fails(t, from, check.Kubernetes{Selector: "app=other"}, "no deployments, statefulsets or daemonsets found in default with the labels app=other")
	fails(t, from, check.Kubernetes{Objects: web.Objects, Namespace: "elsewhere"}, "deployment/web in elsewhere: not found")

	k.Patch(t, path, `{"spec": {"minReadySeconds": 5}}`)
	fails(t, from, web, "2/2 ready, stale status: generation 2 has not been observed yet")
	k.Patch(t, path+"/status", `{"status": {"observedGeneration": 2, "conditions": [
		{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "ReplicaSet \"web-5\" has timed out progressing."}]}}`)
	fails(t, from, web, `2/2 ready, failed: ProgressDeadlineExceeded: ReplicaSet "web-5" has timed out progressing.`)

	k.Create(t, "/api/v1/namespaces/default/pods", "metadata: {name: p}\nspec: {containers: [{name: c, image: example.test/c}]}")
	k.Patch(t, "/api/v1/namespaces/default/pods/p/status", `{"status": {"containerStatuses": [{"name": "c", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}`)
	fails(t, from, check.Kubernetes{Objects: []string{"po"}}, "pod/p in default: 0/1 ready: ImagePullBackOff")
}

func testCustomResources(t *testing.T, k *lab.Kubernetes) {
	const widgets = "/apis/example.test/v1alpha1/namespaces/default/widgets"
	k.Define(t, "example.test/v1alpha1", "Widget", "widgets")
	k.Create(t, widgets, "{apiVersion: example.test/v1alpha1, kind: Widget, metadata: {name: w}}")
	from, probe := as(t, k, admin), check.Kubernetes{Objects: []string{"widget/w"}}
	k.Patch(t, widgets+"/w/status", `{"status": {"conditions": [{"type": "Stalled", "status": "True", "message": "no\nsprocket\u001b"}]}}`)
	fails(t, from, probe, "widget/w in default: stalled: no sprocket")
	k.Patch(t, widgets+"/w/status", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	passes(t, from, probe)
}

func testPages(t *testing.T, k *lab.Kubernetes) {
	k.Namespace(t, "pages")
	for i := range 260 {
		k.Create(t, "/api/v1/namespaces/pages/pods", fmt.Sprintf("metadata: {name: p%d}\nspec: {containers: [{name: c, image: c}]}", i))
	}
	fails(t, as(t, k, admin), check.Kubernetes{Namespace: "pages", Objects: []string{"pods"}}, "; and 255 more")
}

const assigned = `{"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}}`

func testService(t *testing.T, k *lab.Kubernetes) {
	const services = "/api/v1/namespaces/default/services"
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	from, probe := as(t, k, admin), check.Kubernetes{Service: "web", HTTP: check.HTTP{Path: "/up", BodyContains: " /up "}}
	fails(t, from, probe, "service/web in default: not found")
	k.Create(t, services, fmt.Sprintf("metadata: {name: web}\nspec: {type: LoadBalancer, ports: [{name: dns, protocol: UDP, port: 53}, {name: http, port: %d}]}", portOf(server.Listener)))
	fails(t, from, probe, "service/web in default: its external address is <pending>")
	k.Patch(t, services+"/web/status", assigned)
	passes(t, from, probe)
	server.Close()
	fails(t, from, probe, "service/web in default: GET "+server.URL+"/up: connection refused")
}

func testIngress(t *testing.T, k *lab.Kubernetes) {
	const ingresses = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
	server := newTLSServer(t, k.Authority.ForServer(t, "shop.example.test"))
	port := portOf(server.Listener)
	from := as(t, k, admin)
	probe := check.Kubernetes{Ingress: "shop", HTTP: check.HTTP{Port: port, CA: k.Authority.PEM, BodyContains: fmt.Sprintf("shop.example.test:%d /cart ", port)}}
	k.Create(t, ingresses, `
metadata: {name: shop}
spec:
  tls: [{hosts: [shop.example.test]}]
  rules:
  - host: shop.example.test
    http: {paths: [{path: /cart, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}`)
	fails(t, from, probe, "ingress/shop in default: its external address is <pending>")
	k.Patch(t, ingresses+"/shop/status", assigned)
	passes(t, from, probe)
	probe.HTTP.Codes = []int{204}
	fails(t, from, probe, "at 127.0.0.1: GET https://shop.example.test", "got 200 OK, expected 204")
}

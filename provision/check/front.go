package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/inventory"
)

// probeFront sends the request to the address of a Service or an Ingress.
func probeFront(ctx context.Context, from From, front *object, request HTTP) error {
	address, err := frontAddress(front)
	if err != nil {
		return err
	}
	request.URL = ""
	request.Host = address
	request.dialled = address
	if front.GetKind() == "Ingress" {
		request = forIngress(front, request)
	} else {
		request, err = forService(front, request)
		if err != nil {
			return err
		}
	}
	err = request.Probe(ctx, from)
	if err != nil && request.Host != address {
		return fmt.Errorf("at %s: %w", address, err)
	}
	return err
}

// frontAddress is the load balancer's. A Service of another type has its
// external address, or its cluster address, which only nodes can reach.
func frontAddress(front *object) (string, error) {
	var addresses []string
	for _, ingress := range items(front.Object, "status", "loadBalancer", "ingress") {
		addresses = append(addresses, text(ingress, "ip"), text(ingress, "hostname"))
	}
	external, _, _ := unstructured.NestedStringSlice(front.Object, "spec", "externalIPs")
	addresses = append(addresses, external...)
	if front.GetKind() == "Service" && text(front.Object, "spec", "type") != "LoadBalancer" {
		addresses = append(addresses, text(front.Object, "spec", "externalName"), text(front.Object, "spec", "clusterIP"))
	}
	switch address := cmp.Or(addresses...); {
	case address == "":
		return "", errors.New("its external address is <pending>")
	case address == "None":
		return "", errors.New("it is headless, so it has no address to ask")
	case !inventory.ValidAddress(address):
		return "", fmt.Errorf("its address %q is neither an IP address nor a host name", address)
	default:
		return address, nil
	}
}

// forService chooses the port that is meant for the protocol, else the first.
func forService(service *object, request HTTP) (HTTP, error) {
	protocolOf := func(port map[string]any) string {
		for _, name := range []string{text(port, "appProtocol"), text(port, "name")} {
			if name == "http" || name == "https" {
				return name
			}
		}
		return map[int64]string{80: "http", 443: "https"}[number(port, "port")]
	}
	ports := slices.DeleteFunc(items(service.Object, "spec", "ports"), func(port map[string]any) bool {
		return text(port, "protocol") != "TCP" || request.Port != 0 && number(port, "port") != int64(request.Port)
	})
	if len(ports) == 0 && request.Port == 0 {
		return request, errors.New("it has no TCP port; set port")
	}
	if len(ports) == 0 {
		return request, nil
	}
	wanted := cmp.Or(strings.ToLower(request.Protocol), "http")
	port := ports[max(0, slices.IndexFunc(ports, func(port map[string]any) bool { return protocolOf(port) == wanted }))]
	request.Port = int(number(port, "port"))
	request.Protocol = cmp.Or(request.Protocol, protocolOf(port))
	return request, nil
}

// forIngress asks for the first rule's host and path, over TLS if there is any,
// so that the check works before DNS points at the address.
func forIngress(ingress *object, request HTTP) HTTP {
	if rules := items(ingress.Object, "spec", "rules"); len(rules) > 0 {
		if host := text(rules[0], "host"); inventory.ValidAddress(host) {
			request.Host = host
		}
		if paths := items(rules[0], "http", "paths"); len(paths) > 0 && text(paths[0], "pathType") != "ImplementationSpecific" {
			request.Path = cmp.Or(request.Path, text(paths[0], "path"))
		}
	}
	if len(items(ingress.Object, "spec", "tls")) > 0 {
		request.Protocol = cmp.Or(request.Protocol, "https")
	}
	return request
}

package desired_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/desired"
)

// This gives what `muster render` prints for a configuration, routes included.
func Example() {
	pipelines, err := config.Load("testdata/example/muster.hcl")
	if err != nil {
		log.Fatal(err)
	}
	reader, err := desired.Open(pipelines[0], desired.Options{})
	if err != nil {
		log.Fatal(err)
	}
	current, err := reader.Read(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	document, err := current.Render(desired.RenderOptions{Format: "ini"})
	if err != nil {
		log.Fatal(err)
	}
	for _, warning := range document.Warnings {
		log.Print(warning)
	}
	text, err := document.Encode()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// [all]
	// web-0 ansible_host=192.0.2.10
	//
	// [all:vars]
	// ansible_user=ubuntu
	//
	// [bastions]
	//
	// [masters]
	//
	// [etcd]
	//
	// [infra]
	//
	// [nodes]
	//
	// [web]
	// web-0
}

// Genstate prints a realistic AWS state with the given number of hosts.
//
//	go run ./test/genstate/cmd/genstate [--show-json] [--ansible-hosts] [--tofu] HOSTS
package main

import (
	"flag"
	"fmt"
	"os"
	"strconv"

	"github.com/muster/muster/test/genstate"
)

func main() {
	var options genstate.Options
	flag.BoolVar(&options.ShowJSON, "show-json", false, "print the state as terraform show -json does")
	flag.BoolVar(&options.AnsibleHosts, "ansible-hosts", false, "add ansible_host and ansible_group resources")
	flag.BoolVar(&options.Tofu, "tofu", false, "use OpenTofu's provider addresses")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: genstate [flags] HOSTS")
		flag.PrintDefaults()
	}
	flag.Parse()
	var err error
	options.Hosts, err = strconv.Atoi(flag.Arg(0))
	if err != nil || flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := genstate.Write(os.Stdout, options); err != nil {
		fmt.Fprintln(os.Stderr, "genstate:", err)
		os.Exit(1)
	}
}

// Command demo shows the whole hand-off in a lab of real sshd processes on
// loopback: OpenTofu makes machines, muster configures and checks them from the
// bastion, and then takes up a new node unprompted.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The lab is gone.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	heading("Done. The lab is gone; docs/getting-started.md does the same on your own machines.")
}

func run(ctx context.Context) error {
	heading("Starting a bastion and three nodes: real sshd processes on loopback")
	d, err := newDemo(ctx)
	if err != nil {
		return err
	}
	defer d.lab.Close()

	heading("The infrastructure has the bastion and two of the nodes")
	if err := d.provision(2); err != nil {
		return err
	}
	if err := d.muster(ctx, "hosts"); err != nil {
		return err
	}

	heading("muster pushes the inventory, runs the playbook on the bastion and checks HTTP")
	if err := d.muster(ctx, "apply"); err != nil {
		return err
	}
	heading("The inventory on the bastion")
	fmt.Print(d.lab.Bastion.Read("muster/muster/default/inventory.ini"))

	heading("As a service, muster follows the state")
	stop, err := d.serve(ctx)
	if err != nil {
		return err
	}
	defer stop()

	heading("The infrastructure gains a node, and nobody tells muster")
	if err := d.provision(3); err != nil {
		return err
	}
	if err := d.awaitApplied(ctx, 4); err != nil {
		return err
	}
	heading("muster has configured and checked the new node")
	if err := d.muster(ctx, "logs"); err != nil {
		return err
	}
	return d.muster(ctx, "status")
}

func heading(text string) { fmt.Printf("\n==> %s\n", text) }

package main

import "github.com/spf13/cobra"

// addScriptProtocol gives the root command --list and --host. It wraps
// root.RunE, which handles whatever is not Ansible's script protocol.
func addScriptProtocol(a *app, root *cobra.Command) {}

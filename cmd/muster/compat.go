package main

import "github.com/spf13/cobra"

// addCompatibility gives the root command terraform-inventory's flags.
func addCompatibility(a *app, root *cobra.Command) {}

package main

import "github.com/spf13/cobra"

func newHostsCommand(a *app) *cobra.Command { return &cobra.Command{Use: "hosts"} }

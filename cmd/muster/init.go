package main

import "github.com/spf13/cobra"

func newInitCommand(a *app) *cobra.Command { return &cobra.Command{Use: "init"} }

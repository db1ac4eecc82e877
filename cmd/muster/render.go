package main

import "github.com/spf13/cobra"

func newRenderCommand(a *app) *cobra.Command { return &cobra.Command{Use: "render"} }

package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newValidateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:  "validate",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			pipelines, err := a.pipelines()
			if err == nil {
				fmt.Fprintf(a.stdout, "%s: valid\n", pipelineNames(pipelines))
			}
			return err
		},
	}
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/prose"
)

func newValidateCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate [FILE|FOLDER]",
		Short: "Check the configuration",
		Long: `Checks the configuration's syntax, names, values and cross references, without
reading any state. Each mistake is shown with its file and line, and gives exit
code 2. A local file that a step names and that is missing gives a warning.`,
		Example: `  muster validate
  muster validate -c /etc/muster && systemctl reload muster`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				a.configPath = args[0]
			}
			return runValidate(a, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print {valid, pipelines, warnings, error}")
	return cmd
}

func runValidate(a *app, asJSON bool) error {
	answer := struct {
		Valid     bool     `json:"valid"`
		Pipelines []string `json:"pipelines"`
		Warnings  []string `json:"warnings"`
		Error     string   `json:"error,omitempty"`
	}{Pipelines: []string{}, Warnings: []string{}}

	pipelines, err := a.pipelines()
	if err == nil && pipelines[0].Path == "" {
		pipelines = nil
		err = errNoConfig()
	}
	for _, p := range pipelines {
		answer.Pipelines = append(answer.Pipelines, p.Name)
		for _, warning := range p.Warnings() {
			answer.Warnings = append(answer.Warnings, warning)
			a.warn(warning)
		}
		checks := 0
		for _, stage := range p.Stages {
			if stage.IsCheck {
				checks++
			}
		}
		a.tell("%s is valid: %s, %s.", p.Path, prose.Count(len(p.Stages)-checks, "step"), prose.Count(checks, "check"))
	}
	answer.Valid = err == nil
	if err != nil {
		answer.Error = err.Error()
	}
	if asJSON {
		if err := a.printJSON(answer); err != nil {
			return err
		}
	}
	return err
}

func errNoConfig() error {
	return usagef("there is no %s here; name a configuration with -c or MUSTER_CONFIG, or write one with 'muster init'", defaultConfig)
}

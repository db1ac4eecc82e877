package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/cmd/muster/internal/loan"
	"github.com/muster/muster/internal/filekind"
)

// Where the package puts the service.
const (
	packagedUser     = "muster"
	packagedConfig   = "/etc/muster"
	packagedStateDir = "/var/lib/muster"
)

// readOnly marks a command that works as the service does, if it is about the service's
// configuration and journals, and that writes nothing there.
func readOnly(a *app, cmd *cobra.Command) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		return a.borrow(cmd.Context(), borrower{input: inputOf(cmd, args), onlyReads: true})
	}
	return cmd
}

// writing is readOnly for a command that writes to the state directory.
func writing(a *app, cmd *cobra.Command) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		nameActor(cmd)
		if err := a.borrow(cmd.Context(), borrower{input: inputOf(cmd, args)}); err != nil {
			return err
		}
		return a.refuseRoot(cmd)
	}
	return cmd
}

// borrower is what borrow needs to know of a command.
type borrower struct {
	input     input
	onlyReads bool
	// inHaste is for completion, which has systemd start nothing.
	inHaste bool
}

// borrow looks for the service that a command is about, and takes on its user and
// environment. A command that is about no service is left as it is.
func (a *app) borrow(ctx context.Context, b borrower) error {
	if b.input.inArguments {
		return nil
	}
	stateDir := a.ownStateDir()
	nothingNamed := a.ownConfig() == "" && a.namedStateDir() == ""
	if nothingNamed {
		if filekind.Exists(stateDir) || stateIsAtHand() {
			return nil
		}
		stateDir = absolute(cmp.Or(os.Getenv("MUSTER_SERVICE_DIR"), packagedStateDir))
	}
	a.warnOfSecondJournal()

	loans, err := loan.Find(stateDir)
	if err != nil {
		a.warn(err.Error())
	}
	if len(loans) == 0 && stateDir == packagedStateDir && !b.inHaste {
		loans, err = a.loansOfStoppedUnit(ctx)
		if err != nil && nothingNamed {
			return fmt.Errorf("cannot take on the environment of muster.service: %w\nTo do without it, add: -c %s --state-dir %s",
				err, packagedConfig, packagedStateDir)
		}
		if err != nil {
			a.warn("cannot take on the environment of muster.service: " + err.Error())
		}
	}
	lent := a.choose(loans)
	if lent == nil || a.ownConfig() == "" && lent.Config != "" && a.bringsState(b.input) {
		return nil
	}
	// Root's own state may be one that the service's user cannot read.
	if b.onlyReads && lent.Account.UID != os.Geteuid() && os.Getenv("MUSTER_SOURCE") != "" {
		return nil
	}
	return a.takeOn(lent, b.input)
}

func (a *app) loansOfStoppedUnit(ctx context.Context) ([]*loan.Loan, error) {
	if _, unknown := user.Lookup(packagedUser); unknown != nil || os.Geteuid() != 0 {
		return nil, nil //nolint:nilerr // Without the user, there is no such service.
	}
	lent, release, err := loan.FromUnit(ctx)
	if errors.Is(err, loan.ErrNoUnit) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	a.releaseLoan = release
	return []*loan.Loan{lent}, nil
}

// choose finds the one service whose configuration and state directory are the command's, or nil.
func (a *app) choose(loans []*loan.Loan) *loan.Loan {
	own := a.ownConfig()
	loans = slices.DeleteFunc(loans, func(l *loan.Loan) bool {
		return own != "" && !overlap(own, l.Config) || a.namedStateDir() != "" && !sameFile(a.namedStateDir(), l.StateDir)
	})
	// Of several in one folder, the command is about the one that serves its pipeline.
	pipeline := a.pipelineName
	if info, err := os.Stat(own); err == nil && !info.IsDir() {
		pipeline = config.NameOf(own)
	}
	serving := slices.DeleteFunc(slices.Clone(loans), func(l *loan.Loan) bool {
		otherWorkspace := l.Workspace != "" && a.workspace != "" && l.Workspace != a.workspace
		return otherWorkspace || pipeline != "" && !l.Serves(pipeline)
	})
	if len(serving) > 0 {
		loans = serving
	}
	switch len(loans) {
	case 0:
		return nil
	case 1:
		return loans[0]
	}
	a.warn(fmt.Sprintf("%d services work in %s, so the environment of none is used; choose one with --pipeline or --workspace",
		len(loans), loans[0].StateDir))
	return nil
}

// overlap reports whether two configurations are the same, or a folder and a file in it.
func overlap(one, other string) bool {
	return other != "" && (sameFile(one, other) || sameFile(filepath.Dir(one), other) || sameFile(one, filepath.Dir(other)))
}

// takeOn makes this process work as the service does.
func (a *app) takeOn(lent *loan.Loan, in input) error {
	takesConfig := a.ownConfig() == "" && lent.Config != ""
	changesUser := lent.Account.UID != os.Geteuid()
	a.keepsToJournals = takesConfig && a.namedStateDir() != "" && hasOtherJournals(lent)
	env := lent.Environment(os.Environ(), takesConfig || changesUser)
	env["MUSTER_STATE_DIR"] = lent.StateDir
	if takesConfig {
		env["MUSTER_CONFIG"] = lent.Config
		a.pipelineName = cmp.Or(a.pipelineName, lent.Pipeline)
		a.workspace = cmp.Or(a.workspace, lent.Workspace)
	} else if os.Getenv("TF_WORKSPACE") == "" {
		// The caller's configuration would otherwise come to mean another workspace.
		delete(env, "TF_WORKSPACE")
	}
	if changesUser {
		if err := a.become(lent, in, env); err != nil {
			return fmt.Errorf("become the service's user: %w", err)
		}
	}
	os.Clearenv()
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("take on the service's %s: %w", name, err)
		}
	}
	if source := a.sourceOf(lent, in, takesConfig); source != "" {
		return os.Setenv("MUSTER_SOURCE", source)
	}
	return nil
}

// become also does what root has to do first, and mends what only root could use.
func (a *app) become(lent *loan.Loan, in input, env map[string]string) error {
	for _, path := range in.plans {
		// If this fails, so does the command's own try, which reports it.
		if file, err := os.Open(path); err == nil {
			a.openedPlans = append(a.openedPlans, file)
		}
	}
	// The current directory may be left below.
	if own := a.ownConfig(); own != "" {
		a.configPath = absolute(own)
	}
	if source := env["MUSTER_SOURCE"]; filekind.Exists(source) {
		env["MUSTER_SOURCE"] = absolute(source)
	}
	a.stateDirFlag = lent.StateDir
	here := absolute(".")
	if err := lent.Account.Become(); err != nil {
		return err
	}
	syscall.Umask(lent.Umask)
	// Ansible and git fail in a folder that they cannot read, such as /root.
	if unix.Access(here, unix.R_OK|unix.X_OK) != nil {
		env["PWD"] = lent.Dir
		return os.Chdir(lent.Dir)
	}
	return nil
}

// sourceOf is the state that the service reads in place of its source blocks or for
// want of any. It is empty where the caller, or its own configuration, names one.
func (a *app) sourceOf(lent *loan.Loan, in input, takesConfig bool) string {
	if os.Getenv("MUSTER_SOURCE") != "" {
		return ""
	}
	pipelines, err := a.pipelines()
	sourceless := err == nil && len(pipelines) == 1 && len(pipelines[0].Sources) == 0
	switch {
	case sourceless && !a.bringsState(in):
		return cmp.Or(lent.Source, lent.Dir)
	case takesConfig:
		return lent.Source
	}
	return ""
}

// hasOtherJournals reports whether the state directory holds pipelines that the service does not serve.
func hasOtherJournals(lent *loan.Loan) bool {
	return len(lent.Files) > 0 && slices.ContainsFunc(agent.Journals(lent.StateDir), func(journal agent.JournalName) bool {
		return !lent.Serves(journal.Pipeline)
	})
}

// warnOfSecondJournal is for `sudo muster adopt -c /etc/muster`, of which the service would learn nothing.
func (a *app) warnOfSecondJournal() {
	own := a.ownConfig()
	if a.namedStateDir() != "" || own == "" || !overlap(own, packagedConfig) || filekind.Exists(a.ownStateDir()) {
		return
	}
	if _, err := user.Lookup(packagedUser); err == nil {
		a.warn(fmt.Sprintf("this uses the journal in %s, and not the service's; for that, add --state-dir %s", a.ownStateDir(), packagedStateDir))
	}
}

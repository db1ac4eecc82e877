package hosts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/workgroup"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/provision"
)

// The names in the pipeline's folder.
const (
	inventoryFile = "inventory.ini"
	// playbookInventoryFile is inventoryFile without routes and logins, which
	// muster's playbooks get in ways that a play's own settings can still overrule.
	// It stands beside the other so that inventory_dir is the same.
	playbookInventoryFile = ".inventory-run.ini"
	// asideInventoryFile takes inventoryFile's place for a run that applies nothing.
	asideInventoryFile = ".inventory-run-aside.ini"
	runInventories     = ".inventory-run*.ini"
	runDir             = ".run"
	uploadsDir         = ".uploads"
	galaxyDir          = ".galaxy"
	// varsMarker is there for as long as files from a vars_dir may be.
	varsMarker = ".vars-dir"
)

// Stage readies the controller for the steps of a run on inv. It sends only what
// has changed in the run, and may be called while a step of it is at work.
func (s *Session) Stage(ctx context.Context, runID string, inv *inventory.Inventory) error {
	run := s.run.Load()
	if run.id != runID {
		run = &runState{id: runID}
		s.run.Store(run)
	}
	ctx = withinDeadline(ctx)
	if err := s.makeCopy(ctx, run); err != nil {
		return err
	}
	if s.staging == BesideApplied {
		if err := s.guardSecrets(ctx); err != nil {
			return err
		}
	}
	if err := s.publish(ctx, run, inv); err != nil {
		return err
	}
	if s.copiesCredentials() {
		_, err := s.copyLogin(ctx, "key", s.access.SSH.Login)
		return err
	}
	return nil
}

// Publish replaces inventory.ini and the copy of vars_dir, outside any run.
func (s *Session) Publish(ctx context.Context, inv *inventory.Inventory) error {
	return s.publish(ctx, &runState{}, inv)
}

// InventoryPath is where Publish writes, on the machine where Ansible runs.
func (s *Session) InventoryPath() string {
	if s.staging == BesideApplied {
		return s.staged(asideInventoryFile)
	}
	return s.staged(inventoryFile)
}

// staged is the path of a file beside the inventory.
func (s *Session) staged(name string) string { return path.Join(s.stagedDir(s.control), name) }

func (s *Session) publish(ctx context.Context, run *runState, inv *inventory.Inventory) error {
	s.Use(inv)
	pushes := workgroup.New()
	pushes.Go(func() error { return s.putInventory(ctx, run, inv) })
	varsErr := run.once("vars_dir", "", func() error { return s.syncVars(ctx) })
	if err := pushes.Wait(); err != nil {
		return err
	}
	if varsErr != nil {
		return fmt.Errorf("copy vars_dir to %s: %w", s.control.name, varsErr)
	}
	return nil
}

// putInventory takes the inventory that is in use.
func (s *Session) putInventory(ctx context.Context, run *runState, inv *inventory.Inventory) error {
	table, err := s.routedInventory.Load().routes()
	if err != nil {
		return err
	}
	published := inv.Clone()
	table.Write(published, route.Export{Routes: true, Logins: true, OnGate: s.onBastion()})
	var text bytes.Buffer
	if err := format.INI(&text, published); err != nil {
		return err
	}
	return run.once(inventoryFile, digest(text.String()), func() error {
		if err := s.control.Put(ctx, s.InventoryPath(), &text, 0o600); err != nil {
			return fmt.Errorf("write the inventory on %s: %w", s.control.name, err)
		}
		return nil
	})
}

// syncVars puts group_vars and host_vars beside the inventory, and takes back
// what it sent once they, or vars_dir itself, are gone.
func (s *Session) syncVars(ctx context.Context) error {
	source := s.pipeline.Rules.VarsDir
	marker := s.staged(varsMarker)
	if source == "" {
		if s.control.lacks(ctx, marker) {
			return nil
		}
	} else if _, err := os.Stat(source); err != nil {
		return err
	} else if err := s.control.Put(ctx, marker, strings.NewReader(""), 0o600); err != nil {
		return err
	}
	for _, name := range []string{"group_vars", "host_vars"} {
		if err := s.syncVarsFolder(ctx, source, name); err != nil {
			return err
		}
	}
	if source == "" {
		return remove(ctx, s.control, marker)
	}
	return nil
}

func (s *Session) syncVarsFolder(ctx context.Context, source, name string) error {
	folder := filepath.Join(source, name)
	_, err := os.Stat(folder)
	if source == "" || errors.Is(err, fs.ErrNotExist) {
		folder, err = os.MkdirTemp("", "muster-empty-")
		if err == nil {
			defer os.Remove(folder)
		}
	}
	if err != nil {
		return err
	}
	return provision.SyncWith(ctx, s.control, folder, s.staged(name), provision.SyncOptions{Skip: []string{s.stateDir}})
}

// secretWriter writes a 0600 file and returns its absolute path.
type secretWriter func(ctx context.Context, at *location, name string, content []byte) (string, error)

// putSecret is the secretWriter whose files last for the run.
func (s *Session) putSecret(ctx context.Context, at *location, name string, content []byte) (string, error) {
	file, err := at.absolute(ctx, path.Join(at.dir, runDir, name))
	if err != nil {
		return "", err
	}
	if at == s.control {
		if err := s.guardSecrets(ctx); err != nil {
			return "", err
		}
	}
	return file, s.run.Load().once(at.name+file, digest(string(content)), func() error {
		if err := at.Put(ctx, file, bytes.NewReader(content), 0o600); err != nil {
			return fmt.Errorf("write the run's %s file on %s: %w", name, at.name, err)
		}
		return nil
	})
}

func remove(ctx context.Context, ex provision.Executor, name string) error {
	_, err := ex.Output(ctx, "rm -rf -- "+provision.Quote(name))
	return err
}

// digest is short enough for a file name.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

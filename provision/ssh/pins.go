package ssh

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh/knownhosts"
)

const pinsVersion = 1

// pin is the key of one incarnation of a machine.
type pin struct {
	Identity    string `json:"identity"`
	Incarnation string `json:"incarnation,omitempty"`
	Endpoint    string `json:"endpoint"`
	// Network is what the route leads into; see Route.network.
	Network string `json:"network,omitempty"`
	// Alias is the HostKeyAlias.
	Alias string `json:"alias,omitempty"`
	Key   string `json:"key"`
	// Accepted is the fingerprint of a key that may take this one's place.
	Accepted string `json:"accepted,omitempty"`
}

type pinsFile struct {
	Version int   `json:"version"`
	Pins    []pin `json:"pins"`
}

// Pins are the host keys seen so far. They are safe for concurrent use, also
// by several processes that share the file.
type Pins struct {
	path string

	mu  sync.Mutex
	set pinSet
	// loaded is the file as it was last read or written.
	loaded fs.FileInfo

	// Changes queue up while one write is under way and share the next, which
	// keeps the first contact with thousands of hosts from being quadratic.
	queueMu sync.Mutex
	queue   []*pinChange
}

type pinChange struct {
	apply func(*pinSet)
	err   error
}

// OpenPins reads the file, which need not exist. With an empty path the pins
// are kept in memory.
func OpenPins(path string) (*Pins, error) {
	p := &Pins{path: path}
	if err := p.refresh(); err != nil {
		return nil, err
	}
	return p, nil
}

// Export is the pins in the form of their file.
func (p *Pins) Export() (data []byte) {
	_ = p.view(func(set *pinSet) { data = set.encode() })
	return data
}

// Import adds exported pins. Those already here win.
func (p *Pins) Import(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	imported, err := decodePins(data)
	if err != nil {
		return fmt.Errorf("importing host keys: %w", err)
	}
	return p.change(func(set *pinSet) {
		own := set.list()
		*set = newPinSet(imported)
		for _, kept := range own {
			set.put(kept)
		}
	})
}

// KnownHosts is a known_hosts file with the latest key of each address and each
// HostKeyAlias, be it pinned on first use or vouched for by a known_hosts file.
// A machine with an alias is under its address too, unless one without has that.
func (p *Pins) KnownHosts() []byte {
	latest := map[string]string{}
	_ = p.view(func(set *pinSet) {
		for _, known := range set.pins {
			latest[knownhosts.Normalize(known.Endpoint)] = known.Key
		}
		for _, known := range set.pins {
			latest[known.name()] = known.Key
		}
	})
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		// An address from a state must not become a pattern or a second line.
		if strings.Trim(name, plainCharacters+"[]%") == "" {
			fmt.Fprintf(&text, "%s %s\n", name, latest[name])
		}
	}
	return []byte(text.String())
}

// Has tells whether KnownHosts has this machine's key, under its HostKeyAlias if
// it has one. The target must be one that Executor.Resolved returned.
//
// Deprecated: This is for muster's own use. Key tells whether a machine is pinned.
func (p *Pins) Has(target Target) (found bool) {
	_ = p.view(func(set *pinSet) {
		machine := login{Target: target}.pin("")
		known, _ := set.find(machine)
		found = known.Endpoint == machine.Endpoint && known.Alias == machine.Alias && set.isLatest(known)
	})
	return found
}

// Key is the key that is pinned for the target's Identity and Incarnation, as
// it follows the name in a known_hosts line. It is empty if there is none.
func (p *Pins) Key(target Target) (key string) {
	_ = p.view(func(set *pinSet) {
		known, _ := set.find(login{Target: target}.pin(""))
		key = known.Key
	})
	return key
}

// Accept lets the machine show the key with that fingerprint in place of its pin.
func (p *Pins) Accept(identity, fingerprint string) error {
	return p.change(func(set *pinSet) {
		for _, i := range set.byIdentity[identity] {
			set.pins[i].Accepted = fingerprint
		}
	})
}

func (l login) pin(key string) pin {
	return pin{Identity: l.Identity, Incarnation: l.Incarnation, Endpoint: l.endpoint(), Network: l.network, Alias: l.HostKeyAlias, Key: key}
}

// name is the one under which ssh looks for the key.
func (p pin) name() string { return cmp.Or(p.Alias, knownhosts.Normalize(p.Endpoint)) }

// view calls look even if the file cannot be read, with what was read before.
func (p *Pins) view(look func(*pinSet)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.refresh()
	look(&p.set)
	return err
}

// change returns when the change is on disk.
func (p *Pins) change(apply func(*pinSet)) error {
	mine := &pinChange{apply: apply}
	p.queueMu.Lock()
	p.queue = append(p.queue, mine)
	p.queueMu.Unlock()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.queueMu.Lock()
	batch := p.queue
	p.queue = nil
	p.queueMu.Unlock()
	if len(batch) > 0 {
		if err := p.commit(batch); err != nil {
			for _, change := range batch {
				change.err = fmt.Errorf("saving host keys: %w", err)
			}
		}
	}
	return mine.err
}

func (p *Pins) commit(batch []*pinChange) error {
	if p.path != "" {
		if err := os.MkdirAll(filepath.Dir(p.path), 0o700); err != nil {
			return err
		}
		lock := flock.New(p.path+".lock", flock.SetFlag(os.O_CREATE|os.O_RDWR))
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		if err := p.refresh(); err != nil {
			return err
		}
	}
	before := slices.Clone(p.set.pins)
	for _, change := range batch {
		change.apply(&p.set)
	}
	p.set.compact()
	if p.path == "" || slices.Equal(before, p.set.pins) {
		return nil
	}
	if err := renameio.WriteFile(p.path, p.set.encode(), 0o600, renameio.WithTempDir(filepath.Dir(p.path))); err != nil {
		p.set = newPinSet(before)
		return err
	}
	p.loaded, _ = os.Stat(p.path)
	return nil
}

// refresh reads the file if another process has replaced it.
func (p *Pins) refresh() error {
	if p.path == "" {
		return nil
	}
	info, err := os.Stat(p.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && sameContent(info, p.loaded) {
		return nil
	}
	data, err := os.ReadFile(p.path)
	if err != nil {
		return fmt.Errorf("reading host keys: %w", err)
	}
	pins, err := decodePins(data)
	if err != nil {
		return fmt.Errorf("reading the host keys in %s: %w", p.path, err)
	}
	p.set = newPinSet(pins)
	p.loaded = info
	return nil
}

func sameContent(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func decodePins(data []byte) ([]pin, error) {
	var file pinsFile
	err := json.Unmarshal(data, &file)
	if file.Version > pinsVersion {
		return nil, fmt.Errorf("format %d is from a newer muster: upgrade this one", file.Version)
	}
	return file.Pins, err
}

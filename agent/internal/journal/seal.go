package journal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/muster/muster/inventory"
)

const keyFile = "key.json"

// Key makes the hashes that stand for secrets. Without it, a hash in a backup
// or a bug report is no help in guessing a weak password.
type Key struct {
	Header
	Bytes []byte `json:"key"`
}

func (k *Key) validate() error {
	if len(k.Bytes) == 0 {
		return errors.New("it has no key")
	}
	return nil
}

// Key returns the journal's key. Where there is none it makes one, and with
// keep also stores it.
func (j *Journal) Key(keep bool) (*Key, error) {
	key := &Key{}
	if found, err := read(j.path(keyFile), key); found || err != nil {
		return key, err
	}
	key.Bytes = []byte(rand.Text())
	if !keep {
		return key, nil
	}
	// Two commands may get here at once, and a link lets only one of them win.
	draft := j.path("." + keyFile + rand.Text())
	if err := write(draft, key); err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, j.path(keyFile)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, writeError(j.path(keyFile), err)
	}
	if err := syncDir(j.dir); err != nil {
		return nil, writeError(j.dir, err)
	}
	return j.Key(false)
}

// Hash is the keyed hash of a text.
func (k *Key) Hash(text []byte) string {
	mac := hmac.New(sha256.New, k.Bytes)
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func (k *Key) hashSecret(secret inventory.Secret) string {
	// Variables are JSON values, which always encode.
	text, _ := json.Marshal(inventory.Reveal(secret))
	return k.Hash(text)
}

// Seal returns the inventory with the value of each Secret replaced by its hash.
func (k *Key) Seal(inv *inventory.Inventory) *inventory.Inventory {
	if !inv.HasSecrets() {
		return inv
	}
	sealed := inv.Clone()
	seal := func(vars inventory.Vars) inventory.Vars {
		return mapSecrets(vars, func(secret inventory.Secret) any { return inventory.Secret{Value: k.hashSecret(secret)} })
	}
	for _, host := range sealed.Hosts {
		if secret, ok := host.Vars["ansible_host"].(inventory.Secret); ok && secret.Value == host.Address {
			host.Address = ""
		}
		host.Vars = seal(host.Vars)
	}
	for _, group := range sealed.Groups {
		group.Vars = seal(group.Vars)
	}
	return sealed
}

// Unseal puts the secrets of the current inventory back into a sealed one. A
// variable whose secret is no longer anywhere takes its current value, and is
// left out when it has none.
func (k *Key) Unseal(sealed, current *inventory.Inventory) *inventory.Inventory {
	if !sealed.HasSecrets() {
		return sealed
	}
	known := map[any]inventory.Secret{}
	learn := func(secret inventory.Secret) any {
		known[k.hashSecret(secret)] = secret
		return secret
	}
	for _, host := range current.Hosts {
		mapSecrets(host.Vars, learn)
	}
	for _, group := range current.Groups {
		mapSecrets(group.Vars, learn)
	}

	inv := sealed.Clone()
	hosts := current.ByName()
	for _, host := range inv.Hosts {
		var now inventory.Vars
		if same := hosts[host.Name]; same != nil && inventory.SameMachine(host, same) {
			now = same.Vars
		}
		unsealVars(host.Vars, now, known)
		if secret, ok := host.Vars["ansible_host"].(inventory.Secret); ok && host.Address == "" {
			host.Address, _ = secret.Value.(string)
		}
	}
	for _, group := range inv.Groups {
		var now inventory.Vars
		if group.Vars.HasSecrets() && current.Group(group.Name) != nil {
			now = current.Group(group.Name).Vars
		}
		unsealVars(group.Vars, now, known)
	}
	return inv
}

func unsealVars(vars, now inventory.Vars, known map[any]inventory.Secret) {
	for name, value := range vars {
		whole := true
		restored := mapSecrets(inventory.Vars{name: value}, func(sealed inventory.Secret) any {
			secret, ok := known[sealed.Value]
			whole = whole && ok
			return secret
		})
		if current, has := now[name]; whole {
			vars[name] = restored[name]
		} else if has {
			vars[name] = current
		} else {
			delete(vars, name)
		}
	}
}

func mapSecrets(vars inventory.Vars, change func(inventory.Secret) any) inventory.Vars {
	if !vars.HasSecrets() {
		return vars
	}
	changed, _ := inventory.MapLeaves(vars, func(leaf any) any {
		if secret, ok := leaf.(inventory.Secret); ok {
			return change(secret)
		}
		return leaf
	}).(map[string]any)
	return changed
}

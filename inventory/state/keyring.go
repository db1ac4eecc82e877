package state

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"slices"
	"sync"
)

// rememberedKeys bounds a Keyring's memory. OpenTofu picks a new salt for each run.
const rememberedKeys = 16

// Key is one passphrase for OpenTofu's pbkdf2 key provider.
type Key struct {
	// Provider is the NAME of `key_provider "pbkdf2" "NAME"`, or its
	// encrypted_metadata_alias. Keys that name the state's provider are tried
	// first, then all others, so it may be empty.
	Provider   string
	Passphrase string
	// AAD is the `aad` of the aes_gcm method, if it has one.
	AAD []byte
}

// Keyring opens encrypted states. It remembers the keys that it last derived,
// so keep one for as long as a source is watched. It is safe for concurrent use.
type Keyring struct {
	find func() ([]Key, error)

	mutex   sync.Mutex
	derived []derivedKey // oldest first
}

type derivedKey struct {
	passphrase string
	recipe     recipe
	key        []byte
}

// recipe is how the pbkdf2 provider made a key from a passphrase.
type recipe struct {
	salt, hash         string
	iterations, length int
}

// NewKeyring returns a Keyring that calls find each time it meets an encrypted
// state, and never otherwise.
func NewKeyring(find func() ([]Key, error)) *Keyring { return &Keyring{find: find} }

func (k *Keyring) keys() ([]Key, error) {
	if k == nil || k.find == nil {
		return nil, nil
	}
	return k.find()
}

// derive remembers the keys of wrong passphrases too. Otherwise a watcher with a
// wrong one would derive it again at every poll.
func (k *Keyring) derive(passphrase string, r recipe) ([]byte, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, known := range k.derived {
		if known.passphrase == passphrase && known.recipe == r {
			return known.key, nil
		}
	}
	hash := sha512.New
	if r.hash == "sha256" {
		hash = sha256.New
	}
	key, err := pbkdf2.Key(hash, passphrase, []byte(r.salt), r.iterations, r.length)
	if err != nil {
		return nil, err
	}
	if len(k.derived) == rememberedKeys {
		k.derived = slices.Delete(k.derived, 0, 1)
	}
	k.derived = append(k.derived, derivedKey{passphrase, r, key})
	return key, nil
}

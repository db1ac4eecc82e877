package state

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/inventory/state/internal/scan"
)

// The document chooses how much work a key takes, so that is bounded. OpenTofu's
// default is 600,000 iterations, and it writes one provider.
const (
	maxIterations = 20_000_000
	maxProviders  = 8
)

const orStatePull = "or give muster what `tofu state pull` prints"

// envelope is what OpenTofu stores in place of an encrypted state.
type envelope struct {
	version string
	meta    map[string]any // by key provider, base64 of JSON
	data    []byte
}

func (e *envelope) scanData(s *scan.Scanner) {
	var err error
	e.data, err = base64.StdEncoding.AppendDecode(nil, s.Bytes())
	if err != nil {
		s.Fail(errors.New("expected base64 as the encrypted_data"))
	}
}

func (f *stateFile) decrypt() (*Snapshot, error) {
	plain, err := f.envelope.open(f.keys)
	if err != nil {
		return nil, err
	}
	keep := f.selection.keep
	keep.Keys = nil
	snapshot, err := Read(bytes.NewReader(plain), keep)
	if err != nil {
		return nil, fmt.Errorf("once decrypted: %w", err)
	}
	if f.hasSerial && f.serial != snapshot.Serial || f.lineage != "" && f.lineage != snapshot.Lineage {
		return nil, errors.New("the serial or lineage on this encrypted state differs from the one inside it; " +
			"use the document as OpenTofu wrote it")
	}
	return snapshot, nil
}

func (e *envelope) open(keyring *Keyring) ([]byte, error) {
	if e.version != "v0" {
		return nil, fmt.Errorf(`%w: OpenTofu encrypted it in version "%s", and muster reads v0; upgrade muster, %s`,
			ErrEncrypted, shortName(e.version), orStatePull)
	}
	recipes, err := e.recipes()
	if err != nil {
		return nil, err
	}
	keys, err := keyring.keys()
	if err != nil {
		return nil, fmt.Errorf("%w: find the passphrase: %w", ErrEncrypted, err)
	}
	providers := slices.Sorted(maps.Keys(recipes))
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w: OpenTofu encrypted it with %s, and muster has no passphrase; set TF_ENCRYPTION as for tofu, %s",
			ErrEncrypted, shortName(providers[0]), orStatePull)
	}
	for _, named := range []bool{true, false} {
		for _, provider := range providers {
			for _, key := range keys {
				if named != (key.Provider == provider || "key_provider.pbkdf2."+key.Provider == provider) {
					continue
				}
				secret, err := keyring.derive(key.Passphrase, recipes[provider])
				if err != nil {
					return nil, fmt.Errorf("%w: derive the key: %w", ErrEncrypted, err)
				}
				if plain, err := unseal(secret, e.data, key.AAD); err == nil {
					return plain, nil
				}
			}
		}
	}
	return nil, fmt.Errorf("%w: wrong passphrase for %s (or a wrong aad, or damaged data); give muster the passphrase that OpenTofu uses",
		ErrEncrypted, shortName(providers[0]))
}

// recipes recognises pbkdf2 providers by their fields, because an alias can hide the
// provider's type. It returns at least one.
func (e *envelope) recipes() (map[string]recipe, error) {
	recipes := map[string]recipe{}
	other := "a key provider that it does not name"
	for _, provider := range slices.Sorted(maps.Keys(e.meta)) {
		var fields struct {
			Salt       []byte `json:"salt"`
			Iterations int    `json:"iterations"`
			Hash       string `json:"hash_function"`
			Length     int    `json:"key_length"`
		}
		encoded, _ := e.meta[provider].(string)
		if json.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))).Decode(&fields) != nil || len(fields.Salt) == 0 {
			other = shortName(provider)
			continue
		}
		if fields.Iterations < 1 || fields.Iterations > maxIterations || !slices.Contains([]int{16, 24, 32}, fields.Length) ||
			fields.Hash != "sha256" && fields.Hash != "sha512" {
			return nil, fmt.Errorf("%w: %s is outside the limits (at most %d iterations, sha256 or sha512, a key of 16, 24 or 32 bytes); "+
				"change its settings, %s", ErrEncrypted, shortName(provider), maxIterations, orStatePull)
		}
		if len(recipes) < maxProviders {
			recipes[provider] = recipe{string(fields.Salt), fields.Hash, fields.Iterations, fields.Length}
		}
	}
	if len(recipes) == 0 {
		return nil, fmt.Errorf("%w: OpenTofu encrypted it with %s, and muster can use only pbkdf2; give muster what `tofu state pull` prints",
			ErrEncrypted, other)
	}
	return recipes, nil
}

// unseal opens AES-GCM data that begins with its nonce.
func unseal(key, data, aad []byte) ([]byte, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return gcm.Open(nil, nil, data, aad)
}

package state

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
}

// NewKeyring returns a Keyring that calls find each time it meets an encrypted
// state, and never otherwise.
func NewKeyring(find func() ([]Key, error)) *Keyring { return &Keyring{find: find} }

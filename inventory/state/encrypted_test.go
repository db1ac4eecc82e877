package state_test

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
)

func withKeys(keys ...state.Key) state.Keep {
	return everything().Merge(state.Keep{Keys: state.NewKeyring(func() ([]state.Key, error) { return keys, nil })})
}

func TestAnEncryptedState(t *testing.T) {
	t.Parallel()
	document := fixture(t, "encrypted/terraform.tfstate")
	right := withKeys(state.Key{Passphrase: "CANARY: never tried"}, state.Key{Provider: "lab", Passphrase: "correct-horse-battery-staple"})
	want := read(t, fixture(t, "encrypted/decrypted.json"), everything())
	equal(t, "resources", len(want.Resources), 2)
	equal(t, "decrypted", read(t, document, right), want)
	equal(t, "with sorted keys", read(t, shuffled(t, document, 0), right), want)

	withMeta := func(provider, fields string) string {
		return `{"meta":{"` + provider + `":"` + base64.StdEncoding.EncodeToString([]byte(fields)) + `"},"encrypted_data":"AAAA","encryption_version":"v0"}`
	}
	unreadable := state.Keep{Keys: state.NewKeyring(func() ([]state.Key, error) { return nil, errors.New("no such file") })}
	for _, c := range []struct {
		document string
		keep     state.Keep
		message  string
	}{
		{document, state.Keep{}, "OpenTofu encrypted it with key_provider.pbkdf2.lab, and muster has no passphrase"},
		{document, withKeys(state.Key{Passphrase: "CANARY"}), "wrong passphrase for key_provider.pbkdf2.lab"},
		{document, unreadable, "no such file"},
		{strings.Replace(document, `"v0"`, `"v1"`, 1), right, `version "v1"`},
		{withMeta("key_provider.aws_kms.main", `{"ciphertext_blob":"AAAA"}`), right, "key_provider.aws_kms.main, and muster can use only pbkdf2"},
		{withMeta("x", `{"salt":"AAAA","iterations":2000000000,"hash_function":"sha512","key_length":32}`), right, "outside the limits"},
		{withMeta("x", `{"salt":"AAAA","iterations":1,"hash_function":"sha256","key_length":16}`), right, "damaged data"},
	} {
		_, err := state.Read(strings.NewReader(c.document), c.keep)
		if !errors.Is(err, state.ErrEncrypted) || !strings.Contains(err.Error(), c.message) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("got %v, want %q", err, c.message)
		}
	}
	if _, err := state.Read(strings.NewReader(strings.Replace(document, `"serial":1`, `"serial":2`, 1)), right); err == nil ||
		!strings.Contains(err.Error(), "serial or lineage") {
		t.Errorf("a changed serial gave %v", err)
	}
}

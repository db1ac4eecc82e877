package state

import (
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/inventory"
)

func TestAKeyIsDerivedOnceAndFewAreKept(t *testing.T) {
	keyring := NewKeyring(nil)
	derive := func(passphrase, salt string) *byte {
		key, err := keyring.derive(passphrase, recipe{salt: salt, hash: "sha512", iterations: 1, length: 32})
		if err != nil {
			t.Fatal(err)
		}
		return &key[0]
	}
	first := derive("a", "salt")
	if derive("b", "salt") == first || derive("a", "pepper") == first || derive("a", "salt") != first {
		t.Error("a key must be remembered for its own passphrase and salt alone")
	}
	for i := range 2 * rememberedKeys {
		derive("a", strconv.Itoa(i))
	}
	if len(keyring.derived) != rememberedKeys {
		t.Errorf("%d keys are remembered", len(keyring.derived))
	}
}

// FuzzAddress checks that any key survives being spelt and parsed.
func FuzzAddress(f *testing.F) {
	for _, key := range []string{"", "0", "a.b", `"]\`, "${x}", "$${x}", "%{y}", "é\n\x00\U000e0001", `module.a[0].data.b.c["d"]`} {
		f.Add(key, "vm.x[010]")
	}
	f.Fuzz(func(t *testing.T, key, other string) {
		parseAddress(key)
		key = strings.ToValidUTF8(key, "?")
		address := string(appendAddress(nil, &Resource{Modules: []Step{{"m", key}}, Type: "vm", Name: "x", Key: key}))
		if r, ok := parseAddress(address); !ok || r.Key != key || r.Modules[0].Key != key {
			t.Fatalf("%s was parsed as %+v", address, r)
		}
		if got, want := compareAddresses(key, other), inventory.NaturalCompare(key, other); got != want {
			t.Fatalf("%q and %q compare as %d, want %d", key, other, got, want)
		}
	})
}

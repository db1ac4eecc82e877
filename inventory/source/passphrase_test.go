package source_test

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/lab"
)

func TestEncryptedFixtureDecrypts(t *testing.T) {
	t.Parallel()
	keep := state.Keep{Types: map[string][]string{state.All: {state.All}}}
	want, err := state.Read(strings.NewReader(fixture(t, "encrypted/decrypted.json")), keep)
	lab.Must(t, err)
	read := func(spec source.Spec) (*state.Snapshot, error) {
		s := open(t, spec)
		text, _, err := fetch(t, s, source.Revision{})
		lab.Must(t, err)
		keep.Keys = state.NewKeyring(s.Keys)
		return state.Read(strings.NewReader(text), keep)
	}

	got, err := read(source.Spec{From: lab.Fixture("encrypted")})
	lab.Must(t, err)
	if len(want.Resources) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	_, err = read(source.Spec{From: lab.Fixture("encrypted"), Passphrase: lab.WrongSecret})
	if !errors.Is(err, state.ErrEncrypted) || !strings.Contains(err.Error(), "passphrase") || strings.Contains(err.Error(), lab.WrongSecret) {
		t.Errorf("a wrong passphrase gave: %v", err)
	}
}

func TestPassphraseLookup(t *testing.T) {
	t.Parallel()
	provider := func(body string) string { return "key_provider \"pbkdf2\" \"main\" {\n" + body + "\n}\n" }
	module := func(body string) string { return "terraform {\n encryption {\n" + body + "}\n}\n" }
	fromVariable := module(provider("passphrase = var.secret")) + `variable "secret" { default = "default" }`
	key := func(passphrase string) []state.Key { return []state.Key{{Provider: "main", Passphrase: passphrase}} }
	type files = map[string]string
	for name, test := range map[string]struct {
		files files
		spec  source.Spec
		env   string
		want  []state.Key
	}{
		"TF_ENCRYPTION":         {env: "TF_ENCRYPTION=" + provider(`passphrase = "env"`), want: key("env")},
		"TF_ENCRYPTION as JSON": {env: `TF_ENCRYPTION={"key_provider": {"pbkdf2": {"main": {"passphrase": "env"}}}}`, want: key("env")},
		"TF_ENCRYPTION wins":    {files: files{"a.tf": fromVariable}, env: "TF_ENCRYPTION=" + provider(`passphrase = "env"`), want: key("env")},
		"variable's default":    {files: files{"a.tofu": fromVariable}, want: key("default")},
		"TF_VAR":                {files: files{"a.tf": fromVariable}, env: "TF_VAR_secret=var", want: key("var")},
		"tfvars":                {files: files{"a.tf": fromVariable, "x.auto.tfvars": `secret = "file"`}, env: "TF_VAR_secret=var", want: key("file")},
		"not beside a file":     {files: files{"a.tf": fromVariable}, spec: source.Spec{From: "terraform.tfstate"}},
		"locals and file()": {
			files: files{"a.tf": module(provider("passphrase = local.a")) + "locals {\n a = chomp(local.b)\n b = file(\"${path.module}/key\")\n}", "key": "read\n"},
			want:  key("read"),
		},
		"alias and aad": {
			files: files{"a.tf": module(provider("passphrase = \"p\"\nencrypted_metadata_alias = \"alias\"") + "method \"aes_gcm\" \"m\" { aad = [1, 2] }\n")},
			want:  []state.Key{{Provider: "alias", Passphrase: "p"}, {Provider: "alias", Passphrase: "p", AAD: []byte{1, 2}}},
		},
		"a stray byte in a comment": {files: files{"a.tf": "# caf\xe9\n" + fromVariable}, want: key("default")},
		"tfvars in UTF-16":          {files: files{"a.tf": fromVariable, "terraform.tfvars": "\xfe\xff\x00s\x00e\x00c\x00r\x00e\x00t\x00=\x00\"\x00\xe9\x00\""}, want: key("é")},
		"passphrase_file in UTF-16": {
			files: files{"key": "\xff\xfe\xe9\x00\r\x00\n\x00"}, spec: source.Spec{PassphraseFile: "key"}, want: []state.Key{{Passphrase: "é"}},
		},
		"passphrase_file alone": {
			files: files{"a.tf": fromVariable, "key": "own \n"}, spec: source.Spec{PassphraseFile: "key"}, env: "TF_ENCRYPTION=not HCL",
			want: []state.Key{{Passphrase: "own "}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.spec.Dir = tree(t, test.files)
			if test.spec.PassphraseFile != "" {
				test.spec.PassphraseFile = filepath.Join(test.spec.Dir, test.spec.PassphraseFile)
			}
			got, err := open(t, test.spec, test.env).Keys()
			if err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v and %v, want %+v", got, err, test.want)
			}
		})
	}

	for name, text := range (files{"terraform.tfvars": "\nsecret = \"caf\xe9\"", "x.auto.tfvars.json": "{\n\"secret\": \"caf\xe9\"}"}) {
		_, err := open(t, source.Spec{Dir: tree(t, files{"a.tf": module(provider("passphrase = var.secret")), name: text})}).Keys()
		if err == nil || !strings.Contains(err.Error(), name+":2: the line is not UTF-8") {
			t.Errorf("%s in Windows-1252 gave: %v", name, err)
		}
	}

	_, err := open(t, source.Spec{Dir: tree(t, files{"a.tf": module(provider("passphrase = '" + lab.WrongSecret + "'"))})}).Keys()
	if err == nil || !strings.Contains(err.Error(), "a.tf:4: the syntax is invalid") || strings.Contains(err.Error(), lab.WrongSecret) {
		t.Errorf("a file that does not parse gave: %v", err)
	}

	_, err = open(t, source.Spec{Dir: t.TempDir()}, "TF_ENCRYPTION="+lab.WrongSecret).Keys()
	if err == nil || strings.Contains(err.Error(), lab.WrongSecret) {
		t.Errorf("a bare passphrase in TF_ENCRYPTION gave: %v", err)
	}
}

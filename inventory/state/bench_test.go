package state_test

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/genstate"
)

func generate(t testing.TB, options genstate.Options) []byte {
	t.Helper()
	var document bytes.Buffer
	if err := genstate.Write(&document, options); err != nil {
		t.Fatal(err)
	}
	return document.Bytes()
}

func machineAttributes() state.Keep {
	return state.Keep{Types: map[string][]string{"aws_instance": {
		"id", "private_ip", "public_ip", "private_dns", "public_dns", "availability_zone", "tags", "instance_state",
	}}}
}

// BenchmarkRead sets Read beside a jsontext scan that keeps nothing.
func BenchmarkRead(b *testing.B) {
	for _, form := range []string{"state", "show"} {
		document := generate(b, genstate.Options{Hosts: 10_000, ShowJSON: form == "show"})
		b.Run(form+"/read", func(b *testing.B) {
			b.SetBytes(int64(len(document)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := state.Read(bytes.NewReader(document), machineAttributes()); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(form+"/jsontext", func(b *testing.B) {
			b.SetBytes(int64(len(document)))
			for b.Loop() {
				if err := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowDuplicateNames(true)).SkipValue(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

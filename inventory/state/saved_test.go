package state_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/muster/muster/inventory/state"
	"github.com/muster/muster/test/genstate"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func encoded(order binary.ByteOrder, units any) string {
	text, _ := binary.Append(nil, order, units)
	return string(text)
}

func utf16LE(text string) string {
	return encoded(binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// shuffled minifies a document and puts its keys in a seeded order. Seed 0 sorts them.
func shuffled(t testing.TB, document string, seed uint64) string {
	t.Helper()
	var value any
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var write func(any) string
	write = func(value any) string {
		var parts []string
		switch value := value.(type) {
		case object:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				parts = append(parts, write(key)+":"+write(value[key]))
			}
			if seed != 0 {
				random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			}
			return "{" + strings.Join(parts, ",") + "}"
		case list:
			for _, item := range value {
				parts = append(parts, write(item))
			}
			return "[" + strings.Join(parts, ",") + "]"
		}
		text, _ := json.Marshal(value)
		return string(text)
	}
	return write(value)
}

const boxedWarning = "\x1b[33m╷\x1b[0m\x1b[0m\n\x1b[33m│\x1b[0m \x1b[0m\x1b[1m\x1b[33mWarning: \x1b[0m\x1b[0m\x1b[1mDeprecated Parameter\x1b[0m\n" +
	"\x1b[33m│\x1b[0m \x1b[0m  12: resource \"a\" \"b\" {\n\x1b[33m╵\x1b[0m\x1b[0m\n"

func waysToSave() map[string]func(string) string {
	around := func(before, after string) func(string) string {
		return func(text string) string { return before + text + after }
	}
	return map[string]func(string) string{
		"UTF-8 mark":     around("\uFEFF", ""),
		"CRLF":           crlf,
		"PowerShell":     func(text string) string { return utf16LE(crlf(text)) },
		"UTF-16 BE":      func(text string) string { return encoded(binary.BigEndian, utf16.Encode([]rune("\uFEFF"+text))) },
		"gzip":           gzipped,
		"gzip of UTF-16": func(text string) string { return gzipped(utf16LE(text)) },
		"colour":         around("\x1b[0m", "\x1b[0m"),
		"boxed warning":  around(boxedWarning, boxedWarning),
		"GitHub Actions": around("[command]/home/runner/work/_temp/1/terraform-bin output\n",
			"::debug::Terraform exited with code 0.\n::debug::stdout: {%0A  \"a\": 1}\n::set-output name=exitcode::0\n"),
		"Terragrunt": around("[terragrunt] 2020/01/02 10:00:00 Running command: terraform\n"+
			"time=2024-01-02T10:00:00Z level=info msg=Downloading prefix=[/a]\n10:00:00.123 INFO   Downloading\n"+
			`{"level":"info","msg":"Downloading {x}","time":"10:00"}`+"\n", "10:00:01.000 WARN   Done\n"),
	}
}

func TestSavedFormsReadAsTheCleanOne(t *testing.T) {
	documents := map[string]string{
		"version 3": legacyState + "\n",
		"accents":   `{"a":{"value":"café","type":"string"}}` + "\n",
		"one list":  "[\n  {\n    \"ip\": \"10.0.0.1\"\n  }\n]\n",
		"one map":   "{\n  \"é\" = \"10.0.0.1\"\n}\n",
		"plan":      handWrittenPlan + "\n",
	}
	for _, file := range []string{"terraform.tfstate", "show.json", "output.json", "output.txt", "output-inventory.txt", "output-inventory.raw.ini"} {
		documents[file] = fixture(t, "aws-openshift/dev-1-initial/"+file)
	}
	for name, document := range documents {
		want := read(t, document, everything())
		for way, save := range waysToSave() {
			t.Run(name+"/"+way, func(t *testing.T) { equal(t, "snapshot", read(t, save(document), everything()), want) })
		}
		got, err := state.Read(iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(document))), everything())
		equal(t, name+" a byte at a time", list{got, err}, list{want, nil})
		if !json.Valid([]byte(document)) {
			continue
		}
		for seed := range uint64(6) {
			equal(t, name+" with shuffled keys", read(t, shuffled(t, document, seed), everything()), want)
		}
		chatter := "workspace = dev\n\nWarning: old\n\n  on main.tf line 1:\n   1: terraform {\n\n"
		equal(t, name+" amid any lines", read(t, "$ terraform\nInitializing the backend...\n"+document+"Done in 2s\n", everything()), want)
		if document[0] == '{' {
			equal(t, name+" after a plain warning", read(t, chatter+document, everything()), want)
		}
	}
}

func TestOtherEncodingsAreRefusedAndNeverMisread(t *testing.T) {
	const stray, notText = "is not UTF-8; save the file as UTF-8", "line 1: this is a binary file, or text in UTF-32 or in UTF-16 without"
	machine := stateOf("\n" + `{"type":"vm","name":"x","instances":[{"attributes":{"name":"CANARYé"}}]}`)
	for document, line := range map[string]string{
		machine:                                     "line 2",
		shuffled(t, machine, 0):                     "line 1, byte ",
		"[\n\"CANARYé.example\"]":                   "line 2",
		"ip = \"::1\"\na = \"x # CANARYé\"\n":       "line 2",
		"ip = \"::1\"\na = CANARYé\n":               "line 2",
		"ip = \"::1\"\nCANARYé = 1\n":               "line 2",
		"a = {\n  \"CANARYé\" = \"::1\"\n}\n":       "line 2",
		"a = <<EOT\n[web]\nCANARYé\nEOT\n":          "line 3",
		"::group::x\n[web]\nweb password=CANARYé\n": "line 3",
	} {
		read(t, document, everything())
		windows1252 := strings.ReplaceAll(document, "é", "\xe9")
		refused(t, windows1252, line)
		refused(t, windows1252, stray)
		refused(t, strings.ReplaceAll(utf16LE(document), "\xe9\x00", "\x00\xd8"), stray)
		refused(t, utf16LE(document)[2:], notText)
		refused(t, encoded(binary.LittleEndian, []rune("\uFEFF"+document)), notText)
	}
}

func TestAStrayByteIsHarmlessInWhatIsNotUsed(t *testing.T) {
	keep := state.Keep{Types: map[string][]string{"vm": {"name"}}}
	machine := stateOf(`{"type":"vm","name":"x","instances":[{"attributes":{"name":"a","note":{"é":"é"}}}]}`)
	for _, document := range []string{machine, "café\n" + machine + "\ncafé\n", "::debug::café\nip = \"::1\"\n::debug::café\n"} {
		equal(t, document, read(t, strings.ReplaceAll(document, "é", "\xe9"), keep), read(t, document, keep))
	}
	const commented = "# caf\xe9\n[web]\nweb # caf\xe9\n"
	equal(t, "an inventory", read(t, commented, keep).Outputs, nameless(commented))
}

// Sorted keys put "instances" before "type", and these are too many to be set
// aside uncompressed.
func TestALargeStateWithSortedKeys(t *testing.T) {
	document := string(generate(t, genstate.Options{Hosts: 600}))
	want := read(t, document, machineAttributes())
	equal(t, "machines", len(want.Resources), 600)
	equal(t, "snapshot", read(t, shuffled(t, document, 0), machineAttributes()), want)
}

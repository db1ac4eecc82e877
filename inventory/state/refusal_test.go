package state_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/inventory/state"
)

// refused checks the error for a document, and reports whether it is ErrIncomplete.
func refused(t *testing.T, document, message string) (incomplete bool) {
	t.Helper()
	snapshot, err := state.Read(strings.NewReader(document), everything())
	if err == nil || snapshot != nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("%.100q gave %v, want an error with %q that quotes no value", document, err, message)
	}
	return errors.Is(err, state.ErrIncomplete)
}

const noOutputsWarning = "\x1b[33m╷\x1b[0m\x1b[0m\n\x1b[33m│\x1b[0m \x1b[0m\x1b[1m\x1b[33mWarning: \x1b[0m\x1b[0m\x1b[1mNo outputs found\x1b[0m\n\x1b[33m╵\x1b[0m\x1b[0m\n"

func wrongFiles() [][2]string {
	const notTerraform = "not a Terraform state"
	return [][2]string{
		{`{"version":3,"terraform_version":"1.11.4","backend":{"type":"s3","config":{"secret_key":"CANARY"}}}`, "state is in the s3 backend"},
		{`{"version":3,"serial":1,"backend":{"type":"gcs"},"modules":[{"path":["root"],"outputs":{},"resources":{}}]}`, "pointer file"},
		{`{"version":3,"state_store":{"type":"x"}}`, "pointer file"},
		{"PK\x03\x04\x14\x00CANARY", "binary plan"},
		{"\x7fELF\x02\x01\x01\x00\x00\x02", "a binary file"},
		{gzipped(stateOf())[:12] + strings.Repeat("\xff", 40), "gzip data is damaged"},
		{noOutputsWarning, "No outputs found"},
		{"\nWarning: No outputs found\n\nThe state file either has no outputs defined\n", "No outputs found"},
		{"╷\n│ Error: Output \"CANARY\" not found\n╵\n", "error message from Terraform"},
		{"{}\n", "no outputs"},
		{`{"@level":"info","@message":"Terraform 1.11.4"}` + "\n", "log that `terraform plan -json`"},
		{`{"ID":"1","Operation":"OperationTypeApply","Who":"me@host.example"}`, "lock file"},
		{"<html><body>CANARY 10.0.0.1</body></html>", "HTML"},
		{"CANARY", notTerraform},
		{"hello CANARY world\n", notTerraform},
		{`{"hello":"CANARY"}`, notTerraform},
		{`{"name":"package","version":"1.0.0"}`, notTerraform},
		{`[1,2]`, notTerraform}, {`[]`, notTerraform}, {`null`, notTerraform}, {`42`, notTerraform},
		{`{"format_version":"1.0","provider_schemas":{}}`, notTerraform},
		{`{"format_version":"2.0","values":[]}`, `format_version "2.0"`},
		{`{"format_version":"1.2","errored":true,"planned_values":{}}`, "plan ended in an error"},
		{`{"version":5,"lineage":"x","resources":{}}`, "format version 5"},
		{`{"version":4,"lineage":"x"}`, `neither "resources" nor "outputs"`},
		{`{"lineage":"x","resources":[]}`, `no "version"`},
		{`{"resources":[{"instances":[{"attributes":{"ip":"10.0.0.1"}}]}]}`, `no "version"`},
		{`{"a":{"sensitive":true,"type":"string","value":"10.0.0.1"},"b":1}`, "other members"},
		{"{\"version\":4,\n\"resources\":\"CANARY\"}", "line 2: expected a list"},
		{"log\n{\"version\":4,\"resources\":[],\n\"skipped\":[CANARY]}", "line 3: invalid JSON"},
		{stateOf(`{"instances":[]}`), "no type or no name"},
		{stateOf(`{"type":"a","name":"b","module":"CANARY"}`), "module's address"},
		{stateOf("{\"instances\":[\n{\"index_key\":1.5}],\n\n\"type\":\"a\",\"name\":\"b\"}"), "line 2: expected a whole number or a string"},
		{stateOf(`{"type":"a","name":"b","instances":[{},{}]}`), "a.b is in the document twice"},
		{stateOf() + "\n" + stateOf(), "line 2: a second JSON document"},
		{stateOf() + "CANARY", "after its closing brace"},
		{stateOf() + "\n  }\n]}", "after its closing brace"},
		{"a = \"CANARY\" b\nc = 1\n", "line 1: expected the end of the line"},
		{"a = first line\nCANARY line\n", "line 2: expected NAME = VALUE"},
		{"region = \"CANARY\"\n", "hold no address"},
		{"a = 1\na = 2\n", "each output once"},
		{`{"version":4,"resources":[],"x":` + strings.Repeat("[", 5000), "limit of 1000 levels"},
		{"a = " + strings.Repeat("[", 5000), "limit of 1000 levels"},
		{strings.Repeat("[", 5000), "limit of 1000 levels"},
	}
}

func TestAWrongFileIsNamedForWhatItIs(t *testing.T) {
	for _, wrong := range wrongFiles() {
		if refused(t, wrong[0], wrong[1]) {
			t.Errorf("a watcher would wait for the rest of %.60q", wrong[0])
		}
	}
}

func TestADocumentCutAnywhereIsIncomplete(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	documents := []string{legacyState, handWrittenPlan, `["10.0.0.1","10.0.0.2"]`, `{"é":{"value":[-1.5e3,true,null,"\u00e9"]}}`}
	for _, file := range []string{
		"local/tofu-failed-apply.tfstate", "encrypted/terraform.tfstate",
		"aws-openshift/pro/terraform.tfstate", "aws-openshift/pro/show.json", "aws-openshift/pro/output.json",
	} {
		documents = append(documents, strings.TrimSpace(fixture(t, file)))
	}
	for _, document := range documents {
		check := func(cut string, incomplete bool) {
			t.Helper()
			if snapshot, err := state.Read(strings.NewReader(cut), machineAttributes()); snapshot != nil || err == nil ||
				incomplete && !errors.Is(err, state.ErrIncomplete) {
				t.Fatalf("a document cut after %q gave %v", cut[max(0, len(cut)-60):], err)
			}
		}
		// Short documents are cut at every byte, and long ones at a sample.
		for at := 0; at < len(document); at += 1 + random.IntN(len(document)/4000*20+1) {
			check(document[:at], true)
		}
		packed, wide := gzipped(document), utf16LE(document)
		for range 30 {
			check(packed[:2+random.IntN(len(packed)-2)], true)
			check(wide[:random.IntN(len(wide))], false)
			check("Running terraform\n"+document[:random.IntN(len(document))]+"\n::debug::done\n", false)
		}
	}
	for _, cut := range []string{" \r\n", "\uFEFF", "a = <<EOT\n[web]\n", "<<EOT\n[web]\nhost", "a = [\n  \"x\",\n", "a = {\n  \"k\" = \"v", "a = tolist([]"} {
		if !refused(t, cut, "incomplete") {
			t.Errorf("%q is not ErrIncomplete", cut)
		}
	}
}

// endless repeats a text for ever, so only a limit ends the reading.
type endless struct {
	text string
	at   int
}

func repeating(text string) *endless { return &endless{text: strings.Repeat(text, 4096/len(text)+1)} }

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestSizeLimits(t *testing.T) {
	sparse, err := os.Create(filepath.Join(t.TempDir(), "huge.tfstate"))
	if err != nil {
		t.Fatal(err)
	}
	defer sparse.Close()
	if err := sparse.Truncate(2<<30 + 1); err != nil {
		t.Fatal(err)
	}
	text := repeating("x")
	for message, r := range map[string]io.Reader{
		"the document is larger than the limit of 2 GiB":          sparse,
		"not a JSON object is larger than the limit of 64 MiB":    text,
		"after the JSON document is larger than the limit of 64 ": io.MultiReader(strings.NewReader(stateOf()+"\n"), text),
	} {
		if _, err := state.Read(r, everything()); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

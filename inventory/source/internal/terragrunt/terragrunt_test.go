package terragrunt

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestBackendOfWhatIsRendered(t *testing.T) {
	t.Parallel()
	const block = `"contents": "terraform {\n backend \"s3\" {\n key = `
	for _, test := range []struct{ output, want string }{
		{"{\"a\": 1}\n" + `noise{"b": 2}{"remote_state": {"backend": "s3", "config": {"key": "k"}}}`, `s3 {"key":"k"}`},
		{`{"remote_state": {"backend": "s3", "config": {"key": "k", "profile": ""}}}`, `s3 {"key":"k","profile":""}`},
		{`{"remote_state": {"backend": "s3", "config": {"key": "k", "endpoints": {"s3": ""}}}}`, "no value for the backend's endpoints"},
		{`{"iam_role": "r", "remote_state": {"backend": "s3", "config": {"key": "k"}}}`, `s3 {"assume_role":{"role_arn":"r"},"key":"k"}`},
		{`{"iam_role": "r", "remote_state": {"backend": "s3", "config": {"role_arn": "own"}}}`, `s3 {"role_arn":"own"}`},
		{`{"generate": {"b": {` + block + `\"k\"\n }\n}"}}}`, `s3 {"key":"k"}`},
		{`{"generate": {"b": {` + block + `var.key\n }\n}"}}}`, "not constant"},
		{`{"generate": {"b": {"contents": ""}}}`, "not constant"},
		{`{"generate": {"b": {"disable": true, ` + block + `\"k\"\n }\n}"}}}`, "none null"},
	} {
		unit, found := documentIn([]byte(test.output))
		if !found {
			t.Fatalf("no document in %s", test.output)
		}
		got := unit.backend(t.TempDir(), []string{})
		settings, err := json.Marshal(got.Settings)
		lab.Must(t, err)
		lab.Contains(t, cmp.Or(got.Doubt, cmp.Or(got.Type, "none")+" "+string(settings)), test.want)
	}
}

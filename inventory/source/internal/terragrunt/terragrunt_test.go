package terragrunt

import (
	"encoding/json"
	"testing"
)

func TestBackendOfWhatIsRendered(t *testing.T) {
	t.Parallel()
	const none = `{"Type":"","Settings":null}`
	for output, want := range map[string]string{
		"{\"a\": 1}\n" + `noise{"b": 2}{"remote_state": {"backend": "s3", "config": {"key": "k"}}}`:                 `{"Type":"s3","Settings":{"key":"k"}}`,
		`{"remote_state": {"backend": "s3", "config": {"key": "k", "endpoints": {"s3": ""}}}}`:                      none,
		`{"iam_role": "r", "remote_state": {"backend": "s3", "config": {"key": "k"}}}`:                              `{"Type":"s3","Settings":{"assume_role":{"role_arn":"r"},"key":"k"}}`,
		`{"iam_role": "r", "remote_state": {"backend": "s3", "config": {"assume_role": {"role_arn": "second"}}}}`:   none,
		`{"generate": {"b": {"contents": "terraform {\n backend \"s3\" {\n key = \"k\"\n encrypt = true\n }\n}"}}}`: `{"Type":"s3","Settings":{"encrypt":true,"key":"k"}}`,
		`{"generate": {"b": {"contents": "terraform {\n backend \"s3\" {\n key = var.key\n }\n}"}}}`:                none,
		`{"generate": {"b": {"disable": true, "contents": "terraform {\n backend \"s3\" {\n key = \"k\"\n }\n}"}}}`: none,
	} {
		unit, found := documentIn([]byte(output))
		got, err := json.Marshal(unit.backend([]string{}))
		if !found || err != nil || string(got) != want {
			t.Errorf("%s: got %s, %t, %v", output, got, found, err)
		}
	}
}

package config

import (
	"bytes"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/muster/muster/internal/textfile"
)

// Files lists the files of the configuration at a path: those that Load reads,
// each followed by those that it includes. With an error, it still lists those
// that it has found. A mistake in anything but an include is no error.
func Files(path string) ([]string, error) {
	pipelines, err := configFiles(path)
	if err != nil {
		return nil, err
	}
	var found []string
	var failures []error
	for _, pipeline := range pipelines {
		text, err := readText(pipeline)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		whole := gather(pipeline, filepath.Dir(pipeline), text)
		for _, file := range whole.files {
			found = append(found, file.path)
		}
		if whole.lost.HasErrors() {
			failures = append(failures, newError(whole.lost, nil))
		}
	}
	return found, joinErrors(failures)
}

// Format gives a file's content in the layout of `terraform fmt`, or nil if it has
// that already. It keeps Windows line ends, and a byte-order mark; UTF-16 becomes UTF-8.
func Format(path string) ([]byte, error) {
	raw, err := readRaw(path)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(path, raw)
	if err != nil {
		return nil, err
	}
	if _, diags := parse(text, path); diags.HasErrors() {
		return nil, newError(diags, nil)
	}
	formatted := hclwrite.Format(text)
	if bytes.Equal(formatted, text) {
		return nil, nil
	}
	return textfile.Like(raw, formatted), nil
}

package ansible

import (
	"archive/zip"
	"bytes"
	"embed"
	"fmt"
	"io/fs"
)

//go:embed accelerate/ssh.py
var connectionPlugin []byte

//go:embed accelerate/muster_accelerate/*.py accelerate/muster_accelerate/host/*.py
var acceleratorSources embed.FS

// acceleratorArchive packs the connection plugin's Python package, so that it
// reaches a bastion as one file.
func acceleratorArchive() ([]byte, error) {
	sources, err := fs.Sub(acceleratorSources, "accelerate")
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	if err := archive.AddFS(sources); err != nil {
		return nil, fmt.Errorf("pack the connection plugin: %w", err)
	}
	if err := archive.Close(); err != nil {
		return nil, fmt.Errorf("pack the connection plugin: %w", err)
	}
	return content.Bytes(), nil
}

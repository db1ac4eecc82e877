package hosts

import (
	"archive/tar"
	"bytes"
	"testing"

	"github.com/muster/muster/test/lab"
)

func TestAPodCanBringBackOnlyWhatIsAPlaybooks(t *testing.T) {
	for name, allowed := range map[string]bool{
		"./credentials/key": true, "notes/journal": true,
		"../other/key": false, "/key": false, "./journal/record.json": false, "a/../journal/key": false, "inventory.ini": false, ".run/key": false,
	} {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		lab.Must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600}))
		lab.Must(t, archive.Close())
		if files, err := unpackLeftFiles(packed.Bytes()); (err == nil) != allowed || allowed && len(files.digests()) != 1 {
			t.Errorf("%s gave %v, %v", name, files, err)
		}
	}
}

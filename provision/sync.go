package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/internal/filetree"
	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/internal/workgroup"
)

const (
	manifestVersion = 1
	parallelPuts    = 16
	// hashBatch keeps a command line short.
	hashBatch = 200
)

// manifest lists what Sync has sent, or was about to. It lies beside the
// folder, so that the folder holds nothing but the operator's files.
type manifest struct {
	Version int           `json:"version"`
	Sent    filetree.Tree `json:"sent"`
}

// Digest is a hash of a local file or folder, as Sync sees it. It depends on
// names, content and the executable bit, so it is the same in every checkout.
//
// Deprecated: This is for muster's own use. The agent tells by it whether a step has changed.
func Digest(name string) (string, error) { return filetree.Digest(name) }

// SyncOptions say what an upload leaves out.
type SyncOptions struct {
	// Skip lists local folders that are never sent, by whatever name or link
	// they are reached, such as muster's state directory. They need not exist.
	Skip []string
	// Ignore is patterns in gitignore syntax, which start at the uploaded folder.
	Ignore []string
	// Dir may name a folder that holds the uploaded one. The .musterignore
	// files from there down then count too.
	Dir string
}

// Sync makes remoteDir hold the files of localDir, less .git. It sends those
// whose content differs, and deletes only what an earlier Sync has sent.
func Sync(ctx context.Context, ex Executor, localDir, remoteDir string) error {
	return upload(ctx, ex, localDir, remoteDir, filetree.Rules{All: true})
}

// SyncWith is Sync without editors' swap and backup files, and without what the
// options or a .musterignore name. A file that an earlier upload sent, and that
// is left out of this one, is deleted from the host.
func SyncWith(ctx context.Context, ex Executor, localDir, remoteDir string, options SyncOptions) error {
	return upload(ctx, ex, localDir, remoteDir, filetree.Rules{Skip: options.Skip, Ignore: options.Ignore, Dir: options.Dir})
}

func upload(ctx context.Context, ex Executor, localDir, remoteDir string, rules filetree.Rules) error {
	if err := syncTree(ctx, ex, localDir, path.Clean(homedir.Relative(remoteDir)), rules); err != nil {
		return fmt.Errorf("uploading %s: %w", localDir, err)
	}
	return nil
}

func syncTree(ctx context.Context, ex Executor, localDir, remoteDir string, rules filetree.Rules) error {
	wanted, err := rules.Read(localDir)
	if err != nil {
		return err
	}
	if !wanted["."].Mode.IsDir() {
		return errors.New("it is not a folder")
	}
	manifestPath := path.Join(path.Dir(remoteDir), "."+path.Base(remoteDir)+".sent.json")
	sent, err := readManifest(ctx, ex, manifestPath)
	if err != nil {
		return err
	}
	// New names are noted before they are sent, so that a crash orphans none.
	// Their content is noted after.
	noted := filetree.Tree{}
	for name, file := range wanted {
		noted[name] = filetree.Entry{Mode: file.Mode}
	}
	maps.Copy(noted, sent)
	if len(noted) > len(sent) {
		if err := writeManifest(ctx, ex, manifestPath, noted); err != nil {
			return err
		}
	}
	listing, err := ex.Output(ctx, arrangeScript(remoteDir, sent, wanted))
	if err != nil {
		return err
	}
	present := parseHashes(listing)
	puts, putCtx := workgroup.WithContext(ctx)
	puts.SetLimit(parallelPuts)
	for name, file := range wanted {
		// Without a hash program on the host, the manifest alone says what is there.
		if !file.Mode.IsRegular() || sent[name] == file && (present == nil || present[name] == file.Content) {
			continue
		}
		puts.Go(func() error {
			return send(putCtx, ex, filepath.Join(localDir, name), path.Join(remoteDir, name), file.Mode)
		})
	}
	if err := puts.Wait(); err != nil || maps.Equal(sent, wanted) {
		return err
	}
	return writeManifest(ctx, ex, manifestPath, wanted)
}

// send tries again if its draft has gone. Hosts may share a folder, and the upload
// to another then takes the draft for one that was half sent.
func send(ctx context.Context, ex Executor, local, remote string, mode fs.FileMode) error {
	const tries = 5
	content, err := os.Open(local)
	if err != nil {
		return err
	}
	defer content.Close()
	for try := 1; ; try++ {
		err := ex.Put(ctx, remote, io.NewSectionReader(content, 0, math.MaxInt64), mode)
		if !errors.Is(err, fs.ErrNotExist) || try == tries {
			return err
		}
	}
}

// arrangeScript deletes what is no longer wanted or was half sent, makes folders and
// links, and hashes the files that should be there, since a step may have changed them.
func arrangeScript(remoteDir string, sent, wanted filetree.Tree) string {
	var script strings.Builder
	// The parents are private. The folder is open to a step's other user.
	fmt.Fprintf(&script, "set -e\numask 077\nmkdir -p -- %s\numask 022\nmkdir -p -- %[2]s\ncd -- %[2]s\n", Quote(path.Dir(remoteDir)), Quote(remoteDir))
	script.WriteString(draft.Sweep("."))
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(sent))) {
		if now, kept := wanted[name]; kept && now.Mode.Type() == sent[name].Mode.Type() || !filepath.IsLocal(name) {
			continue
		}
		// A folder stays while it holds files that are not ours.
		command := "rm -f"
		if sent[name].Mode.IsDir() {
			command = "rmdir"
		}
		fmt.Fprintf(&script, "%s %s 2>/dev/null || :\n", command, Quote("./"+name))
	}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		file := wanted[name]
		word := Quote("./" + name)
		switch {
		case file.Mode.IsDir():
			fmt.Fprintf(&script, "[ -d %[1]s ] || mkdir -p %[1]s\n", word)
		case file.Mode.IsRegular():
			if sent[name] == file {
				files = append(files, word)
			}
		case sent[name] == file:
			fmt.Fprintf(&script, "[ -h %[2]s ] || ln -s -- %[1]s %[2]s\n", Quote(file.Content), word)
		default:
			fmt.Fprintf(&script, "rm -f %[2]s\nln -s -- %[1]s %[2]s\n", Quote(file.Content), word)
		}
	}
	script.WriteString("if command -v sha256sum >/dev/null; then sum=sha256sum; elif command -v shasum >/dev/null; then sum='shasum -a 256'; else exit 0; fi\necho hashes\n")
	for batch := range slices.Chunk(files, hashBatch) {
		fmt.Fprintf(&script, "$sum %s 2>/dev/null || :\n", strings.Join(batch, " "))
	}
	return script.String()
}

// parseHashes is nil if the host has no hash program. A name that the program
// had to escape is not found in it, and so is sent again.
func parseHashes(listing []byte) map[string]string {
	if len(listing) == 0 {
		return nil
	}
	hashes := map[string]string{}
	for line := range strings.SplitSeq(string(listing), "\n") {
		if hash, name, found := strings.Cut(line, "  ./"); found {
			hashes[name] = hash
		}
	}
	return hashes
}

func readManifest(ctx context.Context, ex Executor, name string) (filetree.Tree, error) {
	file, err := ex.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var found manifest
	if err := json.NewDecoder(file).Decode(&found); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if found.Version > manifestVersion {
		return nil, fmt.Errorf("%s was written by a newer muster: upgrade this one", name)
	}
	return found.Sent, nil
}

func writeManifest(ctx context.Context, ex Executor, name string, sent filetree.Tree) error {
	text, err := json.Marshal(manifest{manifestVersion, sent})
	if err != nil {
		return err
	}
	return ex.Put(ctx, name, bytes.NewReader(text), 0o600)
}

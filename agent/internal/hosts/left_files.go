package hosts

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/internal/draft"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/provision/kube"
)

// Playbooks leave files in their inventory_dir, such as passwords, and expect to find
// them again. So a pod gets those of the controller, and gives back what it has changed.

// sentFile is in a pod's home, and has a digest of each such file that the pod was given.
// It is written last, so it also shows that the pod is the one that muster has furnished.
const sentFile = ".sent.json"

// ownNames are the patterns of what muster itself keeps in the pipeline's folder.
func ownNames() []string {
	return []string{
		"journal", ".jobs", galaxyDir, uploadsDir, runDir, runDir + "-*", varsMarker, ".*.sent.json",
		inventoryFile, "." + inventoryFile + "*", "*" + runInventories + "*", draft.Pattern,
	}
}

// packScript follows links, which would lead nowhere on another machine, and leaves out those that are broken.
const packScript = `cd -- %s 2>/dev/null || exit 0
set --
for name in * .[!.]* ..?*; do
  case $name in %s) continue ;; esac
  [ ! -e "$name" ] || set -- "$@" "./$name"
done
[ $# -gt 0 ] || exit 0
if command -v tar >/dev/null; then
  set -f
  IFS='
'
  for broken in $(find -L "$@" -type l 2>/dev/null); do set -- "--exclude=$broken" "$@"; done
  COPYFILE_DISABLE=1 exec tar -chf - "$@"
fi
exec python3 -I -c 'import os, sys, tarfile
names = sys.argv[1:]
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
    for name in filter(os.path.exists, names):
        archive.add(name, recursive=False)
        if os.path.isdir(name):
            names += [name + "/" + child for child in os.listdir(name)]' "$@"`

// leftFile is a file or a folder.
type leftFile struct {
	mode    fs.FileMode
	content []byte
}

type leftFiles map[string]leftFile

// digests leaves out folders.
func (l leftFiles) digests() map[string]string {
	digests := map[string]string{}
	for name, file := range l {
		if file.mode.IsRegular() {
			digests[name] = digest(string(file.content))
		}
	}
	return digests
}

func (s *Session) readLeftFiles(ctx context.Context) (leftFiles, error) {
	dir := s.stagedDir(s.control)
	packed, err := s.control.Output(ctx, fmt.Sprintf(packScript, provision.Quote(dir), strings.Join(ownNames(), "|")))
	var files leftFiles
	if err == nil {
		files, err = unpackLeftFiles(packed)
	}
	if err != nil {
		return nil, fmt.Errorf("read the files in inventory_dir, %s on %s: %w", dir, s.control.name, err)
	}
	return files, nil
}

// unpackLeftFiles trusts no name, since the image has written the archive.
func unpackLeftFiles(packed []byte) (leftFiles, error) {
	files := leftFiles{}
	for archive := tar.NewReader(bytes.NewReader(packed)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		top, _, _ := strings.Cut(name, "/")
		isOwn := func(pattern string) bool {
			matches, _ := path.Match(pattern, top)
			return matches
		}
		// Where names ignore case, Journal is the journal.
		if runtime.GOOS == "darwin" {
			top = strings.ToLower(top)
		}
		if !filepath.IsLocal(name) || slices.ContainsFunc(ownNames(), isOwn) {
			return nil, fmt.Errorf("the name %s is not for a playbook to use", inventory.Printable(name))
		}
		switch header.Typeflag {
		case tar.TypeLink:
			files[name] = files[path.Clean(header.Linkname)]
		case tar.TypeDir, tar.TypeReg:
			content, err := io.ReadAll(archive)
			if err != nil {
				return nil, err
			}
			files[name] = leftFile{header.FileInfo().Mode(), content}
		}
	}
}

// sendLeftFiles is for a pod's session, and gives the digests of what it has sent.
func (s *Session) sendLeftFiles(ctx context.Context) (map[string]string, error) {
	s.origin.leftFiles.Lock()
	files, err := s.origin.readLeftFiles(ctx)
	s.origin.leftFiles.Unlock()
	if err != nil || len(files) == 0 {
		return nil, err
	}
	return files.digests(), s.pod.Unpack(ctx, s.control.dir, func(archive *tar.Writer) error {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			file := files[name]
			header := &tar.Header{Name: name, Mode: int64(file.mode.Perm()), Size: int64(len(file.content))}
			if file.mode.IsDir() {
				header.Typeflag = tar.TypeDir
			}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			if _, err := archive.Write(file.content); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Session) noteSentFiles(ctx context.Context, digests map[string]string) error {
	text, err := json.Marshal(digests)
	if err != nil {
		return err
	}
	return s.control.Put(ctx, sentFile, bytes.NewReader(text), 0o600)
}

func (s *Session) sentFiles(ctx context.Context) (digests map[string]string, err error) {
	file, err := s.control.Get(ctx, sentFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is not the one that was prepared for the step", kube.ErrPodLost, s.control.name)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return digests, json.NewDecoder(file).Decode(&digests)
}

// bringBack is for a pod's session, and may be repeated. It names the files that have
// also changed on the controller, whose versions from the pod it keeps under other names.
func (s *Session) bringBack(ctx context.Context) (clashes []string, err error) {
	sent, err := s.sentFiles(ctx)
	if err != nil {
		return nil, err
	}
	files, err := s.readLeftFiles(ctx)
	if err != nil {
		return nil, err
	}
	inPod := files.digests()
	if maps.Equal(inPod, sent) {
		return nil, nil
	}
	s.origin.leftFiles.Lock()
	defer s.origin.leftFiles.Unlock()
	present, err := s.origin.readLeftFiles(ctx)
	if err != nil {
		return nil, err
	}
	atHome := present.digests()
	home := s.origin.control
	for name := range sent {
		if inPod[name] == "" && atHome[name] == sent[name] {
			if err := remove(ctx, home, path.Join(home.dir, name)); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inPod)) {
		if inPod[name] == sent[name] || inPod[name] == atHome[name] {
			continue
		}
		target := path.Join(home.dir, name)
		if atHome[name] != sent[name] {
			clashes = append(clashes, inventory.Printable(name))
			target += s.clashSuffix()
		}
		if err := home.Put(ctx, target, bytes.NewReader(files[name].content), files[name].mode.Perm()); err != nil {
			return nil, fmt.Errorf("bring back %s from %s: %w", inventory.Printable(name), s.control.name, err)
		}
	}
	return clashes, nil
}

func (s *Session) clashSuffix() string { return ".from-" + s.pod.Name() }

func (s *Session) explainClashes(names []string) error {
	return fmt.Errorf("it wrote %s in inventory_dir, and so did another slice, with other content. Its own is kept as NAME%s in %s on %s; "+
		"make such a file in an earlier step that has no slices", plan.Summarise(names), s.clashSuffix(), s.origin.control.dir, s.origin.control.name)
}

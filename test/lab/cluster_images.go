package lab

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// The images that every Cluster has, made of this machine's files. Neither
// names a user, and their /etc/passwd has only root.
const (
	// ShellImage has sh and the common tools, and sleeps unless it is given a command.
	ShellImage = "lab.test/shell:1"
	// AnsibleImage also has Debian's Ansible, Python and OpenSSH client.
	AnsibleImage = "lab.test/ansible:1"
)

// What the two images take from /usr, as patterns.
const (
	shellFiles = `bin/sh bin/bash bin/base64 bin/basename bin/cat bin/chmod bin/cp bin/cut bin/date bin/dd bin/dirname
		bin/echo bin/env bin/false bin/find bin/grep bin/gzip bin/head bin/id bin/ln bin/ls bin/mkdir bin/mkfifo bin/mktemp
		bin/mv bin/printenv bin/readlink bin/rm bin/rmdir bin/sed bin/seq bin/sha256sum bin/sleep bin/sort bin/stat bin/tail
		bin/tar bin/tee bin/test bin/timeout bin/touch bin/tr bin/true bin/uname bin/wc lib/locale/C.utf8`
	ansibleFiles = `bin/ansible* bin/python3 bin/ssh bin/ssh-add bin/ssh-agent bin/ssh-keygen bin/scp bin/sftp
		lib/python3.* lib/*/ossl-modules`
	// These are under lib/python3/dist-packages.
	pythonPackages = `ansible ansible_core-* [Jj]inja2* markupsafe yaml cryptography _cffi_backend* packaging resolvelib*`
)

// Image is AnsibleImage with more files.
type Image struct {
	Name string
	// User and Entrypoint are as in a Containerfile.
	User       string
	Entrypoint []string
	// Files are contents by absolute path. Anyone may read and run them.
	Files map[string]string
}

// layer is a tar file in the cluster's folder.
type layer struct{ file, digest string }

func (c *Cluster) importImages() error {
	root := c.daemons.machine.Path("skeleton")
	if err := writeFiles(root, 0o644, map[string]string{"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\n"}); err != nil {
		return err
	}
	if err := os.Symlink("usr/bin", filepath.Join(root, "bin")); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(root, "tmp"), 0o700); err != nil {
		return err
	}
	if err := os.Chmod(filepath.Join(root, "tmp"), fs.ModeSticky|0o777); err != nil {
		return err
	}
	skeleton, err := c.pack("--directory", root, ".")
	if err != nil {
		return err
	}
	shell, err := c.packInstalled(matches("/usr", shellFiles))
	if err != nil {
		return err
	}
	ansible, err := c.packInstalled(append(matches("/usr", ansibleFiles), matches("/usr/lib/python3/dist-packages", pythonPackages)...))
	if err != nil {
		return err
	}
	c.layers = []layer{skeleton, shell, ansible}
	return c.load(map[string][]layer{ShellImage: {skeleton, shell}, AnsibleImage: c.layers}, Image{})
}

// Import gives the node an image.
func (c *Cluster) Import(image Image) error {
	root, err := os.MkdirTemp(c.daemons.machine.Home, "image")
	if err != nil {
		return err
	}
	if err := writeFiles(root, 0o755, image.Files); err != nil {
		return err
	}
	files, err := c.pack("--mode=a+rx", "--directory", root, ".")
	if err != nil {
		return err
	}
	return c.load(map[string][]layer{image.Name: append(slices.Clone(c.layers), files)}, image)
}

func matches(dir, patterns string) (paths []string) {
	for _, pattern := range strings.Fields(patterns) {
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		paths = append(paths, found...)
	}
	return paths
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// packInstalled packs this machine's files with the libraries that they load.
func (c *Cluster) packInstalled(paths []string) (layer, error) {
	var linked []string
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error {
			if strings.HasPrefix(file, "/usr/bin/") || strings.HasSuffix(file, ".so") {
				linked = append(linked, file)
			}
			return nil
		})
	}
	// ldd fails for the scripts among them, and lists the rest.
	listing, _ := exec.Command("ldd", linked...).Output()
	for _, match := range libraryPath.FindAllStringSubmatch(string(listing), -1) {
		paths = append(paths, match[1])
	}
	slices.Sort(paths)
	// The first two are large, and serve only to build and test Python.
	flags := []string{"--exclude=config-3.*", "--exclude=/usr/lib/python3.*/test", "--exclude=sitecustomize.*", "--dereference"}
	return c.pack(append(flags, slices.Compact(paths)...)...)
}

// pack runs tar with those arguments.
func (c *Cluster) pack(args ...string) (layer, error) {
	file, err := os.CreateTemp(c.daemons.machine.Home, "*.tar")
	if err != nil {
		return layer{}, err
	}
	defer file.Close()
	if _, err := c.daemons.run("", "tar", append([]string{"--create", "--file", file.Name()}, args...)...); err != nil {
		return layer{}, err
	}
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return layer{filepath.Base(file.Name()), fmt.Sprintf("sha256:%x", digest.Sum(nil))}, err
}

// load imports images, by name, in the form that `docker save` writes. They take
// their user and entry point from settings.
func (c *Cluster) load(images map[string][]layer, settings Image) error {
	type object = map[string]any
	dir, err := os.MkdirTemp(c.daemons.machine.Home, "archive")
	if err != nil {
		return err
	}
	process := object{"User": settings.User, "Entrypoint": settings.Entrypoint, "Env": []string{"PATH=/usr/local/bin:/usr/bin"}}
	if settings.Entrypoint == nil {
		process["Cmd"] = []string{"sleep", "infinity"}
	}
	documents := map[string]any{}
	layerFiles := map[string]bool{}
	var manifest []object
	for name, layers := range images {
		var files, digests []string
		for _, layer := range layers {
			files = append(files, layer.file)
			digests = append(digests, layer.digest)
			layerFiles[layer.file] = true
		}
		config := fmt.Sprintf("config%d.json", len(manifest))
		documents[config] = object{"architecture": runtime.GOARCH, "os": "linux", "config": process, "rootfs": object{"type": "layers", "diff_ids": digests}}
		manifest = append(manifest, object{"Config": config, "RepoTags": []string{name}, "Layers": files})
	}
	documents["manifest.json"] = manifest
	for name, document := range documents {
		text, err := json.Marshal(document)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return err
		}
	}
	archive := filepath.Join(dir, "images.tar")
	args := slices.Concat([]string{"--create", "--file", archive}, slices.Collect(maps.Keys(layerFiles)),
		[]string{"--directory", dir}, slices.Collect(maps.Keys(documents)))
	if _, err := c.daemons.run("", "tar", args...); err != nil {
		return err
	}
	_, err = c.daemons.run("", "ctr", "--address=containerd.sock", "--connect-timeout=2m", "--namespace=k8s.io", "images", "import", archive)
	return err
}

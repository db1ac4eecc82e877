package upgrade

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/muster/muster/test/lab"
)

var record = flag.Bool("record", false, "write the archives again, with the release's binary in MUSTER_BINARY")

const (
	// answersFolder is where an archive has what the release's commands printed.
	answersFolder = "answers"
	// unterminated ends the name of a file that has no final line break, since txtar adds one.
	unterminated = " (no final line break)"
	// These stand for the temporary folders.
	projectMark = "@PROJECT@"
	labMark     = "@LAB@"
)

func archivePath(name string) string { return filepath.Join("testdata", "272a565", name+".txtar") }

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("only with -record; see README.md")
	}
	if os.Getenv("MUSTER_BINARY") == "" {
		t.Fatal("MUSTER_BINARY must name the release's binary")
	}
	for _, scenario := range slices.Concat(scenarios, editionScenarios) {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, scenario)
			scenario.before(s)
			files := s.storedFiles()
			for name, text := range s.answers() {
				files[answersFolder+"/"+name] = text
			}
			s.hideLocalPaths(files)
			writeFile(t, archivePath(scenario.name), formatArchive(files))
		})
	}
}

// storedFiles reads the project and the homes, without the files by which tests steer and watch the steps.
func (s *site) storedFiles() map[string]string {
	files := map[string]string{}
	for folderName, folder := range s.folders() {
		lab.Must(s.t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "__pycache__" {
				return fs.SkipDir
			}
			ours := slices.Contains([]string{"notes", "probes", "fail", "stall", ".ssh/config"}, name)
			if err == nil && entry.Type().IsRegular() && !ours {
				files[folderName+"/"+name] = readFile(s.t, filepath.Join(folder, name))
			}
			return err
		}))
	}
	return files
}

// hideLocalPaths makes the one edit to what the release wrote, which restore
// undoes. Only a playbook's files and the message about a missing state have paths.
func (s *site) hideLocalPaths(files map[string]string) {
	hide := strings.NewReplacer(s.Dir, projectMark, s.lab.Dir, labMark)
	for name, content := range files {
		files[name] = hide.Replace(content)
	}
}

func formatArchive(files map[string]string) string {
	archive := &txtar.Archive{Comment: []byte("Written by muster 272a565. Do not edit; see ../../README.md.\n")}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		if content != "" && !strings.HasSuffix(content, "\n") {
			name += unterminated
		}
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(content)})
	}
	return string(txtar.Format(archive))
}

// restore puts back what the release left, and returns its answers.
func (s *site) restore(name string) map[string]string {
	answers := map[string]string{}
	for _, file := range txtar.Parse([]byte(readFile(s.t, archivePath(name)))).Files {
		content := strings.NewReplacer(projectMark, s.Dir, labMark, s.lab.Dir).Replace(string(file.Data))
		path, cut := strings.CutSuffix(file.Name, unterminated)
		if cut {
			content = strings.TrimSuffix(content, "\n")
		}
		folder, path, _ := strings.Cut(path, "/")
		if folder == answersFolder {
			answers[path] = content
		} else {
			writeFile(s.t, filepath.Join(s.folders()[folder], path), content)
		}
	}
	return answers
}

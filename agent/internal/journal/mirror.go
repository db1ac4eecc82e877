package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// mirrorFile is the one file of the copy that is replaced. It names all the others.
	mirrorFile = "mirror.json"
	// PartsDir holds the rest of the copy, in files that are named by their content.
	PartsDir = "parts"
	pinsFile = "pins.json"
)

// mirror lists the files of a journal that the bastion keeps a copy of: enough for
// a muster with an empty state directory to carry on.
type mirror struct {
	Header
	Stamp
	// Files has the runs last, the older first, each after its desired.json.
	Files []mirroredFile `json:"files"`
	// LastRun is the number of the latest run, which the copy need not have.
	LastRun int `json:"last_run,omitempty"`
	mirrorFormat1
}

// Stamp tells which journal wrote a mirror, and how many it had written.
type Stamp struct {
	Writer     string `json:"writer"`
	Generation int64  `json:"generation"`
}

// mirroredFile is its parts and then its tail. A file that has grown keeps the
// parts that it had, and a small one has none.
type mirroredFile struct {
	Name  string `json:"name"`
	Parts []part `json:"parts,omitempty"`
	Tail  string `json:"tail,omitempty"`
}

type part struct {
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

func partOf(content []byte) part {
	sum := sha256.Sum256(content)
	return part{hex.EncodeToString(sum[:]), len(content)}
}

func (p part) name() string { return path.Join(PartsDir, p.SHA256) }

func (p part) isInvalid() bool {
	sum, err := hex.DecodeString(p.SHA256)
	return err != nil || len(sum) != sha256.Size || p.Size <= 0 || p.Size > largestPart
}

// mirrorFormat1 has each file whole.
type mirrorFormat1 struct {
	Key     json.RawMessage   `json:"key,omitempty"`
	Record  json.RawMessage   `json:"applied,omitempty"`
	Results []json.RawMessage `json:"results,omitempty"`
	Runs    []struct {
		Run     json.RawMessage `json:"run"`
		Desired json.RawMessage `json:"desired"`
	} `json:"runs,omitempty"`
	Pins string `json:"pins,omitempty"`
}

func (m *mirrorFormat1) files() []mirroredFile {
	var files []mirroredFile
	add := func(content []byte, name ...string) {
		if len(content) > 0 {
			files = append(files, mirroredFile{Name: filepath.Join(name...), Tail: string(content) + "\n"})
		}
	}
	add([]byte(m.Pins), pinsFile)
	for i, results := range m.Results {
		add(results, resultsDir(false), strconv.Itoa(i))
	}
	add(m.Key, keyFile)
	add(m.Record, recordFile)
	for _, run := range m.Runs {
		add(run.Desired, "runs", desiredFile)
		add(run.Run, "runs", runFile)
	}
	return files
}

func (m *mirror) validate() error {
	if m.Version == 1 {
		m.Files = m.files()
	}
	if m.Writer == "" {
		return errors.New("it names no writer")
	}
	for _, file := range m.Files {
		if slices.ContainsFunc(file.Parts, part.isInvalid) {
			return errors.New("a part has no valid name or size")
		}
	}
	return nil
}

// find gives the last file with that name or base name. The mirror may be nil.
func (m *mirror) find(name string) (mirroredFile, bool) {
	if m == nil {
		return mirroredFile{}, false
	}
	for _, file := range slices.Backward(m.Files) {
		if file.Name == name || filepath.Base(file.Name) == name {
			return file, true
		}
	}
	return mirroredFile{}, false
}

// parts gives the names of all its parts. The mirror may be nil.
func (m *mirror) parts() map[string]bool {
	names := map[string]bool{}
	if m == nil {
		return names
	}
	for _, file := range m.Files {
		for _, part := range file.Parts {
			names[part.name()] = true
		}
	}
	return names
}

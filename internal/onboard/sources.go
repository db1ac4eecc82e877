package onboard

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/hcltext"
	"github.com/muster/muster/internal/urlsecret"
	"github.com/muster/muster/inventory"
)

// soleSource is what muster calls a source that has no block, so that a host keeps
// its identity when the block is written.
const soleSource = "default"

// sources gives the starter's source, or else the text of blocks that take its place.
func (f *fitting) sources() (name, from, workspace, blocks string) {
	if lead := f.stacks[0]; len(f.stacks) == 1 && len(lead.members) == 1 {
		if name = soleSource; lead.members[0].Reading == nil {
			name = "terraform"
		}
		return name, f.sourceText(lead, f.Dir), lead.members[0].workspace, ""
	}
	blocks = "# A Terraform directory, a state file or a URL. muster only ever reads it.\n"
	var names []string
	for _, s := range f.stacks {
		name := soleSource
		if len(f.stacks) > 1 {
			name = f.sourceName(s, names)
		}
		names = append(names, name)
		from := strings.Replace(hcltext.Quote(f.sourceText(s, f.Dir)), "$"+workspaceMark, workspaceMark, 1)
		blocks += "source " + hcltext.Quote(name) + " {\nfrom = " + from + "\n"
		if len(s.members) > 1 {
			blocks += "workspaces = " + hcltext.Texts(slices.Sorted(slices.Values(s.environments()))) + "\n"
		} else if workspace := s.members[0].workspace; workspace != "" {
			blocks += "workspace = " + hcltext.Quote(workspace) + "\n"
		}
		blocks += "}\n\n"
	}
	return "", "", "", strings.TrimSuffix(blocks, "\n")
}

// sourceText is a stack's `from` as seen from dir. The file is likely to be
// committed, so it gets no credentials.
func (f *fitting) sourceText(s *stack, dir string) string {
	switch {
	case s.from == "-":
		return ""
	case strings.Contains(s.from, "://"):
		public, _ := urlsecret.Remove(s.from) // it has been read, so it is a URL
		return public
	case s.given && filepath.IsAbs(s.from):
		return s.from
	}
	return relative(dir, f.absolute(s.from))
}

// sourceName is the innermost word of the path that no other source has taken.
func (f *fitting) sourceName(s *stack, taken []string) string {
	parts := strings.Split(strings.TrimSuffix(relative(f.repo.Dir, s.from), ".tfstate"), string(filepath.Separator))
	for _, part := range slices.Backward(parts) {
		if name := inventory.GroupName(part); part != workspaceMark && part != "." && len(name) <= 64 && !slices.Contains(taken, name) {
			return name
		}
	}
	return "source" + strconv.Itoa(len(taken)+1)
}

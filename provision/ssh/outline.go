package ssh

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/homedir"
)

// maxIncludes is ssh's own limit on the depth of Include.
const maxIncludes = 16

// usedKeywords are those that can change the settings.
var usedKeywords = []string{
	"canonicalizehostname", "certificatefile", "globalknownhostsfile", "hostkeyalias", "hostname", "identitiesonly",
	"identityagent", "identityfile", "identityfile2", "port", "proxycommand", "proxyjump", "user", "userknownhostsfile",
}

// outline is just enough of ssh's configuration to tell when ssh need not be
// asked, which saves a process for each of thousands of hosts. It gives no
// setting a meaning, and in doubt it has ssh asked.
type outline struct {
	// matters means that the files may set something that muster uses.
	matters bool
	// patterns are all the words by which the files may tell hosts apart.
	patterns []string
	// individual matches the hosts whose settings may be made from their own address.
	individual []string
}

func (o *outline) read(file, home string, depth int) {
	content, _ := os.ReadFile(file)
	block := []string{"*"}
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		words := strings.FieldsFunc(unquoted.Replace(line), func(r rune) bool { return strings.ContainsRune(" \t\r=,", r) })
		if len(words) < 2 || strings.HasPrefix(line, "#") {
			continue
		}
		keyword := strings.ToLower(words[0])
		arguments := words[1:]
		if slices.Contains(usedKeywords, keyword) {
			o.matters = true
		}
		hasTokens := strings.ContainsAny(line, `%\`)
		switch keyword {
		case "host", "match":
			o.patterns = append(o.patterns, arguments...)
			block = []string{"*"}
			if hasTokens {
				o.individual = append(o.individual, "*")
			} else if keyword == "host" {
				block = arguments
			}
		case "hostname", "user", "identityagent", "userknownhostsfile":
			if keyword == "hostname" {
				// For the host of that very name, ssh's answer does not show that HostName is set.
				o.individual = append(o.individual, arguments...)
			}
			if hasTokens {
				o.individual = append(o.individual, block...)
			}
		case "proxyjump":
			// A jump host is not sent through itself, so its answer is not the others'.
			for _, text := range arguments {
				hop, _ := parseHop(text)
				o.individual = append(o.individual, hop.Address)
			}
		case "canonicalizehostname":
			o.individual = append(o.individual, block...)
		case "include":
			o.include(line, arguments, home, depth)
		}
	}
}

var unquoted = strings.NewReplacer(`"`, "", "'", "", "!", "")

func (o *outline) include(line string, patterns []string, home string, depth int) {
	isIntricate := strings.ContainsAny(line, `%$\,![`) || strings.Count(line, "=") > 1 || len(patterns) > 1 && strings.ContainsAny(line, `"'=`)
	for _, pattern := range patterns {
		pattern = homedir.ExpandIn(home, pattern)
		if isIntricate || strings.HasPrefix(pattern, "~") || depth == maxIncludes {
			o.matters = true
			o.individual = append(o.individual, "*")
			return
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(home, ".ssh", pattern)
		}
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			// Once every host is asked about, reading on tells nothing, and a circle of files would not end.
			if !o.matters || !slices.Contains(o.individual, "*") {
				o.read(file, home, depth+1)
			}
		}
	}
}

// group is equal for addresses that match the same patterns. If alike is
// false, the address may have settings all of its own.
func (o *outline) group(address string) (group string, alike bool) {
	lower := strings.ToLower(address)
	if slices.ContainsFunc(o.individual, func(pattern string) bool {
		return matches(strings.ToLower(pattern), lower) || isSameHost(pattern, address)
	}) {
		return "", false
	}
	var bits []byte
	for _, pattern := range o.patterns {
		// Host minds the case of letters, and Match does not.
		for _, found := range []bool{matches(pattern, address), matches(pattern, lower), matches(strings.ToLower(pattern), lower)} {
			bit := byte('0')
			if found {
				bit = '1'
			}
			bits = append(bits, bit)
		}
	}
	return string(bits), true
}

// matches knows only * and ?, as ssh does.
func matches(pattern, address string) bool {
	found, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), address)
	return found
}

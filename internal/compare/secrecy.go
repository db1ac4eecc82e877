package compare

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/urlsecret"
	"github.com/muster/muster/inventory"
)

// secrecy decides which values may be printed. Today's inventory marks no secret,
// so it also goes by what a variable is called.
type secrecy struct {
	names, texts map[string]bool
	// masker finds the texts, however they are quoted.
	masker secret.Masker
	// logins are the user names that today's inventory has in the open.
	logins map[string]bool
	// everything is set when there is no telling which values were encrypted.
	everything bool
}

func newSecrecy(built *Built) *secrecy {
	s := &secrecy{names: map[string]bool{}, texts: map[string]bool{}, logins: map[string]bool{}}
	s.learn(built)
	return s
}

func (s *secrecy) learn(built *Built) {
	for _, text := range built.Secrets() {
		s.addText(text)
	}
	learn := func(vars inventory.Vars) {
		for name, value := range vars {
			if secret.IsIn(value) {
				s.names[name] = true
			}
		}
	}
	for _, host := range built.Inventory.Hosts {
		learn(host.Vars)
	}
	for _, group := range built.Inventory.Groups {
		learn(group.Vars)
	}
}

// learnLogins must follow learnVaults. Terraform marks a user name as sensitive
// along with the password beside it, which makes it no secret of a plain inventory.
func (s *secrecy) learnLogins(today *listing) {
	for _, vars := range today.vars {
		for _, name := range []string{"ansible_user", "ansible_ssh_user"} {
			if user, _ := vars[name].(string); s.texts[user] && !s.names[name] && !s.everything {
				s.logins[user] = true
			}
		}
	}
}

// withoutLogins is a variable's value without the user's name, where it stands for one.
func (s *secrecy) withoutLogins(name string, value any) any {
	text, isText := value.(string)
	if !isText || !strings.HasPrefix(name, "ansible_") || soundsSecret(name) {
		return value
	}
	if s.logins[text] && strings.HasSuffix(name, "_user") {
		return ""
	}
	if s.texts[text] {
		return text
	}
	for user := range s.logins {
		text = strings.NewReplacer("="+user+"@", "=", " "+user+"@", " ", "/home/"+user+"/", "/").Replace(text)
	}
	return text
}

func (s *secrecy) add(name string, value any) {
	s.names[name] = true
	eachLeaf(value, s.addText)
}

func (s *secrecy) addText(leaf any) {
	text, _ := leaf.(string)
	text = strings.TrimSpace(text)
	if len(text) < secret.Shortest || s.texts[text] {
		return
	}
	s.texts[text] = true
	// As one line, since a line of a sensitive file may be an address that the block needs.
	s.masker.Add([]string{strings.ReplaceAll(text, "\n", " ")})
}

var (
	// secretName matches a name in snake case.
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`pass(word|wd|phrase)|secret|credential|^vault_|(^|_)(pass|pwd|pw|psk|pin|passcode|salt|token|jwt|auth|authorization|dsn|webhook)(_|$)|[a-z](pass|token)$|_key$|private_key|(api|auth|access|priv|private|license)key`)
	})
	harmlessName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`_(file|path|dir|name|user|port|method|type)$|pub(lic)?_key$`)
	})
	// reference is a template that only names another variable.
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\{\{\s*[A-Za-z_][\w.]*\s*\}\}$`) })
	// assignment finds NAME=, "NAME": and the like.
	assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\w.-]+)["']?\s*[=:]`) })
	// inCommand captures what stands before a password: in sshpass -p, in an option, or in USER:PASSWORD@.
	inCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(sshpass +(?:-\S+ +)*?-p|--(?:[\w-]+-)?(?:password|token|secret) +)[^-]|((?:^|[\s"'=])[\w.-]+:)[^\s/@:,]+@`)
	})
	capitals = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([a-z])([A-Z])`) })
)

func soundsSecret(name string) bool {
	name = strings.ToLower(inventory.GroupName(capitals().ReplaceAllString(name, "${1}_$2")))
	return secretName().MatchString(name) && !harmlessName().MatchString(name)
}

// hides reports whether a variable's value must not be printed. siblings, which
// may be nil, are the variables that stand beside it.
func (s *secrecy) hides(name string, value any, siblings inventory.Vars) bool {
	// EC2's client token only makes a request repeatable.
	if prefix, found := strings.CutSuffix(name, "client_token"); found && siblings[prefix+"ami_launch_index"] != nil {
		name = ""
	}
	isConnection := slices.Contains([]string{addressVariable, "ansible_user", "ansible_port"}, name)
	return s.names[name] || s.everything && !isConnection || s.hidesPart(soundsSecret(name), s.withoutLogins(name, value))
}

func (s *secrecy) hidesPart(named bool, value any) bool {
	switch value := value.(type) {
	case nil, bool:
		return false
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return s.hidesPart(named, item) })
	case map[string]any:
		for key, item := range value {
			if s.hidesText(key) || s.hidesPart(named || soundsSecret(key), item) {
				return true
			}
		}
		return false
	case inventory.Jinja:
		return named && !reference().MatchString(string(value)) || s.hidesText(string(value))
	case string:
		return named && value != "" || s.hidesText(value)
	case vaulted, inventory.Secret:
		return true
	}
	return named
}

func (s *secrecy) hidesText(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") || s.hideIn(text) != text
}

var (
	// warning is one of Ansible's, which it may have wrapped in the middle of a quoted line.
	warning = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\[WARNING\].*(\n[^\[\n].*)*`) })
	// strayWord may be the rest of a password that has a space and no quotes.
	strayWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(Expected key=value[\w ]*, got:).*`) })
)

// hideInMessages is hideIn for what Ansible wrote to stderr.
func (s *secrecy) hideInMessages(text string) string {
	text = warning().ReplaceAllStringFunc(text, strings.NewReplacer("\nERROR", "\nERROR", "\n", " ").Replace)
	return strayWord().ReplaceAllString(s.hideIn(text), "${1} "+inventory.Masked)
}

// hideIn masks the secrets in a message, which may quote a line of an inventory.
func (s *secrecy) hideIn(message string) string {
	message = s.masker.Hide(message)
	if !strings.ContainsAny(message, "=:-") {
		return message
	}
	lines := strings.Split(urlsecret.Hide(message), "\n")
	for i, line := range lines {
		if at := inCommand().FindStringSubmatchIndex(line); at != nil {
			line = line[:max(at[3], at[5])] + inventory.Masked
			lines[i] = line
		}
		for _, at := range assignment().FindAllStringSubmatchIndex(line, -1) {
			// What follows such an option of ssh is yes or no.
			if name := line[at[2]:at[3]]; (soundsSecret(name) || s.names[name]) && !strings.HasSuffix(name, "Authentication") {
				lines[i] = line[:at[1]] + inventory.Masked
				break
			}
		}
	}
	return strings.Join(lines, "\n")
}

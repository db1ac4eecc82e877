package ansible

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/ini.v1"
)

// maxForks bounds what muster chooses by itself: a fork is some 60 MB.
const maxForks = 50

// setting is a key of ansible.cfg, with the variables that override it.
type setting struct {
	section, key string
	variables    []string
}

// foldedSettings are those that muster adds to or overrules. Their variables are
// folded into the file and then unset.
func foldedSettings() []setting {
	return []setting{
		{"defaults", "callback_plugins", []string{"ANSIBLE_CALLBACK_PLUGINS"}},
		{"defaults", "connection_plugins", []string{"ANSIBLE_CONNECTION_PLUGINS"}},
		{"defaults", "roles_path", []string{"ANSIBLE_ROLES_PATH"}},
		{"defaults", "collections_path", []string{"ANSIBLE_COLLECTIONS_PATHS", "ANSIBLE_COLLECTIONS_PATH"}},
		{"defaults", "fact_caching", []string{"ANSIBLE_CACHE_PLUGIN"}},
		{"defaults", "cache_plugins", []string{"ANSIBLE_CACHE_PLUGINS"}},
		{"defaults", "remote_user", []string{"ANSIBLE_REMOTE_USER"}},
		{"defaults", "remote_port", []string{"ANSIBLE_REMOTE_PORT"}},
		{"defaults", "private_key_file", []string{"ANSIBLE_PRIVATE_KEY_FILE"}},
		{"defaults", "host_key_checking", []string{"ANSIBLE_HOST_KEY_CHECKING", "ANSIBLE_SSH_HOST_KEY_CHECKING"}},
		{"inventory", "any_unparsed_is_failed", []string{"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"}},
		{"inventory", "unparsed_is_failed", []string{"ANSIBLE_INVENTORY_UNPARSED_FAILED"}},
		{"inventory", "enable_plugins", []string{"ANSIBLE_INVENTORY_ENABLED"}},
		{"ssh_connection", "ssh_args", []string{"ANSIBLE_SSH_ARGS"}},
	}
}

func foldedVariables() []string {
	var names []string
	for _, setting := range foldedSettings() {
		names = append(names, setting.variables...)
	}
	return names
}

// config lays muster's settings over the project's. It also returns the ssh
// configuration that the operator's ssh_args named, if any.
func (p *Playbook) config(project *Project) (text []byte, ownSSHConfig string, err error) {
	cfg, err := parseConfig(project.config)
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w", project.configPath, err)
	}
	cfg.resolvePaths(path.Dir(project.configPath))
	for _, setting := range foldedSettings() {
		for _, name := range setting.variables {
			if value := project.variables[name]; value != "" {
				cfg.set(setting.section, setting.key, resolveSetting(p.Dir, setting.key, value))
			}
		}
	}
	p.separateFacts(cfg, project)
	p.tune(cfg)
	p.addSearchPaths(cfg)
	ownSSHConfig = p.enforce(cfg)
	text, err = cfg.encode()
	return text, ownSSHConfig, err
}

// tune sets what makes Ansible fast, unless the operator has chosen.
func (p *Playbook) tune(cfg configuration) {
	// Ansible has read this key from three sections over the years.
	if !cfg.has("defaults", "pipelining") && !cfg.has("connection", "pipelining") {
		cfg.setDefault("ssh_connection", "pipelining", "True")
	}
	hosts := len(p.Hosts)
	if p.Limit != nil {
		hosts = len(p.Limit)
	}
	cfg.setDefault("defaults", "forks", strconv.Itoa(min(max(hosts, 5), maxForks)))
	cfg.setDefault("defaults", "retry_files_enabled", "False")
}

// addSearchPaths spells out Ansible's defaults, which a set key would hide.
func (p *Playbook) addSearchPaths(cfg configuration) {
	prepend := func(key, dir, fallback string) {
		cfg.setDefault("defaults", key, fallback)
		cfg.set("defaults", key, dir+":"+cfg.get("defaults", key))
	}
	prepend("callback_plugins", path.Dir(p.file(pluginFile)), "~/.ansible/plugins/callback:/usr/share/ansible/plugins/callback")
	if p.Accelerate {
		// Last, so that a project's own ssh plugin still wins.
		cfg.setDefault("defaults", "connection_plugins", "~/.ansible/plugins/connection:/usr/share/ansible/plugins/connection")
		cfg.set("defaults", "connection_plugins", cfg.get("defaults", "connection_plugins")+":"+path.Dir(p.file(connectionFile)))
	}
	if p.Requirements == "" {
		return
	}
	prepend("roles_path", path.Join(p.GalaxyDir, "roles"), "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles")
	collections := "collections_path"
	if !cfg.has("defaults", collections) && cfg.has("defaults", "collections_paths") {
		collections = "collections_paths"
	}
	prepend(collections, path.Join(p.GalaxyDir, "collections"), "~/.ansible/collections:/usr/share/ansible/collections")
}

// enforce sets what the project's file may not undo: the login of muster's own
// configuration, checked host keys, and an inventory that is read whole.
func (p *Playbook) enforce(cfg configuration) (ownSSHConfig string) {
	if p.SSH.User != "" {
		cfg.set("defaults", "remote_user", p.SSH.User)
	}
	if p.SSH.Port != 0 {
		cfg.set("defaults", "remote_port", strconv.Itoa(p.SSH.Port))
	}
	if p.SSH.KeyFile != "" {
		cfg.set("defaults", "private_key_file", p.SSH.KeyFile)
	}
	cfg.set("defaults", "host_key_checking", "True")
	cfg.Section("ssh_connection").DeleteKey("host_key_checking")
	cfg.set("inventory", "any_unparsed_is_failed", "True")
	cfg.set("inventory", "unparsed_is_failed", "True")
	plugins := cfg.get("inventory", "enable_plugins")
	if names := strings.Fields(strings.ReplaceAll(plugins, ",", " ")); len(names) > 0 &&
		!slices.Contains(names, "ini") && !slices.Contains(names, "ansible.builtin.ini") {
		cfg.set("inventory", "enable_plugins", "ini, "+plugins)
	}

	own := cfg.get("ssh_connection", "ssh_args")
	if p.SSH.Jump != nil {
		// An inventory's ProxyJump takes the place of ssh_common_args.
		own += " " + cfg.get("ssh_connection", "ssh_common_args")
	}
	own, file := cutConfigFile(own)
	cfg.set("ssh_connection", "ssh_args", p.enforcedArguments()+" "+own+" "+asArguments(defaultOptions()))
	// A variable ansible_ssh_args replaces the line above, but not these.
	for _, key := range []string{"ssh_extra_args", "sftp_extra_args", "scp_extra_args"} {
		cfg.set("ssh_connection", key, strings.TrimSpace(p.enforcedArguments()+" "+cfg.get("ssh_connection", key)))
	}
	return resolve(p.Dir, file)
}

// configuration is an ansible.cfg, read as Python's configparser reads it.
type configuration struct{ *ini.File }

// ini.v1 takes backticks and triple quotes for quoting, and writes them around a
// value with a line break. They mean nothing to Ansible, so it never sees them.
const hiddenBacktick, hiddenQuotes, hiddenNewline = "\x01", "\x02", "\x03"

func parseConfig(text []byte) (configuration, error) {
	hidden := strings.NewReplacer("`", hiddenBacktick, `"""`, hiddenQuotes).Replace(string(text))
	file, err := ini.LoadSources(ini.LoadOptions{
		InsensitiveKeys:            true,
		IgnoreInlineComment:        true,
		IgnoreContinuation:         true,
		PreserveSurroundedQuote:    true,
		AllowPythonMultilineValues: true,
		// By default [a.b] inherits from [a].
		ChildSectionDelimiter: "\x00",
	}, []byte(hidden))
	if err != nil {
		return configuration{}, err
	}
	for _, section := range file.Sections() {
		for _, key := range section.Keys() {
			key.SetValue(withoutComments(key.Value()))
		}
	}
	return configuration{file}, nil
}

// withoutComments drops what configparser does: lines that start with # or ;,
// and the rest of a line after a space and a semicolon.
func withoutComments(value string) string {
	var kept []string
	for i, line := range strings.Split(value, "\n") {
		line, _, _ = strings.Cut(" "+line, " ;")
		line, _, _ = strings.Cut(line, "\t;")
		line = strings.TrimSpace(line)
		if line != "" && (i == 0 || line[0] != '#') {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

func (c configuration) encode() ([]byte, error) {
	for _, section := range c.Sections() {
		section.Comment = ""
		for _, key := range section.Keys() {
			key.Comment = ""
			key.SetValue(strings.NewReplacer("\n", hiddenNewline, "`", hiddenBacktick).Replace(key.Value()))
		}
	}
	var text bytes.Buffer
	if len(c.Section(ini.DefaultSection).Keys()) > 0 {
		text.WriteString("[DEFAULT]\n")
	}
	if _, err := c.WriteTo(&text); err != nil {
		return nil, err
	}
	return []byte(strings.NewReplacer(hiddenBacktick, "`", hiddenQuotes, `"""`, hiddenNewline, "\n  ").Replace(text.String())), nil
}

func (c configuration) has(section, key string) bool { return c.Section(section).HasKey(key) }

func (c configuration) get(section, key string) string {
	if !c.has(section, key) {
		return ""
	}
	return unquote(c.Section(section).Key(key).Value())
}

func (c configuration) set(section, key, value string) { c.Section(section).Key(key).SetValue(value) }

func (c configuration) setDefault(section, key, value string) {
	if !c.has(section, key) {
		c.set(section, key, value)
	}
}

// unquote drops a pair of quotes around a whole value, as Ansible does.
func unquote(value string) string {
	if len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && strings.IndexByte(value[1:], value[0]) == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}

package ansible

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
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
	cfg, err := ansiblecfg.Parse(project.configPath, project.config)
	if err != nil {
		return nil, "", err
	}
	// Ansible starts relative paths at the folder of its file, and muster's copy lies elsewhere.
	cfg.Rewrite(func(key, value string) string { return resolveSetting(path.Dir(project.configPath), key, value) })
	p.ownInventories = cfg.Inventories()
	for _, setting := range foldedSettings() {
		for _, name := range setting.variables {
			if value := project.variables[name]; value != "" {
				cfg.Set(setting.section, setting.key, resolveSetting(p.Dir, setting.key, value))
			}
		}
	}
	p.separateFacts(cfg, project)
	p.tune(cfg)
	p.addSearchPaths(cfg, project)
	ownSSHConfig = p.enforce(cfg)
	text, err = cfg.Encode()
	return text, ownSSHConfig, err
}

// tune sets what makes Ansible fast, unless the operator has chosen.
func (p *Playbook) tune(cfg ansiblecfg.File) {
	// Ansible has read this key from three sections over the years.
	if !cfg.Has("defaults", "pipelining") && !cfg.Has("connection", "pipelining") {
		cfg.SetDefault("ssh_connection", "pipelining", "True")
	}
	hosts := len(p.Hosts)
	if p.Limit != nil {
		hosts = len(p.Limit)
	}
	cfg.SetDefault("defaults", "forks", strconv.Itoa(min(max(hosts, 5), maxForks)))
	cfg.SetDefault("defaults", "retry_files_enabled", "False")
}

// enforce sets what the project's file may not undo: the login of muster's own
// configuration, checked host keys, and an inventory that is read whole.
func (p *Playbook) enforce(cfg ansiblecfg.File) (ownSSHConfig string) {
	if p.SSH.User != "" {
		cfg.Set("defaults", "remote_user", p.SSH.User)
	}
	if p.SSH.Port != 0 {
		cfg.Set("defaults", "remote_port", strconv.Itoa(p.SSH.Port))
	}
	if p.SSH.KeyFile != "" {
		cfg.Set("defaults", "private_key_file", p.SSH.KeyFile)
	}
	cfg.Set("defaults", "host_key_checking", "True")
	cfg.Delete("ssh_connection", "host_key_checking")
	cfg.Set("inventory", "any_unparsed_is_failed", "True")
	cfg.Set("inventory", "unparsed_is_failed", "True")
	plugins := cfg.Get("inventory", "enable_plugins")
	if names := strings.Fields(strings.ReplaceAll(plugins, ",", " ")); len(names) > 0 &&
		!slices.Contains(names, "ini") && !slices.Contains(names, "ansible.builtin.ini") {
		cfg.Set("inventory", "enable_plugins", "ini, "+plugins)
	}

	own := cfg.Get("ssh_connection", "ssh_args")
	if p.SSH.Jump != nil {
		// An inventory's ProxyJump takes the place of ssh_common_args.
		own += " " + cfg.Get("ssh_connection", "ssh_common_args")
	}
	own, file := cutConfigFile(own)
	cfg.Set("ssh_connection", "ssh_args", p.enforcedArguments()+" "+own+" "+asArguments(defaultOptions()))
	// A variable ansible_ssh_args replaces the line above, but not these.
	for _, key := range []string{"ssh_extra_args", "sftp_extra_args", "scp_extra_args"} {
		cfg.Set("ssh_connection", key, strings.TrimSpace(p.enforcedArguments()+" "+cfg.Get("ssh_connection", key)))
	}
	return resolve(p.Dir, file)
}

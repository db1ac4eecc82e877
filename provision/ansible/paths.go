package ansible

import (
	"cmp"
	"path"
	"strings"

	"github.com/muster/muster/internal/ansiblecfg"
)

// homeVariable moves the folder at which Ansible's default paths start.
const homeVariable = "ANSIBLE_HOME"

// addSearchPaths adds muster's plugins, and what it installs from Galaxy, to the
// folders in which Ansible looks.
func (p *Playbook) addSearchPaths(cfg ansiblecfg.File, project *Project) {
	prepend := func(key, dir string) { cfg.Set("defaults", key, dir+":"+p.searchPath(cfg, project, key)) }
	prepend("callback_plugins", path.Dir(p.file(pluginFile)))
	if p.Accelerate {
		// Last, so that a project's own ssh plugin still wins.
		cfg.Set("defaults", "connection_plugins", p.searchPath(cfg, project, "connection_plugins")+":"+path.Dir(p.file(connectionFile)))
	}
	p.oldCollectionsPath = ""
	if p.Requirements == "" {
		return
	}
	prepend("roles_path", path.Join(p.GalaxyDir, "roles"))
	collections := path.Join(p.GalaxyDir, "collections")
	if !cfg.Has("defaults", "collections_path") && cfg.Has("defaults", "collections_paths") {
		p.oldCollectionsPath = collections + ":" + cfg.Get("defaults", "collections_paths")
	}
	prepend("collections_path", collections)
}

// searchPath is the project's value of a key, or else Ansible's default, which
// has to be spelt out because a key that is set hides it.
func (p *Playbook) searchPath(cfg ansiblecfg.File, project *Project, key string) string {
	if cfg.Has("defaults", key) {
		return cfg.Get("defaults", key)
	}
	home := cmp.Or(resolve(p.Dir, project.variables[homeVariable]), cfg.Get("defaults", "home"), "~/.ansible")
	switch key {
	case "roles_path":
		return home + "/roles:/usr/share/ansible/roles:/etc/ansible/roles"
	case "collections_path":
		return home + "/collections:/usr/share/ansible/collections"
	}
	folder := "/plugins/" + strings.TrimSuffix(key, "_plugins")
	return home + folder + ":/usr/share/ansible" + folder
}

// resolveSetting knows the keys of type path, pathspec and pathlist in
// ansible-core's config/base.yml and its own plugins. A test holds it to that file.
func resolveSetting(dir, key, value string) string {
	separator := ":"
	switch key {
	case "inventory":
		separator = ","
	case "library", "module_utils", "roles_path", "collections_path", "collections_paths":
	case "home", "ansible_connection_path", "local_tmp", "log_path", "playbook_dir", "private_key_file",
		"become_password_file", "connection_password_file", "vault_password_file", "plugin_filters_cfg",
		"retry_files_save_path", "control_path_dir", "role_skeleton", "collection_skeleton", "token_path",
		"cache_dir", "gpg_keyring", "directory":
		return resolve(dir, value)
	default:
		if !strings.HasSuffix(key, "_plugins") || key == "enable_plugins" || key == "run_vars_plugins" {
			return value
		}
	}
	paths := strings.Split(value, separator)
	for i, name := range paths {
		paths[i] = resolve(dir, strings.TrimSpace(name))
	}
	return strings.Join(paths, separator)
}

package ansible

import "strings"

// resolvePaths makes relative paths absolute. Ansible starts them at the folder
// of its configuration file, and muster's copy lies elsewhere.
func (c configuration) resolvePaths(dir string) {
	for _, section := range c.Sections() {
		for _, key := range section.Keys() {
			value := unquote(key.Value())
			resolved := resolveSetting(dir, key.Name(), value)
			if resolved != value {
				key.SetValue(resolved)
			}
		}
	}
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

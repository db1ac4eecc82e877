package loan

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// ofProcess describe one process, its terminal or what it works on, and are never lent.
	ofProcess = []string{
		"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "NOTIFY_SOCKET", "WATCHDOG_*", "LISTEN_*", "MEMORY_PRESSURE_*",
		"TERM", "NO_COLOR", "PWD", "OLDPWD", "SHLVL", "_", "SUDO_*",
		"MUSTER_CONFIG", "MUSTER_SOURCE", "MUSTER_STATE_DIR", "STATE_DIRECTORY",
	}
	// ofAccount are set by a login rather than by the operator, and lead to that user's own files.
	ofAccount = []string{"HOME", "PATH", "USER", "LOGNAME", "SHELL", "MAIL", "TMPDIR", "XDG_*", "SSH_AUTH_SOCK"}
	// logins are each taken whole from one side. The service's key would outrank the
	// caller's profile, and its session token would spoil the caller's key.
	logins = [][]string{
		{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"},
		{"GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_*CREDENTIALS", "GOOGLE_*IMPERSONATE_*"},
		{"ARM_ACCESS_KEY", "ARM_SAS_TOKEN", "ARM_CLIENT_*", "ARM_OIDC_*", "ARM_USE_*"},
		{"TF_HTTP_USERNAME", "TF_HTTP_PASSWORD"},
	}
)

// Environ is this process's environment as bytes, since JSON would change a password that is not UTF-8.
func Environ() [][]byte {
	var env [][]byte
	for _, pair := range os.Environ() {
		env = append(env, []byte(pair))
	}
	return env
}

// Environment is the caller's own, with what it lacks taken from the service. With
// asService, the service also has the say on the account's variables, such as HOME.
func (l *Loan) Environment(own []string, asService bool) map[string]string {
	merged := variables(own)
	lent := variables(l.Env)
	maps.DeleteFunc(lent, func(name, _ string) bool { return matchesAny(ofProcess, name) })
	if asService {
		maps.DeleteFunc(merged, func(name, _ string) bool { return matchesAny(ofAccount, name) })
	}
	for _, login := range logins {
		for own, value := range merged {
			if value != "" && matchesAny(login, own) {
				maps.DeleteFunc(lent, func(name, _ string) bool { return matchesAny(login, name) })
			}
		}
	}
	for name, value := range lent {
		if _, has := merged[name]; !has {
			merged[name] = value
		}
	}

	folders := filepath.SplitList(merged["PATH"])
	for _, folder := range filepath.SplitList(lent["PATH"]) {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	if len(folders) > 0 {
		merged["PATH"] = strings.Join(folders, string(filepath.ListSeparator))
	}
	return merged
}

func variables[Pair string | []byte](env []Pair) map[string]string {
	values := map[string]string{}
	for _, pair := range env {
		if name, value, found := strings.Cut(string(pair), "="); found && name != "" {
			values[name] = value
		}
	}
	return values
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

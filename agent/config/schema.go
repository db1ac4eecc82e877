package config

import "maps"

// visibility is how much an attribute's expression may use. Each level includes
// those before it.
type visibility int

const (
	// seesWorkspace is for a setting that is needed before the state is read.
	seesWorkspace visibility = iota
	// seesNoData is for a script's text, where text from the state would run as
	// code.
	seesNoData
	seesState
	seesResults
	seesHost
	// seesHostAlone is the exception: it has host and the state, but no results.
	seesHostAlone
)

type naming int

const (
	unnamed naming = iota
	mayBeNamed
	named
)

// schema is what a block may hold.
type schema struct {
	naming  naming
	repeats bool
	// foreign marks a block whose body another package checks.
	foreign    bool
	attributes map[string]visibility
	blocks     map[string]schema
	// hints is the advice for names that people bring from other tools.
	hints map[string]string
}

func seeing(level visibility, names ...string) map[string]visibility {
	attributes := make(map[string]visibility, len(names))
	for _, name := range names {
		attributes[name] = level
	}
	return attributes
}

func union(sets ...map[string]visibility) map[string]visibility {
	all := map[string]visibility{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func fileSchema() schema {
	login := seeing(seesState, "user", "port", "key", "key_file", "certificate_file")
	const noWayOff = `Host keys are always verified: host_keys is "pin" or "strict".`
	return schema{
		// include and locals are gone before the check. They are here for its advice.
		attributes: seeing(seesWorkspace, "include"),
		blocks: map[string]schema{
			"locals":    {foreign: true},
			"source":    {naming: mayBeNamed, repeats: true, foreign: true},
			"inventory": {foreign: true},
			"ssh": {
				attributes: union(login, seeing(seesState, "known_hosts", "host_keys", "wait", "password")),
				hints: map[string]string{
					"private_key": "Use key for the text of a key, or key_file for its path.",
					"insecure":    noWayOff, "host_key_checking": noWayOff,
				},
			},
			"bastion": {
				attributes: union(login, seeing(seesWorkspace, "mode"), seeing(seesState, "address", "dir", "credentials")),
				hints:      map[string]string{"host": `Did you mean "address"?`},
			},
			"route":      routeSchema(),
			"ansible":    {attributes: seeing(seesState, "venv", "requirements", "vault_password", "become_password", "accelerate")},
			"kubernetes": {attributes: seeing(seesState, "cluster", "kubeconfig", "context", "token", "address")},
			"runner":     runnerSchema(),
			"step":       stepSchema(),
			"check":      checkSchema(),
			"guard":      {attributes: union(seeing(seesWorkspace, "max_removed"), seeing(seesState, "approve"))},
			"notify": {
				naming: mayBeNamed, repeats: true,
				attributes: seeing(seesWorkspace, "url", "url_file", "format", "on", "headers"),
				hints:      map[string]string{"webhook": `Did you mean "url"?`, "events": `Did you mean "on"?`},
			},
			"journal": {attributes: seeing(seesWorkspace, "keep_runs", "keep_for", "keep_size", "log_limit")},
			"repair":  {attributes: seeing(seesWorkspace, "interval", "max_per_day")},
			"repository": {
				naming: named, repeats: true,
				attributes: seeing(seesWorkspace, "url", "ref", "interval", "timeout", "key_file", "known_hosts", "webhook_secret"),
				hints:      map[string]string{"branch": `Did you mean "ref"?`, "tag": `Did you mean "ref"?`},
			},
			"promotion": {attributes: seeing(seesWorkspace, "order", "soak")},
			"drift":     {attributes: seeing(seesWorkspace, "steps", "schedule", "repair")},
			"window":    {attributes: seeing(seesWorkspace, "schedule", "duration", "except")},
		},
		hints: map[string]string{
			"variable": "Use locals, with env() for what comes from outside.",
			"resource": "This looks like Terraform code; muster's configuration is a file of its own.",
		},
	}
}

func optionsSchema() schema {
	return schema{
		attributes: union(
			seeing(seesWorkspace, "once", "store_result"),
			seeing(seesHost, "timeout", "stop_signal", "stop_timeout", "attempts", "attempt_pause", "exit_codes", "halt_codes",
				"pause_before", "pause_after", "cwd", "user", "group", "environment_variables", "structured_result_file")),
		hints: map[string]string{
			"env":         `Did you mean "environment_variables"?`,
			"environment": `Did you mean "environment_variables"?`,
			"delay":       `Did you mean "pause_before" or "attempt_pause"?`,
			"retries":     `Did you mean "attempts"? It counts the first try too.`,
		},
	}
}

func stepSchema() schema {
	return schema{
		naming: named, repeats: true,
		attributes: union(
			seeing(seesWorkspace, "type", "on", "schedule", "batch", "max_unavailable", "tolerate", "parallel", "gate", "sensitive", "ignore"),
			seeing(seesWorkspace, "runner", "slices"),
			seeing(seesNoData, "content", "command"),
			seeing(seesState, "upload", "watch"),
			seeing(seesResults, "hosts", "playbook", "extra_vars", "tags", "args"),
			seeing(seesHost, "when")),
		blocks: map[string]schema{"options": optionsSchema()},
		hints: map[string]string{
			"script":     `Did you mean "content"?`,
			"cron":       `Did you mean "schedule"?`,
			"index":      "Steps run in file order, so they need no index.",
			"depends_on": "Steps run in file order.",
			"limit":      `Did you mean "hosts"?`,
			"serial":     `Did you mean "batch"?`,
			"vars":       `Did you mean "extra_vars"?`,
			"env":        "Use environment_variables, in the options block.",
		},
	}
}

func checkSchema() schema {
	timing := seeing(seesWorkspace, "period", "failure_threshold", "success_threshold")
	timeout := seeing(seesHost, "timeout")
	request := seeing(seesHost, "protocol", "port", "path", "method", "http_codes", "headers", "request_body",
		"body_contains", "body_match", "ca_file", "ca", "server_name", "insecure")
	objects := seeing(seesHost, "namespace", "objects", "selector")
	probe := func(sets ...map[string]visibility) schema {
		return schema{repeats: true, attributes: union(append(sets, timing)...)}
	}
	script := probe(seeing(seesWorkspace, "type"), seeing(seesNoData, "script"))
	script.blocks = map[string]schema{"options": optionsSchema()}
	script.hints = map[string]string{"content": `Did you mean "script"?`}
	return schema{
		naming: named, repeats: true,
		attributes: union(timing,
			seeing(seesWorkspace, "timeout", "tolerate", "parallel", "sensitive"),
			seeing(seesResults, "hosts"),
			seeing(seesHost, "when")),
		blocks: map[string]schema{
			"port_health":       probe(timeout, seeing(seesHost, "host", "port", "from")),
			"http_health":       probe(timeout, request, seeing(seesHost, "host", "url", "from")),
			"script_health":     script,
			"kubernetes_health": probe(timeout, request, objects, seeing(seesHost, "min_nodes", "service", "ingress")),
			"flux_health":       probe(timeout, objects, seeing(seesHost, "controllers", "revision")),
		},
		hints: map[string]string{
			"on":       "A check follows every run; use when to make it conditional.",
			"interval": `Did you mean "period"?`,
		},
	}
}

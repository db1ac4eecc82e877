// Package sshargs writes a route as arguments of OpenSSH's ssh, and finds the
// proxy in arguments that an operator wrote.
package sshargs

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/inventory"
)

// failoverTimeout is how many seconds a jump host gets before its equal is
// tried. Ansible gives the whole connection ten.
const failoverTimeout = "4"

// Launcher gives the start of the command line that logs in to a jump host. For
// one with an Alias, it must keep ssh off a socket that is named after the address.
type Launcher func(*inventory.Hop) []string

// Plain starts ssh with the user's own configuration.
func Plain(hop *inventory.Hop) []string {
	if hop.Route.Alias == "" {
		return []string{"ssh"}
	}
	// A socket that is named after the address may lead to the other machine.
	// Ansible drops a host's own socket if any argument has the word ControlPath.
	return []string{"ssh", "-S", "none"}
}

// ProxyJump is the value of that option for a route. It is not ok for a route
// that needs more than the users, addresses and ports of one chain.
func ProxyJump(route *inventory.Route) (value string, ok bool) {
	var hops []string
	for ; len(route.Via) == 1; route = route.Via[0].Route {
		hop := route.Via[0]
		if hop.KeyFile != "" || hop.CertificateFile != "" || hop.Route.Alias != "" || hop.User != "" && !inventory.ValidUser(hop.User) {
			return "", false
		}
		hops = append(hops, Destination(hop))
	}
	slices.Reverse(hops)
	return strings.Join(hops, ","), len(hops) > 0 && route.IsDirect()
}

// Destination is [USER@]ADDRESS[:PORT].
func Destination(hop *inventory.Hop) string {
	return (&inventory.Jump{Address: hop.Address, User: hop.User, Port: hop.Port}).String()
}

// ProxyCommand is the value of that option for the route to an address. It is
// empty for a direct route. ssh expands tokens in the value and then hands it to
// a shell, so every word is escaped for both.
func ProxyCommand(route *inventory.Route, address string, launch Launcher) string {
	switch {
	case route.Problem != "":
		return literal("sh", "-c", `echo "$0" >&2; exit 1`, "muster: no route to this host: "+route.Problem)
	case len(route.Command) > 0:
		return literal(route.Command...)
	case len(route.Via) == 0:
		return route.ProxyCommand
	}
	forward := " -W %h:%p "
	if strings.Contains(address, ":") {
		forward = " -W '[%h]:%p' "
	}
	tries := make([]string, len(route.Via))
	for i, hop := range route.Via {
		words, destination := Login(hop, launch)
		if i < len(route.Via)-1 {
			words = append(words, "-o", "ConnectTimeout="+failoverTimeout)
		}
		tries[i] = literal(words...) + forward + literal(destination)
	}
	if len(tries) == 1 {
		return tries[0]
	}
	// ssh puts "exec" before the command, so the alternatives need a shell of their own.
	return "sh -c " + Quote(strings.Join(tries, " || "))
}

// Login is the command line that logs in to a jump host by its own route. More
// options may go between the two parts.
func Login(hop *inventory.Hop, launch Launcher) (words []string, destination string) {
	words = slices.Clone(launch(hop))
	if strings.Contains(hop.KeyFile, "%") {
		// -i looks for the file before it expands tokens, and opens it after.
		words = append(words, "-o", "IdentityFile="+Path(hop.KeyFile))
	} else if hop.KeyFile != "" {
		words = append(words, "-i", hop.KeyFile)
	}
	if hop.CertificateFile != "" {
		words = append(words, "-o", "CertificateFile="+Path(hop.CertificateFile))
	}
	if hop.Port != 0 {
		words = append(words, "-p", strconv.Itoa(hop.Port))
	}
	if alias := hop.Route.Alias; alias != "" {
		words = append(words, "-o", "HostKeyAlias="+alias)
	}
	if proxy := ProxyCommand(hop.Route, hop.Address, launch); proxy != "" {
		words = append(words, "-o", "ProxyCommand="+proxy)
	}
	if hop.User == "" {
		return words, hop.Address
	}
	return words, hop.User + "@" + hop.Address
}

// Path writes a path as the value of an option in which ssh expands tokens.
func Path(name string) string {
	return `"` + strings.NewReplacer("%", "%%", `"`, `\"`).Replace(name) + `"`
}

// literal joins words so that neither ssh nor the shell expands anything in them.
func literal(words ...string) string { return strings.ReplaceAll(Join(words), "%", "%%") }

// Join quotes each word.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Quote makes one word of a text, alike for a shell, for Python's shlex, which
// Ansible uses, and for ssh_config. It takes the lightest quoting that will do,
// since these words are nested and people read them.
func Quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	switch {
	case text != "" && strings.Trim(text, plain) == "":
		return text
	case !strings.ContainsAny(text, "\"$`\\!"):
		return `"` + text + `"`
	}
	// ssh_config would take a backslash before the closing quote for an escape.
	return "'" + strings.NewReplacer("'", `'"'"'`, `\`, `'\\'`).Replace(text) + "'"
}

// Concat joins the values of two variables that hold arguments. Each is nil, a
// string, a Jinja or a Secret. A string stays literal beside a template.
func Concat(first, second any) any {
	_, firstIsSecret := first.(inventory.Secret)
	_, secondIsSecret := second.(inventory.Secret)
	if firstIsSecret || secondIsSecret {
		return inventory.Secret{Value: Concat(inventory.Reveal(first), inventory.Reveal(second))}
	}
	_, firstIsTemplate := first.(inventory.Jinja)
	_, secondIsTemplate := second.(inventory.Jinja)
	isTemplate := firstIsTemplate || secondIsTemplate
	var parts []string
	for _, value := range []any{first, second} {
		switch value := value.(type) {
		case inventory.Jinja:
			parts = append(parts, string(value))
		case string:
			if isTemplate {
				value = strings.ReplaceAll(value, "{", "{{ '{' }}")
			}
			parts = append(parts, strings.TrimSpace(value))
		}
	}
	joined := strings.TrimSpace(strings.Join(parts, " "))
	if isTemplate {
		return inventory.Jinja(joined)
	}
	return joined
}

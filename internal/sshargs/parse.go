package sshargs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/muster/muster/inventory"
)

// Proxy is the proxy that some arguments name. One of its fields is set.
type Proxy struct{ Jump, Command string }

// MentionsProxy is true of all arguments that name a proxy, even those that
// cannot be split into words.
func MentionsProxy(arguments string) bool {
	lower := strings.ToLower(arguments)
	return strings.Contains(lower, "proxyjump") || strings.Contains(lower, "proxycommand") ||
		strings.Contains(" "+strings.Join(strings.Fields(arguments), " "), " -J")
}

// CutProxy returns the first proxy, which is the one that ssh takes, and the
// arguments without any.
func CutProxy(arguments string) (proxy Proxy, rest string, err error) {
	words, err := shellquote.Split(arguments)
	if err != nil {
		return Proxy{}, "", err
	}
	var kept []string
	for len(words) > 0 {
		length := 1
		if (words[0] == "-o" || words[0] == "-J") && len(words) > 1 {
			length = 2
		}
		found := proxyIn(strings.Join(words[:length], ""))
		if found == (Proxy{}) {
			kept = append(kept, words[:length]...)
		} else if proxy == (Proxy{}) {
			proxy = found
		}
		words = words[length:]
	}
	return proxy, Join(kept), nil
}

// proxyIn reads one flag that is joined to its value.
func proxyIn(flag string) Proxy {
	if jump, found := strings.CutPrefix(flag, "-J"); found {
		return Proxy{Jump: jump}
	}
	option, found := strings.CutPrefix(flag, "-o")
	option = strings.TrimSpace(option)
	end := strings.IndexAny(option, "= \t")
	if !found || end < 0 {
		return Proxy{}
	}
	value := strings.TrimLeft(option[end:], "= \t")
	switch strings.ToLower(option[:end]) {
	case "proxyjump":
		return Proxy{Jump: value}
	case "proxycommand":
		return Proxy{Command: value}
	}
	return Proxy{}
}

// JumpIn reads a ProxyCommand of the form `ssh -W %h:%p [USER@]ADDRESS`, which is
// how a ProxyJump was written before ssh had one. It is not ok for any other
// command, nor for one that has a proxy or a configuration of its own.
func JumpIn(command string) (jump inventory.Jump, ok bool) {
	words, err := shellquote.Split(command)
	if err != nil || len(words) == 0 || path.Base(words[0]) != "ssh" || MentionsProxy(command) {
		return jump, false
	}
	values := map[string]string{}
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains([]string{"-W", "-i", "-l", "-o", "-p"}, word) && i+1 < len(words):
			i++
			values[word] = words[i]
		case slices.Contains([]string{"-q", "-A", "-a", "-C", "-T", "-x"}, word):
		case strings.HasPrefix(word, "-") || values[""] != "":
			return jump, false
		default:
			values[""] = word
		}
	}
	jump, err = ParseDestination(values[""])
	jump.User = cmp.Or(jump.User, values["-l"])
	jump.Port, _ = strconv.Atoi(values["-p"])
	forwards := values["-W"] == "%h:%p" || values["-W"] == "[%h]:%p"
	return jump, err == nil && forwards && (jump.User == "" || inventory.ValidUser(jump.User))
}

// ParseDestination reads [ssh://][USER@]ADDRESS[:PORT].
func ParseDestination(text string) (inventory.Jump, error) {
	jump := inventory.Jump{Address: strings.TrimPrefix(text, "ssh://")}
	if at := strings.LastIndexByte(jump.Address, '@'); at >= 0 {
		jump.User = jump.Address[:at]
		jump.Address = jump.Address[at+1:]
		if !inventory.ValidUser(jump.User) {
			return jump, errors.New("its user is no login name")
		}
	}
	if address, port, err := net.SplitHostPort(jump.Address); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return jump, fmt.Errorf("%q is not a port", port)
		}
		jump.Address = address
		jump.Port = int(number)
	}
	jump.Address = strings.TrimSuffix(strings.TrimPrefix(jump.Address, "["), "]")
	if !inventory.ValidAddress(jump.Address) {
		return jump, errors.New("its address is neither an IP address nor a host name")
	}
	return jump, nil
}

package main

import (
	"runtime/debug"
	"strings"
)

// release is set when packages are built: -ldflags "-X main.release=1.2.3".
var release string

// version falls back on what the go command recorded: a tag, or a pseudo-version
// that names the commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "0.0.0-dev"
}

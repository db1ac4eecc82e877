package main

import (
	"io"
	"log/slog"
	"os"
)

func newServiceLog(w io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, usagef("--log-level is debug, info, warn or error, not %q", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	case "text":
		// systemd's journal stamps each line itself.
		if os.Getenv("JOURNAL_STREAM") != "" && terminalOf(w) == nil {
			options.ReplaceAttr = withoutTime
		}
		return slog.New(slog.NewTextHandler(w, options)), nil
	}
	return nil, usagef("--log-format is text or json, not %q", format)
}

func withoutTime(groups []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey && len(groups) == 0 {
		return slog.Attr{}
	}
	return attr
}

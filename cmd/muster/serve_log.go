package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cmd/muster/internal/ui"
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
		if os.Getenv("JOURNAL_STREAM") != "" && !ui.IsTerminal(w) {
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

// logEvents is the service's counterpart of the terminal's progress. Both of
// slog's handlers escape control characters.
func logEvents(log *slog.Logger) func(agent.Event) {
	return func(event agent.Event) {
		level := levelOf(event)
		ctx := context.Background()
		if !log.Enabled(ctx, level) {
			return
		}
		var attrs []slog.Attr
		add := func(key, value string) {
			if value != "" {
				attrs = append(attrs, slog.String(key, value))
			}
		}
		add("pipeline", event.Pipeline)
		add("workspace", event.Workspace)
		switch event.Kind {
		case agent.RunStarted:
			add("run", event.Run.ID)
			add("events", strings.Join(event.Run.Events, ","))
		case agent.RunEnded:
			add("run", event.Run.ID)
			add("error", event.Run.Error)
			event.Result = event.Run.Result
		case agent.Held:
			add("id", event.Hold.ID)
			add("reason", ui.GuardReasons(event.Hold))
		}
		add("step", event.Step)
		add("type", event.Type)
		add("host", event.Host)
		add("hosts", ui.SomeOf(event.Hosts))
		add("result", event.Result)
		if event.Duration > 0 {
			add("took", event.Duration.Round(time.Millisecond).String())
		}
		add("text", event.Text)
		log.LogAttrs(ctx, level, strings.ReplaceAll(string(event.Kind), "_", " "), attrs...)
	}
}

func levelOf(event agent.Event) slog.Level {
	switch kind := event.Kind; {
	case kind == agent.CheckRound, kind == agent.HostStarted,
		kind == agent.HostEnded && event.Host == "", kind == agent.Output && strings.TrimSpace(event.Text) == "":
		return slog.LevelDebug
	case kind == agent.SourceFailed, kind == agent.Trouble && event.Result != agent.ResultPassed,
		kind == agent.RunEnded && event.Run.Result != agent.ResultPassed:
		return slog.LevelError
	case kind == agent.Warning, kind == agent.Held, event.Result == agent.ResultFailed, event.Result == agent.ResultUnknown:
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

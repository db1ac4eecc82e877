package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// report prints each figure as soon as it is known.
type report struct {
	out         io.Writer
	met, missed int
}

// figure is a measurement in words, and perhaps its verdict.
type figure struct {
	text   string
	target string
	holds  bool
}

func plain(format string, args ...any) figure { return figure{text: fmt.Sprintf(format, args...)} }

// atMost takes a format with one verb for the value, such as "%.2f of jq".
func atMost(format string, value, limit float64) figure {
	return figure{fmt.Sprintf(format, value), fmt.Sprint("at most ", limit), value <= limit}
}

func atLeast(format string, value, limit float64) figure {
	return figure{fmt.Sprintf(format, value), fmt.Sprint("at least ", limit), value >= limit}
}

func took(d time.Duration) figure { return plain("%8.1f ms", float64(d)/float64(time.Millisecond)) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func (r *report) heading(format string, args ...any) { fmt.Fprintf(r.out, "\n"+format+"\n", args...) }

func (r *report) note(text string) { fmt.Fprintln(r.out, " ", text) }

func (r *report) row(name string, figures ...figure) {
	line := fmt.Sprintf("  %-36s", name)
	for _, f := range figures {
		line += "  " + f.text
		switch {
		case f.target == "":
		case f.holds:
			r.met++
			line += " (" + f.target + ")"
		default:
			r.missed++
			line += " (MISSED: " + f.target + ")"
		}
	}
	fmt.Fprintln(r.out, line)
}

func (r *report) summarize() { r.heading("Targets: %d met, %d missed.", r.met, r.missed) }

func (r *report) describeMachine(ctx context.Context) {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if _, rest, found := strings.Cut(string(info), "model name\t: "); found {
		processor, _, _ = strings.Cut(rest, "\n")
	}
	fmt.Fprintf(r.out, "%d cores of %s, %s, %s", runtime.NumCPU(), processor, runtime.GOOS, runtime.Version())
	if version, err := exec.CommandContext(ctx, "jq", "--version").Output(); err == nil {
		fmt.Fprint(r.out, ", ", strings.TrimSpace(string(version)))
	}
	if load, err := os.ReadFile("/proc/loadavg"); err == nil {
		fmt.Fprint(r.out, ", load ", strings.Fields(string(load))[0])
	}
	fmt.Fprintln(r.out, ".\nTimes are medians of wall time. Memory is the median of peak resident sizes; 1 MB is 2^20 bytes.")
}

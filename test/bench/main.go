// Bench measures the released build of muster against its targets. It makes its
// own inputs, connects only to loopback, and stops by itself.
//
//	go run ./test/bench [-only read,soak] [-runs 5] [-soak 1m]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/test/lab"
)

// bench is what the sections share.
type bench struct {
	*report
	dir    string
	binary string
	// runs is for the quickest commands. Those that take seconds get a third.
	runs       int
	idle, soak time.Duration
}

type section struct {
	name    string
	measure func(*bench, context.Context) error
}

// sections that weigh a process come first. Linux never gives a child a peak
// below its parent's, and the later ones make this process large.
func sections() []section {
	return []section{
		{"read", (*bench).read},
		{"scale", (*bench).scale},
		{"start", (*bench).start},
		{"tree", (*bench).tree},
		{"growth", (*bench).growth},
		{"plan", (*bench).plan},
		{"handoff", (*bench).handoff},
		{"script", (*bench).script},
		{"playbook", (*bench).playbook},
		{"accelerate", (*bench).accelerate},
		{"accelerate-more", (*bench).accelerateMore},
		{"runner", (*bench).runner},
		{"idle", (*bench).idleDaemon},
		{"soak", (*bench).soakDaemon},
	}
}

func main() {
	var names []string
	for _, s := range sections() {
		names = append(names, s.name)
	}
	b := &bench{report: &report{out: os.Stdout}}
	only := flag.String("only", strings.Join(names, ","), "the `sections` to measure")
	flag.IntVar(&b.runs, "runs", 9, "how many runs make a median; commands that take seconds get a third as many")
	flag.DurationVar(&b.idle, "idle", 30*time.Second, "how `long` to watch the idle daemon")
	flag.DurationVar(&b.soak, "soak", 10*time.Minute, "how `long` the soak lasts; the state changes every 3 s")
	flag.StringVar(&b.binary, "binary", "", "measure this `file`, and not a build of the checkout")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	switch unknown := slices.IndexFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }); {
	case unknown >= 0:
		exit(2, fmt.Errorf("there is no section %q; choose from %s", chosen[unknown], strings.Join(names, ", ")))
	case flag.NArg() > 0:
		exit(2, fmt.Errorf("there are no arguments; for one section, use -only %s", flag.Arg(0)))
	case b.runs < 1 || b.idle < time.Second || b.soak < shortestSoak:
		exit(2, fmt.Errorf("-runs is at least 1, -idle at least 1s and -soak at least %s", shortestSoak))
	}
	if err := b.run(chosen); err != nil {
		exit(1, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(code)
}

// run fails when something cannot be measured. A missed target is only reported,
// since a busy machine misses any.
func (b *bench) run(chosen []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.dir, err = os.MkdirTemp("", "muster-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary == "" {
		b.binary, err = b.build(ctx, "./cmd/muster")
	} else {
		b.binary, err = filepath.Abs(b.binary)
	}
	if err != nil {
		return err
	}
	b.describeMachine(ctx)

	var failures []error
	for _, s := range sections() {
		if slices.Contains(chosen, s.name) && ctx.Err() == nil {
			if err := s.measure(b, ctx); err != nil {
				b.note("not measured; the cause is at the end")
				failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
			}
		}
	}
	b.summarize()
	return errors.Join(append(failures, ctx.Err())...)
}

// build uses the flags of a release.
func (b *bench) build(ctx context.Context, pkg string) (string, error) {
	path := filepath.Join(b.dir, filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
	build.Dir = lab.Root()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}

func (b *bench) slowRuns() int { return (b.runs + 2) / 3 }

// project makes a folder that holds these files, for muster to run in.
func (b *bench) project(files map[string]string) (*lab.Muster, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return nil, err
		}
	}
	return &lab.Muster{Binary: b.binary, Dir: dir, Env: lab.Env(dir)}, nil
}

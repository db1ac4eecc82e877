package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/test/lab"
)

const megabyte = 1 << 20

// contender is one command in a comparison.
type contender struct {
	name string
	// where gives the folder and the environment.
	where *lab.Muster
	args  []string
	// piped is a file that cat feeds to it.
	piped string
	// verify is given the output of each run, outside the time that is measured.
	// It makes sure that the work was done, and undoes what would help the next run.
	verify func(output *os.File) error

	times     []time.Duration
	megabytes []float64
	// processor and written are of the last run: its processor time, and the megabytes that it sent to disk.
	processor time.Duration
	written   float64
}

func muster(name string, where *lab.Muster, verify func(*os.File) error, args ...string) *contender {
	return &contender{name: name, where: where, verify: verify, args: append([]string{where.Binary}, args...)}
}

func (c *contender) time() time.Duration { return median(c.times) }

func (c *contender) memory() float64 { return median(c.megabytes) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// race runs the contenders in turns, so that a change in the machine's speed
// falls on all alike.
func race(ctx context.Context, runs int, contenders ...*contender) error {
	for range runs {
		for _, c := range contenders {
			if err := c.runOnce(ctx); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (c *contender) runOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	output, err := os.Create(filepath.Join(c.where.Dir, "stdout"))
	if err != nil {
		return err
	}
	defer output.Close()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Dir = c.where.Dir
	cmd.Env = c.where.Env
	cmd.Stdout = output
	cmd.Stderr = &complaints
	cmd.WaitDelay = time.Second

	started := time.Now()
	if c.piped != "" {
		cat := exec.CommandContext(ctx, "cat", c.piped)
		pipe, err := cat.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cat.Start(); err != nil {
			return err
		}
		defer func() {
			pipe.Close()
			_ = cat.Wait() // input that is cut short fails the reader
		}()
		cmd.Stdin = pipe
	}
	if err := cmd.Run(); err != nil {
		text, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w\n%s%s", err, tail(string(text)), tail(complaints.String()))
	}
	c.times = append(c.times, time.Since(started))
	c.megabytes = append(c.megabytes, peak(cmd.ProcessState))
	c.processor = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	c.written = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock) * 512 / megabyte
	if c.verify == nil {
		return nil
	}
	if _, err := output.Seek(0, 0); err != nil {
		return err
	}
	return c.verify(output)
}

func peak(process *os.ProcessState) float64 {
	size := float64(process.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		size *= 1024
	}
	return size / megabyte
}

func tail(text string) string { return text[max(0, len(text)-2000):] }

// await polls until done says so, for a minute at most.
func await(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(time.Minute); !done(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited a minute for %s", what)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

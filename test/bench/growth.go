package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/muster/muster/test/lab"
)

const (
	largeOutput  = "seq 100000 114000"
	secretOutput = "head -c 57000 /dev/urandom | base64"
	// A state that is read as soon as it is written needs no quiet period.
	quickSource = "source \"state\" {\n  from   = \"terraform.tfstate\"\n  settle = \"0s\"\n}\n"
)

// growth compares first applies of two sizes. Each is a single run, since what is
// counted hardly varies.
func (b *bench) growth(ctx context.Context) error {
	b.heading("growth: the cost of a run against its size")
	l, err := lab.Start(lab.Options{Nodes: 200})
	if err != nil {
		return err
	}
	defer l.Close()
	return errors.Join(b.largeResults(ctx, l), b.secretResults(ctx, l), b.manySteps(ctx), b.manyBatches(ctx))
}

func scriptStep(name, script, more string) string {
	return fmt.Sprintf("step %q {\n  type = \"bash\"\n  content = %q\n  %s\n}\n", name, script, more)
}

func trivialSteps(count int) string {
	var steps strings.Builder
	for i := range count {
		steps.WriteString(scriptStep(fmt.Sprint("s", i), "true", ""))
	}
	return steps.String()
}

// deadHosts are on loopback, where nothing listens for them.
func deadHosts(count int) *lab.State {
	state := &lab.State{}
	for i := range count {
		state.Machines = append(state.Machines, lab.Machine{Name: fmt.Sprint("node", i), Role: "node", Address: fmt.Sprintf("127.9.%d.%d", i/250, i%250+1)})
	}
	return state
}

// firstApply fails unless the record of its run has the text that many times.
func (b *bench) firstApply(ctx context.Context, state *lab.State, config, text string, times int) (*contender, error) {
	where, err := b.project(map[string]string{"muster.hcl": quickSource + config, "terraform.tfstate": string(state.JSON())})
	if err != nil {
		return nil, err
	}
	apply := muster("apply", where, nil, "apply")
	if err := apply.runOnce(ctx); err != nil {
		return nil, err
	}
	if apply.written == 0 {
		return nil, errors.New("the system counts no writes in the temporary folder; set TMPDIR to one on a disk")
	}
	run, err := where.Run("logs", "--runs", "--json")
	if found := strings.Count(run.Stdout, text); err == nil && found < times {
		err = fmt.Errorf("the run has %s only %d times, not %d", text, found, times)
	}
	return apply, err
}

func (b *bench) costs(name string, c *contender, more ...figure) {
	b.row(name, append([]figure{plain("%5.2f CPU s", c.processor.Seconds()), plain("%5.1f MB written", c.written)}, more...)...)
}

func (b *bench) manySteps(ctx context.Context) error {
	few, err := b.firstApply(ctx, deadHosts(10_000), trivialSteps(5), "passed", 5)
	if err != nil {
		return err
	}
	many, err := b.firstApply(ctx, deadHosts(10_000), trivialSteps(50), "passed", 50)
	if err != nil {
		return err
	}
	b.costs("5 steps, 10,000 hosts", few)
	b.costs("50 steps, 10,000 hosts", many, atMost("%.1f times the CPU", ratio(many.processor, few.processor), 12),
		atMost("%.1f times the writes", many.written/few.written, 12), atMost("%.0f MB written", many.written, 100))
	return nil
}

func (b *bench) manyBatches(ctx context.Context) error {
	config := "ssh {\n  port = 1\n  wait = \"0s\"\n}\n" +
		scriptStep("roll", "true", "hosts = \"all\"\n  batch = 1\n  tolerate = \"100%\"\n  options { attempts = 1 }")
	few, err := b.firstApply(ctx, deadHosts(250), config, "refused", 250)
	if err != nil {
		return err
	}
	many, err := b.firstApply(ctx, deadHosts(1000), config, "refused", 1000)
	if err != nil {
		return err
	}
	b.costs("batch = 1, 250 hosts", few)
	b.costs("batch = 1, 1,000 hosts", many, atMost("%.1f times the writes", many.written/few.written, 5), atMost("%.0f MB written", many.written, 20))
	return nil
}

// someNodes is a state with the bastion and the lab's first nodes.
func someNodes(l *lab.Lab, count int) *lab.State {
	state := l.State()
	state.Machines = state.Machines[:1+count]
	return state
}

func (b *bench) largeResults(ctx context.Context, l *lab.Lab) error {
	link, err := l.Link(l.Bastion)
	if err != nil {
		return err
	}
	config := func(dir string) string {
		return l.SSHBlock() + fmt.Sprintf("bastion {\n  address = %q\n  dir = %q\n}\n", link.Address, dir) + scriptStep("big", largeOutput, `hosts = "nodes"`)
	}
	few, err := b.firstApply(ctx, someNodes(l, 50), config("few"), "passed", 50)
	if err != nil {
		return err
	}
	many, err := b.firstApply(ctx, someNodes(l, 200), config("many"), "passed", 200)
	if err != nil {
		return err
	}
	b.costs("100 KB of output, 50 hosts", few)
	b.costs("100 KB of output, 200 hosts", many, atMost("%.1f times the writes", many.written/few.written, 5), atMost("%.0f MB of memory", many.memory(), 100))

	if err := os.WriteFile(many.where.Path("muster.hcl"), []byte(quickSource+config("many")+trivialSteps(5)), 0o644); err != nil {
		return err
	}
	before := link.Sent()
	later := muster("apply", many.where, nil, "apply")
	if err := later.runOnce(ctx); err != nil {
		return err
	}
	b.costs("then five trivial steps", later, atMost("%.2f MB sent to the bastion", float64(link.Sent()-before)/megabyte, 1))
	return nil
}

func (b *bench) secretResults(ctx context.Context, l *lab.Lab) error {
	config := l.SSHBlock() + scriptStep("secret", secretOutput, "hosts = \"nodes\"\n  sensitive = true")
	few, err := b.firstApply(ctx, someNodes(l, 50), config, "passed", 50)
	if err != nil {
		return err
	}
	many, err := b.firstApply(ctx, someNodes(l, 200), config, "passed", 200)
	if err != nil {
		return err
	}
	b.costs("1,000 sensitive lines, 50 hosts", few)
	b.costs("1,000 sensitive lines, 200 hosts", many, atMost("%.1f times the CPU", ratio(many.processor, few.processor), 5))
	return nil
}

package lab

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// daemons are servers that work together, so that the end of one fails the
// wait for any. Each logs to NAME.log in their folder.
type daemons struct {
	// machine gives them their folder and their network. It has no sshd.
	machine *Host

	mu      sync.Mutex
	running map[string]*Process
}

// newDaemons run in the owner's folder until it closes.
func newDaemons(owner *Lab) *daemons {
	return &daemons{machine: &Host{Home: owner.Dir, Address: "127.0.0.1", lab: owner}, running: map[string]*Process{}}
}

func (d *daemons) command(program string, args ...string) (*exec.Cmd, error) {
	path, err := FindProgram(program)
	if err != nil {
		return nil, err
	}
	cmd := d.machine.Command(path, args...)
	cmd.Dir = d.machine.Home
	cmd.Env = append(cmd.Env, labMark+"="+d.machine.Home, "TMPDIR="+d.machine.Home)
	return cmd, nil
}

// run runs a program to its end beside the daemons, and returns its standard output.
func (d *daemons) run(input, program string, args ...string) (string, error) {
	cmd, err := d.command(program, args...)
	if err != nil {
		return "", err
	}
	var complaints strings.Builder
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, complaints.String())
	}
	return string(output), err
}

// start does nothing if the program has been started and not stopped.
func (d *daemons) start(program string, args ...string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running[program] != nil {
		return nil
	}
	cmd, err := d.command(program, args...)
	if err != nil {
		return err
	}
	log, err := os.Create(d.machine.Path(program + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	process := &Process{Process: cmd.Process, Done: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(process.Done)
	}()
	d.running[program] = process
	d.machine.lab.onClose(func() { d.stop(program) })
	return nil
}

func (d *daemons) stop(program string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if process := d.running[program]; process != nil {
		_ = process.Kill()
		<-process.Done
		delete(d.running, program)
	}
}

// ended names a daemon that has ended by itself, if any has.
func (d *daemons) ended() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for program, process := range d.running {
		select {
		case <-process.Done:
			return program
		default:
		}
	}
	return ""
}

// await is Eventually, with the daemons' last words in its error.
func (d *daemons) await(what string, holds func() bool) error {
	if !comesTrue(func() bool { return d.ended() != "" || holds() }) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return fmt.Errorf("gave up waiting for %s%s", what, d.lastWords(slices.Sorted(maps.Keys(d.running))...))
	}
	if program := d.ended(); program != "" {
		return fmt.Errorf("%s ended during the wait for %s%s", program, what, d.lastWords(program))
	}
	return nil
}

func (d *daemons) lastWords(programs ...string) string {
	var text strings.Builder
	for _, program := range programs {
		log := d.machine.Read(program + ".log")
		fmt.Fprintf(&text, "\n%s.log ends:\n%s", program, log[max(0, len(log)-4000):])
	}
	return text.String()
}

package loan

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	packagedUnit = "muster.service"
	// Command is the one that stands in for serve. It calls Lend, prints the socket's
	// path as a line, and ends with its standard input.
	Command = "lend"

	systemdSocket = "/run/systemd/private"
	systemdName   = "org.freedesktop.systemd1"
	unitPatience  = 30 * time.Second
)

// ErrNoUnit means that systemd does not run here, or does not have the unit.
var ErrNoUnit = errors.New(packagedUnit + " is not installed")

type (
	property struct {
		Name  string
		Value dbus.Variant
	}
	environmentFile struct {
		Path     string
		Optional bool
	}
	credentialFile struct{ Name, Path string }
	credentialText struct {
		Name string
		Text []byte
	}
	command struct {
		Path          string
		Args          []string
		IgnoreFailure bool
	}
)

// copied are the settings that make a unit's account, environment and credentials,
// each with a value of its type.
var copied = map[string]any{
	"User": "", "Group": "", "SupplementaryGroups": []string{}, "UMask": uint32(0),
	"StateDirectory": []string{}, "StateDirectoryMode": uint32(0), "WorkingDirectory": "",
	"Environment": []string{}, "EnvironmentFiles": []environmentFile{}, "PassEnvironment": []string{}, "UnsetEnvironment": []string{},
	"LoadCredential": []credentialFile{}, "LoadCredentialEncrypted": []credentialFile{}, "ImportCredential": []string{},
	"SetCredential": []credentialText{}, "SetCredentialEncrypted": []credentialText{},
}

// FromUnit is for root, while the packaged service is stopped. It has systemd start a
// stand-in with the unit's settings, drop-ins included, which lends as the service
// would. The stand-in and its credentials last until release, or this process's end.
func FromUnit(ctx context.Context) (loan *Loan, release func(), err error) {
	fromStandIn, standInOutput, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer fromStandIn.Close()
	standInInput, lifeline, err := os.Pipe()
	if err != nil {
		standInOutput.Close()
		return nil, nil, err
	}
	name := "muster-lend-" + strings.ToLower(rand.Text()[:10]) + ".service"
	err = startStandIn(ctx, name, standInInput, standInOutput)
	standInInput.Close()
	standInOutput.Close()
	if err == nil {
		loan, err = askStandIn(name, fromStandIn)
	}
	if err != nil {
		lifeline.Close()
		return nil, nil, err
	}
	return loan, func() { lifeline.Close() }, nil
}

func askStandIn(name string, output *os.File) (*Loan, error) {
	// systemd may have made the pipe blocking, which would defeat a deadline.
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(output, 4096)).ReadString('\n')
		lines <- strings.TrimSpace(line)
	}()
	var line string
	select {
	case line = <-lines:
	case <-time.After(unitPatience):
	}
	switch {
	case line == "":
		return nil, fmt.Errorf("systemd could not start a process with the unit's settings; see 'journalctl -u %s'", name)
	case !strings.HasSuffix(line, socketSuffix):
		return nil, fmt.Errorf("the unit's program said: %s", line)
	}
	loan, err := ask(line)
	if err == nil && !loan.isFor(loan.StateDir) {
		err = fmt.Errorf("%s is missing, or does not belong to the unit's user", loan.StateDir)
	}
	return loan, err
}

// startStandIn talks to systemd directly. systemd-run would need a D-Bus daemon to pass
// the pipes, and `systemctl show` does not print credentials.
func startStandIn(ctx context.Context, name string, input, output *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, unitPatience)
	defer cancel()
	bus, err := dbus.Dial("unix:path="+systemdSocket, dbus.WithContext(ctx))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNoUnit
	}
	if err != nil {
		return err
	}
	defer bus.Close()
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal("0")}); err != nil {
		return err
	}
	manager := bus.Object(systemdName, "/org/freedesktop/systemd1")
	if err := greet(ctx, manager); err != nil {
		return fmt.Errorf("systemd does not answer: %w", err)
	}
	var unit dbus.ObjectPath
	if err := manager.CallWithContext(ctx, systemdName+".Manager.LoadUnit", 0, packagedUnit).Store(&unit); err != nil {
		return fmt.Errorf("load the unit: %w", err)
	}
	// With no interface named, the answer has the properties of them all.
	var settings map[string]dbus.Variant
	if err := bus.Object(systemdName, unit).CallWithContext(ctx, "org.freedesktop.DBus.Properties.GetAll", 0, "").Store(&settings); err != nil {
		return fmt.Errorf("read the unit's settings: %w", err)
	}
	if settings["LoadState"].Value() != "loaded" {
		return ErrNoUnit
	}
	properties, err := standInOf(settings, name)
	if err != nil {
		return err
	}
	properties = append(properties,
		property{"StandardInputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(input.Fd()))},
		property{"StandardOutputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(output.Fd()))},
		property{"StandardErrorFileDescriptor", dbus.MakeVariant(dbus.UnixFD(output.Fd()))})
	var noOthers []struct {
		Name       string
		Properties []property
	}
	return manager.CallWithContext(ctx, systemdName+".Manager.StartTransientUnit", 0, name, "fail", properties, noOthers).Err
}

// greet pings until it is answered. When a first call arrives together with the end of
// the login, systemd leaves it unread until another follows.
func greet(ctx context.Context, manager dbus.BusObject) error {
	for {
		short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		err := manager.CallWithContext(short, "org.freedesktop.DBus.Peer.Ping", 0).Err
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
	}
}

// standInOf makes the settings of the stand-in from those of the unit.
func standInOf(settings map[string]dbus.Variant, name string) ([]property, error) {
	start, err := lendingCommand(settings["ExecStart"])
	if err != nil {
		return nil, err
	}
	properties := []property{
		{"Description", dbus.MakeVariant("muster: the service's environment, for one command")},
		{"CollectMode", dbus.MakeVariant("inactive-or-failed")},
		{"ExecStart", dbus.MakeVariant([]command{start})},
	}
	for key, example := range copied {
		setting, known := settings[key]
		if !known {
			continue
		}
		// A structure arrives as a list, and has to be sent as a structure.
		typed := reflect.New(reflect.TypeOf(example))
		if err := setting.Store(typed.Interface()); err != nil {
			return nil, fmt.Errorf("read %s: %w", key, err)
		}
		// An empty list of encrypted credentials would clear the plain ones too.
		if typed.Elem().Kind() == reflect.Slice && typed.Elem().Len() == 0 {
			continue
		}
		value := typed.Elem().Interface()
		switch key {
		case "Environment":
			// %d has been expanded to the unit's own folder.
			for i, pair := range value.([]string) {
				value.([]string)[i] = strings.ReplaceAll(pair, "/credentials/"+packagedUnit, "/credentials/"+name)
			}
		case "WorkingDirectory":
			// systemd reports as "!" what it takes as "-": the folder may be missing.
			if folder, optional := strings.CutPrefix(value.(string), "!"); optional {
				value = "-" + folder
			}
		}
		properties = append(properties, property{key, dbus.MakeVariant(value)})
	}
	return properties, nil
}

// lendingCommand keeps the unit's flags, and a wrapper such as `op run --`. The word
// serve must be there to be replaced, or the stand-in would be the service itself.
func lendingCommand(execStart dbus.Variant) (command, error) {
	var start command
	if commands, _ := execStart.Value().([][]any); len(commands) == 1 && len(commands[0]) > 1 {
		start.Path, _ = commands[0][0].(string)
		start.Args, _ = commands[0][1].([]string)
	}
	i := slices.Index(start.Args, "serve")
	if i < 1 || path.Base(start.Args[i-1]) != "muster" {
		return command{}, errors.New("the unit's ExecStart is not 'muster serve', so it lends only while it runs")
	}
	start.Args[i] = Command
	return start, nil
}

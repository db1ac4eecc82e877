package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/homedir"
	"github.com/muster/muster/provision"
)

var (
	//go:embed folder.sh
	folderSource string
	//go:embed start.sh
	startSource string
	//go:embed supervise.sh
	superviseSource string
	//go:embed limit.sh
	limitSource string
	//go:embed launch.sh
	launchSource string

	folderScript = sync.OnceValue(func() string { return compact(folderSource) })
	startScript  = sync.OnceValue(func() string { return compact(startSource + superviseSource + limitSource) })
	launchScript = sync.OnceValue(func() string { return compact(launchSource) })
)

const (
	// refusedCode is $refused in folder.sh.
	refusedCode = 3
	// keepDays is how long a folder that nobody discards is left alone.
	keepDays = 14
)

// compact drops comments and indentation: bash reads a pipe byte by byte.
func compact(source string) string {
	var script strings.Builder
	for line := range strings.Lines(source) {
		line = strings.TrimLeft(line, "\t")
		if line != "\n" && !strings.HasPrefix(line, "#") {
			script.WriteString(line)
		}
	}
	return script.String()
}

// folderName is the id where that is plain and short. Otherwise a hash keeps
// ids apart, also on file systems that ignore letter case.
func folderName(id string) string {
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, strings.ToLower(id))
	if plain == id && len(id) <= 100 {
		return "job-" + id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("job-%.100s+%x", plain, sum[:8])
}

func assign(name, value string) string { return name + "=" + provision.Quote(value) + "\n" }

// InFolder is the start of every script about a job. It sets jobs and id, and has folder.sh.
func InFolder(m Machine, id string) string {
	jobs := provision.Quote(homedir.Relative(m.JobsDir))
	if !path.IsAbs(m.JobsDir) {
		jobs = `"$home"/` + jobs
	}
	return "jobs=" + jobs + "\n" + assign("id", folderName(id)) + folderScript()
}

// Start implements provision.Executor.
func (m Machine) Start(ctx context.Context, id string, job provision.Job) error {
	settings, err := describe(job)
	if err != nil {
		return provision.NotStarted(err)
	}
	output, err := m.Output(ctx, InFolder(m, id)+settings+startScript()+"start")
	var failed *provision.ScriptError
	switch {
	case string(output) == "started\n":
		// The script kills its own shell after this answer, so the error means nothing.
		return nil
	case errors.As(err, &failed) && failed.Code == refusedCode:
		if strings.Contains(failed.Stderr, "sudo:") {
			err = fmt.Errorf("%w (the options user and group need names that exist, and sudo without a password)", err)
		}
		return provision.NotStarted(err)
	}
	return err
}

// describe turns a job into the variables of start.sh.
func describe(job provision.Job) (string, error) {
	programs, known := map[string]string{"": "sh", "sh": "sh", "bash": "bash", "python": "python3 python"}[job.Interpreter]
	if !known {
		return "", fmt.Errorf("unknown interpreter %q", job.Interpreter)
	}
	if strings.ContainsRune(job.Script+job.Dir+job.User+job.Group, 0) {
		return "", errors.New("the script or one of its options holds a NUL byte")
	}
	exports, err := exportAll(job.Env)
	if err != nil {
		return "", err
	}
	signal := strconv.Itoa(int(cmp.Or(job.StopSignal, syscall.SIGTERM)))
	launcher := "{\n" + assign("muster_programs", programs) + assign("muster_signal", signal) +
		"muster_environment() {\n:\n" + exports + "}\n" + launchScript() + "}"
	var launcherScript, keep string
	if job.User != "" || job.Group != "" {
		launcherScript = assign("muster_script", job.Script)
	}
	if job.KeepStdout {
		keep = "yes"
	}
	return assign("script", job.Script) + assign("launcher", launcher) + assign("launcher_script", launcherScript) +
		assign("dir", homedir.Relative(job.Dir)) + assign("user", forSudo(job.User)) + assign("group", forSudo(job.Group)) +
		assign("scratch", "/tmp/muster-"+rand.Text()) + assign("keep", keep) + assign("signal", signal) +
		assign("timeout", seconds(job.Timeout)) + assign("grace", seconds(job.StopTimeout)) + describeLimit(job.OutputLimit), nil
}

// describeLimit gives the variables of limit.sh.
func describeLimit(limit int64) string {
	if limit <= 0 {
		return assign("half", "")
	}
	// Some shells count in 32 bits.
	half := min(max(limit, provision.LeastOutputLimit), math.MaxInt32) / 2
	return assign("half", strconv.FormatInt(half, 10)) + assign("result_size", strconv.Itoa(provision.MaxResult)) + assign("omission", provision.Omission)
}

func exportAll(env map[string]string) (string, error) {
	var exports strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
		const digits = "0123456789"
		if name == "" || strings.Trim(name, letters+digits) != "" || strings.Contains(digits, name[:1]) {
			return "", fmt.Errorf("%q cannot name an environment variable: use letters, digits and _", name)
		}
		if strings.ContainsRune(env[name], 0) {
			return "", fmt.Errorf("the environment variable %s holds a NUL byte, which no process can be given", name)
		}
		exports.WriteString("export " + assign(name, env[name]))
	}
	return exports.String(), nil
}

// forSudo marks a numeric user or group as sudo wants it.
func forSudo(name string) string {
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return "#" + name
	}
	return name
}

func seconds(d time.Duration) string { return strconv.FormatFloat(max(d, 0).Seconds(), 'f', -1, 64) }

// Cancel implements provision.Executor.
func (m Machine) Cancel(ctx context.Context, id string) error {
	_, err := m.Output(ctx, InFolder(m, id)+"cancel")
	return err
}

// Discard implements provision.Executor.
func (m Machine) Discard(ctx context.Context, ids ...string) error {
	command := "discard " + strconv.Itoa(keepDays)
	for _, id := range ids {
		command += " " + folderName(id)
	}
	_, err := m.Output(ctx, InFolder(m, "")+command)
	return err
}

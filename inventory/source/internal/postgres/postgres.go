// Package postgres reads the pg backend. It sees the backend's advisory lock in
// pg_locks, and never takes it.
package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/muster/muster/inventory/source/internal/backend"
)

// Backend is one row of a table of states.
type Backend struct {
	connection    string
	schema, table string
	workspace     string
	location      string
	// needsTLS makes sslmode=require the default, as it is in Terraform's driver.
	needsTLS bool
}

// Open takes the settings of a `backend "pg"` block.
func Open(block backend.Block) (backend.Backend, error) {
	return open(block, block.Env.Get("PGSSLMODE") == "")
}

func open(block backend.Block, needsTLS bool) (backend.Backend, error) {
	b := &Backend{
		connection: cmp.Or(block.Settings.Text("conn_str"), block.Env.Get("PG_CONN_STR")),
		schema:     cmp.Or(block.Settings.Text("schema_name"), block.Env.Get("PG_SCHEMA_NAME"), "terraform_remote_state"),
		table:      cmp.Or(block.Settings.Text("table_name"), block.Env.Get("PG_TABLE_NAME"), "states"),
		workspace:  block.Workspace,
	}
	b.needsTLS = needsTLS && !strings.Contains(b.connection, "sslmode")
	config, err := b.config()
	if err != nil {
		return nil, err
	}
	b.location = fmt.Sprintf("postgres://%s/%s (%s.%s, workspace %s)",
		net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database, b.schema, b.table, b.workspace)
	return b, nil
}

// OpenURL takes a connection URL, with schema_name and table_name as further parameters.
func OpenURL(source backend.URL) (backend.Backend, error) {
	settings := backend.Settings{}
	parameters := source.Address.Query()
	connection := *source.Address
	for _, name := range []string{"schema_name", "table_name"} {
		settings[name] = parameters.Get(name)
		parameters.Del(name)
	}
	connection.RawQuery = strings.ReplaceAll(parameters.Encode(), "+", "%20")
	settings["conn_str"] = connection.String()
	return open(backend.Block{Settings: settings, Workspace: source.StoredWorkspace(), Env: backend.Env{}}, false)
}

// config is read for each connection, so that a changed ~/.pgpass is noticed.
func (b *Backend) config() (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(b.connection)
	if err == nil && b.needsTLS && fallsBackToClearText(config) {
		config, err = pgconn.ParseConfig(requiringTLS(b.connection))
	}
	if err != nil {
		// The library quotes the connection string, and can miss a password in it.
		problem := "the PostgreSQL connection string is not valid"
		if _, cause, found := strings.Cut(err.Error(), "`: "); found && !strings.Contains(cause, "parse") {
			problem += ": " + backend.Excerpt(cause)
		}
		return nil, errors.New(problem)
	}
	parameters := config.RuntimeParams
	parameters["application_name"] = cmp.Or(parameters["application_name"], parameters["fallback_application_name"], "muster")
	// These are meant for Terraform's driver, and the server would refuse them.
	for _, name := range []string{"binary_parameters", "disable_prepared_binary_result", "fallback_application_name"} {
		delete(parameters, name)
	}
	return config, nil
}

// fallsBackToClearText is false for a socket, and where a service file has chosen a mode.
func fallsBackToClearText(config *pgconn.Config) bool {
	return config.TLSConfig != nil && slices.ContainsFunc(config.Fallbacks, func(next *pgconn.FallbackConfig) bool { return next.TLSConfig == nil })
}

func requiringTLS(connection string) string {
	switch {
	case !strings.HasPrefix(connection, "postgres://") && !strings.HasPrefix(connection, "postgresql://"):
		return "sslmode=require " + connection
	case strings.Contains(connection, "?"):
		return strings.Replace(connection, "?", "?sslmode=require&", 1)
	}
	return connection + "?sslmode=require"
}

// Traits implements backend.Backend.
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{Location: b.location, ShowsLock: true, Interval: 5 * time.Second}
}

// Fetch implements backend.Backend. It holds no connection between calls, as a
// server has few and a daemon may watch many states.
func (b *Backend) Fetch(ctx context.Context, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	config, err := b.config()
	if err != nil {
		return nil, backend.Revision{}, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		problem := backend.Excerpt(err.Error())
		if b.needsTLS && strings.Contains(problem, "server refused TLS") {
			problem += "; as in Terraform, a server without TLS needs sslmode=disable in the connection string"
		}
		return nil, backend.Revision{}, errors.New(problem)
	}
	defer conn.Close(ctx)
	document, revision, err := b.read(ctx, conn, previous)
	if err != nil {
		return nil, backend.Revision{}, err
	}
	return io.NopCloser(bytes.NewReader(document)), revision, nil
}

// rowVersion changes with every write, and costs the server no pass over the state.
const rowVersion = `concat_ws(' ', tableoid, id, xmin)`

// read takes the row's version, checks that the row is not locked, and then reads
// that version.
func (b *Backend) read(ctx context.Context, conn *pgconn.PgConn, previous backend.Revision) ([]byte, backend.Revision, error) {
	var revision backend.Revision
	table := quote(b.schema) + "." + quote(b.table)
	row, err := queryRow(ctx, conn, `SELECT id, `+rowVersion+` FROM `+table+` WHERE name = $1`, b.workspace)
	if failure, is := errors.AsType[*pgconn.PgError](err); is && failure.Code == "42P01" {
		return nil, revision, fmt.Errorf("%w: the table does not exist", backend.ErrNoState)
	}
	if err != nil {
		return nil, revision, err
	}

	// The first apply in the default workspace holds the creation lock to its
	// end, though it may write the row on the way.
	var keys []string
	if row == nil || b.workspace == "default" {
		keys = b.creationKeys()
	}
	if row != nil {
		keys = append(keys, string(row[0]))
		revision.ID = string(row[1])
	}
	if err := checkLocks(ctx, conn, keys); err != nil {
		return nil, revision, err
	}
	if row == nil {
		return nil, revision, fmt.Errorf("%w: the table has no row for the workspace", backend.ErrNoState)
	}
	if revision.ID == previous.ID {
		return nil, revision, backend.ErrUnchanged
	}

	row, err = queryRow(ctx, conn, `SELECT data FROM `+table+` WHERE name = $1 AND `+rowVersion+` = $2`, b.workspace, revision.ID)
	if err != nil {
		return nil, revision, err
	}
	if row == nil {
		return nil, revision, backend.Changing()
	}
	return row[0], revision, nil
}

// creationKeys are what Terraform and OpenTofu lock while a workspace has no row.
func (b *Backend) creationKeys() []string {
	hash := fnv.New32()
	hash.Write([]byte(b.schema + "\x00" + b.table))
	return []string{"-1", strconv.FormatInt(-int64(hash.Sum32()), 10)}
}

func checkLocks(ctx context.Context, conn *pgconn.PgConn, keys []string) error {
	// pg_locks shows a 64-bit key in two halves.
	holder, err := queryRow(ctx, conn, `
		SELECT pid FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND objsubid = 1
		  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		  AND (classid::bigint << 32 | objid::bigint) = ANY ($1::bigint[])`, "{"+strings.Join(keys, ",")+"}")
	if err != nil || holder == nil {
		return err
	}
	return &backend.BusyError{Reason: fmt.Sprintf("the state is locked (by the session with process ID %s)", holder[0]), Locked: true}
}

// queryRow gives the first row as text, or nil.
func queryRow(ctx context.Context, conn *pgconn.PgConn, sql string, arguments ...string) ([][]byte, error) {
	values := make([][]byte, len(arguments))
	for i, argument := range arguments {
		values[i] = []byte(argument)
	}
	result := conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return nil, result.Err
	}
	return result.Rows[0], nil
}

func quote(identifier string) string { return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"` }

package lab

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	s3AccessKey = "lab"
	s3SecretKey = "lab-secret"
)

func awsRequest(t testing.TB, service, method, address, body string, headers ...string) *http.Request {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	Must(t, err)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", digest)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	credentials := aws.Credentials{AccessKeyID: s3AccessKey, SecretAccessKey: s3SecretKey}
	Must(t, v4.NewSigner().SignHTTP(t.Context(), credentials, request, digest, service, "us-east-1", time.Now()))
	return request
}

// newS3Backend has the object infra.tfstate in the bucket "state".
func newS3Backend(t testing.TB, server, lockSetting, lockParameter string) *Backend {
	b := &Backend{
		Env:      []string{"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey},
		WrongEnv: []string{"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + WrongSecret},
	}
	endpoint := "http://" + b.frontHTTP(t, server)
	b.URL = fmt.Sprintf("s3://state/infra.tfstate?endpoint=%[1]s&dynamodb_endpoint=%[1]s&%s", endpoint, lockParameter)
	b.Block = fmt.Sprintf(`backend "s3" {
  bucket                      = "state"
  key                         = "infra.tfstate"
  region                      = "us-east-1"
  access_key                  = %q
  secret_key                  = %q
  endpoints                   = { s3 = %[3]q, dynamodb = %[3]q, sts = %[3]q, iam = %[3]q }
  use_path_style              = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  %s
}`, s3AccessKey, s3SecretKey, endpoint, lockSetting)
	return b
}

// NewSeaweedFS is S3 with a lock file, on a server that checks signatures.
func NewSeaweedFS(t testing.TB) *Backend {
	arguments := []string{
		"server", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=16", "-volume.max=20", "-master.raftHashicorp", "-s3", "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		arguments = append(arguments, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	sockets, err := os.MkdirTemp("", "weed")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(sockets) })
	cmd := exec.Command(Program(t, "weed"), append(arguments, "-filer.localSocket="+sockets+"/filer", "-s3.localSocket="+sockets+"/s3")...)
	cmd.Dir = sockets
	cmd.Env = append(Env(sockets), "AWS_ACCESS_KEY_ID="+s3AccessKey, "AWS_SECRET_ACCESS_KEY="+s3SecretKey)
	bucket := "http://" + loopback(ports[0]) + "/state"
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool {
		succeeds(awsRequest(t, "s3", http.MethodPut, bucket, ""))
		// The first object takes longest, since it needs a volume.
		return succeeds(awsRequest(t, "s3", http.MethodPut, bucket+"/ready", "ready"))
	})
	b := newS3Backend(t, loopback(ports[0]), "use_lockfile = true", "use_lockfile=true")
	b.WrongURL = b.URL
	return b
}

// NewMoto is S3 with its lock in DynamoDB. The server takes any credentials.
func NewMoto(t testing.TB) *Backend {
	port := freePorts(t, 1)[0]
	cmd := exec.Command(Program(t, "moto_server"), "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	cmd.Env = Env(t.TempDir())
	server := "http://" + loopback(port)
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool { return succeeds(awsRequest(t, "s3", http.MethodPut, server+"/state", "")) })
	const table = `{"TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
		"AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}`
	if !succeeds(awsRequest(t, "dynamodb", http.MethodPost, server+"/", table,
		"X-Amz-Target", "DynamoDB_20120810.CreateTable", "Content-Type", "application/x-amz-json-1.0")) {
		t.Fatal("moto did not create the lock table")
	}
	return newS3Backend(t, loopback(port), `dynamodb_table = "locks"`, "dynamodb_table=locks&use_lockfile=false")
}

// readerRole may read every table, and can neither write nor take an advisory lock.
const readerRole = `
CREATE ROLE reader LOGIN PASSWORD 'lab-secret' IN ROLE pg_read_all_data;
DO $$ DECLARE f regprocedure; BEGIN
  FOR f IN SELECT oid FROM pg_proc WHERE proname LIKE '%advisory%' LOOP
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', f);
  END LOOP;
END $$`

// NewPostgres is the pg backend. The user in URL is unable to write or to lock.
func NewPostgres(t testing.TB) *Backend {
	postgres, err := filepath.EvalSymlinks(Program(t, "postgres"))
	Must(t, err)
	psql := Program(t, "psql")
	dir, err := os.MkdirTemp("", "postgres")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	var account *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		Must(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		Must(t, os.Chown(dir, uid, gid))
		account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	command := func(program string, arguments ...string) *exec.Cmd {
		cmd := exec.Command(program, arguments...)
		cmd.Dir = dir
		cmd.Env = Env(dir)
		cmd.SysProcAttr = tiedToParent()
		cmd.SysProcAttr.Credential = account
		return cmd
	}

	data := filepath.Join(dir, "data")
	port := freePorts(t, 1)[0]
	if output, err := command(filepath.Join(filepath.Dir(postgres), "initdb"), "-N", "-A", "trust", "-U", "owner", "-D", data).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	Must(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"),
		[]byte("host all owner 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	server := command(postgres, "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "", "-c", "fsync=off")
	startBackendServer(t, server, syscall.SIGQUIT, func() bool {
		return command(psql, "-X", "-c", readerRole, "postgres://owner@"+loopback(port)+"/postgres").Run() == nil
	})

	b := &Backend{}
	database := "@" + b.frontTCP(t, loopback(port)) + "/postgres?sslmode=disable"
	b.URL = "postgres://reader:lab-secret" + database
	b.WrongURL = "postgres://reader:" + WrongSecret + database
	b.Block = fmt.Sprintf(`backend "pg" { conn_str = "postgres://owner%s" }`, database)
	return b
}

// NewConsul is a backend that muster reads through `state pull`, so it has no URL.
func NewConsul(t testing.TB) *Backend {
	ports := freePorts(t, 4)
	cmd := exec.Command(Program(t, "consul"), "agent", "-dev", "-bind=127.0.0.1", "-client=127.0.0.1", "-hcl", fmt.Sprintf(`
		disable_update_check = true
		connect { enabled = false }
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = %d, dns = -1, grpc = -1 }`, ports[0], ports[1], ports[2], ports[3]))
	cmd.Env = Env(t.TempDir())
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool {
		request, err := http.NewRequest(http.MethodPut, "http://"+loopback(ports[0])+"/v1/session/create", nil)
		return err == nil && succeeds(request)
	})
	b := &Backend{}
	b.Block = fmt.Sprintf("backend \"consul\" {\n  address = %q\n  scheme = \"http\"\n  path = \"infra\"\n}", b.frontHTTP(t, loopback(ports[0])))
	return b
}

package source_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/inventory/source"
	"github.com/muster/muster/test/lab"
)

// These tests script the answers that a real server gives only by chance, or
// only on AWS. The conformance suite has the real servers.

func s3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, lab.WrongSecret)
}

func openS3(t *testing.T, parameters string, handle http.HandlerFunc) *source.Source {
	return open(t, source.Spec{From: "s3://bucket/key" + parameters},
		"AWS_ENDPOINT_URL_S3="+serve(t, handle), "AWS_ACCESS_KEY_ID=lab", "AWS_SECRET_ACCESS_KEY=lab-secret")
}

func TestS3ApplyThatOverlapsAFetch(t *testing.T) {
	t.Parallel()
	for _, stillRunning := range []bool{true, false} {
		var begun atomic.Bool
		s := openS3(t, "", func(w http.ResponseWriter, r *http.Request) {
			switch isLock := strings.HasSuffix(r.URL.Path, ".tflock"); {
			case isLock && begun.Load() && stillRunning:
				fmt.Fprint(w, `{"Operation": "OperationTypeApply"}`)
			case isLock:
				s3Error(w, http.StatusNotFound, "NoSuchKey")
			case begun.Swap(true):
				w.Header().Set("ETag", `"final"`)
			default:
				w.Header().Set("ETag", `"intermediate"`)
				fmt.Fprint(w, "a state with no machines")
			}
		})
		_, _, err := fetch(t, s, source.Revision{})
		if busy, is := errors.AsType[*source.BusyError](err); !is || busy.Locked != stillRunning {
			t.Errorf("got %v, want busy with Locked=%v", err, stillRunning)
		}
		if s.Traits().ShowsLock != stillRunning {
			t.Error("a URL should count on a lock file once it has seen one, and not before")
		}
	}
}

func TestS3Refusals(t *testing.T) {
	t.Parallel()
	refusing := func(status int, code string) *source.Source {
		return openS3(t, "", func(w http.ResponseWriter, _ *http.Request) { s3Error(w, status, code) })
	}
	wantFailure(t, refusing(http.StatusNotFound, "NoSuchBucket"), source.Revision{}, "bucket does not exist")
	wantFailure(t, refusing(http.StatusMovedPermanently, "PermanentRedirect"), source.Revision{}, "set region")
	wantFailure(t, refusing(http.StatusServiceUnavailable, "SlowDown"), source.Revision{}, "503 SlowDown")

	unreached := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent with no credentials") })
	wantFailure(t, open(t, source.Spec{From: "s3://bucket/key?endpoint=" + unreached}), source.Revision{}, "no AWS credentials")

	noListing := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tflock") {
			s3Error(w, http.StatusForbidden, "AccessDenied")
			return
		}
		w.Header().Set("ETag", `"1"`)
		fmt.Fprint(w, "the state")
	}
	s := openS3(t, "", noListing)
	wantAnswer(t, s, wantState(t, s, source.Revision{}, "the state"), source.ErrUnchanged)
	wantFailure(t, openS3(t, "?use_lockfile=true", noListing), source.Revision{}, "s3:ListBucket")
}

func TestS3ProfileRoleAndCustomerKey(t *testing.T) {
	t.Parallel()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		signer, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s-as-%s</AccessKeyId>
				<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleResult></AssumeRoleResponse>`, signer, r.FormValue("ExternalId"))
			return
		}
		w.Header().Set("ETag", `"1"`)
		fmt.Fprint(w, signer, " ", r.URL.Path, " ", r.Header.Get("X-Amz-Server-Side-Encryption-Customer-Key-Md5"))
	})
	dir := tree(t, map[string]string{
		"credentials": "[ops]\naws_access_key_id = OPS\naws_secret_access_key = s\n",
		".terraform/terraform.tfstate": initRecord("s3", fmt.Sprintf(`{
			"bucket": "bucket", "key": "key", "profile": "ops", "shared_credentials_files": ["credentials"], "sse_customer_key": "YWJj", "encrypt": true,
			"endpoints": {"s3": %[1]q, "sts": %[1]q}, "assume_role": {"role_arn": "arn:aws:iam::123456789012:role/r", "external_id": "reader"}}`, server)),
	})
	wantState(t, open(t, source.Spec{From: dir}), source.Revision{}, "OPS-as-reader /bucket/key kAFQmDzST7DWlj99KOF/cg==")
}

func TestS3BlockMeansWhatItDoesToTerraform(t *testing.T) {
	t.Parallel()
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.FormValue("Action") == "GetCallerIdentity" {
			lab.Contains(t, r.Header.Get("Authorization"), "/eu-west-3/sts/")
			fmt.Fprint(w, "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>111</Account></GetCallerIdentityResult></GetCallerIdentityResponse>")
			return
		}
		fmt.Fprintf(w, "%s%s with key %q", r.Host, r.URL.Path, r.Header.Get("X-Amz-Server-Side-Encryption-Customer-Key"))
	})
	keys := []string{"AWS_ACCESS_KEY_ID=lab", "AWS_SECRET_ACCESS_KEY=lab-secret", "AWS_ENDPOINT_URL=http://store.test"}
	block := func(settings string) *source.Source {
		record := initRecord("s3", fmt.Sprintf(`{"bucket": "bucket", "key": "key", "sts_region": "eu-west-3", "http_proxy": %q, %s}`, proxy, settings))
		return open(t, source.Spec{From: tree(t, map[string]string{initFile: record})}, append(keys, "HTTP_PROXY=http://127.0.0.1:1")...)
	}
	none := source.Revision{}
	wantState(t, block(`"use_path_style": null`), none, "bucket.store.test/key")
	wantState(t, block(`"force_path_style": true, "use_fips_endpoint": true`), none, "store.test/bucket/key")
	wantState(t, open(t, source.Spec{From: "s3://bucket/key?use_lockfile=false"}, append(keys, "HTTP_PROXY="+proxy)...), none, "store.test/bucket/key")
	wantState(t, block(`"sse_customer_key": "YWJj"`), none, `with key ""`)
	wantState(t, block(`"allowed_account_ids": ["111"]`), none, "/key")
	wantFailure(t, block(`"allowed_account_ids": ["222"]`), none, "account 111")
	wantFailure(t, block(`"forbidden_account_ids": ["111"]`), none, "account 111")
}

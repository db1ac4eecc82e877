package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/test/lab"
)

// etcdClient speaks to whichever of some hosts answers, through etcd's JSON gateway.
type etcdClient struct{ hosts []*lab.Host }

func (c etcdClient) call(path string, request map[string]any, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	var failures error
	for _, host := range c.hosts {
		response, err := client.Post("http://"+host.Address+":2379/v3/"+path, "application/json", strings.NewReader(string(body)))
		if err == nil {
			err = json.NewDecoder(response.Body).Decode(answer)
			response.Body.Close()
		}
		if err == nil && response.StatusCode == http.StatusOK {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s did not serve %s", host.Name, path), err)
	}
	return failures
}

// members gives the addresses of the cluster's members, started or not, in order.
func (c etcdClient) members() ([]string, error) {
	var answer struct{ Members []struct{ PeerURLs []string } }
	err := c.call("cluster/member/list", nil, &answer)
	var addresses []string
	for _, member := range answer.Members {
		addresses = append(addresses, strings.TrimSuffix(strings.TrimPrefix(member.PeerURLs[0], "http://"), ":2380"))
	}
	slices.Sort(addresses)
	return addresses, err
}

// stoppedMembers keeps the members whose etcd is not listening.
func stoppedMembers(addresses []string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		conn, err := net.Dial("tcp", address+":2380")
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// etcdWriter writes one key after another, and between two counts the members that
// run. The writes alone could not tell a short loss of quorum from an election.
type etcdWriter struct {
	client etcdClient
	// written counts the writes that etcd has acknowledged.
	written    atomic.Int64
	lostQuorum atomic.Bool
	stop       func()
}

func startEtcdWriter(t *testing.T, client etcdClient) *etcdWriter {
	w := &etcdWriter{client: client}
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			w.write()
			w.countMembers(t)
		}
	})
	w.stop = func() {
		cancel()
		writing.Wait()
	}
	t.Cleanup(w.stop)
	return w
}

func (w *etcdWriter) write() {
	key := fmt.Appendf(nil, "key%d", w.written.Load())
	if w.client.call("kv/put", map[string]any{"key": key, "value": key}, &struct{}{}) == nil {
		w.written.Add(1)
	}
}

func (w *etcdWriter) countMembers(t *testing.T) {
	members, err := w.client.members()
	if err != nil {
		return
	}
	// Those that are stopped at both looks were stopped together.
	stopped := stoppedMembers(stoppedMembers(members))
	if 2*len(stopped) >= len(members) && !w.lostQuorum.Swap(true) {
		t.Errorf("quorum was lost: of %v, %v were stopped", members, stopped)
	}
}

// awaitWrite shows that the cluster takes writes as it is now.
func (w *etcdWriter) awaitWrite(t *testing.T) {
	t.Helper()
	before := w.written.Load()
	lab.Eventually(t, "a write", func() bool {
		if w.lostQuorum.Load() {
			t.FailNow()
		}
		return w.written.Load() > before+1
	})
}

// finish stops writing, and looks for every key that etcd acknowledged.
func (w *etcdWriter) finish(t *testing.T) {
	t.Helper()
	w.stop()
	var answer struct{ Kvs []struct{ Key []byte } }
	lab.Must(t, w.client.call("kv/range", map[string]any{"key": []byte("key"), "range_end": []byte("kez"), "keys_only": true}, &answer))
	stored := map[string]bool{}
	for _, pair := range answer.Kvs {
		stored[string(pair.Key)] = true
	}
	for i := range w.written.Load() {
		if !stored[fmt.Sprint("key", i)] {
			t.Errorf("key%d was acknowledged, and is gone", i)
		}
	}
	t.Logf("%d writes were acknowledged", w.written.Load())
}

package journal

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestVariablesSurviveTheJournalAndSecretsStayOut(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	key, err := j.Key(true)
	lab.Must(t, err)
	vars := inventory.Vars{
		"big": json.Number("9007199254740993"), "empty": []any{}, "none": nil, "template": inventory.Jinja("{{ x }}"),
		"impostor":     map[string]any{jinjaTag: "{{ data }}", dataTag: map[string]any{secretTag: "data"}},
		"nested":       []any{map[string]any{"password": inventory.Secret{Value: "CANARY-1"}}},
		"rotated":      inventory.Secret{Value: "CANARY-old"},
		"withdrawn":    inventory.Secret{Value: "CANARY-gone"},
		"ansible_host": inventory.Secret{Value: "CANARY.example"},
	}
	inv := &inventory.Inventory{Hosts: []*inventory.Host{{Name: "web", Address: "CANARY.example", Vars: vars}}}
	lab.Must(t, j.SaveRecord(&plan.Record{Members: []*plan.Member{{Host: key.Seal(inv).Hosts[0]}}}))
	if stored, _ := os.ReadFile(j.path(recordFile)); strings.Contains(string(stored), "CANARY") {
		t.Errorf("the record holds a secret: %s", stored)
	}

	now := inv.Clone()
	now.Hosts[0].Vars["rotated"] = inventory.Secret{Value: "CANARY-new"}
	delete(now.Hosts[0].Vars, "withdrawn")
	record, err := j.Record()
	lab.Must(t, err)
	if got := key.Unseal(record.Inventory(), now).Hosts[0]; !reflect.DeepEqual(got, now.Hosts[0]) {
		t.Errorf("got %#v\nwant %#v", got, now.Hosts[0])
	}

	other, err := Open(t.TempDir(), Name{}).Key(false)
	lab.Must(t, err)
	if key.Hash([]byte("weak")) == other.Hash([]byte("weak")) {
		t.Error("two journals hash a secret alike")
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	for _, content := range []string{"", `{"version":1,"members":[`, `{}`, `{"version":1,"members":[{}]}`} {
		j := Open(t.TempDir(), Name{})
		lab.Must(t, writeFile(j.path(recordFile), []byte(content)))
		if err := j.Verify(); err == nil || !strings.Contains(err.Error(), recordFile+": damaged") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestThereIsOneWriter(t *testing.T) {
	dir := t.TempDir()
	unlock, err := Open(dir, Name{}).Lock()
	lab.Must(t, err)
	if _, err := Open(dir, Name{}).Lock(); !errors.Is(err, ErrLocked) || !Open(dir, Name{}).Locked() {
		t.Errorf("a second writer got %v", err)
	}
	unlock()
	if Open(dir, Name{}).Locked() {
		t.Error("the lock outlived its holder")
	}
}

func TestALineThatACrashCutShortIsDropped(t *testing.T) {
	j := Open(t.TempDir(), Name{})
	lab.Must(t, os.MkdirAll(j.path("runs", "1"), 0o700))
	lab.Must(t, os.WriteFile(j.path("runs", "1", "log"), []byte("== s\th\ta\t8\none\ttab\n== s\th\ta\t4\ntw"), 0o600))
	log, err := j.OpenLog("1")
	lab.Must(t, err)
	defer log.Close()
	origin := Origin{"s", "h", "a"}
	lab.Must(t, log.Append(origin, "two", "== x\tx\tx\t0"))
	lines, _, err := j.ReadLog("1", 0)
	lab.Must(t, err)
	if want := []Line{{origin, "one\ttab"}, {origin, "two"}, {origin, "== x\tx\tx\t0"}}; !reflect.DeepEqual(lines, want) || log.Had("a") != 1 {
		t.Errorf("the log had %d lines, and has %v", log.Had("a"), lines)
	}
}

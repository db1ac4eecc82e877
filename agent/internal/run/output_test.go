package run

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/agent/internal/progress"
	"github.com/muster/muster/agent/internal/redact"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/provision"
	"github.com/muster/muster/test/lab"
)

func TestReplayedOutputIsLoggedOnceAndMaskedHoweverItArrives(t *testing.T) {
	const secret, key = "hunter2-CANARY", "-----BEGIN KEY-----\nCANARY-body-of-key\n-----END KEY-----"
	straddling := strings.Repeat("x", lineLimit-5) + secret + strings.Repeat("y", 2*lineLimit)
	output := "first " + secret + "\r\n\n" + key + "\n" + straddling + "\nno line break"

	var logs [][]string
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 1))
		store := journal.Open(t.TempDir(), journal.Name{})
		run := &plan.Run{}
		lab.Must(t, store.Begin(run, &plan.Desired{Inventory: &inventory.Inventory{}}, time.Now()))
		// Each muster but the last dies part of the way through.
		for _, length := range []int{random.IntN(40), random.IntN(len(output)), len(output)} {
			recorder, err := openRecorder(Options{Pipeline: &config.Pipeline{}, Journal: store, Secrets: &redact.Secrets{}, Observe: func(progress.Event) {}}, run, nil)
			lab.Must(t, err)
			recorder.secrets.All.Add([]string{secret, key})
			stream := recorder.newStream("step", "host", "attempt")
			for chunk := range slices.Chunk([]byte(output[:length]), 1+random.IntN(9000)) {
				_, err := stream.Write(chunk)
				lab.Must(t, err)
			}
			if length == len(output) {
				lab.Must(t, stream.end())
			}
			recorder.close()
		}
		lines, _, err := store.ReadLog(run.ID, 0)
		lab.Must(t, err)
		var texts []string
		for _, line := range lines {
			texts = append(texts, line.Text)
		}
		logs = append(logs, texts)
	}

	want := strings.NewReplacer(secret, inventory.Masked, key, strings.Repeat(inventory.Masked, 3), "\r", "", "\n", "").Replace(output)
	// The fold falls inside the secret, and each part is masked.
	want = strings.Replace(want, "x"+inventory.Masked, "x"+inventory.Masked+inventory.Masked, 1)
	for _, log := range logs {
		if !slices.Equal(log, logs[0]) || strings.Join(log, "") != want {
			t.Fatalf("the log has %d lines and %d bytes, want %d bytes", len(log), len(strings.Join(log, "")), len(want))
		}
	}
}

func TestASecretThatYAMLFoldsOrTheHostCutsIsNotShownInPart(t *testing.T) {
	words := strings.Fields("alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar papa quebec")
	folded := "pw: " + strings.Join(words[:14], " ") + "\n  " + strings.Join(words[14:], " ") + "\n"
	output := folded + "cut: alpha bravo char" + provision.Omission + "\n"

	var shown []string
	options := Options{Pipeline: &config.Pipeline{}, Secrets: &redact.Secrets{}, Observe: func(event progress.Event) { shown = append(shown, event.Text) }}
	options.Secrets.All.Add([]string{strings.Join(words, " "), "muster"})
	recorder := newRecorder(options, &plan.Run{}, nil)
	recorder.log = discard{}
	stream := recorder.newStream("step", "host", "attempt")
	for char := range slices.Chunk([]byte(output), 1) {
		_, err := stream.Write(char)
		lab.Must(t, err)
	}
	if want := []string{"pw: (sensitive)", "(sensitive)", provision.Omission}; !slices.Equal(shown, want) {
		t.Errorf("got %q, want %q", shown, want)
	}
}

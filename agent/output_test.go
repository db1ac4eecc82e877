package agent

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/plan"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/test/lab"
)

func TestReplayedOutputIsLoggedOnceAndMaskedHoweverItArrives(t *testing.T) {
	const secret, key = "hunter2-CANARY", "-----BEGIN KEY-----\nCANARY-body-of-key\n-----END KEY-----"
	straddling := strings.Repeat("x", lineLimit-5) + secret + strings.Repeat("y", 2*lineLimit)
	output := "first " + secret + "\r\n\n" + key + "\n" + straddling + "\nno line break"

	var logs [][]string
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 1))
		r, run := &Reconciler{journal: journal.Open(t.TempDir())}, newRun(nil)
		lab.Must(t, r.journal.Begin(run, &plan.Desired{Inventory: &inventory.Inventory{}}))
		// Each muster but the last dies part of the way through.
		for _, length := range []int{random.IntN(40), random.IntN(len(output)), len(output)} {
			book, err := r.openLedger(run, nil)
			lab.Must(t, err)
			book.mask.add([]string{secret, key})
			stream := book.newStream("step", "host", "attempt")
			for chunk := range slices.Chunk([]byte(output[:length]), 1+random.IntN(9000)) {
				_, err := stream.Write(chunk)
				lab.Must(t, err)
			}
			if length == len(output) {
				lab.Must(t, stream.end())
			}
			book.close()
		}
		lines, _, err := r.journal.ReadLog(run.ID, 0)
		lab.Must(t, err)
		var texts []string
		for _, line := range lines {
			texts = append(texts, line.Text)
		}
		logs = append(logs, texts)
	}

	want := strings.NewReplacer(secret, inventory.Masked, key, strings.Repeat(inventory.Masked, 3), "\r", "", "\n", "").Replace(output)
	for _, log := range logs {
		if !slices.Equal(log, logs[0]) || strings.Join(log, "") != want {
			t.Fatalf("the log has %d lines and %d bytes, want %d bytes", len(log), len(strings.Join(log, "")), len(want))
		}
	}
}

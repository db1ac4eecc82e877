package faults

import (
	"bytes"
	"context"
	"os"
	"sync"
	"time"
)

// inventoryPath is the inventory where Ansible runs.
func (w *world) inventoryPath() string {
	if w.mode == onBastion {
		return w.bastion.Path("muster/muster/default/inventory.ini")
	}
	return w.Path(".muster/muster/default/inventory.ini")
}

// watchInventory reads the inventory all the time. What a reader can see, a crash
// can leave, and few kills would fall in the instant in which it is written.
func (w *world) watchInventory() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil && w.inventoryIsWhole("as it was written") {
			time.Sleep(2 * time.Millisecond)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (w *world) inventoryIsWhole(when string) bool {
	content, err := os.ReadFile(w.inventoryPath())
	if os.IsNotExist(err) {
		return true
	}
	if err != nil || !bytes.Contains(content, []byte("whole=inventory\n")) || !bytes.HasSuffix(content, []byte("\n")) {
		w.t.Errorf("the inventory is torn %s (error %v): %q", when, err, content)
		return false
	}
	return true
}

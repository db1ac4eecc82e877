package workgroup_test

import (
	"testing"

	"github.com/sourcegraph/conc/panics"

	"github.com/muster/muster/internal/workgroup"
)

func TestAPanicEndsTheOthersAndReachesTheWaiter(t *testing.T) {
	work, ctx := workgroup.WithContext(t.Context())
	work.Go(func() error {
		<-ctx.Done()
		return nil
	})
	work.Go(func() error { panic("a fault") })
	caught := panics.Try(func() { _ = work.Wait() })
	if caught == nil || caught.Value.(*panics.Recovered).Value != "a fault" {
		t.Errorf("the waiter got %v", caught)
	}
}

// Package workgroup is errgroup, but a panic is passed on to whoever waits. The
// daemon can then stop one pipeline for it, and not the process.
package workgroup

import (
	"context"
	"errors"

	"github.com/sourcegraph/conc/panics"
	"golang.org/x/sync/errgroup"
)

// Group has the methods of errgroup.Group. Make one with New or WithContext.
type Group struct {
	group   *errgroup.Group
	catcher panics.Catcher
}

// New is errgroup's zero value.
func New() *Group { return &Group{group: &errgroup.Group{}} }

// WithContext is errgroup.WithContext.
func WithContext(ctx context.Context) (*Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return &Group{group: group}, ctx
}

// SetLimit takes a negative count for no limit.
func (g *Group) SetLimit(count int) { g.group.SetLimit(count) }

// Go starts work. Its panic ends the group's context, as an error does.
func (g *Group) Go(work func() error) {
	g.group.Go(func() error {
		err := errors.New("a panic")
		g.catcher.Try(func() { err = work() })
		return err
	})
}

// Wait gives the first error, or panics if any of the work did.
func (g *Group) Wait() error {
	err := g.group.Wait()
	g.catcher.Repanic()
	return err
}

package main

import (
	"cmp"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/agent/notify"
)

// notificationGrace is the longest that a receiver can keep muster from exiting.
const notificationGrace = 2 * time.Second

// notifying adds the notify blocks to an observer, which may be nil.
func (a *app) notifying(observe func(agent.Event), pipeline *config.Pipeline) func(agent.Event) {
	if a.notifications == nil {
		a.notifications = notify.New(func(pipeline string, err error) {
			if err != nil {
				a.warn(pipeline + ": " + err.Error())
			}
		})
	}
	var once sync.Once
	var configured *config.Pipeline
	return func(event agent.Event) {
		if observe != nil {
			observe(event)
		}
		// The notify blocks may depend on the workspace, which only the source knows.
		// A mistake in them has kept the pipeline from being opened.
		once.Do(func() { configured, _ = pipeline.In(event.Workspace) })
		a.notifications.Observe(cmp.Or(configured, pipeline), event)
	}
}

func (a *app) flushNotifications() {
	if a.notifications != nil {
		a.notifications.Close(notificationGrace)
	}
}

// notified is how the service learns what became of a notification.
func (s *server) notified(pipeline string, err error) {
	s.metrics.Notified(err == nil)
	if err != nil {
		s.log.Warn("cannot notify", "pipeline", pipeline, "error", err)
	}
}

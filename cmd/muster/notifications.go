package main

import (
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/notify"
)

// notificationGrace is the longest that a receiver can keep muster from exiting.
const notificationGrace = 2 * time.Second

// notifying adds the notify blocks to an observer, which may be nil. The
// reconciler is read at each event, since it does not exist before its options do.
func (a *app) notifying(observe func(agent.Event), reconciler **agent.Reconciler) func(agent.Event) {
	if a.notifications == nil {
		a.notifications = notify.New(func(pipeline string, err error) {
			if err != nil {
				a.warn(pipeline + ": " + err.Error())
			}
		})
	}
	return func(event agent.Event) {
		if observe != nil {
			observe(event)
		}
		a.notifications.Observe((*reconciler).Pipeline(), event)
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

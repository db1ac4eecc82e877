package source

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// Notifier tells when local state files may have changed. A user has few
// inotify instances, so one Notifier should serve a whole process. The zero
// value is ready, and holds nothing while nobody is subscribed.
type Notifier struct {
	mu      sync.Mutex
	watcher *fsnotify.Watcher
	stopped chan struct{}
	// byDir has the subscriptions that follow a name in each watched directory.
	byDir map[string][]*Subscription
}

// Subscription follows one state file and its lock record.
type Subscription struct {
	notifier *Notifier
	events   chan struct{}
	paths    []string
}

// Subscribe gives a Subscription that follows nothing yet. The caller closes it.
func (n *Notifier) Subscribe() *Subscription {
	return &Subscription{notifier: n, events: make(chan struct{}, 1)}
}

// Events has a value when the file may have changed since it last had one.
func (s *Subscription) Events() <-chan struct{} { return s.events }

// Follow switches to a file, which need not exist. Call it again after an event,
// as the directories on the way to the file may have come or gone. When it reports
// false, only polling will show a change.
func (s *Subscription) Follow(file string) bool {
	var paths []string
	if file != "" {
		paths = pathsToFollow(file)
	}
	following, stopped := s.notifier.replace(s, paths)
	if stopped != nil {
		<-stopped
	}
	return following
}

// Close ends the subscription.
func (s *Subscription) Close() { s.Follow("") }

// pathsToFollow are entries of directories that exist, named without links,
// since the kernel reports a directory under only one of its names.
func pathsToFollow(file string) []string {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil
	}
	for {
		dir, err := filepath.EvalSymlinks(filepath.Dir(file))
		if err == nil {
			file = filepath.Join(dir, filepath.Base(file))
			break
		}
		if !os.IsNotExist(err) {
			return nil
		}
		file = filepath.Dir(file)
	}
	paths := []string{file, lockInfoPath(file)}
	if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
		paths = append(paths, target, lockInfoPath(target))
	}
	return paths
}

// replace gives a channel to wait on if it stopped the watcher.
func (n *Notifier) replace(s *Subscription, paths []string) (following bool, stopped chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := s.paths
	for _, path := range before {
		dir := filepath.Dir(path)
		n.byDir[dir] = slices.DeleteFunc(n.byDir[dir], func(other *Subscription) bool { return other == s })
	}
	s.paths = nil
	if len(paths) > 0 && n.start() {
		s.paths = paths
		following = true
	}
	for _, path := range s.paths {
		if dir := filepath.Dir(path); !slices.Contains(n.byDir[dir], s) {
			n.byDir[dir] = append(n.byDir[dir], s)
			following = n.watcher.Add(dir) == nil && following
		}
	}
	for _, path := range before {
		if dir := filepath.Dir(path); len(n.byDir[dir]) == 0 {
			delete(n.byDir, dir)
			_ = n.watcher.Remove(dir) // a directory that is gone has no watch left
		}
	}
	if len(n.byDir) == 0 && n.watcher != nil {
		go n.watcher.Close() // it waits for dispatch, which may be waiting for mu
		n.watcher = nil
		stopped = n.stopped
	}
	return following, stopped
}

func (n *Notifier) start() bool {
	if n.watcher != nil {
		return true
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return false
	}
	stopped := make(chan struct{})
	n.watcher = watcher
	n.stopped = stopped
	n.byDir = map[string][]*Subscription{}
	go func() {
		defer close(stopped)
		for {
			select {
			case event, open := <-watcher.Events:
				if !open {
					return
				}
				n.dispatch(event.Name)
			case _, open := <-watcher.Errors:
				if !open {
					return
				}
				n.dispatchLoss()
			}
		}
	}()
	return true
}

func (n *Notifier) dispatch(path string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.byDir[filepath.Dir(path)] {
		if slices.Contains(s.paths, path) {
			s.wake()
		}
	}
	// The watched directory itself was removed or renamed.
	for _, s := range n.byDir[path] {
		s.wake()
	}
}

// dispatchLoss wakes everyone, as events may have been dropped.
func (n *Notifier) dispatchLoss() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, subscriptions := range n.byDir {
		for _, s := range subscriptions {
			s.wake()
		}
	}
}

func (s *Subscription) wake() {
	select {
	case s.events <- struct{}{}:
	default:
	}
}

package ansible

import "slices"

// mostChanges bounds the tasks that are named for one host.
const mostChanges = 200

// Tallies say what a run did on each host. Their text is safe to print.
type Tallies struct {
	Hosts map[string]Tally `json:"hosts,omitempty"`
	// Tasks are the names of those that changed any host.
	Tasks []string `json:"tasks,omitempty"`
}

// Tally is one host's line of Ansible's recap. OK includes Changed, and Failed includes unreachable.
type Tally struct {
	OK      int `json:"ok"`
	Changed int `json:"changed,omitempty"`
	Failed  int `json:"failed,omitempty"`
	// Changes are places in Tallies.Tasks.
	Changes []int `json:"changes,omitempty"`
}

// ChangedTasks names the tasks that changed a host.
func (t Tallies) ChangedTasks(host string) []string {
	var names []string
	for _, place := range t.Hosts[host].Changes {
		if 0 <= place && place < len(t.Tasks) {
			names = append(names, t.Tasks[place])
		}
	}
	return names
}

// tallyRecord counts as it goes, so that a run which is cut short has tallies too.
type tallyRecord struct {
	tallies Tallies
	places  map[string]int
}

func (r *tallyRecord) add(next event) {
	if r.places == nil {
		r.places = map[string]int{}
		r.tallies.Hosts = map[string]Tally{}
	}
	switch next.Event {
	case "ok", "failed", "unreachable":
		r.count(next)
	case "stats":
		for host, counts := range next.Counts {
			r.tallies.Hosts[host] = Tally{OK: counts[0], Changed: counts[1], Failed: next.Failures[host], Changes: r.tallies.Hosts[host].Changes}
		}
	}
}

func (r *tallyRecord) count(result event) {
	tally := r.tallies.Hosts[result.Host]
	if result.Event == "ok" || result.Ignored {
		tally.OK++
	} else {
		tally.Failed++
	}
	if result.Changed {
		tally.Changed++
		place := r.placeOf(oneLine(result.Task))
		if len(tally.Changes) < mostChanges && !slices.Contains(tally.Changes, place) {
			tally.Changes = append(tally.Changes, place)
		}
	}
	r.tallies.Hosts[result.Host] = tally
}

func (r *tallyRecord) placeOf(task string) int {
	if _, known := r.places[task]; !known {
		r.places[task] = len(r.tallies.Tasks)
		r.tallies.Tasks = append(r.tallies.Tasks, task)
	}
	return r.places[task]
}

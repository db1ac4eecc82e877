package desired

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/prose"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/rules"
	"github.com/muster/muster/inventory/state"
)

// Doubt is a way in which the apply may turn out otherwise than a Foresight shows.
type Doubt struct {
	Sentence string
	// HidesHosts is set when any host may go unseen.
	HidesHosts bool
}

// namesInDoubt is how many a sentence lists.
const namesInDoubt = 10

// Doubts takes the inventory that is foreseen. With outputsTold, the caller has already
// said which outputs are unknown.
func (s *Foresight) Doubts(foreseen *rules.Result, outputsTold bool) (doubts []Doubt) {
	// The hosts that an output or a text lists, and that no machine in the state stands behind.
	listed := slices.DeleteFunc(slices.Clone(foreseen.Inventory.Hosts), func(host *inventory.Host) bool { return host.Type != "output" })
	for i, plan := range s.plans {
		if outputs := s.strayed[i]; len(outputs) > 0 {
			sentence := "the plan was made from another state or an earlier one, since it starts from other outputs: " + prose.List(outputs, namesInDoubt)
			if len(s.plans) > 1 {
				sentence = fmt.Sprintf("plan %d of %d: %s", i+1, len(s.plans), sentence)
			}
			doubts = append(doubts, Doubt{Sentence: sentence})
		}
		doubts = slices.Concat(doubts, guessedDoubts(plan.Planned, listed), vacatedDoubts(plan.Planned, listed))
	}
	if outputs := slices.Compact(slices.Sorted(slices.Values(foreseen.UnknownOutputs))); len(outputs) > 0 && !outputsTold {
		doubts = append(doubts, Doubt{Sentence: "hosts may be added, since these outputs will be known only after the Terraform apply: " + prose.List(outputs, namesInDoubt)})
	}
	return doubts
}

// IsCertain reports whether the plans know every value that is read of them.
func (s *Foresight) IsCertain() bool {
	return !slices.ContainsFunc(s.plans, func(plan *state.Snapshot) bool {
		planned := plan.Planned
		return len(planned.Guessed) > 0 ||
			slices.ContainsFunc(planned.Resources, func(resource state.Resource) bool { return resource.Pending }) ||
			slices.ContainsFunc(slices.Collect(maps.Values(planned.Outputs)), func(output state.Output) bool { return output.Unknown })
	})
}

// guessedDoubts are about attributes that are unknown, and taken to stay as they are.
func guessedDoubts(planned *state.Snapshot, listed []*inventory.Host) (doubts []Doubt) {
	holders := map[string]bool{}
	for _, host := range listed {
		holders[host.Resource] = true
	}
	var others []string
	for _, address := range slices.SortedFunc(maps.Keys(planned.Guessed), inventory.NaturalCompare) {
		if holders[address] {
			doubts = append(doubts, Doubt{address + " will be known only after the Terraform apply, so any host that it lists may change or go", true})
		} else {
			others = append(others, address+" ("+strings.Join(planned.Guessed[address], ", ")+")")
		}
	}
	if len(others) > 0 {
		doubts = append(doubts, Doubt{Sentence: "these attributes will be known only after the Terraform apply, and are taken to stay as they are: " + prose.List(others, namesInDoubt)})
	}
	return doubts
}

// vacatedDoubts are about hosts that stay listed although their machine may go, as after -target
// or with an output made from variables. What holds the address may be a mere DNS record.
func vacatedDoubts(planned *state.Snapshot, listed []*inventory.Host) []Doubt {
	var hosts []string
	for _, host := range listed {
		for _, address := range []string{host.Address, host.PrivateIP, host.PublicIP, host.Name} {
			if resource, vacated := planned.Vacated[address]; vacated {
				hosts = append(hosts, host.Name+" ("+resource+")")
				break
			}
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return []Doubt{{Sentence: "the plan destroys or replaces what has the address of a host that stays listed: " + prose.List(hosts, namesInDoubt)}}
}

// noteOrigin takes the present state that a plan is to replace.
func (s *Foresight) noteOrigin(index int, present *state.Snapshot) {
	s.strayed[index] = changedOutputs(present, s.plans[index])
}

// changedOutputs names those in which a state differs from the one that a plan started from. A
// refresh does not alter them. A document of outputs may be partial, and so proves nothing.
func changedOutputs(present, plan *state.Snapshot) (names []string) {
	if present.Kind == state.KindOutputs {
		return nil
	}
	all := map[string]state.Output{}
	maps.Copy(all, present.Outputs)
	maps.Copy(all, plan.OutputsBefore)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if fmt.Sprint(present.Outputs[name].Value) != fmt.Sprint(plan.OutputsBefore[name].Value) {
			names = append(names, name)
		}
	}
	return names
}

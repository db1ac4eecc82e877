package rules

import (
	"slices"

	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/discover"
	"github.com/muster/muster/inventory/state"
)

// placeHosts notes where each machine stands, if there are bastions to choose
// between. The journal keeps that for the day when a machine has left the state.
func (b *builder) placeHosts() error {
	bastions := len(b.Inventory.Members(inventory.Bastions))
	for _, m := range b.Machines {
		if m.isBastion() && (m.LeftOut != "" || b.Inventory.Group(inventory.Bastions) == nil) {
			bastions++
		}
	}
	if bastions < 2 {
		return nil
	}
	var snapshots []*state.Snapshot
	locations := map[string]string{}
	for _, source := range b.sources {
		snapshots = append(snapshots, source.Snapshot)
		if len(b.sources) > 1 {
			locations[source.Name] = source.Location
		}
	}
	placeOf := discover.Places(snapshots)
	shared := map[inventory.Place]*inventory.Place{{}: nil}
	for _, m := range b.Machines {
		if m.Found == nil {
			continue
		}
		place := placeOf(m.Found)
		place.State = locations[m.Host.Source]
		if _, known := shared[place]; !known {
			shared[place] = &place
		}
		m.Host.Place = shared[place]
	}
	return nil
}

// addJump serves Input.Jump and Input.Via.
func (b *builder) addJump() error {
	if !b.input.Jump || b.rules.isLegacy() {
		return nil
	}
	input := b.RouteInput()
	input.UseBastions = true
	if b.input.Via != nil {
		via, err := b.input.Via(b.Result)
		if err != nil {
			return err
		}
		input.BastionLogin = route.Login{User: via.User, Port: via.Port}
		input.Gate = &route.Gate{Address: via.Address}
		for _, m := range b.bastions {
			if via.Address != "" && input.Gate.Host == nil && slices.Contains([]string{m.dialled(), m.Host.PublicIP}, via.Address) {
				input.Gate.Host = m.Host
			}
		}
	}
	table, err := route.New(input)
	if err != nil {
		return err
	}
	table.Write(b.Inventory, route.Export{Routes: true})
	b.Warnings = append(b.Warnings, table.Warnings...)
	return nil
}

// RouteInput is the state's part in deciding routes. It is for muster's own
// packages; other programs get routes from package desired.
func (r *Result) RouteInput() route.Input {
	input := route.Input{Inventory: r.Inventory, Current: r.Inventory, Recalled: r.recalled, Stopped: map[*inventory.Host]bool{}}
	for _, m := range r.Machines {
		if m.LeftOut != "" {
			input.Unlisted = append(input.Unlisted, m.Host)
		}
		if m.Found != nil && m.Found.Stopped {
			input.Stopped[m.Host] = true
		}
	}
	return input
}

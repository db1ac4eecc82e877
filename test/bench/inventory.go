package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/muster/muster/test/genstate"
	"github.com/muster/muster/test/lab"
)

const manyHosts = 10_000

const presetConfig = `inventory {
  preset = "openshift-3.9"
  name   = host.attributes.private_dns

  role "infra" {
    where = lookup(host.tags, "Tier", "") == "edge"
  }
  group "nodes" {
    host_vars = { zone = host.zone }
  }
}
`

// costlyConfig calls functions on what differs from host to host, so nothing is remembered.
const costlyConfig = `inventory {
  preset = "openshift-3.9"
  name   = "${lower(host.tags.Name)}.${split(".", host.attributes.private_dns)[0]}"

  role "infra" {
    where = can(regex("7$", host.machine_name)) && contains(host.roles, "nodes")
  }
  group "nodes" {
    host_vars = { rack = format("%s-%s", host.zone, replace(host.private_ip, ".", "-")) }
  }
}
`

const planConfig = `step "configure" {
  type    = "bash"
  hosts   = "nodes:&muster_added"
  content = "true"
}
`

// document writes a state, unless an earlier section has.
func (b *bench) document(options genstate.Options) (string, error) {
	path := filepath.Join(b.dir, fmt.Sprintf("%d-%t.json", options.Hosts, options.ShowJSON))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if errors.Is(err, os.ErrExist) {
		return path, nil
	} else if err != nil {
		return "", err
	}
	// Synced, so that the disk is not at work during a measurement.
	return path, errors.Join(genstate.Write(file, options), file.Sync(), file.Close())
}

// lists makes sure that an inventory in any format has that many hosts.
func lists(hosts int) func(*os.File) error {
	return func(output *os.File) error {
		words := bufio.NewScanner(output)
		found := 0
		words.Split(func(data []byte, atEnd bool) (int, []byte, error) {
			if i := bytes.IndexAny(data, `"= `+"\n"); i >= 0 {
				return i + 1, data[:i], nil
			}
			return bufio.ScanWords(data, atEnd)
		})
		for words.Scan() {
			if string(words.Bytes()) == "ansible_host" {
				found++
			}
		}
		if found != hosts {
			return errors.Join(fmt.Errorf("it listed %d hosts, not %d", found, hosts), words.Err())
		}
		return nil
	}
}

// list is --list as Ansible calls it, with no argument.
func list(name string, where *lab.Muster, source string, hosts int) *contender {
	with := *where
	with.Env = append(slices.Clone(where.Env), "MUSTER_SOURCE="+source)
	return muster(name, &with, lists(hosts), "--list")
}

func jqEmpty(where *lab.Muster, path string) (*contender, error) {
	jq, err := exec.LookPath("jq")
	return &contender{name: "jq empty", where: where, args: []string{jq, "empty", path}}, err
}

func (b *bench) read(ctx context.Context) error {
	yardstick, err := b.build(ctx, "./test/bench/yardstick")
	if err != nil {
		return err
	}
	return errors.Join(b.readDocument(ctx, yardstick, false), b.readDocument(ctx, yardstick, true))
}

func (b *bench) readDocument(ctx context.Context, yardstick string, showJSON bool) error {
	path, err := b.document(genstate.Options{Hosts: manyHosts, ShowJSON: showJSON})
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	b.heading("read: 10,000 hosts, %s of %d MB", map[bool]string{false: "a state file", true: "show -json"}[showJSON], info.Size()/megabyte)
	bare, err := b.project(nil)
	if err != nil {
		return err
	}
	configured, err := b.project(map[string]string{"muster.hcl": presetConfig, "costly.hcl": costlyConfig})
	if err != nil {
		return err
	}
	jq, err := jqEmpty(bare, path)
	if err != nil {
		return err
	}
	others := []*contender{jq, {name: "bare jsontext scan", where: bare, args: []string{yardstick, "scan", path}}}
	if showJSON {
		others = append(others, &contender{name: "terraform-json decode", where: bare, args: []string{yardstick, "decode", path}})
	}
	simple := fourWays("", bare, path)
	preset := fourWays(", preset", configured, path)
	preset = append(preset, muster("render, file, preset, seven calls", configured, lists(manyHosts), "render", "-c", "costly.hcl", path))
	if err := race(ctx, b.runs, slices.Concat(others, simple, preset)...); err != nil {
		return err
	}

	const ofJQ, memory = "%.3f of jq", "%4.0f MB"
	for _, c := range others {
		b.row(c.name, took(c.time()), plain(ofJQ, ratio(c.time(), jq.time())), plain(memory, c.memory()))
	}
	for _, c := range simple {
		b.row(c.name, took(c.time()), atMost(ofJQ, ratio(c.time(), jq.time()), 0.15), atMost(memory, c.memory(), 64))
	}
	for _, c := range preset {
		b.row(c.name, took(c.time()), atMost(ofJQ, ratio(c.time(), jq.time()), 0.30), atMost(memory, c.memory(), 128))
	}
	return nil
}

func fourWays(suffix string, where *lab.Muster, path string) []*contender {
	ways := []*contender{
		list("--list, file"+suffix, where, path, manyHosts),
		list("--list, pipe"+suffix, where, "-", manyHosts),
		muster("render, file"+suffix, where, lists(manyHosts), "render", path),
		muster("render, pipe"+suffix, where, lists(manyHosts), "render"),
	}
	ways[1].piped = path
	ways[3].piped = path
	return ways
}

func (b *bench) scale(ctx context.Context) error {
	b.heading("scale: 100,000 hosts against 10,000")
	where, err := b.project(nil)
	if err != nil {
		return err
	}
	var contenders []*contender
	for _, hosts := range []int{manyHosts, 10 * manyHosts} {
		path, err := b.document(genstate.Options{Hosts: hosts})
		if err != nil {
			return err
		}
		contenders = append(contenders, list("--list", where, path, hosts), muster("render", where, lists(hosts), "render", path))
	}
	if err := race(ctx, (b.runs+1)/2, contenders...); err != nil {
		return err
	}
	for i, large := range contenders[2:] {
		small := contenders[i]
		b.row(large.name, took(large.time()), atMost("%.1f times the time", ratio(large.time(), small.time()), 12),
			plain("%.0f MB", large.memory()), atMost("%.1f times the memory", large.memory()/small.memory(), 10))
	}
	return nil
}

func (b *bench) start(ctx context.Context) error {
	b.heading("start: 10 hosts, the whole process")
	path, err := b.document(genstate.Options{Hosts: 10})
	if err != nil {
		return err
	}
	where, err := b.project(nil)
	if err != nil {
		return err
	}
	jq, err := jqEmpty(where, path)
	if err != nil {
		return err
	}
	listing := list("--list", where, path, 10)
	if err := race(ctx, 11*b.runs, jq, listing); err != nil {
		return err
	}
	b.row(jq.name, took(jq.time()))
	b.row(listing.name, took(listing.time()), atMost("%.2f of jq", ratio(listing.time(), jq.time()), 0.5))
	return nil
}

func (b *bench) plan(ctx context.Context) error {
	b.heading("plan: one host replaced in 10,000")
	path, err := b.document(genstate.Options{Hosts: manyHosts})
	if err != nil {
		return err
	}
	state, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	where, err := b.project(map[string]string{"muster.hcl": planConfig, "terraform.tfstate": string(state)})
	if err != nil {
		return err
	}
	// adopt only records, so nothing is sent to the state's made-up addresses.
	if err := muster("adopt", where, nil, "adopt").runOnce(ctx); err != nil {
		return fmt.Errorf("adopt: %w", err)
	}
	const idStart = `"id": "i-`
	state[bytes.LastIndex(state, []byte(idStart))+len(idStart)] = 'z'
	if err := os.WriteFile(where.Path("terraform.tfstate"), state, 0o644); err != nil {
		return err
	}
	render := muster("render", where, lists(manyHosts), "render")
	plan := muster("plan", where, replacesOne, "plan", "--json")
	if err := race(ctx, b.runs, render, plan); err != nil {
		return err
	}
	b.row(render.name, took(render.time()))
	b.row(plan.name, took(plan.time()), atMost("%.1f times render", ratio(plan.time(), render.time()), 3))
	return nil
}

func replacesOne(output *os.File) error {
	var plan struct{ Added, Updated, Replaced, Removed []json.RawMessage }
	if err := json.NewDecoder(output).Decode(&plan); err != nil {
		return err
	}
	if others := len(plan.Added) + len(plan.Updated) + len(plan.Removed); len(plan.Replaced) != 1 || others != 0 {
		return fmt.Errorf("it replaces %d hosts and changes %d others, not 1 and 0", len(plan.Replaced), others)
	}
	return nil
}

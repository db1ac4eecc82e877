// A pipeline's hosts: those in trouble, and then all of them by role.

import { conditions, judged, meanings, notesOf } from './conditions.js';
import { h, redraw, remembered } from './dom.js';
import { badge, card, mark, number, paged, toneOf } from './parts.js';
import { hostLink, pipelineLink } from './places.js';

const troubles = ['failed', 'unhealthy', 'pending'];
const standardRoles = ['bastions', 'masters', 'etcd', 'infra', 'nodes'];
// A role with more hosts than this gets a map of them all, and names for the first.
const namesShown = 24;

// By pipeline, so that the search is still there on the way back from a host.
const searches = new Map();

function worstFirst(hosts) {
  return conditions.flatMap((condition) => hosts.filter((host) => host.condition === condition));
}

function matches(host, words) {
  const text = [host.name, host.address, host.zone, host.roles, Object.entries(host.tags ?? {})].join(' ').toLowerCase();
  return words.every((word) => text.includes(word));
}

function byRole(hosts) {
  const roles = new Map(standardRoles.map((role) => [role, []]));
  for (const host of hosts) {
    for (const role of host.roles.length ? host.roles : ['ungrouped']) {
      if (!roles.has(role)) roles.set(role, []);
      roles.get(role).push(host);
    }
  }
  return [...roles].filter(([, members]) => members.length);
}

// map is for the eye and the pointer. The list and the search reach the same hosts by keyboard.
function map(place, hosts) {
  const withHost = (act) => ({ target }) => target.dataset.index && act(hosts[target.dataset.index], target);
  return h(hosts.length > 1000 ? 'div.map.dense' : 'div.map', {
    'aria-hidden': 'true',
    onclick: withHost((host) => location.assign(hostLink(place, host.name))),
    onmouseover: withHost((host, cell) => cell.setAttribute('title', `${host.name}: ${host.condition}`)),
  }, hosts.map((host, index) => h(`i.cell.${toneOf(host.condition)}`, { 'data-index': index })));
}

// arrange does all the work that grows with the fleet.
function arrange(place, hosts, text, only) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const found = hosts.filter((host) => (!only || host.condition === only) && (!words.length || matches(host, words)));
  return {
    byCondition: Map.groupBy(hosts, (host) => host.condition),
    longestName: found.reduce((longest, host) => Math.max(longest, host.name.length), 0),
    inTrouble: worstFirst(found.filter((host) => troubles.includes(host.condition))),
    roles: byRole(found).map(([name, members]) => ({ name, members: worstFirst(members), map: members.length > namesShown && map(place, members) })),
  };
}

function troubleRow(place, host) {
  return h('li.check', { key: host.name },
    h('div.line', h('a', { href: hostLink(place, host.name) }, host.name), badge(host.condition)),
    h('p.why', host.reason ?? meanings[host.condition]));
}

function roleSection(place, role) {
  const chip = (host) => h('li', { key: host.name },
    h(`a.host.${toneOf(host.condition)}`, { href: hostLink(place, host.name), 'aria-label': `${host.name}: ${host.condition}` },
      mark(host.condition), h('b', host.name),
      h('span.soft', host.address, !['healthy', 'unchecked'].includes(host.condition) && h('span.word', host.address && ' ', host.condition))));
  return h('section.role', { key: role.name },
    h('h3', role.name, ' ', h('span.soft', number(role.members.length))),
    role.map,
    paged('ul.chips', role.members, chip, { size: namesShown, key: `role ${role.name}` }));
}

export function hostsPanel(place) {
  const search = searches.get(pipelineLink(place)) ?? { text: '', only: '' };
  searches.set(pipelineLink(place), search);
  // The notes are passed as text, which stays the same from one poll to the next.
  const judge = remembered((hosts, notes) => judged(hosts, JSON.parse(notes)));
  const arranged = remembered(arrange);

  function change(changes) {
    Object.assign(search, changes);
    redraw();
  }

  function filter(condition, count) {
    const pressed = search.only === condition;
    const onclick = () => change({ only: pressed ? '' : condition });
    return (count > 0 || pressed) && h('button.quiet', { type: 'button', key: condition, 'aria-pressed': String(pressed), onclick },
      mark(condition), `${number(count)} ${condition}`);
  }

  return (list, pipeline) => {
    const hosts = judge(list, JSON.stringify(notesOf(pipeline)));
    const { byCondition, longestName, inTrouble, roles } = arranged(place, hosts, search.text, search.only);
    const input = h('input', { type: 'search', value: search.text, placeholder: 'Name, address, role or tag', 'aria-label': 'Find hosts',
      oninput: ({ target }) => change({ text: target.value }) });
    const explained = (condition) => byCondition.has(condition) && [h('dt', mark(condition), ' ', condition), h('dd', meanings[condition])];
    return card('hosts', { title: 'Hosts', tools: input },
      paged('ul.trouble.rows', inTrouble, (host) => troubleRow(place, host), { size: 5, key: 'trouble' }),
      h('div.filters', { role: 'group', 'aria-label': 'Show only' },
        conditions.map((condition) => filter(condition, byCondition.get(condition)?.length ?? 0))),
      h('div.roles', { style: { '--name': `${longestName}ch` } },
        paged('div', roles, (role) => roleSection(place, role), { size: 20, key: 'roles' }) ||
          h('p.empty', hosts.length ? 'No host matches.' : 'Hosts appear here once a run has reached them.')),
      hosts.length > 0 && h('dl.legend.facts', conditions.map(explained)));
  };
}

// Hosts by role, coloured by health.

import { badge, h, mark, modal, paged, redraw, toneOf } from './dom.js';

// In the order in which hosts are listed: the worst first.
const conditions = ['unhealthy', 'pending', 'unfinished', 'skipped', 'drained', 'healthy', 'unchecked'];
const standardRoles = ['bastions', 'masters', 'etcd', 'infra', 'nodes'];
// A role with more hosts than this gets a map of them all, and names for the first.
const namesShown = 24;

function conditionOf(host, skipped) {
  if (host.state === 'drained') return 'drained';
  if (skipped) return 'skipped';
  if (host.healthy === false) return 'unhealthy';
  if (host.state !== 'applied') return host.state;
  return host.healthy ? 'healthy' : 'unchecked';
}

function describe(host) {
  const fact = (label, value) => value && [h('dt', label), h('dd', value)];
  const tags = Object.entries(host.tags ?? {});
  modal(host.name, h('dl.facts',
    fact('Condition', badge(host.condition)), fact('Reason', host.reason), fact('Address', host.address),
    fact('Roles', host.roles.join(', ')), fact('Zone', host.zone), fact('Resource', host.resource),
    fact('Tags', tags.length > 0 && tags.map(([key, value]) => h('div', h('span.soft', key), value && ` = ${value}`)))),
  h('button', 'Close'));
}

function chip(host, role) {
  return h('li', h(`button.host.${toneOf(host.condition)}`,
    { type: 'button', 'data-key': `${role} ${host.name}`, 'aria-label': `${host.name}: ${host.condition}`, onclick: () => describe(host) },
    mark(host.condition), h('b', host.name), h('span.soft', host.address)));
}

// map is for the eye and the pointer. The list and the search reach the same hosts by keyboard.
function map(hosts) {
  const hostAt = ({ target }) => hosts[target.dataset.index];
  return h(hosts.length > 1000 ? 'div.map.dense' : 'div.map', {
    'aria-hidden': 'true',
    onclick: (event) => hostAt(event) && describe(hostAt(event)),
    onmouseover: (event) => hostAt(event) && (event.target.title = hostAt(event).name),
  }, hosts.map((host, index) => h(`i.${toneOf(host.condition)}`, { 'data-index': index })));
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

export function hostsPanel() {
  const limits = new Map();
  let hosts = [];
  let only = '';
  const search = h('input', { type: 'search', placeholder: 'Name, address, role or tag', 'aria-label': 'Find hosts', oninput: draw });
  const filters = h('div.filters', { role: 'group', 'aria-label': 'Show only' });
  const body = h('div.roles');
  const element = h('section.card.hosts', h('header', h('h2', 'Hosts'), search), filters, body);

  function filter(condition) {
    const count = hosts.filter((host) => host.condition === condition).length;
    const onclick = () => {
      only = only === condition ? '' : condition;
      draw();
    };
    return (count > 0 || only === condition) &&
      h('button.quiet', { type: 'button', 'data-key': condition, 'aria-pressed': String(only === condition), onclick },
        mark(condition), `${count.toLocaleString('en')} ${condition}`);
  }

  function section([role, members]) {
    const worstFirst = conditions.flatMap((condition) => members.filter((host) => host.condition === condition));
    return h('section.role',
      h('h3', role, ' ', h('span.soft', members.length.toLocaleString('en'))),
      members.length > namesShown && map(members),
      paged('ul.chips', worstFirst, (host) => chip(host, role), { size: namesShown, key: `role ${role}`, limits }));
  }

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = hosts.filter((host) => (!only || host.condition === only) && words.every((word) => host.text.includes(word)));
    redraw(filters, conditions.map(filter));
    redraw(body, found.length
      ? paged('div', byRole(found), section, { size: 20, key: 'roles', limits })
      : h('p.empty', hosts.length ? 'No host matches.' : 'Hosts appear here once a run has reached them.'));
  }

  element.show = (list, skipped) => {
    const reasons = new Map(skipped.map((note) => [note.host, note.reason]));
    hosts = list.map((host) => ({
      ...host,
      condition: conditionOf(host, reasons.has(host.name)),
      reason: reasons.get(host.name) ?? host.reason,
      text: [host.name, host.address, host.zone, host.roles, Object.entries(host.tags ?? {})].join(' ').toLowerCase(),
    }));
    draw();
  };
  return element;
}

// A held change: why it is held, and what it would do.

import { action } from './api.js';
import { h, paged, prose, toneOf } from './dom.js';
import { forecast } from './forecast.js';

// What destroys comes first, since a long list is cut short.
const signs = { remove: '−', replace: '±', update: '~', add: '+' };

function line(change) {
  return h(`li.${toneOf(change.action)}`,
    h('span.verb', h('span', { 'aria-hidden': 'true' }, signs[change.action], ' '), change.action),
    h('b', change.name),
    h('span', change.cluster ? 'cluster' : change.roles.join(', ')),
    h('span', change.address),
    h('span.soft', change.resource),
    change.details?.map((detail) => h('span.detail', detail)));
}

// awaitedBy names what ends a hold by itself, if anything does.
export function awaitedBy(hold) {
  return { window: 'the window', promotion: 'promotion' }[hold.guards[0].name];
}

export function held(place, hold, limits) {
  const groups = Object.keys(signs).map((verb) => (hold.changes ?? []).filter((change) => change.action === verb));
  const summary = groups.filter((group) => group.length).map((group) => `${group.length.toLocaleString('en')} to ${group[0].action}`);
  const awaited = awaitedBy(hold);
  return [
    h('header',
      h('div', h('h2', awaited ? `Waiting for ${awaited}` : 'Held for approval'), h('p.soft', [...summary, `change ${hold.id}`].join(' · '))),
      // The ID makes the approval fail if another change has taken this one's place.
      action(place, awaited ? 'Approve and run now' : 'Approve', 'approve', { style: '.primary', query: { id: hold.id }, done: `Approved ${hold.id}.` })),
    h('ul.guards', hold.guards.map((guard) => h('li', h('code', guard.name), ' ', prose(guard.reason)))),
    summary.length > 0 && paged('ul.diff', groups.flat(), line, { size: 12, key: 'changes', limits }),
    forecast(hold.diff, limits),
  ];
}

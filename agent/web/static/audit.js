// Who did what, when and why: in one pipeline, or in all that the token may see.

import { request } from './api.js';
import { moment } from './clock.js';
import { h } from './dom.js';
import { moreButton } from './parts.js';
import { pipelineLink, withQuery } from './places.js';

const pageSize = 100;

function row(entry) {
  const place = entry.pipeline && { name: entry.pipeline, workspace: entry.workspace };
  return h('tr', { key: `${entry.time} ${entry.action}` },
    h('td.soft', moment(entry.time)),
    h('td', h('b', entry.actor), entry.via && h('span.soft', ` (${entry.via})`)),
    h('td', entry.action, h('span.subject.soft', entry.subject && ` ${entry.subject}`, entry.guards?.length > 0 && ` (${entry.guards.join(', ')})`)),
    h('td', place && h('a', { href: pipelineLink(place) }, `${place.name} / ${place.workspace}`)),
    h('td', entry.reason));
}

export function auditView(place, signal) {
  let limit = pageSize;
  let shown;

  async function refresh() {
    const asked = limit;
    const { entries } = await request(withQuery('audit', { pipeline: place?.name, workspace: place?.workspace, limit: asked + 1 }), { signal });
    shown = { entries: entries.slice(0, asked), hasOlder: entries.length > asked };
  }

  function showOlder() {
    limit += 4 * pageSize;
    dispatchEvent(new Event('acted'));
  }

  const table = () => h('table',
    h('thead', h('tr', ['When', 'Who', 'What', 'Pipeline', 'Why'].map((title) => h('th', { scope: 'col' }, title)))),
    h('tbody', shown.entries.map(row)));
  const draw = () => h('div.stack',
    h('header.heading', h('div', h('h1', 'Audit'),
      h('p.reason', 'Who did what', place && ` in ${place.name} / ${place.workspace}`, ', the newest first.'))),
    h('section.audit.card',
      shown.entries.length ? table() : h('p.empty', 'Nothing has been recorded yet.'),
      shown.hasOlder && moreButton('Show older entries', showOlder)));
  return { refresh, draw };
}

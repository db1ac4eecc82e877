// What goes by the clock: drift, schedules and the window.

import { ago, moment } from './clock.js';
import { h } from './dom.js';
import { badge, card, counted, mark, paged, prose } from './parts.js';
import { hostLink, runLink } from './places.js';

function next({ next: time, waiting }) {
  return waiting ? ['Due since ', moment(time), ': ', waiting] : ['Next: ', moment(time)];
}

// driftWord calls no pipeline clean on which the look has failed.
export function driftWord(drift) {
  if (!drift?.checked) return null;
  if (drift.hosts.length > 0) return 'drifted';
  return drift.unchecked.length > 0 ? 'unknown' : 'clean';
}

export function driftCard(pipeline) {
  const { drift } = pipeline;
  if (!drift) return null;
  const named = (host) => host && h('a', { href: hostLink(pipeline, host) }, host);
  const drifted = ({ host, step, tasks, since }) => h('li.check', { key: `${host} ${step}` },
    h('div.line', mark('drifted'), named(host), h('span.soft', step), h('span.end.soft', 'since ', ago(since))),
    paged('ul.notes', tasks, (task) => h('li', task), { size: 3, key: `drift ${host} ${step}` }));
  const unchecked = ({ host, reason }) => h('li.check', { key: host },
    h('div.line', mark('unknown'), named(host), h('span.soft', 'could not be looked at')),
    h('ul.notes', h('li', prose(reason))));
  return card('drift', { title: 'Drift', tools: drift.checked && badge(driftWord(drift)) },
    h('div.check.soft',
      h('p', drift.checked ? ['Looked for ', ago(drift.checked)] : 'Not looked for yet',
        drift.unjudged > 0 && `, with ${counted(drift.unjudged, 'task')} not judged`),
      h('p', next(drift))),
    paged('ul.rows.ruled', drift.hosts, drifted, { size: 5, key: 'drifted' }),
    paged('ul.rows.ruled', drift.unchecked, unchecked, { size: 3, key: 'unchecked' }));
}

// driftOn is the pipeline's drift as far as it concerns one host. A failure with no host is a whole step's.
export function driftOn({ drift }, name) {
  return drift && {
    ...drift,
    hosts: drift.hosts.filter(({ host }) => host === name),
    unchecked: drift.unchecked.filter(({ host }) => !host || host === name),
  };
}

export function schedulesCard(pipeline) {
  const { schedules, window: opening } = pipeline;
  const row = (schedule) => h('li.check', { key: schedule.step },
    h('div.line', h('b', schedule.step), h('code', schedule.schedule),
      schedule.last_run && h('a.end', { href: runLink(pipeline, schedule.last_run) },
        mark(schedule.last_result), ` run ${schedule.last_run} ${schedule.last_result}`)),
    h('p.soft', next(schedule)));
  return (schedules.length > 0 || opening) && card('schedules', { title: 'Schedules' },
    h('ul.rows', schedules.map(row), opening && h('li.check', h('b', 'Window for changes'),
      h('p.soft', opening.open ? ['Open until ', moment(opening.closes)] : ['Closed until ', moment(opening.opens)]))));
}

// What goes by the clock: drift, schedules and the window.

import { age, ago, moment } from './clock.js';
import { h } from './dom.js';
import { badge, card, counted, mark, paged, prose } from './parts.js';
import { hostLink, runLink } from './places.js';

// obstacle drops the advice about commands, since the page has buttons for them.
function obstacle(waiting, { pause, held }) {
  if (!waiting.includes('`muster ')) return waiting;
  if (pause) return 'the pipeline is paused';
  return held ? 'a change is held' : waiting.replace(/[;.] [^;.]*`muster .*/s, '');
}

function next({ next: time, waiting }, pipeline) {
  return waiting ? ['Due since ', moment(time), ': ', obstacle(waiting, pipeline)] : ['Next: ', moment(time)];
}

// driftWord calls no pipeline clean on which the look has failed.
export function driftWord(drift) {
  if (!drift?.checked) return null;
  if (drift.hosts.length > 0) return 'drifted';
  return drift.unchecked.length > 0 ? 'unknown' : 'clean';
}

// driftOn is the drift that concerns one host. A failure with no host is a whole step's.
function driftOn(drift, name) {
  return {
    ...drift,
    hosts: drift.hosts.filter(({ host }) => host === name),
    unchecked: drift.unchecked.filter(({ host }) => !host || host === name),
  };
}

// driftCard is about the whole pipeline, unless it is given the name of one host.
export function driftCard(pipeline, only) {
  if (!pipeline.drift) return null;
  const drift = only ? driftOn(pipeline.drift, only) : pipeline.drift;
  const word = driftWord(drift);
  // A look need not have covered this host, so finding nothing does not make it clean.
  const verdict = only && word === 'clean' ? h('span.soft', 'None was found') : word && badge(word);
  const named = (host) => host && h('a', { href: hostLink(pipeline, host) }, host);
  const drifted = ({ host, step, tasks, since }) => h('li.check', { key: `${host} ${step}` },
    h('div.line', mark('drifted'), named(host), h('span.soft', step), h('span.end.soft', 'for ', age(since))),
    paged('ul.notes', tasks, (task) => h('li', task), { size: 3, key: `drift ${host} ${step}` }));
  const unchecked = ({ host, reason }) => h('li.check', { key: host },
    h('div.line', mark('unknown'), named(host), h('span.soft', 'could not be looked at')),
    h('ul.notes', h('li', prose(reason))));
  return card('drift', { title: 'Drift', tools: verdict },
    h('div.check.soft',
      h('p', drift.checked ? ['Looked for ', ago(drift.checked)] : 'Not looked for yet',
        drift.unjudged > 0 && `, with ${counted(drift.unjudged, 'task')} not judged`),
      h('p', next(drift, pipeline))),
    paged('ul.rows.ruled', drift.hosts, drifted, { size: 5, key: 'drifted' }),
    paged('ul.rows.ruled', drift.unchecked, unchecked, { size: 3, key: 'unchecked' }));
}

export function schedulesCard(pipeline) {
  const { schedules, window: opening } = pipeline;
  const row = (schedule) => h('li.check', { key: schedule.step },
    h('div.line', h('b', schedule.step), h('code', schedule.schedule),
      schedule.last_run && h('a.end', { href: runLink(pipeline, schedule.last_run) },
        mark(schedule.last_result), ` run ${schedule.last_run} ${schedule.last_result}`)),
    h('p.soft', next(schedule, pipeline)));
  return (schedules.length > 0 || opening) && card('schedules', { title: 'Schedules' },
    h('ul.rows', schedules.map(row), opening && h('li.check', h('b', 'Window for changes'),
      h('p.soft', opening.open ? ['Open until ', moment(opening.closes)] : ['Closed until ', moment(opening.opens)]))));
}

// What goes by the clock: drift, schedules and the window.

import { linkTo } from './api.js';
import { ago, badge, counted, h, mark, moment, paged, prose } from './dom.js';

function next({ next: time, waiting }) {
  return waiting ? ['Due since ', moment(time), ': ', waiting] : ['Next: ', moment(time)];
}

// driftWord calls no pipeline clean on which the look has failed.
export function driftWord(drift) {
  if (!drift?.checked) return null;
  if (drift.hosts.length > 0) return 'drifted';
  return drift.unchecked.length > 0 ? 'unknown' : 'clean';
}

export function driftCard(drift, limits) {
  if (!drift) return null;
  const drifted = ({ host, step, tasks, since }) => h('li.check',
    h('div.line', mark('drifted'), h('b', host), h('span.soft', step), h('span.soft.end', ago(since))),
    paged('ul.notes', tasks, (task) => h('li', task), { size: 3, key: `drift ${host} ${step}`, limits }));
  const unchecked = ({ host, reason }) => h('li.check',
    h('div.line', mark('unknown'), host && h('b', host), h('span.soft', 'could not be looked at')),
    h('ul.notes', h('li', prose(reason))));
  return [
    h('header', h('h2', 'Drift'), drift.checked && badge(driftWord(drift))),
    h('div.check.soft',
      h('p', drift.checked ? ['Looked for ', ago(drift.checked)] : 'Not looked for yet',
        drift.unjudged > 0 && `, with ${counted(drift.unjudged, 'task')} not judged`),
      h('p', next(drift))),
    paged('ul.rows.ruled', drift.hosts, drifted, { size: 5, key: 'drifted', limits }),
    paged('ul.rows.ruled', drift.unchecked, unchecked, { size: 3, key: 'unchecked', limits }),
  ];
}

export function schedulesCard(place, schedules, opening) {
  const row = (schedule) => h('li.check',
    h('div.line', h('b', schedule.step), h('code', schedule.schedule),
      schedule.last_run && h('a.end', { href: linkTo(place, schedule.last_run), 'data-key': `schedule ${schedule.step}` },
        mark(schedule.last_result), ` run ${schedule.last_run} ${schedule.last_result}`)),
    h('p.soft', next(schedule)));
  return (schedules.length > 0 || opening) && [
    h('header', h('h2', 'Schedules')),
    h('ul.rows', schedules.map(row), opening && h('li.check', h('b', 'Window for changes'),
      h('p.soft', opening.open ? ['Open until ', moment(opening.closes)] : ['Closed until ', moment(opening.opens)]))),
  ];
}

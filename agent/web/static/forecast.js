// The last diff of a held change: what its playbooks found in check mode.

import { ago, counted, h, paged, prose } from './dom.js';

const lineTones = { '+': '.good', '-': '.bad', '@': '.busy' };

function file({ path, diff, note }, key, limits) {
  const line = (text) => h(`div${lineTones[text[0]] ?? ''}`, text || ' ');
  return h('div.file',
    path && h('b', path),
    diff && paged('div.hunks', diff.replace(/\n$/, '').split('\n'), line, { size: 60, key, limits }),
    note && h('p.soft', note));
}

// summary never says "no changes" without what stands against that.
function summary(diff) {
  const changed = diff.hosts.filter((host) => host.changed > 0).length;
  return [
    `${changed.toLocaleString('en')} of ${counted(diff.hosts.length, 'host')} would change in ${diff.steps.join(', ')}`,
    `${counted(diff.unjudged.length, 'task')} could not be judged`,
    diff.ran.length > 0 && `${diff.ran.length} ran in spite of check mode`,
    diff.failures.length > 0 && counted(diff.failures.length, 'failure'),
    diff.unpreviewed.length > 0 && `not tried, having no check mode: ${diff.unpreviewed.join(', ')}`,
  ].filter(Boolean).join(' · ');
}

export function forecast(diff, limits) {
  if (!diff) return h('p.forecast.soft', prose('`muster diff` shows what its playbooks would do, and the result then appears here.'));
  const task = (kind) => ({ step, task: name, hosts, files }, index) => h('li',
    h('p', h('b', `${step}: ${name}`)),
    paged('ul.names', hosts, (host) => h('li', host), { size: 12, key: `${kind} ${index}`, limits }),
    files?.map((each, i) => file(each, `${kind} ${index} file ${i}`, limits)));
  const failure = ({ step, host, reason }) => h('li', h('b', host ? `${step} on ${host}` : step), h('p.error', reason));
  const part = (title, items, draw) => items.length > 0 && [h('h4', title), paged('ul.tasks', items, draw, { size: 10, key: title, limits })];
  return h('div.forecast',
    h('h3', 'Last diff ', h('span.soft', ago(diff.time), diff.partial && ', of chosen steps or hosts only')),
    h('p.soft', summary(diff)),
    part('Failed in check mode, so later tasks were not tried', diff.failures, failure),
    part('Would change', diff.changes, task('change')),
    part('Not judged', diff.unjudged, task('unjudged')),
    part('Ran in spite of check mode', diff.ran, task('ran')));
}

// The last diff of a held change: what its playbooks found in check mode.

import { pathOf, post } from './api.js';
import { ago } from './clock.js';
import { once, whyNot } from './dialog.js';
import { h, redraw } from './dom.js';
import { counted, number, paged, prose } from './parts.js';
import { hasRole } from './session.js';

const lineTones = { '+': '.good', '-': '.bad', '@': '.busy' };

function file({ path, diff, note }, key) {
  const line = (text) => h(`div${lineTones[text[0]] ?? ''}`, text || ' ');
  return h('div.file',
    path && h('b', path),
    diff && paged('div.hunks', diff.replace(/\n$/, '').split('\n'), line, { size: 60, key }),
    note && h('p.soft', note));
}

// summary never says "no changes" without what stands against that.
function summary(diff) {
  const changed = diff.hosts.filter((host) => host.changed > 0).length;
  return [
    `${number(changed)} of ${counted(diff.hosts.length, 'host')} would change in ${diff.steps.join(', ')}`,
    `${counted(diff.unjudged.length, 'task')} could not be judged`,
    diff.ran.length > 0 && `${diff.ran.length} ran in spite of check mode`,
    diff.failures.length > 0 && counted(diff.failures.length, 'failure'),
    diff.unpreviewed.length > 0 && `not tried, having no check mode: ${diff.unpreviewed.join(', ')}`,
  ].filter(Boolean).join(' · ');
}

function findings(diff) {
  const task = (kind) => ({ step, task: name, hosts, files }, index) => h('li',
    h('p', h('b', `${step}: ${name}`)),
    paged('ul.names', hosts, (host) => h('li', host), { size: 12, key: `${kind} ${index}` }),
    files?.map((each, i) => file(each, `${kind} ${index} file ${i}`)));
  const failure = ({ step, host, reason }) => h('li', h('b', host ? `${step} on ${host}` : step), h('p.error', reason));
  const part = (title, items, draw) => items.length > 0 && [h('h4', title), paged('ul.tasks', items, draw, { size: 10, key: title })];
  return [
    part('Failed in check mode, so later tasks were not tried', diff.failures, failure),
    part('Would change', diff.changes, task('change')),
    part('Not judged', diff.unjudged, task('unjudged')),
    part('Ran in spite of check mode', diff.ran, task('ran')),
  ];
}

export function forecastPanel() {
  let running = false;
  let failed;

  async function start(pipeline) {
    if (running) return;
    running = true;
    failed = null;
    redraw();
    try {
      // It takes as long as the playbooks do.
      await post(pathOf(pipeline, '/diff'), {}, Infinity);
    } catch (error) {
      failed = { hold: pipeline.held.id, problem: whyNot(error) };
    }
    running = false;
    dispatchEvent(new Event('acted'));
  }

  return (pipeline) => {
    const { id, diff } = pipeline.held;
    const label = diff ? 'Diff again' : 'Diff now';
    return h('div.forecast',
      h('div.lead',
        diff
          ? h('div', h('h3', 'Last diff ', h('span.soft', ago(diff.time), diff.partial && ', of chosen steps or hosts only')), h('p.soft', summary(diff)))
          : h('p.soft', 'No diff yet. A diff tries the playbooks in check mode, and shows what they would change.'),
        hasRole('operator') &&
          h('button', { type: 'button', 'aria-disabled': String(running), onclick: once(() => start(pipeline)) }, running ? 'Trying the playbooks…' : label)),
      h('p.error', { role: 'alert' }, failed?.hold === id && prose(failed.problem)),
      diff && findings(diff));
  };
}

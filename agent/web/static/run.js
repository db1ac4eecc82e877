// One run: who wanted it, a timeline of its steps and hosts, and its log.

import { cancelButton, retryButton } from './actions.js';
import { pathOf, request } from './api.js';
import { ago, duration, moment } from './clock.js';
import { commitsText } from './code.js';
import { h } from './dom.js';
import { logPanel } from './log.js';
import { badge, card, mark, number, paged, prose, taskCounts, toneOf } from './parts.js';
import { hostLink, runLink } from './places.js';
import { pauseText } from './standing.js';

const results = ['failed', 'unknown', 'running', 'cancelled', 'queued', 'skipped', 'passed'];

function approvalLine({ by, time, reason }) {
  return h('p.approval.reason', 'Approved by ', h('b', by), ' on ', moment(time), reason && `: ${reason}`);
}

function heading(pipeline, run, onRetry) {
  const latest = pipeline.last_run?.id;
  // Retry and Cancel are for the pipeline's run. A command of `muster exec` ends with whoever started it.
  const actions = latest === run.id
    ? [retryButton(pipeline, onRetry), cancelButton(pipeline, run)]
    : latest && h('a', { href: runLink(pipeline, latest) }, `Latest: run ${latest}`);
  return h('header.heading',
    h('div',
      h('div.title', h('h1', `Run ${run.id}`), badge(run.result)),
      h('p.reason',
        run.events.length > 0 && `For ${run.events.join(', ')} · `,
        run.by && ['asked for by ', h('b', run.by), ' · '],
        run.commits && `at ${commitsText(run.commits)} · `,
        'started ', ago(run.started), run.ended ? ' · took ' : ' · running for ', duration(run)),
      run.approvals?.map(approvalLine),
      latest === run.id && pipeline.pause && h('p.paused.reason', pauseText(pipeline.pause)),
      run.error && run.result !== 'cancelled' && h('p.error', prose(run.error))),
    h('div.actions', actions));
}

// track places a step within the run's time.
function track(step, run) {
  const first = Date.parse(run.started);
  const last = run.ended ? Date.parse(run.ended) : Date.now();
  const share = (time) => Math.min(100, Math.max(0, (100 * (time - first)) / Math.max(1, last - first)));
  const from = Math.min(99, share(Date.parse(step.started)));
  const width = Math.max(1, share(step.ended ? Date.parse(step.ended) : last) - from);
  return h('div.track', { 'aria-hidden': 'true' },
    step.started && h(`i.${toneOf(step.result)}`, { style: { 'margin-left': `${from}%`, width: `${width}%` } }));
}

function stepItem(pipeline, run, step, key, log) {
  const groups = results.map((result) => step.hosts.filter((host) => host.name && host.result === result)).filter((group) => group.length);
  const failures = groups.flat().filter((host) => host.message && toneOf(host.result) === 'bad');
  const outcome = run.ended && step.result === 'queued' ? 'not reached' : step.result;
  const failure = (host) => h('li.error', { key: host.name }, h('a', { href: hostLink(pipeline, host.name) }, host.name), ` ${host.message}`);
  const chip = (host) => h('li', { key: host.name }, h(`button.host.${toneOf(host.result)}`,
    { type: 'button', title: host.message, 'aria-label': `${host.name}: ${host.result}${host.tasks ? `, ${taskCounts(host.tasks)}` : ''}. Show its log`,
      onclick: () => log.narrow({ step: step.name, host: host.name }) },
    mark(host.result), h('b', host.name), host.tasks && h('span.soft', taskCounts(host.tasks))));
  const message = step.message && h(toneOf(step.result) === 'bad' ? 'p.error' : 'p.soft', step.message);
  return h('li.step', { key }, mark(step.result), h('div',
    h('div.line',
      h('button.name', { type: 'button', title: 'Show its log', onclick: () => log.narrow({ step: step.name }) }, step.name),
      h('span.soft', step.type), h('span.end.soft', outcome, step.started && [' · ', duration(step)])),
    track(step, run),
    paged('ul.failures', failures, failure, { size: 3, key: `${key} failures` }) || message,
    groups.length > 0 && h('p.tally.soft', groups.map((group) => `${number(group.length)} ${group[0].result}`).join(', ')),
    paged('ul.chips.small', groups.flat(), chip, { size: 12, key })));
}

export function runView(place, id, query, signal) {
  const log = logPanel(place, id, signal);
  log.read({ step: query.get('step'), host: query.get('host') });
  let retried = false;
  let pipeline;
  let run;

  async function refresh() {
    const { pipelines } = await request('pipelines?brief=true', { signal });
    if (!run?.ended) run = await request(pathOf(place, `/runs/${encodeURIComponent(id)}`), { signal });
    pipeline = pipelines.find(({ name, workspace }) => name === place.name && workspace === place.workspace) ?? place;
    // A retry is a new run, and the one that the operator now wants to see.
    if (retried && pipeline.last_run && pipeline.last_run.id !== run.id) location.hash = runLink(place, pipeline.last_run.id);
  }

  function draw() {
    const steps = run.steps.map((step, i) => stepItem(pipeline, run, step, `step ${i}`, log));
    return h('div.stack', heading(pipeline, run, () => { retried = true; }),
      h('div.columns.narrow-first',
        card('timeline', { title: 'Steps' }, steps.length ? h('ol', steps) : h('p.empty', 'This run had no step to start.')),
        log.draw()));
  }
  return { refresh, draw };
}

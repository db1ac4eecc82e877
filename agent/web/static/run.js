// One run: a timeline of its steps and hosts, and its log.

import { cancelButton, linkTo, pathOf, request, retryButton } from './api.js';
import { commitsText } from './code.js';
import { ago, badge, duration, h, mark, paged, prose, region, toneOf } from './dom.js';
import { logPanel } from './log.js';

const results = ['failed', 'unknown', 'running', 'cancelled', 'queued', 'skipped', 'passed'];

function heading(pipeline, run, onRetry) {
  const latest = pipeline.last_run?.id;
  return [
    h('div',
      h('div.title', h('h1', `Run ${run.id}`), badge(run.result)),
      h('p.reason', run.events.length > 0 && `For ${run.events.join(', ')} · `, run.commits && `at ${commitsText(run.commits)} · `, 'started ', ago(run.started), run.ended ? ' · took ' : ' · running for ', duration(run)),
      run.error && h('p.error', prose(run.error))),
    h('div.actions',
      latest === run.id ? retryButton(pipeline, onRetry) : latest && h('a', { href: linkTo(pipeline, latest), 'data-key': 'latest' }, `Latest: run ${latest}`),
      // Cancel is for the pipeline's run. A command of `muster exec` ends with whoever started it.
      latest === run.id && cancelButton(pipeline, run)),
  ];
}

// track places a step within the run's time, up to the last moment that is known.
function track(step, run, now) {
  const [first, last] = [Date.parse(run.started), run.ended ? Date.parse(run.ended) : now];
  const share = (time) => Math.min(100, Math.max(0, (100 * (time - first)) / Math.max(1, last - first)));
  const bar = h(`i.${toneOf(step.result)}`);
  if (step.started) {
    const from = Math.min(99, share(Date.parse(step.started)));
    bar.style.marginLeft = `${from}%`;
    bar.style.width = `${Math.max(1, share(step.ended ? Date.parse(step.ended) : last) - from)}%`;
  }
  return h('div.track', { 'aria-hidden': 'true' }, bar);
}

function counts({ ok, changed, failed }) {
  return `${ok} ok, ${changed} changed, ${failed} failed`;
}

function stepItem(step, index, run, now, { log, limits }) {
  const groups = results.map((result) => step.hosts.filter((host) => host.name && host.result === result)).filter((group) => group.length);
  const key = `step ${index}`;
  const outcome = run.ended && step.result === 'queued' ? 'not reached' : step.result;
  const chip = (host) => h('li', h(`button.host.${toneOf(host.result)}`,
    { type: 'button', 'data-key': `${key} ${host.name}`, title: host.message, 'aria-label': `${host.name}: ${host.result}${host.tasks ? `, ${counts(host.tasks)}` : ''}. Show its log`,
      // A playbook has one log for all its hosts.
      onclick: () => log.narrow(step.name, step.type === 'ansible' ? '' : host.name) },
    mark(host.result), h('b', host.name), host.tasks && h('span.soft', counts(host.tasks))));
  return h('li.step', mark(step.result), h('div',
    h('div.line',
      h('button.name', { type: 'button', 'data-key': key, title: 'Show its log', onclick: () => log.narrow(step.name, '') }, step.name),
      h('span.soft', step.type), h('span.soft.end', outcome, step.started && [' · ', duration(step)])),
    track(step, run, now),
    step.message && h(toneOf(step.result) === 'bad' ? 'p.error' : 'p.soft', step.message),
    groups.length > 0 && h('p.soft', groups.map((group) => `${group.length.toLocaleString('en')} ${group[0].result}`).join(', ')),
    paged('ul.chips.small', groups.flat(), chip, { size: 12, key, limits })));
}

export function runView(place, id, signal) {
  const context = { log: logPanel(place, id, signal), limits: new Map() };
  let retried = false;
  let run;
  const head = region('header.heading', (pipeline, shown) => heading(pipeline, shown, () => { retried = true; }));
  const steps = region('section.card.timeline', (shown, now) => [
    h('header', h('h2', 'Steps')),
    shown.steps.length ? h('ol', shown.steps.map((step, i) => stepItem(step, i, shown, now, context))) : h('p.empty', 'This run had no step to start.'),
  ]);

  async function refresh() {
    const { pipelines } = await request('pipelines?brief=true', { signal });
    if (!run?.ended) run = await request(pathOf(place, `/runs/${encodeURIComponent(id)}`), { signal });
    const pipeline = pipelines.find(({ name, workspace }) => name === place.name && workspace === place.workspace) ?? place;
    // A retry is a new run, and the one that the operator now wants to see.
    if (retried && pipeline.last_run && pipeline.last_run.id !== run.id) location.hash = linkTo(place, pipeline.last_run.id);
    head.show(pipeline, { ...run, steps: [] });
    steps.show(run, run.ended ? 0 : Date.now());
  }
  return { element: h('div.stack', head, h('div.columns.run', steps, context.log)), refresh };
}

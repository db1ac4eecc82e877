// One pipeline: its phase, what is held, its hosts, checks and runs.

import { action, cancelButton, linkTo, pathOf, request, retryButton } from './api.js';
import { codeCard } from './code.js';
import { ago, badge, counted, duration, h, mark, moment, paged, prose, region } from './dom.js';
import { awaitedBy, held } from './held.js';
import { hostsPanel } from './hosts.js';
import { badges } from './overview.js';
import { driftCard, schedulesCard } from './times.js';

function reasonOf({ phase, reason, held: hold, pause }) {
  if (phase === 'held') return 'A change waits for your decision.';
  if (hold) return `A change waits for ${awaitedBy(hold)}.`;
  // The notice of the pause says the rest.
  return phase === 'paused' && pause ? 'No run starts by itself.' : prose(reason);
}

function pauseNotice(pause) {
  return pause && h('p.check', h('b', 'Paused until ', pause.until ? moment(pause.until) : 'someone resumes'), pause.reason && [': ', pause.reason]);
}

function heading(pipeline) {
  return [
    h('div',
      h('div.title', h('h1', pipeline.name, h('span.soft', ' / ', pipeline.workspace)), badges(pipeline)),
      h('p.reason', reasonOf(pipeline))),
    h('div.actions',
      retryButton(pipeline),
      cancelButton(pipeline, pipeline.last_run),
      pipeline.pause
        ? action(pipeline, 'Resume', 'resume', { style: '.primary', done: 'Resumed.' })
        : action(pipeline, 'Pause', 'pause', { done: 'Paused: no run starts until you resume.' }),
      action(pipeline, 'Reconcile', 'reconcile', { done: 'Looking at the state now.' })),
  ];
}

function checks(list, limits) {
  const failure = ({ host, reason }) => h('li', host && h('b', host, ' '), reason);
  return list.length > 0 && [
    h('header', h('h2', 'Checks')),
    h('ul.rows', list.map((check) => h('li.check',
      h('div.line', h('b', check.name), badge(check.healthy ? 'healthy' : 'unhealthy'), h('span.soft.end', ago(check.since))),
      paged('ul.notes', check.failing, failure, { size: 3, key: `check ${check.name}`, limits })))),
  ];
}

function runs(place, list, limits) {
  const row = (run) => h('li', h('a.line', { href: linkTo(place, run.id), 'data-key': `run ${run.id}` },
    mark(run.result), h('b', `Run ${run.id}`), h('span', run.events.join(', ')),
    h('span.soft.end', `${run.result} · `, run.ended ? ago(run.ended) : duration(run))));
  return [
    h('header', h('h2', 'Runs')),
    list.length ? paged('ul.rows', list, row, { size: 8, key: 'runs', limits }) : h('p.empty', 'Nothing has run yet.'),
  ];
}

function state(place, applied) {
  const link = (format) => h('a', { href: `api/v1/${pathOf(place, '/inventory', { format })}`, 'data-key': format }, format);
  return [
    h('header', h('h2', 'State')),
    h('dl.facts',
      h('dt', 'Applied'), h('dd', applied ? [counted(applied.hosts, 'host'), ', ', ago(applied.time)] : 'nothing yet'),
      applied?.serial != null && [h('dt', 'Serial'), h('dd', applied.serial)],
      applied?.lineage && [h('dt', 'Lineage'), h('dd', applied.lineage)],
      h('dt', 'Inventory'), h('dd.links', ['ini', 'yaml', 'json', 'ssh-config'].map(link))),
  ];
}

export function pipelineView(place, signal) {
  const limits = new Map();
  const parts = {
    heading: region('header.heading', heading),
    pause: region('section.card.pause', pauseNotice),
    held: region('section.card.held', (hold) => hold && held(place, hold, limits)),
    hosts: hostsPanel(),
    checks: region('section.card', (list) => checks(list, limits)),
    drift: region('section.card.drift', (drift) => driftCard(drift, limits)),
    schedules: region('section.card.schedules', (list, opening) => schedulesCard(place, list, opening)),
    code: region('section.card.code', codeCard),
    runs: region('section.card.runs', (list) => runs(place, list, limits)),
    state: region('section.card', (applied) => state(place, applied)),
  };
  const element = h('div.stack', parts.heading, parts.pause, parts.held,
    h('div.columns', parts.hosts, h('div.stack', parts.checks, parts.drift, parts.schedules, parts.code, parts.runs, parts.state)));
  let seen;

  async function refresh() {
    const pipeline = await request(pathOf(place), { signal });
    const { applied, last_run: run } = pipeline;
    // The hosts of a large fleet are fetched only when they may have changed.
    const now = JSON.stringify([applied, pipeline.checks, pipeline.pending, pipeline.skipped, run?.id, run?.result, run?.steps.map((step) => step.result)]);
    if (now !== seen) {
      const [{ hosts }, list] = await Promise.all(['/hosts', '/runs'].map((route) => request(pathOf(place, route), { signal })));
      parts.hosts.show(hosts, pipeline.skipped);
      parts.runs.show(list.runs);
      seen = now;
    }
    parts.heading.show({ ...pipeline, held: pipeline.held && { guards: pipeline.held.guards.slice(0, 1) }, last_run: run && { id: run.id, result: run.result } });
    parts.pause.show(pipeline.pause);
    parts.held.show(pipeline.held);
    parts.drift.show(pipeline.drift);
    parts.schedules.show(pipeline.schedules, pipeline.window);
    parts.code.show(pipeline.repositories, pipeline.promotion);
    parts.checks.show(pipeline.checks);
    parts.state.show(applied);
  }
  return { element, refresh };
}

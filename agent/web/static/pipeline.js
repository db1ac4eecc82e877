// One pipeline: its phase, what is held, its hosts, checks and runs.

import { cancelButton, pauseButton, reconcileButton, retryButton } from './actions.js';
import { paced, pathOf, request } from './api.js';
import { age, ago, duration } from './clock.js';
import { codeCard } from './code.js';
import { h } from './dom.js';
import { heldPanel } from './held.js';
import { hostsPanel } from './hosts.js';
import { badge, card, counted, fact, mark, paged } from './parts.js';
import { hostLink, pipelineLink, runLink } from './places.js';
import { hasRole } from './session.js';
import { badges, pauseText, progressOf, reasonOf } from './standing.js';
import { driftCard, schedulesCard } from './times.js';

function heading(pipeline) {
  return h('header.heading',
    h('div',
      h('div.title', h('h1', pipeline.name, h('span.soft', ' / ', pipeline.workspace)), badges(pipeline)),
      h('p.reason', reasonOf(pipeline, { links: true }))),
    h('div.actions', retryButton(pipeline), cancelButton(pipeline, pipeline.last_run), pauseButton(pipeline), reconcileButton(pipeline)));
}

function pauseNotice({ pause, work, last_run: run }) {
  const effect = run?.result === 'running' ? `Run ${run.id} goes on to its end, and no other starts.` : 'No run starts by itself.';
  return pause && h('section.pause.card', mark('paused'),
    h('div', h('p', pauseText(pause)), h('p.soft', pause.since && ['The pause began ', ago(pause.since), '. '], effect, work === 'failed' && ' A retry needs it resumed first.')));
}

function checksCard(pipeline) {
  const failure = ({ host, reason }) => h('li', { key: host }, host && [h('a', { href: hostLink(pipeline, host) }, host), ' '], reason);
  const row = ({ name, healthy, checked, since, failing }) => h('li.check', { key: name },
    h('div.line', h('b', name), badge(healthy ? 'healthy' : 'unhealthy')),
    h('p.when.soft', checked && ['Last ran ', ago(checked), ' · '], healthy ? 'passing for ' : 'failing for ', age(since)),
    paged('ul.notes', failing, failure, { size: 3, key: `check ${name}` }));
  return pipeline.checks.length > 0 && card('checks', { title: 'Checks' }, h('ul.rows', pipeline.checks.map(row)));
}

function runsCard(pipeline, runs) {
  const row = (run) => h('li', { key: run.id }, h('a.line', { href: runLink(pipeline, run.id) },
    mark(run.result), h('b', `Run ${run.id}`), h('span', run.events.join(', ')),
    h('span.end.soft', `${run.result} · `, run.ended ? ago(run.ended) : duration(run))));
  return card('runs', { title: 'Runs', tools: h('a', { href: pipelineLink(pipeline, 'audit') }, 'Who did what') },
    paged('ul.rows', runs, row, { size: 8, key: 'runs' }) || h('p.empty', 'Nothing has run yet.'));
}

function stateCard({ applied }) {
  return card('state', { title: 'Applied state' }, h('dl.facts',
    fact('Applied', applied ? [counted(applied.hosts, 'host'), ', ', ago(applied.time)] : 'nothing yet'),
    fact('Serial', applied?.serial),
    fact('Lineage', applied?.lineage)));
}

function inventoryCard(pipeline) {
  const link = (which) => (format) => h('a',
    { href: `api/v1/${pathOf(pipeline, '/inventory', { which, format, download: 1 })}`, download: true, 'aria-label': `${which} inventory as ${format}` },
    format);
  const row = (which, label, meaning) => h(`li.${which}.check`,
    h('div.line', h('b', label), h('span.links.end', ['ini', 'yaml', 'json', 'ssh-config'].map(link(which)))),
    h('p.when.soft', meaning));
  return hasRole('operator') && card('inventory', { title: 'Download the inventory' }, h('ul.rows',
    pipeline.applied && row('applied', 'Applied', 'What has been carried out, without secrets.'),
    row('desired', 'Desired', pipeline.held ? 'The last state read, with the change that waits.' : 'The last state read, applied or not.')));
}

export function pipelineView(place, signal) {
  const readHosts = paced(pathOf(place, '/hosts'), signal);
  const readRuns = paced(pathOf(place, '/runs'), signal);
  const drawHeld = heldPanel();
  const drawHosts = hostsPanel(place);
  let shown;

  async function refresh() {
    const pipeline = await request(pathOf(place), { signal });
    const progress = progressOf(pipeline);
    const [{ hosts }, { runs }] = await Promise.all([readHosts(progress), readRuns(progress)]);
    shown = { pipeline, hosts, runs };
  }

  function draw() {
    const { pipeline, hosts, runs } = shown;
    return h('div.stack', heading(pipeline), pauseNotice(pipeline), drawHeld(pipeline),
      h('div.columns', drawHosts(hosts, pipeline),
        h('div.stack', checksCard(pipeline), driftCard(pipeline), schedulesCard(pipeline), codeCard(pipeline),
          runsCard(pipeline, runs), stateCard(pipeline), inventoryCard(pipeline))));
  }
  return { refresh, draw };
}

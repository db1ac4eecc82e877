// One host: how it is reached, its variables, what runs did to it, and its drift.

import { Refusal, paced, pathOf, request } from './api.js';
import { ago } from './clock.js';
import { judged, meanings, notesOf } from './conditions.js';
import { h } from './dom.js';
import { badge, card, fact, mark, paged, taskCounts, toneOf } from './parts.js';
import { runLink } from './places.js';
import { progressOf } from './standing.js';
import { driftCard } from './times.js';

function heading(name, host) {
  return h('header.heading', h('div',
    h('div.title', h('h1', name), host && badge(host.condition)),
    h('p.reason', host ? meanings[host.condition] : 'It is not among this pipeline’s hosts now.'),
    host?.reason && h(toneOf(host.condition) === 'bad' ? 'p.error' : 'p.reason', host.reason)));
}

function detailsCard(host) {
  const tags = Object.entries(host.tags ?? {});
  return card('details', { title: 'Details' }, h('dl.facts',
    fact('Address', host.address), fact('Route', host.route || (host.problem && h('span.soft', `Not known: ${host.problem}`))), fact('Roles', host.roles.join(', ')),
    fact('Zone', host.zone), fact('Resource', host.resource),
    fact('Tags', tags.length > 0 && tags.map(([key, value]) => h('div', h('span.soft', key), value && ` = ${value}`)))));
}

function variablesCard({ variables, problem }) {
  const row = ([name, value]) => fact(name, typeof value === 'string' && value ? value : JSON.stringify(value));
  return variables && !problem && card('variables', { title: 'Variables', tools: h('span.soft', 'Secrets are masked') },
    paged('dl.facts', Object.entries(variables), row, { size: 40, key: 'variables' }) || h('p.empty', 'It has none.'));
}

function historyCard(pipeline, name, runs) {
  const stepRow = (run) => (step, index) => h('li',
    h('div.line', mark(step.result), h('a', { href: runLink(pipeline, run.id, { step: step.name, host: name }), title: 'Show its log' }, step.name),
      h('span.soft', step.result, step.tasks && ` · ${taskCounts(step.tasks)}`), step.command && h('code', step.command)),
    step.message && h(toneOf(step.result) === 'bad' ? 'p.error' : 'p.soft', step.message),
    paged('ul.notes', step.changed ?? [], (task) => h('li', `changed: ${task}`), { size: 5, key: `changed ${run.id} ${index}` }));
  const runRow = (run) => h('li.check', { key: run.id },
    h('div.line', h('a', { href: runLink(pipeline, run.id) }, `Run ${run.id}`), h('span', run.events.join(', ')),
      h('span.end.soft', `${run.result} · `, ago(run.started))),
    h('ul.done', run.steps.map(stepRow(run))));
  return card('history', { title: 'History' },
    paged('ul.rows', runs, runRow, { size: 10, key: 'history' }) || h('p.empty', 'No run that the journal keeps has touched it.'));
}

// A host that has been removed has only a history, and a new one has none.
function unlessMissing(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

export function hostView(place, name, signal) {
  const route = `/hosts/${encodeURIComponent(name)}`;
  const readHost = paced(pathOf(place, route), signal);
  const readHistory = paced(pathOf(place, `${route}/history`), signal);
  let shown;

  async function refresh() {
    const pipeline = await request(pathOf(place), { signal });
    const progress = progressOf(pipeline);
    const [host, history] = await Promise.all([readHost, readHistory].map((read) => read(progress).catch(unlessMissing)));
    if (!host && !history) throw new Refusal(404, `This pipeline knows no host named ${name}.`);
    shown = { pipeline, runs: history?.runs ?? [], host: host && judged([host], notesOf(pipeline))[0] };
  }

  function draw() {
    const { pipeline, host, runs } = shown;
    return h('div.stack', heading(name, host),
      h('div.columns.narrow-first',
        host && h('div.stack', { key: 'side' }, detailsCard(host), driftCard(pipeline, name)),
        h('div.stack', historyCard(pipeline, name, runs), host && variablesCard(host))));
  }
  return { refresh, draw };
}

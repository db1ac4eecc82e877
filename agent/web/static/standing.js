// Where a pipeline stands, in the page's own words.

import { moment } from './clock.js';
import { h } from './dom.js';
import { badge, prose } from './parts.js';
import { runLink } from './places.js';
import { driftWord } from './times.js';

// phaseWord is what the pipeline is doing, pause or no pause.
export function phaseWord({ phase, work, cause }) {
  if (cause === 'unreadable' || cause === 'cancelled') return cause;
  return work || phase;
}

export function badges(pipeline) {
  const { pause, healthy, drift } = pipeline;
  return [
    badge(phaseWord(pipeline)),
    pause && badge('paused'),
    healthy !== null && badge(healthy ? 'healthy' : 'unhealthy'),
    driftWord(drift) === 'drifted' && badge('drifted'),
  ];
}

// awaitedBy names what ends a hold by itself, if anything does.
export function awaitedBy(hold) {
  return { window: 'the window', promotion: 'promotion' }[hold.guards[0].name];
}

// reasonOf has no links if it is to stand inside one.
export function reasonOf(pipeline, { links }) {
  if (pipeline.held) return `A change waits for ${awaitedBy(pipeline.held) ?? 'approval'}.`;
  const text = pipeline.summary || pipeline.reason;
  const sentence = prose(/[.!?]$/.test(text) ? text : `${text}.`, links && pipeline);
  const { last_run: run } = pipeline;
  const isAboutRun = links && run?.result === 'failed' && text.includes(run.error);
  return [sentence, isAboutRun && [' ', h('a', { href: runLink(pipeline, run.id) }, `See run ${run.id}`)]];
}

export function pauseText({ by, until, reason }) {
  return [h('b', 'Paused', by && ` by ${by}`, ' until ', until ? moment(until) : 'someone resumes'), reason && `: ${reason}`];
}

// progressOf changes whenever the hosts or the runs are sure to have.
export function progressOf({ applied, checks, pending, skipped, last_run: run }) {
  return JSON.stringify([applied, checks.map((check) => check.failing), pending, skipped, run?.id, run?.result, run?.steps.map((step) => step.result)]);
}

// Every pipeline, with those that need someone first.

import { request } from './api.js';
import { ago } from './clock.js';
import { revisionText } from './code.js';
import { h } from './dom.js';
import { counted, mark } from './parts.js';
import { pipelineLink } from './places.js';
import { badges, pauseText, phaseWord, reasonOf } from './standing.js';

// Nothing else that is said of a pipeline can be trusted while its state is unreadable.
function urgency(pipeline) {
  if (phaseWord(pipeline) === 'unreadable') return 2;
  return pipeline.attention ? 1 : 0;
}

function row(pipeline) {
  const { name, workspace, applied, pause, last_run: run } = pipeline;
  const revision = revisionText(pipeline);
  const href = pipelineLink(pipeline);
  return h('li', { key: href }, h('a.pipeline', { href },
    h('div',
      h('div.title', h('h2', name, h('span.soft', ' / ', workspace)), badges(pipeline)),
      h('p.reason', reasonOf(pipeline, { links: false })),
      pause && h('p.reason', pauseText(pause))),
    h('dl',
      h('div', h('dt', 'Applied'), h('dd', applied ? counted(applied.hosts, 'host') : 'nothing', revision && h('div.soft', revision))),
      h('div', h('dt', 'Last run'), h('dd', run ? [mark(run.result), ` ${run.result} `, h('span.soft', ago(run.ended ?? run.started))] : 'none')))));
}

function verdict(pipelines) {
  const urgent = pipelines.filter(urgency).length;
  const paused = pipelines.filter((pipeline) => pipeline.pause).length;
  const hosts = pipelines.reduce((sum, pipeline) => sum + (pipeline.applied?.hosts ?? 0), 0);
  return [
    `${counted(pipelines.length, 'pipeline')} with ${counted(hosts, 'host')}; `,
    urgent ? h('b', `${urgent} ${urgent === 1 ? 'needs' : 'need'} attention`) : 'none needs attention',
    paused > 0 && `; ${paused} ${paused === 1 ? 'is' : 'are'} paused`,
    '.',
  ];
}

export function overview(signal) {
  let pipelines;
  return {
    async refresh() {
      const answer = await request('pipelines?brief=true', { signal });
      pipelines = answer.pipelines.toSorted((a, b) => urgency(b) - urgency(a));
    },
    draw: () => h('div.stack',
      h('header.heading', h('div', h('h1', 'Pipelines'), h('p.reason', verdict(pipelines)))),
      h('ul.rows.card', pipelines.map(row))),
  };
}

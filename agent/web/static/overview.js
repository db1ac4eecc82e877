// Every pipeline, with those that need someone first.

import { linkTo, request } from './api.js';
import { revisionText } from './code.js';
import { ago, badge, counted, h, mark, prose, region } from './dom.js';
import { driftWord } from './times.js';

const needsSomeone = ({ phase, healthy, drift }) => ['held', 'failed'].includes(phase) || healthy === false || driftWord(drift) === 'drifted';

export function badges({ phase, healthy, drift }) {
  return [badge(phase), healthy !== null && badge(healthy ? 'healthy' : 'unhealthy'), driftWord(drift) === 'drifted' && badge('drifted')];
}

function row(pipeline) {
  const { name, workspace, applied, last_run: run } = pipeline;
  const revision = revisionText(pipeline);
  return h('li', h('a.pipeline', { href: linkTo(pipeline), 'data-key': linkTo(pipeline) },
    h('div',
      h('div.title', h('h2', name, h('span.soft', ' / ', workspace)), badges(pipeline)),
      h('p.reason', prose(pipeline.reason))),
    h('dl',
      h('div', h('dt', 'Applied'), h('dd', applied ? counted(applied.hosts, 'host') : 'nothing', revision && h('div.soft', revision))),
      h('div', h('dt', 'Last run'), h('dd', run ? [mark(run.result), ` ${run.result} `, h('span.soft', ago(run.ended ?? run.started))] : 'none')))));
}

function draw(pipelines) {
  const urgent = pipelines.filter(needsSomeone);
  const hosts = pipelines.reduce((sum, pipeline) => sum + (pipeline.applied?.hosts ?? 0), 0);
  const verdict = urgent.length ? `${urgent.length} ${urgent.length === 1 ? 'needs' : 'need'} attention` : 'none needs attention';
  return [
    h('header.heading', h('div', h('h1', 'Pipelines'),
      h('p.reason', `${counted(pipelines.length, 'pipeline')} with ${counted(hosts, 'host')}; ${verdict}.`))),
    h('ul.card.rows', [...urgent, ...pipelines.filter((pipeline) => !needsSomeone(pipeline))].map(row)),
  ];
}

export function overview(signal) {
  const element = region('div.stack', draw);
  return { element, refresh: async () => element.show((await request('pipelines?brief=true', { signal })).pipelines) };
}

// Routing and polling. A view is {element, refresh}, and lasts until its signal ends.

import { Refusal, linkTo, request } from './api.js';
import { fill, h, prose, toast, windClocks } from './dom.js';
import { overview } from './overview.js';
import { pipelineView } from './pipeline.js';
import { runView } from './run.js';

const pollEvery = 1500;
const main = document.getElementById('view');
const offline = document.getElementById('offline');
let leave;

function route() {
  try {
    const [name, workspace, , run] = location.hash.split('/').slice(1).map(decodeURIComponent);
    return name && workspace ? { pipeline: { name, workspace }, run } : {};
  } catch {
    return {}; // not valid percent-encoding
  }
}

function showCrumbs({ pipeline, run }) {
  const crumbs = [['Pipelines', '#/']];
  if (pipeline) crumbs.push([`${pipeline.name} / ${pipeline.workspace}`, linkTo(pipeline)]);
  if (run) crumbs.push([`Run ${run}`, linkTo(pipeline, run)]);
  fill(document.getElementById('crumbs'),
    crumbs.map(([text, href], i) => h('a', { href, 'aria-current': i === crumbs.length - 1 && 'page' }, text)));
  document.title = `${crumbs.at(-1)[0]} · muster`;
}

// pause ends early when the operator has acted, and lasts while the tab is hidden.
function pause() {
  const over = new AbortController();
  return new Promise((resolve) => {
    addEventListener('acted', resolve, { signal: over.signal });
    document.addEventListener('visibilitychange', resolve, { signal: over.signal });
    if (!document.hidden) setTimeout(resolve, pollEvery);
  }).then(() => over.abort());
}

async function poll(view, signal) {
  while (!signal.aborted) {
    try {
      await view.refresh();
      if (signal.aborted) return;
      if (!view.element.isConnected) fill(main, view.element);
      offline.hidden = true;
    } catch (error) {
      if (signal.aborted) return;
      offline.hidden = error instanceof Refusal && error.status < 502;
      if (offline.hidden) fill(main, h('section.card.empty', h('p', prose(error.message)), h('a', { href: '#/' }, 'All pipelines')));
      else fill(offline, 'muster does not answer, so this page is out of date. Trying again.');
    }
    await pause();
  }
}

function navigate() {
  leave?.abort();
  leave = new AbortController();
  const { signal } = leave;
  const place = route();
  showCrumbs(place);
  fill(main);
  if (place.run) poll(runView(place.pipeline, place.run, signal), signal);
  else poll(place.pipeline ? pipelineView(place.pipeline, signal) : overview(signal), signal);
}

const themeButton = document.getElementById('theme');

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  themeButton.textContent = `Theme: ${theme}`;
}

themeButton.addEventListener('click', () => {
  const next = { auto: 'light', light: 'dark' }[document.documentElement.dataset.theme] ?? 'auto';
  setTheme(next);
  localStorage.setItem('theme', next);
});
document.getElementById('sign-out').addEventListener('click', () => {
  request('sign-out', { method: 'POST' }).then(() => location.reload(), (error) => toast(error.message, true));
});
addEventListener('hashchange', () => {
  navigate();
  main.focus({ preventScroll: true });
});
setTheme(localStorage.getItem('theme') ?? 'auto');
setInterval(windClocks, 1000);
navigate();

// Routing, polling and drawing. A view is {refresh, draw}, and lasts until its signal ends.

import { Refusal } from './api.js';
import { auditView } from './audit.js';
import { ago } from './clock.js';
import { drawDialog, toast, whyNot } from './dialog.js';
import { h, patch } from './dom.js';
import { hostView } from './host.js';
import { overview } from './overview.js';
import { prose } from './parts.js';
import { pipelineView } from './pipeline.js';
import { currentPlace, pipelineLink } from './places.js';
import { runView } from './run.js';
import { learnWhoIsSignedIn, me, signOut } from './session.js';

const pollEvery = 1500;
const slowAfter = 5000;
const main = document.getElementById('view');

// visit is the stay at one address. `answered` is when its view was last refreshed, `asked` when
// the refresh under way began, and `error` why the last one failed.
let visit;

function choose({ pipeline, section, id, query }, signal) {
  if (section === 'audit') return { title: 'Audit', view: auditView(pipeline, signal) };
  if (!pipeline) return { view: overview(signal) };
  if (section === 'runs' && id) return { title: `Run ${id}`, view: runView(pipeline, id, query, signal) };
  if (section === 'hosts' && id) return { title: id, view: hostView(pipeline, id, signal) };
  return { view: pipelineView(pipeline, signal) };
}

function crumbsOf(pipeline, title) {
  const crumbs = [{ text: 'Pipelines', href: '#/' }];
  if (pipeline) crumbs.push({ text: `${pipeline.name} / ${pipeline.workspace}`, href: pipelineLink(pipeline) });
  if (title) crumbs.push({ text: title, href: location.hash });
  return crumbs;
}

function content({ view, answered, error }) {
  if (error instanceof Refusal) return h('section.empty.card', h('p', prose(error.message)), h('a', { href: '#/' }, 'All pipelines'));
  return answered && view.draw();
}

function silence({ asked, error }) {
  if (error && !(error instanceof Refusal)) return 'muster does not answer';
  return asked && Date.now() - asked > slowAfter ? 'muster is slow to answer' : '';
}

function draw() {
  const focused = document.activeElement;
  const stale = silence(visit);
  patch(main, content(visit));
  main.classList.toggle('stale', Boolean(stale));
  patch(document.getElementById('offline'), stale && [
    `${stale}. `,
    // A screen reader would otherwise repeat the alert every second.
    visit.answered && h('span', { 'aria-live': 'off' }, 'This page is out of date: it was read ', ago(visit.answered), '. '),
    'Still trying.',
  ]);
  patch(document.getElementById('me'), me && [h('b', me.name), ` ${me.role}`]);
  drawDialog();
  // An element loses the focus when it moves within its list.
  if (document.activeElement !== focused) (focused.isConnected ? focused : main).focus({ preventScroll: true });
}

// rest ends early when the operator has acted, and lasts while the tab is hidden.
function rest() {
  const over = new AbortController();
  return new Promise((resolve) => {
    addEventListener('acted', resolve, { signal: over.signal });
    document.addEventListener('visibilitychange', resolve, { signal: over.signal });
    if (!document.hidden) setTimeout(resolve, pollEvery);
  }).then(() => over.abort());
}

async function poll(polled, signal) {
  while (!signal.aborted) {
    polled.asked = Date.now();
    try {
      await learnWhoIsSignedIn(signal);
      await polled.view.refresh();
      polled.answered = new Date().toISOString();
      polled.error = null;
    } catch (error) {
      polled.error = error;
    }
    polled.asked = null;
    draw();
    await rest();
  }
}

function navigate() {
  visit?.leave.abort();
  const leave = new AbortController();
  const place = currentPlace();
  const { title, view } = choose(place, leave.signal);
  const crumbs = crumbsOf(place.pipeline, title);
  patch(document.getElementById('crumbs'),
    crumbs.map(({ text, href }, i) => h('a', { href, 'aria-current': i === crumbs.length - 1 && 'page' }, text)));
  document.title = `${crumbs.at(-1).text} · muster`;
  visit = { view, leave };
  draw();
  poll(visit, leave.signal);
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
document.getElementById('sign-out').addEventListener('click', () => signOut().catch((error) => toast(whyNot(error), true)));
addEventListener('hashchange', () => {
  navigate();
  main.focus({ preventScroll: true });
});
addEventListener('redraw', draw);
addEventListener('acted', draw);
setTheme(localStorage.getItem('theme') ?? 'auto');
navigate();
// The times on the page count on between answers.
setInterval(draw, 1000);

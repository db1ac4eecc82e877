// Talking to /api/v1. Paths are relative, so that a proxy may add a prefix.

import { h, modal, toast } from './dom.js';

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, options) {
  const response = await fetch(`api/v1/${path}`, options);
  // The session has ended, and the page's own address now asks for the token.
  if (response.status === 401) location.reload();
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.error ?? `${response.status} ${response.statusText}`);
}

// pathOf is a route of one pipeline in one workspace.
export function pathOf({ name, workspace }, route = '', query = {}) {
  return `pipelines/${encodeURIComponent(name)}${route}?${new URLSearchParams({ workspace, ...query })}`;
}

// linkTo is the page's address for a pipeline, or for one of its runs.
export function linkTo({ name, workspace }, run) {
  return `#/${[name, workspace, ...(run ? ['runs', run] : [])].map(encodeURIComponent).join('/')}`;
}

export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// action is a button that posts to a route, after `confirm` if there is one.
export function action(pipeline, label, route, { style = '', query, done, confirm, then }) {
  let busy = false;
  const onclick = async ({ currentTarget: button }) => {
    if (busy || (confirm && !(await confirm()))) return;
    // A disabled button would lose the keyboard's focus.
    button.ariaDisabled = busy = true;
    try {
      await request(pathOf(pipeline, `/${route}`, query), { method: 'POST' });
      toast(done);
      then?.();
    } catch (error) {
      toast(error.message, true);
    }
    button.ariaDisabled = busy = false;
    dispatchEvent(new Event('acted'));
  };
  // With the query in its key, Approve loses the focus when another change is held.
  return h(`button${style}`, { type: 'button', 'data-key': route + JSON.stringify(query), onclick }, label);
}

export function retryButton(pipeline, then) {
  const due = pipeline.phase === 'failed' || (pipeline.phase === 'idle' && pipeline.pending.length > 0);
  return due && action(pipeline, 'Retry', 'retry', { style: '.primary', done: 'Retrying.', then });
}

export function cancelButton(pipeline, run) {
  const confirm = async () => 'stop' === await modal(`Cancel run ${run.id}?`,
    h('p', 'The step that is running is stopped part-way, on every host.'),
    h('button', { autofocus: true }, 'Let it run'), h('button.danger', { value: 'stop' }, 'Cancel the run'));
  return run?.result === 'running' &&
    action(pipeline, 'Cancel', 'cancel', { style: '.danger', query: { run: run.id }, done: `Run ${run.id} was told to stop.`, confirm });
}

// The buttons that act on a pipeline. Each is left out for a role that may not use it.

import { pathOf, post } from './api.js';
import { ask, field, once, toast, whyNot } from './dialog.js';
import { h } from './dom.js';
import { hasRole } from './session.js';

// asking is a button that opens a question. Its key names what it acts on, so that a
// question about one change or run cannot be answered for the next.
export function asking(selector, key, label, question) {
  return h(selector, { type: 'button', key, 'data-asks': key, onclick: once(() => ask({ ...question, key })) }, label);
}

// sender gives a question's `send`, for a route that takes the fields as they are.
function sender(pipeline, route, said, query) {
  return async (fields) => {
    await post(pathOf(pipeline, route, query), fields);
    return said;
  };
}

export function retryButton(pipeline, onRetry) {
  const failed = pipeline.phase === 'failed';
  const due = failed || (pipeline.phase === 'idle' && pipeline.pending.length > 0);
  return due && hasRole('operator') && asking('button.primary', `retry ${pipeline.last_run?.id}`, 'Retry', {
    title: 'Try again?',
    body: () => h('p', failed ? 'The work goes on from the step that did not pass.' : 'The pending hosts are tried again now.'),
    confirm: 'Retry now',
    outdated: 'The pipeline has moved on since you asked.',
    send: async (fields) => {
      await post(pathOf(pipeline, '/retry'), fields);
      onRetry?.();
      return 'Retrying.';
    },
  });
}

export function cancelButton(pipeline, run) {
  return run?.result === 'running' && hasRole('operator') && asking('button.danger', `cancel ${run.id}`, 'Cancel', {
    title: `Cancel run ${run.id}?`,
    body: () => h('p', 'The step that is running is stopped part-way, on every host.'),
    confirm: 'Cancel the run',
    grave: true,
    outdated: `Run ${run.id} has ended.`,
    send: sender(pipeline, '/cancel', `Run ${run.id} was told to stop.`, { run: run.id }),
  });
}

const pauseLengths = { '': 'Until someone resumes', '1h': 'For an hour', '4h': 'For 4 hours', '24h': 'For a day', '168h': 'For a week' };

function pauseQuestion(pipeline) {
  const send = sender(pipeline, '/pause', 'Paused.');
  return {
    title: 'Pause this pipeline?',
    body: () => [
      h('p', 'No run starts by itself during a pause. One that is under way goes on.'),
      field('How long', h('select', { name: 'until' }, Object.entries(pauseLengths).map(([value, text]) => h('option', { value }, text)))),
    ],
    confirm: 'Pause now',
    send: ({ until, reason }) => send({ until: until || undefined, reason }),
  };
}

function resumeQuestion(pipeline) {
  return {
    title: 'Resume this pipeline?',
    body: () => h('p', 'Work that is due starts at once.'),
    confirm: 'Resume now',
    send: sender(pipeline, '/resume', 'Resumed.'),
  };
}

// pauseButton is one element under both labels, so that it keeps the focus.
export function pauseButton(pipeline) {
  if (!hasRole('operator')) return null;
  if (pipeline.pause) return asking('button', 'pause', 'Resume', resumeQuestion(pipeline));
  return asking('button', 'pause', 'Pause', pauseQuestion(pipeline));
}

export function reconcileButton(pipeline) {
  const look = async () => {
    try {
      await post(pathOf(pipeline, '/reconcile'));
      toast('Looking at the state now.');
    } catch (error) {
      toast(whyNot(error), true);
    }
    dispatchEvent(new Event('acted'));
  };
  return hasRole('operator') && h('button', { type: 'button', key: 'reconcile', title: 'Look at the state now', onclick: once(look) }, 'Reconcile');
}

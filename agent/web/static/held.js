// A held change: why it is held, what it would do, and its approval.

import { asking } from './actions.js';
import { Refusal, pathOf, post } from './api.js';
import { field, once } from './dialog.js';
import { h, redraw } from './dom.js';
import { forecastPanel } from './forecast.js';
import { number, paged, prose, toneOf } from './parts.js';
import { hasRole } from './session.js';
import { awaitedBy } from './standing.js';

// What destroys comes first, since a long list is cut short.
const signs = { remove: '−', replace: '±', update: '~', add: '+' };

function changesBy(hold, action) {
  return (hold.changes ?? []).filter((change) => change.action === action);
}

function summary(hold) {
  const counts = Object.keys(signs).filter((action) => changesBy(hold, action).length)
    .map((action) => `${number(changesBy(hold, action).length)} to ${action}`);
  return [...counts, `change ${hold.id}`].join(' · ');
}

function verb({ action }) {
  return h('span.verb', h('span', { 'aria-hidden': 'true' }, signs[action], ' '), action);
}

function line(change) {
  return h(`li.${toneOf(change.action)}`,
    verb(change),
    h('b', change.name),
    h('span', change.cluster ? 'cluster' : change.roles.join(', ')),
    h('span', change.address),
    h('span.soft', change.resource),
    change.details?.map((detail) => h('span.detail', detail)));
}

function guardLine({ name, reason }, pipeline) {
  // The question before an approval offers this choice.
  const text = reason.replace('`muster approve --same-machine` takes it for the same', 'you can choose to take it for the same');
  return h('li', h('code', name), ' ', prose(text, pipeline));
}

const outdated = 'This change is no longer the one that is held. Go back and read the page again.';

// The service may learn of a new state before the page does.
function inOwnWords(error) {
  throw error.status === 409 && error.message.includes(' is stale') ? new Refusal(409, outdated) : error;
}

function question(pipeline, onApproved) {
  const { held: hold } = pipeline;
  const removes = changesBy(hold, 'remove').length > 0;
  const losses = [...changesBy(hold, 'remove'), ...changesBy(hold, 'replace')];
  const guardNames = [...new Set(hold.guards.map((guard) => guard.name))];
  const aboutKeys = guardNames.includes('host_key');
  const loss = (change) => h(`li.${toneOf(change.action)}`, verb(change), ' ', h('b', change.name));
  return {
    title: removes ? 'Approve a change that removes hosts?' : 'Approve this change?',
    body: () => [
      h('p', guardNames.map((name) => [h('code', name), ' ']), summary(hold)),
      paged('ul.losses', losses, loss, { size: 8, key: 'losses' }),
      aboutKeys && field('Take each host for', h('select', { name: 'machine' },
        h('option', { value: 'new' }, 'A new machine: run the steps of a replacement'),
        h('option', { value: 'same' }, 'The same machine: only trust its key'))),
      pipeline.pause && h('p', 'The pipeline is paused, so nothing runs until it resumes.'),
    ],
    confirm: removes ? 'Approve the removal' : 'Approve the change',
    grave: losses.length > 0 || aboutKeys,
    outdated,
    send: async ({ reason, machine }) => {
      // The ID makes the approval fail if another change has taken this one's place.
      await post(pathOf(pipeline, '/approve'), { id: hold.id, reason, same_machine: machine === 'same' }).catch(inOwnWords);
      onApproved();
      return `Approved ${hold.id}.`;
    },
  };
}

export function heldPanel() {
  const drawForecast = forecastPanel();
  // The ID of the change that the reader is taken to know, and of the last that they approved.
  let known;
  let approved;

  function approveButton(pipeline) {
    const { held: hold } = pipeline;
    const label = awaitedBy(hold) ? 'Approve and run now' : 'Approve';
    if (hold.id !== known) return h('button.primary', { type: 'button', disabled: true }, label);
    return asking('button.primary', hold.id, label, question(pipeline, () => { approved = hold.id; }));
  }

  // The button is below the list, and so never where a click on Approve was aimed.
  function replacedNotice(hold) {
    const onclick = once(() => {
      known = hold.id;
      redraw();
      document.querySelector('.held .primary').focus();
    });
    return hold.id !== known && h('div.replaced', { role: 'alert' },
      h('p', h('b', 'This is a different change.'), ` It has taken the place of ${known} while the page was open. Read it before you approve.`),
      h('button', { type: 'button', key: hold.id, onclick }, 'I have read it'));
  }

  return (pipeline) => {
    const { held: hold } = pipeline;
    if (!hold) return null;
    // What follows the reader's own approval is a new matter, not a replacement.
    if (known === approved) known = hold.id;
    const awaited = awaitedBy(hold);
    const mayApprove = hasRole('approver');
    return h('section.held.card',
      h('header',
        h('div', h('h2', awaited ? `Waiting for ${awaited}` : 'Held for approval'), h('p.soft', summary(hold))),
        mayApprove ? approveButton(pipeline) : h('p.soft', 'An approver can let it through.')),
      h('ul.guards', hold.guards.map((guard) => guardLine(guard, pipeline)),
        hold.forced && h('li', prose('Once it is approved, only `muster apply --force` carries it out.'))),
      paged('ul.diff', Object.keys(signs).flatMap((action) => changesBy(hold, action)), line, { size: 12, key: 'changes' }),
      mayApprove && replacedNotice(hold),
      drawForecast(pipeline));
  };
}

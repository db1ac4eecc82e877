// Asking before an action, and saying how it went.

import { Refusal } from './api.js';
import { h, patch, redraw } from './dom.js';
import { prose } from './parts.js';

const dialog = document.getElementById('question');
let question;
let toastTimer;

export function toast(text, failed = false) {
  const element = document.getElementById('toast');
  element.classList.toggle('bad', failed);
  patch(element, prose(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(element), failed ? 12000 : 4000);
}

export function whyNot(error) {
  return error instanceof Refusal ? error.message : 'muster did not answer. The request may still have reached it.';
}

// once passes over the second click of a double click, which may land on what the first brought up.
export function once(act) {
  return (event) => (event.detail > 1 ? event.preventDefault() : act?.(event));
}

// ask shows a question that has:
//   title, body  what is asked; body is a function, and may describe more fields
//   confirm      the label of the button that says yes; `grave` makes it red and starts the focus on Back
//   send         takes the fields' values, and resolves to what is then said
//   key          the data-asks of the button that asked. While the page has none, `outdated` says why
export function ask(asked) {
  question = { ...asked };
  patch(dialog);
  patch(dialog, form());
  dialog.showModal();
}

function isOutdated() {
  return !question.sending && !document.querySelector(`[data-asks="${CSS.escape(question.key)}"]`);
}

async function submit(event) {
  event.preventDefault();
  const asked = question;
  if (asked.sending || isOutdated()) return;
  const isShown = () => dialog.open && question === asked;
  asked.sending = true;
  redraw();
  try {
    toast(await asked.send(Object.fromEntries(new FormData(event.target))));
    if (isShown()) dialog.close();
  } catch (error) {
    asked.problem = whyNot(error);
    if (!isShown()) toast(asked.problem, true);
  }
  asked.sending = false;
  dispatchEvent(new Event('acted'));
}

export function field(label, control) {
  return h('label.field', { key: label }, h('span', label), control);
}

function form() {
  const { title, body, confirm, grave, sending } = question;
  const problem = isOutdated() ? question.outdated : question.problem;
  return h('form', { onsubmit: submit },
    h('h2', { id: 'question-title' }, title),
    body(),
    field('Reason, for the audit (optional)', h('input', { name: 'reason', autocomplete: 'off', maxlength: 200, autofocus: !grave })),
    h('p.error', { role: 'alert' }, problem && prose(problem)),
    h('div.actions',
      h('button', { type: 'button', autofocus: Boolean(grave), onclick: once(() => dialog.close()) }, 'Back'),
      h(grave ? 'button.grave' : 'button.primary', { 'aria-disabled': String(Boolean(sending) || isOutdated()), onclick: once() }, confirm)));
}

export function drawDialog() {
  if (dialog.open) patch(dialog, form());
}

// The second click of a double click on the opener lands beside the dialog, where it would take the focus away.
dialog.addEventListener('mousedown', (event) => event.target === dialog && event.preventDefault());
// Enter that is held down would answer the question that it has opened.
dialog.addEventListener('keydown', (event) => event.key === 'Enter' && event.repeat && event.preventDefault());
addEventListener('hashchange', () => dialog.close());

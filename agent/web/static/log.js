// A run's log, read from near its end and followed as it grows.

import { Refusal, pathOf, request } from './api.js';
import { h, redraw, remembered } from './dom.js';
import { card, prose } from './parts.js';
import { runLink } from './places.js';

// The browser holds only the end of a long log, and the start of a long line.
const tailBytes = 256 << 10;
const linesKept = 3000;
const longestLine = 4000;
const waitSeconds = 20;

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function row({ step, host, text, note }, key) {
  const shown = text.length > longestLine ? `${text.slice(0, longestLine)} …` : text;
  return h(note ? 'div.note' : 'div', { key }, h('span.origin', step, host && ` · ${host}`), h('span', shown));
}

function footer({ rows, cut, done, problem }, behind) {
  if (problem) return problem;
  const start = cut ? 'Earlier lines are left out; Download has them all. ' : '';
  if (done) return start + (rows.length || cut ? 'End of the log.' : 'There is no output.');
  return start + (behind ? 'Scroll to the end to go on following.' : 'Following…');
}

export function logPanel(place, id, signal) {
  const route = `/runs/${encodeURIComponent(id)}/log`;
  // reading is the log under one filter, as far as it has been read.
  let reading;
  let box;
  let sticks = true;

  const isAtEnd = () => !box?.isConnected || box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  // Lines are not dropped from under someone who has scrolled up, so the reading has to wait for them.
  const isBehind = () => reading.rows.length > 2 * linesKept && !isAtEnd();
  const drawn = (element) => {
    box = element;
    if (sticks) box.scrollTop = box.scrollHeight;
  };
  const lines = remembered((rows) => h('div.lines', { tabindex: 0, role: 'log', 'aria-live': 'off', 'aria-label': 'Log', drawn }, rows));

  function append(added) {
    if (!added.length) return;
    sticks = isAtEnd();
    const rows = [...reading.rows, ...added.map((line) => row(line, reading.count++))];
    reading.rows = sticks ? rows.slice(-linesKept) : rows;
    reading.cut ||= reading.rows.length < rows.length;
  }

  async function follow(stopped) {
    let position = { tail: tailBytes };
    while (!stopped.aborted && !reading.done && !reading.forbidden) {
      try {
        const page = await request(pathOf(place, route, { ...reading.filter, ...position }), { signal: stopped, patience: 2000 * waitSeconds });
        if (stopped.aborted) return;
        append(page.lines);
        Object.assign(reading, { cut: reading.cut || page.truncated, done: page.done, problem: '' });
        position = { offset: page.next, wait: `${waitSeconds}s` };
        redraw();
        if (page.lines.length < 100) await sleep(150);
        while (!stopped.aborted && isBehind()) await sleep(150);
      } catch (error) {
        if (stopped.aborted) return;
        reading.problem = error instanceof Refusal ? error.message : 'The log has stopped coming. Still trying.';
        reading.forbidden = error.status === 403;
        await sleep(2000);
      }
    }
  }

  function read(filter) {
    reading?.stop.abort();
    reading = { filter, rows: [], count: 0, stop: new AbortController() };
    follow(AbortSignal.any([signal, reading.stop.signal]));
  }

  function narrow(filter) {
    read(filter);
    history.replaceState(null, '', runLink(place, id, filter));
    redraw();
    box.scrollIntoView({ block: 'nearest' });
  }

  function draw() {
    if (reading.forbidden) return card('log', { title: 'Log' }, h('div.empty', prose(reading.problem)));
    const only = [reading.filter.step, reading.filter.host].filter(Boolean).join(' · ');
    const tools = h('div.line',
      only && h('button.quiet', { type: 'button', 'aria-pressed': 'true', title: 'Show every line', onclick: () => narrow({}) }, `${only} ×`),
      h('a', { href: `api/v1/${pathOf(place, route, { ...reading.filter, format: 'text', download: 1 })}`, download: true }, 'Download'));
    return card('log', { title: 'Log', tools }, lines(reading.rows), h('p.soft', footer(reading, isBehind())));
  }
  return { read, narrow, draw };
}

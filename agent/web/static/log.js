// A run's log, followed as it grows.

import { pathOf, request, sleep } from './api.js';
import { fill, h, redraw } from './dom.js';

// The browser holds only the end of a long log, and the start of a long line.
const linesKept = 3000;
const longestLine = 4000;

function row({ step, host, text, note }) {
  const shown = text.length > longestLine ? `${text.slice(0, longestLine)} …` : text;
  return h(note ? 'div.note' : 'div', h('span.origin', step, host && ` · ${host}`), h('span', shown));
}

export function logPanel(place, id, signal) {
  const route = `/runs/${encodeURIComponent(id)}/log`;
  const tools = h('div.line');
  const footer = h('p.soft');
  const lines = h('div.lines', { tabindex: 0, role: 'log', 'aria-live': 'off', 'aria-label': 'Log' });
  const element = h('section.card.log', h('header', h('h2', 'Log'), tools), lines, footer);
  let reading;
  let atEnd = true;
  const stayAtEnd = () => atEnd && (lines.scrollTop = lines.scrollHeight);
  lines.addEventListener('scroll', () => { atEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40; });
  // Lines may arrive before the panel is on the page.
  new ResizeObserver(stayAtEnd).observe(lines);

  function append(added) {
    lines.append(...added.slice(-linesKept).map(row));
    for (let extra = lines.childElementCount - linesKept; extra > 0; extra--) lines.firstChild.remove();
    stayAtEnd();
  }

  async function follow(query, stopped) {
    let total = 0;
    for (let offset = 0, wait = '0s', done = false; !done && !stopped.aborted;) {
      try {
        const page = await request(pathOf(place, route, { ...query, offset, wait }), { signal: stopped });
        if (stopped.aborted) return;
        append(page.lines);
        total += page.lines.length;
        [offset, wait, done] = [page.next, '20s', page.done];
        const cut = total > linesKept ? `The last ${linesKept.toLocaleString('en')} of ${total.toLocaleString('en')} lines. ` : '';
        fill(footer, cut, done ? (total ? 'End of the log.' : 'There is no output.') : 'Following…');
        if (!done && page.lines.length < 100) await sleep(150);
      } catch {
        await sleep(2000); // the page's own polling tells the operator
      }
    }
  }

  element.narrow = (step, host) => {
    reading?.abort();
    reading = new AbortController();
    atEnd = true;
    fill(lines);
    redraw(tools,
      step && h('button.quiet', { type: 'button', 'aria-pressed': 'true', title: 'Show every line', onclick: () => element.narrow('', '') },
        step, host && ` · ${host}`, ' ×'),
      h('a', { href: `api/v1/${pathOf(place, route, { step, host, format: 'text' })}`, download: `${place.name}-${place.workspace}-${id}.log` }, 'Download'));
    if (step) element.scrollIntoView({ block: 'nearest' });
    follow({ step, host }, AbortSignal.any([signal, reading.signal]));
  };
  element.narrow('', '');
  return element;
}

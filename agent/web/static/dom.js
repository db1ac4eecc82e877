// Building the page. Text only ever becomes text nodes and attribute values.

// Escape sequences, control characters and the marks that reorder text.
const invisible = /(\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])/;

function spelled(sequence) {
  const code = sequence.charCodeAt(0);
  const prefix = code > 0xff ? '\\u' : '\\x';
  return prefix + code.toString(16).padStart(2, '0') + sequence.slice(1);
}

// shown spells out what a terminal would act on.
function shown(text) {
  return text.split(invisible).map((part, i) => (i % 2 ? h('span.escape', spelled(part)) : part));
}

export function fill(element, ...children) {
  const nodes = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) nodes.append(child);
    else if (child || child === 0) shown(String(child)).forEach((part) => nodes.append(part));
  }
  element.replaceChildren(nodes);
  return element;
}

// h('a.quiet', {href}, 'text') makes an element. The attributes are optional.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
    }
  }
  return children.length ? fill(element, children) : element;
}

// redraw fills an element, and keeps the focus on the control with the same data-key.
export function redraw(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, children);
  if (!focused || focused.isConnected) return;
  const same = [...element.querySelectorAll('[data-key]')].find((other) => other.dataset.key === focused.dataset.key);
  (same ?? document.getElementById('view')).focus({ preventScroll: true });
}

// region is an element that is drawn again only when its data has changed.
export function region(selector, draw) {
  const element = h(selector);
  let drawn;
  element.show = (...data) => {
    const now = JSON.stringify(data);
    if (now !== drawn) redraw(element, draw(...data));
    drawn = now;
  };
  return element;
}

// prose shows the `commands` in muster's own sentences as code.
export function prose(text) {
  // Only a plain word gets a capital: the text may start with a file or a URL.
  const parts = text.replace(/^[a-z](?=[a-z]*[:,]? )/, (letter) => letter.toUpperCase()).split(/`(muster [^`]*)`/);
  return parts.map((part, i) => (i % 2 ? h('code', part) : part));
}

const tones = {
  good: ['passed', 'healthy', 'clean', 'add'],
  bad: ['failed', 'unhealthy', 'unknown', 'remove'],
  warn: ['held', 'pending', 'unfinished', 'drifted', 'replace'],
  busy: ['running', 'update'],
};

export function toneOf(word) {
  return Object.keys(tones).find((tone) => tones[tone].includes(word)) ?? 'plain';
}

// mark has a shape for each tone, so that colour is never the only sign.
export function mark(word) {
  return h(`span.mark.${toneOf(word)}`, { 'aria-hidden': 'true' });
}

export function badge(word) {
  return h(`span.badge.${toneOf(word)}`, mark(word), word);
}

export function counted(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return [`${days}d`, `${hours % 24}h`];
  if (hours) return [`${hours}h`, `${minutes % 60}m`];
  return minutes ? [`${minutes}m`, `${seconds % 60}s`] : [`${seconds}s`];
}

function wind(clock) {
  const elapsed = span(Date.now() - Date.parse(clock.dateTime));
  const text = clock.classList.contains('ago') ? `${elapsed[0]} ago` : elapsed.join(' ');
  if (clock.textContent !== text) clock.textContent = text;
  return clock;
}

export function windClocks() {
  document.querySelectorAll('time').forEach(wind);
}

export function ago(time) {
  return wind(h('time.ago', { datetime: time, title: new Date(time).toLocaleString() }));
}

// moment is a time to come, in the browser's zone.
export function moment(time) {
  const format = { weekday: 'short', day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit', timeZoneName: 'short' };
  const date = new Date(time);
  if (date.getFullYear() !== new Date().getFullYear()) format.year = 'numeric';
  return h('span', { title: time }, date.toLocaleString('en', { ...format, hourCycle: 'h23' }));
}

// duration counts on while a run or a step has not ended.
export function duration({ started, ended, result }) {
  if (started && ended) return span(Date.parse(ended) - Date.parse(started)).join(' ');
  return started && result === 'running' ? wind(h('time', { datetime: started })) : '';
}

// paged draws the first items of a long list, and a button for more. The
// caller keeps `limits`, so that what was opened stays open after a redraw.
export function paged(selector, items, draw, { size, key, limits }) {
  const list = h(selector);
  const whole = h('div');
  const more = () => {
    limits.set(key, (limits.get(key) ?? size) + 4 * size);
    paint();
  };
  const paint = () => {
    const limit = limits.get(key) ?? size;
    const left = items.length - limit;
    fill(list, items.slice(0, limit).map(draw));
    redraw(whole, list, left > 0 && h('button.quiet.more', { type: 'button', 'data-key': `more ${key}`, onclick: more },
      `Show more (${left.toLocaleString('en')} left)`));
  };
  paint();
  return whole;
}

let toastTimer;

export function toast(text, failed = false) {
  const element = document.getElementById('toast');
  element.classList.toggle('bad', failed);
  fill(element, prose(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), failed ? 12000 : 4000);
}

// modal shows a dialog, and resolves to the value of the button that closed it.
export function modal(title, body, ...buttons) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', title), body, h('form.actions', { method: 'dialog' }, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue);
  }));
}

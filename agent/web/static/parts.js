// The small parts that every view uses.

import { h, redraw } from './dom.js';
import { runLink } from './places.js';

// prose shows one of muster's sentences. Given the pipeline, "run 3" in it leads to that run.
export function prose(text, pipeline) {
  // Only a plain word gets a capital: the text may start with a file or a URL.
  const sentence = text.replace(/^[a-z](?=[a-z]*[:,]? )/, (letter) => letter.toUpperCase());
  return sentence.split(/(`muster [^`]*`|\b[Rr]un x?\d+\b)/).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part.startsWith('`')) return h('code', part.slice(1, -1));
    return pipeline ? h('a', { href: runLink(pipeline, part.split(' ')[1]) }, part) : part;
  });
}

const tones = {
  good: ['passed', 'healthy', 'clean', 'add'],
  bad: ['failed', 'unhealthy', 'unreadable', 'unknown', 'remove'],
  warn: ['held', 'pending', 'drifted', 'replace'],
  busy: ['running', 'update'],
  still: ['paused', 'cancelled'],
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

export function number(count) {
  return count.toLocaleString('en');
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function taskCounts({ ok, changed, failed }) {
  return `${ok} ok, ${changed} changed, ${failed} failed`;
}

// card is a box with a title. `name` is its class, and `tools` stand beside the title.
export function card(name, { title, tools }, ...body) {
  return h(`section.${name}.card`, h('header', h('h2', title), tools), body);
}

// fact is a row of a dl.facts. It is left out if there is no value.
export function fact(label, value) {
  return (value || value === 0) && [h('dt', { key: label }, label), h('dd', { key: label }, value)];
}

// How far each long list of the present view has been opened.
const limits = new Map();
addEventListener('hashchange', () => limits.clear());

export function moreButton(label, onclick) {
  return h('button.more.quiet', { type: 'button', onclick }, label);
}

// paged draws the first items of a long list, and a button for more.
export function paged(selector, items, draw, { size, key }) {
  const limit = limits.get(key) ?? size;
  const more = () => {
    limits.set(key, limit + 4 * size);
    redraw();
  };
  return items.length > 0 && h('div.paged', { key },
    h(selector, items.slice(0, limit).map(draw)),
    items.length > limit && moreButton(`Show more (${number(items.length - limit)} left)`, more));
}

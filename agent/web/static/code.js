// Which steps and files a workspace has: its commits, and its place in a promotion.

import { h } from './dom.js';
import { card, prose } from './parts.js';

const short = (commit) => commit.slice(0, 7);

// commitsText names some commits, which are by repository.
export function commitsText(commits = {}) {
  return Object.entries(commits).map(([name, commit]) => `${name} ${short(commit)}`).join(', ');
}

// revisionText is short enough for a row of the overview. It is empty if there is none.
export function revisionText({ repositories = [], promotion }) {
  const applied = repositories.filter((repository) => repository.applied);
  return commitsText(Object.fromEntries(applied.map(({ name, applied: commit }) => [name, commit]))) || promotion?.revision || '';
}

export function codeCard({ repositories, promotion }) {
  const row = ({ name, url, ref, applied, head, problem }) => h('li.check',
    h('div.line', h('b', name), h('code', applied ? short(applied) : 'none'), h('span.soft', 'is applied')),
    h('p.soft', url, ' · ', ref, head && head !== applied && [' is at ', h('code', short(head))]),
    problem && h('p.error', problem));
  return (repositories.length > 0 || promotion) && card('code', { title: 'Steps and files' },
    h('ul.rows', repositories.map(row), promotion && h('li.check',
      h('div.line', h('b', 'Revision'), h('code', promotion.revision || 'none'),
        h('span.soft', promotion.after ? `follows ${promotion.after}` : 'comes first')),
      promotion.waiting && h('p.soft', prose(promotion.waiting)))));
}

// Talking to /api/v1. Paths are relative, so that a proxy may add a prefix.

import { withQuery } from './places.js';

// How long an answer may take, in milliseconds, unless the request says otherwise.
const usualPatience = 15_000;

// Refusal is an answer that says no. Any other error means that there was no answer.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { signal, patience = usualPatience, ...options } = {}) {
  const limits = [signal, patience < Infinity && AbortSignal.timeout(patience)].filter(Boolean);
  const response = await fetch(`api/v1/${path}`, { ...options, signal: AbortSignal.any(limits) });
  // The session has ended, and the page's own address now asks for the token.
  if (response.status === 401) location.reload();
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  // What has no such body comes from a proxy.
  if (!answer.error) throw new Error(`${response.status} ${response.statusText}`);
  throw new Refusal(response.status, answer.error);
}

// post waits for longer than the 30 seconds that the service allows itself.
export function post(path, body, patience = 45_000) {
  return request(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body), patience });
}

// pathOf is a route of one pipeline in one workspace.
export function pathOf({ name, workspace }, route = '', query = {}) {
  return withQuery(`pipelines/${encodeURIComponent(name)}${route}`, { workspace, ...query });
}

// paced is for an answer that is costly in a large fleet. The function that it returns asks
// again when its argument has changed, or once the service has had a rest in step with the cost.
export function paced(path, signal) {
  const restPerCost = 20;
  const longestRest = 30_000;
  let last;
  return async (version) => {
    if (last && last.version === version && performance.now() < last.due) return last.answer;
    const asked = performance.now();
    const answer = await request(path, { signal });
    const now = performance.now();
    last = { version, answer, due: now + Math.min(longestRest, restPerCost * (now - asked)) };
    return answer;
  };
}

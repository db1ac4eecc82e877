// The one word that sums up a host, and what it means.

// In the order in which hosts are listed: the worst first.
export const meanings = {
  failed: 'A step or check of a run failed on it.',
  unhealthy: 'A check is failing on it.',
  pending: 'Its failure was tolerated, and it will be tried again alone.',
  drifted: 'A playbook would change it, though the state has not changed.',
  unfinished: 'Nothing failed on it, but the run that sets it up or changes it has not passed yet.',
  new: 'The state has it, and no run has reached it yet.',
  skipped: 'Runs leave it out: it is stopped, or the configuration skips it.',
  drained: 'It was taken out of service, and runs leave it out.',
  healthy: 'It is applied, and its checks pass.',
  unchecked: 'It is applied, and no check probes it.',
};

export const conditions = Object.keys(meanings);

// notesOf picks from a pipeline what it says of single hosts. The hosts' own states leave out
// a run by hand or by the clock, so its failures are among these.
export function notesOf({ skipped, drift, last_run: run }) {
  const failuresIn = (step) => step.hosts.filter((host) => host.result === 'failed')
    .map((host) => [host.name, `${step.name}: ${host.message ?? 'failed'}`]);
  return {
    skipped: skipped.map(({ host, reason }) => [host, reason]),
    failed: run?.result === 'failed' ? run.steps.flatMap(failuresIn) : [],
    drifted: drift?.hosts.map(({ host }) => host) ?? [],
  };
}

// judged gives each host its condition, and the reason for it if there is one.
export function judged(hosts, notes) {
  const skipped = new Map(notes.skipped);
  const failed = new Map(notes.failed);
  const drifted = new Set(notes.drifted);
  const verdict = ({ name, state, healthy }) => {
    if (state === 'drained' || state === 'failed') return { condition: state };
    if (skipped.has(name)) return { condition: 'skipped', reason: skipped.get(name) };
    if (state === 'applied' && failed.has(name)) return { condition: 'failed', reason: failed.get(name) };
    if (healthy === false) return { condition: 'unhealthy' };
    if (state !== 'applied') return { condition: state };
    if (drifted.has(name)) return { condition: 'drifted' };
    return { condition: healthy ? 'healthy' : 'unchecked' };
  };
  return hosts.map((host) => ({ ...host, ...verdict(host) }));
}

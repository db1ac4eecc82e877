// The one word that sums up a host, and what it means.

// In the order in which hosts are listed: the worst first.
export const meanings = {
  failed: 'The last run failed on it.',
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

function conditionOf(host, skipped, drifted) {
  if (host.state === 'drained' || host.state === 'failed') return host.state;
  if (skipped) return 'skipped';
  if (host.healthy === false) return 'unhealthy';
  if (host.state !== 'applied') return host.state;
  if (drifted) return 'drifted';
  return host.healthy ? 'healthy' : 'unchecked';
}

// judged gives each host its condition, and the reason for it if there is one.
export function judged(hosts, { skipped, drift }) {
  const reasons = new Map(skipped.map((note) => [note.host, note.reason]));
  const drifted = new Set(drift?.hosts.map(({ host }) => host));
  return hosts.map((host) => {
    const condition = conditionOf(host, reasons.has(host.name), drifted.has(host.name));
    return { ...host, condition, reason: condition === 'skipped' ? reasons.get(host.name) : host.reason };
  });
}

// The page's own addresses. They are all in the fragment, so that a proxy may add a prefix.

// withQuery leaves out the parameters that are empty.
export function withQuery(path, query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${path}?${text}` : path;
}

export function pipelineLink({ name, workspace }, ...rest) {
  return `#/${[name, workspace, ...rest].map(encodeURIComponent).join('/')}`;
}

// runLink may narrow the run's log to a step and a host.
export function runLink(pipeline, id, filter = {}) {
  return withQuery(pipelineLink(pipeline, 'runs', id), filter);
}

export function hostLink(pipeline, name) {
  return pipelineLink(pipeline, 'hosts', name);
}

// currentPlace reads the address. `section` is runs, hosts or audit, and `id` names the run or host.
export function currentPlace() {
  const [path, query] = location.hash.split('?');
  try {
    const [name, workspace, section, id] = path.split('/').slice(1).map(decodeURIComponent);
    if (!workspace) return { section: name };
    return { pipeline: { name, workspace }, section, id, query: new URLSearchParams(query) };
  } catch {
    return {}; // not valid percent-encoding
  }
}

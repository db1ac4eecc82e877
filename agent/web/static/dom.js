// Describing the page, and bringing the document in line with a description.
// Text only ever becomes text nodes and attribute values.

class Description {
  constructor(selector, { key = '', drawn, ...attributes }, children) {
    const [tag, ...classes] = selector.split('.');
    this.tag = tag;
    // Later classes, such as a tone, may change while the element stays the same.
    this.identity = `${tag} ${classes[0]} ${key}`;
    this.attributes = { class: classes.join(' ') || null, ...attributes };
    this.drawn = drawn;
    this.children = children;
  }
}

// h('a.quiet', {href}, 'text') describes an element. The attributes are optional. Among them,
// `key` tells it from its siblings, and `drawn` is called with the element after each change.
export function h(selector, ...children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return new Description(selector, attributes, children);
}

// Escape sequences, control characters and the marks that reorder text.
const invisible = /(\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])/;

function spelled(sequence) {
  const code = sequence.charCodeAt(0);
  const prefix = code > 0xff ? '\\u' : '\\x';
  return prefix + code.toString(16).padStart(2, '0') + sequence.slice(1);
}

// flattened leaves descriptions and strings, and spells out what a terminal would act on.
function flattened(children) {
  return children.flat(Infinity).flatMap((child) => {
    if (child instanceof Description) return child;
    if (!child && child !== 0) return [];
    return String(child).split(invisible).map((part, i) => (i % 2 ? h('span.escape', spelled(part)) : part));
  });
}

const descriptions = new WeakMap();

function setAttribute(element, name, value) {
  if (name.startsWith('on')) element[name] = value;
  // The content security policy forbids the style attribute.
  else if (name === 'style') Object.entries(value ?? {}).forEach((property) => element.style.setProperty(...property));
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : value);
}

function update(node, wanted) {
  const before = descriptions.get(node);
  if (wanted === before) return;
  descriptions.set(node, wanted);
  if (node instanceof Text) {
    node.data = wanted;
    return;
  }
  for (const name of Object.keys({ ...before?.attributes, ...wanted.attributes })) {
    if (wanted.attributes[name] !== before?.attributes[name]) setAttribute(node, name, wanted.attributes[name]);
  }
  patch(node, wanted.children);
  wanted.drawn?.(node);
}

// patch gives parent these children. It keeps every node that is still wanted, so that
// a click under way, the focus, a selection and a scrolled box are not disturbed.
export function patch(parent, ...children) {
  const wanted = flattened(children);
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => descriptions.get(node)?.identity);
  const nodes = wanted.map((child) => spare.get(child.identity)?.pop() ?? (child.tag ? document.createElement(child.tag) : new Text()));
  [...spare.values()].flat().forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[i]);
  });
}

// redraw has the whole page described and patched again.
export function redraw() {
  dispatchEvent(new Event('redraw'));
}

// remembered repeats its last result for the same arguments. patch passes over a description that it has seen.
export function remembered(compute) {
  let last;
  return (...inputs) => {
    if (!last?.inputs.every((input, i) => input === inputs[i])) last = { inputs, result: compute(...inputs) };
    return last.result;
  };
}

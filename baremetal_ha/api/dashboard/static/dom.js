// Builds elements, and brings the page up to date without disturbing focus or selection.
// A string only ever becomes a text node or an attribute's value, never markup.

const SVG_TAGS = new Set(["svg", "rect"]);
const HANDLERS = ["onchange", "onclick", "oninput", "onsubmit"];
// In a name, one of these would reverse the rest of our own sentence.
const TURNS = /[\u202a-\u202e\u2066-\u2069]/g;

/** `h("a.quiet", {href}, "text")`. Empty children are left out; `key` identifies a sibling. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name === "key" || HANDLERS.includes(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...toNodes(children));
  return element;
}

function toNodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) =>
      child instanceof Node ? child : new Text(`${child}`.replace(TURNS, "\ufffd")),
    );
}

export function render(parent, ...children) {
  const refocus = holdFocus();
  patchChildren(parent, toNodes(children));
  refocus();
}

/**
 * Returns a function that gives the focus back. If its element has gone by then, the nearest one
 * around it gets the focus, so that Tab goes on from the same place.
 */
export function holdFocus() {
  const focused = document.activeElement;
  const line = [];
  for (let each = focused; each && each !== document.body; each = each.parentElement) {
    line.push(each);
  }
  return () => {
    const nearest = line.find((each) => each.isConnected);
    if (!nearest || document.activeElement === focused) return;
    const alike = (each) => focused.key !== undefined && each.key === focused.key;
    const twin =
      nearest !== focused && [...nearest.querySelectorAll(focused.localName)].find(alike);
    const heir = twin || nearest;
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  };
}

function patchChildren(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const children = wanted.map((next) => {
    const present = spare.get(identity(next))?.shift();
    return present ? patch(present, next) : next;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const child of children) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
}

function patch(present, next) {
  if (present instanceof Text) {
    if (present.data !== next.data) present.data = next.data;
    return present;
  }
  for (const { name } of [...present.attributes]) {
    // Whether a <details> is open is the reader's choice, and `holdFocus` sets a tabindex.
    if (name !== "open" && name !== "tabindex" && !next.hasAttribute(name))
      present.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name !== "open" && present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  for (const name of HANDLERS) present[name] = next[name];
  if (present.type === "search" && present !== document.activeElement) present.value = next.value;
  if (present.type === "checkbox") present.checked = next.checked;
  patchChildren(present, [...next.childNodes]);
  return present;
}

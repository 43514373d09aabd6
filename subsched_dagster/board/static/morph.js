// Changes a page into a newer version of itself, in place, so that focus, scrolling and typed text stay.

// The reader or the script sets these, and the server knows nothing of them.
const OURS = ["open", "style", "aria-busy", "data-changed", "data-moved", "data-newer"];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (old.matches("[data-decides] [name=seen]") && old.closest("[data-card]")) {
    keepSight(old, fresh.getAttribute("value"));
  } else if (!old.isEqualNode(fresh)) {
    copyAttributes(old, fresh);
    if (!old.matches("textarea")) morphChildren(old, fresh);
  }
}

// A decision goes on naming the state that its reader saw, until they say that they have read the new one.
function keepSight(input, newer) {
  input.dataset.newer = newer;
  if (input.value !== newer) input.closest("[data-card]").dataset.changed = "";
}

export function acceptSight(card) {
  for (const input of card.querySelectorAll("[data-newer]")) input.value = input.dataset.newer;
  delete card.dataset.changed;
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (OURS.includes(name)) continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
}

// Nodes are the same if these agree. One form never turns into another.
function identity(node) {
  return [node.nodeName, node.getAttribute?.("id"), node.getAttribute?.("action")].join(" ");
}

function morphChildren(old, fresh) {
  const order = () => [...old.children].map(identity).join();
  const before = order();
  const unused = new Map();
  for (const node of old.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [unused.get(identity(node))?.shift(), node]);
  const left = new Set([...unused.values()].flat());
  for (const node of left) {
    if (hasTypedText(node)) node.dataset.gone = "";
    else node.remove();
  }
  let place = old.firstChild;
  for (const [known, node] of pairs) {
    while (left.has(place)) place = place.nextSibling;
    if (known) morph(known, node);
    if (known && known === place) place = place.nextSibling;
    else old.insertBefore(known ?? node, place);
  }
  if (old.matches("[data-steady]") && order() !== before) {
    old.dataset.moved = "";
    setTimeout(() => delete old.dataset.moved, 700);
  }
}

function hasTypedText(node) {
  const fields = node.querySelectorAll?.("[name=note]") ?? [];
  return [...fields].some((field) => field.value.trim());
}

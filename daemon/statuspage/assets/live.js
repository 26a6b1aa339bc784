// Keeps the page up to date in place, and says so when it cannot. The page works without this script.
"use strict";

const root = document.documentElement;
// Both are in milliseconds: the pause between updates, and how long one may take.
const interval = () => Number(root.dataset.interval);
const patience = () => Number(root.dataset.patience);

// These are by the wall clock, which goes on while the computer sleeps.
let shownAt = performance.timeOrigin;
let triedAt = Date.now();
let isUpdating = false;
let title = document.title;

function showLive() {
  root.className = "live";
  document.title = title;
}

function showLost(reason) {
  root.className = "lost";
  document.title = "Not up to date · rowmill";
  setText(document.getElementById("lost-reason").firstChild, reason);
}

// age is also large if the clock was set back.
const age = time => Math.abs(Date.now() - time);
const isOld = () => age(shownAt) > interval() + patience();

function tick() {
  // A hidden tab's timers may run only once a minute. It is judged by its updates until it is shown again.
  if (root.className !== "lost" && !document.hidden && isOld()) {
    showLost("The daemon has not answered lately.");
  }
  if (!isUpdating && age(triedAt) >= interval()) {
    update();
  }
}

async function update() {
  isUpdating = true;
  const askedAt = Date.now();
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(patience()) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    const refusal = fresh.getElementById("refusal");
    if (!fresh.getElementById("lost-reason")) {
      showLost(`Something other than the daemon answered, with status ${reply.status}.`);
    } else if (refusal && !document.getElementById("refusal")) {
      // The refusal is not put in the page's place, which would lose what is being typed.
      showLost(refusal.dataset.summary);
    } else {
      show(fresh, askedAt);
    }
  } catch (error) {
    showLost(error.name === "TimeoutError" ? "The daemon does not answer." : "The daemon cannot be reached.");
  }
  triedAt = Date.now();
  isUpdating = false;
}

function show(fresh, askedAt) {
  for (const id of ["main", "clock", "made"]) {
    patch(document.getElementById(id), fresh.getElementById(id));
  }
  title = fresh.title;
  shownAt = askedAt;
  // An answer may have waited while the computer slept.
  if (!isOld()) {
    showLive();
  }
}

// patch makes a node like a fresh one, and changes only what differs. Nodes that stay keep their focus, selection and scroll position.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    setText(node, fresh.data);
  } else if (!node.isEqualNode(fresh) && !isBeingEdited(node)) {
    patchAttributes(node, fresh);
    patchChildren(node, fresh);
  }
}

const isBeingEdited = element => element === document.activeElement && element.matches("input, select");

function setText(node, text) {
  if (node.data !== text) {
    node.data = text;
  }
}

function patchAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is up to the reader.
    if (name === "open" || value === element.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
}

// patchChildren pairs children by their ids, and those without one by their kind and order.
function patchChildren(parent, fresh) {
  const key = node => node.id || node.nodeName;
  const unpaired = new Map();
  for (const node of parent.childNodes) {
    if (!unpaired.has(key(node))) {
      unpaired.set(key(node), []);
    }
    unpaired.get(key(node)).push(node);
  }
  const children = [...fresh.childNodes].map(child => {
    const old = unpaired.get(key(child))?.shift();
    if (old) {
      patch(old, child);
    }
    return old ?? child;
  });
  [...unpaired.values()].flat().forEach(node => node.remove());

  let next = parent.firstChild;
  for (const child of children) {
    // A node that is moved loses the focus and the selection, so the others make way for one that has them.
    while (child !== next && isInUse(child)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (child === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

const isInUse = node => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);

showLive();
tick();
setInterval(tick, 250);
document.addEventListener("visibilitychange", tick);
addEventListener("pageshow", tick);

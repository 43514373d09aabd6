// Keeps a page up to date, and sends its forms without leaving it. The board works without this.
import { acceptSight, morph } from "./morph.js";

const said = document.getElementById("said");
const linkState = document.getElementById("link-state");
let stream, fading, refreshing, isOutdated;

function say(text, isRefusal = false) {
  said.textContent = text.replaceAll("`", "").replace(/^(the|there|this) /, (word) => "T" + word.slice(1));
  said.classList.toggle("refused", isRefusal);
  fadeLater();
}

function fadeLater() {
  clearTimeout(fading);
  fading = setTimeout(() => (said.textContent = ""), 9000);
}

function warn(text) {
  linkState.textContent = text;
  linkState.hidden = !text;
}

// One fetch at a time. A change that arrives during it causes one more.
function refresh() {
  isOutdated = true;
  refreshing ??= (async () => {
    while (isOutdated) {
      isOutdated = false;
      await fetchPage().catch(() => warn("The board cannot be reached, so this may be out of date."));
    }
    refreshing = null;
  })();
  return refreshing;
}

async function fetchPage() {
  const reply = await fetch(location.href);
  if (reply.status === 401) return warn("You are signed out. “subsched sessions link” prints a new link.");
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A page that has come to fail keeps what it shows, with all that is typed in it.
  if (!reply.ok) return warn(document.getElementById("notice") ? "" : fresh.querySelector("#notice p").textContent);
  const focused = document.activeElement;
  morph(document.getElementById("page"), fresh.getElementById("page"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = fresh.title;
  restoreDrafts();
  warn("");
}

// A browser allows a host only six connections, so a hidden tab gives its own up.
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(new URL("../changes", import.meta.url));
  stream.onmessage = refresh;
  stream.onerror = () => {
    stream.close();
    refresh().then(() => setTimeout(listen, 1500));
  };
}

// A draft also outlasts a reload, and a look at another page.
function restoreDrafts() {
  for (const field of document.querySelectorAll("[name=note]")) {
    const draft = sessionStorage.getItem(field.id);
    if (draft && !field.value) {
      field.value = draft;
      field.closest("details")?.setAttribute("open", "");
    }
  }
}

function dropDrafts(within) {
  for (const field of within.querySelectorAll("[name=note]")) {
    field.value = "";
    sessionStorage.removeItem(field.id);
  }
}

async function send(form) {
  const card = form.closest("[data-card]");
  const following = card?.nextElementSibling ?? card?.previousElementSibling;
  const body = new URLSearchParams(new FormData(form));
  const reply = await fetch(form.action, { method: "POST", body, headers: { accept: "application/json" } });
  if (reply.status === 401) return refresh();
  const words = (await reply.json()).said;
  if (reply.ok) dropDrafts(form);
  say(words, !reply.ok);
  await refresh();
  if (reply.ok && card?.isConnected) acceptSight(card);
  if (reply.ok && card && !card.isConnected) goOnAt(following?.isConnected ? following : document.querySelector("h1"));
}

// A tall card that goes would leave the reader far below the next one.
function goOnAt(place) {
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  if (place.getBoundingClientRect().top < 0) place.scrollIntoView();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  send(form)
    .catch(() => say("No answer came, so this may not have been done. What you typed is kept.", true))
    .finally(() => form.removeAttribute("aria-busy"));
});

document.addEventListener("input", ({ target }) => {
  if (target.name === "note") sessionStorage.setItem(target.id, target.value);
});

document.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.name === "note") target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-read-again]")) acceptSight(target.closest("[data-card]"));
  if (target.matches("[data-discard]")) {
    dropDrafts(target.closest("[data-card]"));
    refresh();
  }
});

document.addEventListener("visibilitychange", listen);
restoreDrafts();
fadeLater();
listen();

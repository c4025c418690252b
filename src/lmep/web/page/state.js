// What is on the screen, kept in the address bar so that Back and bookmarks work.

import { takeToken } from "./api.js";

// An image is the id of an indexed one, or "UPLOAD-FRAME" for one held in this tab.
// A place is an image with an optional box: "12" or "12@x,y,width,height".
const DEFAULTS = {
  by: "",
  group: null,
  find: "",
  image: "",
  region: "",
  window: "",
  hit: "",
  exclude: "patient",
  per: "series",
  distance: "",
  k: "24",
  where: [],
  like: [],
  unlike: [],
};

export const state = fromAddress();
const watchers = [];
let pendingAddress = null;

export const toBox = (text) => (text ? text.split(",").map(Number) : null);
export const toPlace = (image, box) => (box ? `${image}@${box}` : `${image}`);
export const toCondition = (text) => text.match(/([^=]*)=?(.*)/s).slice(1);
export const queryPlace = () => ({ image: state.image, box: toBox(state.region) });

export function fromPlace(place) {
  const [image, region] = place.split("@");
  return { image, box: toBox(region) };
}

function fromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const value = (key, usual) => (Array.isArray(usual) ? given.getAll(key) : (given.get(key) ?? usual));
  return Object.fromEntries(Object.entries(DEFAULTS).map(([key, usual]) => [key, value(key, usual)]));
}

function toAddress() {
  const pairs = Object.entries(state)
    .filter(([key, value]) => value !== DEFAULTS[key])
    .flatMap(([key, value]) => [value].flat().map((each) => [key, each]));
  return `#${new URLSearchParams(pairs)}`.replace(/%2C|%40|%3A/g, decodeURIComponent);
}

function settleAddress() {
  if (pendingAddress) history.replaceState(null, "", toAddress());
  clearTimeout(pendingAddress);
  pendingAddress = null;
}

function run(watcher, moving) {
  watcher.work?.abort();
  watcher.work = new AbortController();
  watcher.react(watcher.work.signal, moving);
}

function apply(changes, moving = false) {
  const changed = Object.keys(changes).filter(
    (key) => JSON.stringify(changes[key]) !== JSON.stringify(state[key]),
  );
  Object.assign(state, changes);
  for (const watcher of watchers) {
    if (watcher.keys.some((key) => changed.includes(key))) run(watcher, moving);
  }
}

/** Take a step that Back undoes. */
export function go(changes) {
  settleAddress();
  apply(changes);
  const address = toAddress();
  // Writing the address keeps the browser busy for a while, so the step's requests leave first.
  setTimeout(() => address !== (location.hash || "#") && history.pushState(null, "", address));
}

/** Change the present step, as scrolling and dragging do. Browsers ration writes to the address. */
export function adjust(changes) {
  apply(changes, true);
  clearTimeout(pendingAddress);
  pendingAddress = setTimeout(settleAddress, 200);
}

/** Make an image the query. A preset suits the next image too; a dragged window does not. */
export function open(image, box = null) {
  const window = state.window.includes(":") ? "" : state.window;
  go({ image: `${image}`, region: box?.join() ?? "", window, hit: "", like: [], unlike: [] });
}

/**
 * Call `react(signal, moving)` now and whenever one of `keys` changes. The signal aborts when a newer call starts;
 * `moving` says that more changes are likely to follow. Returns a function that calls it again.
 */
export function watch(keys, react) {
  const watcher = { keys, react };
  watchers.push(watcher);
  run(watcher, false);
  return () => run(watcher, false);
}

/** Resolve after a moment in which `signal` was not aborted. */
export function pause(signal, milliseconds = 150) {
  return new Promise((resolve, reject) => {
    setTimeout(() => (signal.aborted ? reject(signal.reason) : resolve()), milliseconds);
  });
}

addEventListener("popstate", () => {
  clearTimeout(pendingAddress);
  pendingAddress = null;
  if (takeToken()) location.reload();
  else apply(fromAddress());
});

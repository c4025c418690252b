// Searching, the grid of hits, and saving them.

import { ask, request } from "./api.js";
import { $, el, setFailure, setStatus, toast } from "./dom.js";
import { exampleOf } from "./images.js";
import { mark, showMarks } from "./marks.js";
import { hit as hitPane, sharedWindow } from "./stage.js";
import { fromPlace, go, pause, queryPlace, state, toCondition, toPlace, watch } from "./state.js";
import { fetchAll, thumbnail } from "./thumbnails.js";
import { count, distance, dotted, lines, patientOf, seriesOf } from "./words.js";

let hits = [];

const placeOf = (hit) => toPlace(hit.id, hit.region);

async function searchBody() {
  const examples = (places) => Promise.all(places.map((place) => exampleOf(fromPlace(place))));
  const { exclude, per } = state;
  const where = Object.create(null);
  for (const [key, value] of state.where.map(toCondition)) (where[key] ??= []).push(value);
  return {
    query: await exampleOf(queryPlace()),
    like: await examples(state.like),
    unlike: await examples(state.unlike),
    k: Number(state.k),
    exclude,
    per,
    where,
    distance: state.distance || null,
  };
}

function card(hit) {
  const place = placeOf(hit);
  const [name, patient] = [seriesOf(hit), patientOf(hit)];
  const markButton = (value, word) =>
    el(`button.mark.${value}`, {
      value,
      tabIndex: -1,
      title: `Mark as ${word}`,
      "aria-label": `Mark hit ${hit.rank} as ${word}`,
      onclick: () => mark(place, value),
    });
  const tile = el(
    "button.tile",
    {
      onclick: () => go({ hit: place }),
      title: lines(hit.label, patient, hit.path, hit.frame && `Frame ${hit.frame}`),
    },
    thumbnail(hit, { box: hit.region }),
    el("span.score", {}, el("span.rank", {}, `${hit.rank}`), el("span.distance", {}, distance(hit.distance))),
    el("span.name", {}, hit.label || patient || name),
    el(
      "span.detail",
      {},
      dotted(hit.label && patient, (hit.label || patient) && name, hit.frame && `frame ${hit.frame}`),
    ),
  );
  return el("li", { "data-place": place }, tile, markButton("like", "right"), markButton("unlike", "wrong"));
}

/** What would give more hits, when fewer came than were asked for. */
function advice() {
  const ways = [
    state.where.length && "remove a filter",
    state.per !== "frame" && "choose one hit per frame",
    state.exclude !== "none" && "leave out nothing",
  ].filter(Boolean);
  const either = new Intl.ListFormat("en-GB", { type: "disjunction" });
  return ways.length ? `For more, ${either.format(ways)}.` : "";
}

function show(found, notes = []) {
  hits = found;
  $("hits").replaceChildren(...hits.map(card));
  $("hits").ariaBusy = false;
  $("hits").parentNode.scrollTop = 0;
  $("hits-title").textContent = hits.length ? count(hits.length, "hit") : "Hits";
  $("notes").replaceChildren(...notes.map((note) => el("li", {}, note)));
  $("export-csv").disabled = $("export-sheet").disabled = !hits.length;
  showThumbnails();
  showMarks();
  showOpenHit();
}

const showThumbnails = () => fetchAll($("hits").querySelectorAll(".thumbnail"), sharedWindow());

function showOpenHit() {
  for (const item of $("hits").children) item.ariaCurrent = item.dataset.place === state.hit;
  $("hits").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  const open = hits.find((hit) => placeOf(hit) === state.hit);
  hitPane.badge.textContent = open ? `Hit ${open.rank}` : "Earlier hit";
}

async function search(signal, moving) {
  const status = $("hits-status");
  if (!state.image) {
    show([]);
    return setStatus(status, "empty", "No query yet", "The nearest images appear here.");
  }
  $("hits").ariaBusy = true;
  if (!hits.length) setStatus(status, "loading", "Searching");
  try {
    if (moving) await pause(signal);
    const answer = await ask("search", { json: await searchBody(), signal });
    show(answer.hits, answer.notes);
    if (hits.length >= state.k) setStatus(status);
    else setStatus(status, "empty", hits.length ? "That is all there is" : "No hits", advice());
  } catch (error) {
    if (signal.aborted) return;
    show([]);
    setFailure(status, "The search failed", error);
  }
}

async function save(button, name) {
  button.ariaBusy = true;
  try {
    const response = await request(`search/${name}`, { json: await searchBody() });
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    toast(`Cannot save ${name}: ${error.message}`);
  }
  button.ariaBusy = false;
}

/** Open the hit `by` places on from the open one. */
export function stepHit(by) {
  const next = hits[hits.findIndex((hit) => placeOf(hit) === state.hit) + by];
  if (next) go({ hit: placeOf(next) });
}

export function startHits() {
  $("export-csv").onclick = ({ target }) => save(target, "hits.csv");
  $("export-sheet").onclick = ({ target }) => save(target, "hits.png");
  watch(["image", "region", "exclude", "per", "distance", "k", "where", "like", "unlike"], search);
  $("query-pane").addEventListener("frame", showThumbnails); // whose units decide if they share its window
  watch(["hit"], showOpenHit);
  watch(["window"], async (signal) => {
    await pause(signal).catch(() => {});
    if (!signal.aborted) showThumbnails();
  });
}

// Start every part of the page, and follow the index while it grows.

import { ask, connection } from "./api.js";
import { startCollection } from "./collection.js";
import { $ } from "./dom.js";
import { startHits } from "./hits.js";
import { startKeys } from "./keys.js";
import { startMarks } from "./marks.js";
import { offerFilters, startOptions } from "./options.js";
import { query, startStage } from "./stage.js";
import { startUploads } from "./uploads.js";
import { startWhy } from "./why.js";
import { count, dotted } from "./words.js";

let known = null; // the revision of the index that the page has seen
let listed = null; // and the one that the collection shows
let refreshCollection = null;

function start(info) {
  for (const part of [startHits, startStage, startOptions, startMarks, startWhy, startUploads, startKeys])
    part(info);
  refreshCollection = startCollection(info);
}

function follow(info) {
  if (known === null) start(info);
  if (listed === null || (listed !== info.revision && refreshCollection())) listed = info.revision;
  if (known === info.revision) return;
  if (known !== null) query.refresh();
  known = info.revision;
  offerFilters(info.filter_keys);
  $("summary").textContent = dotted(count(info.frames, "image"), info.descriptor, info.regions && "regions");
}

async function poll() {
  if (known === null || !document.hidden) {
    const info = await ask("info").catch(() => null);
    $("offline").hidden = Boolean(info) || $("locked").open;
    if (info) {
      $("locked").close(); // another tab may have brought the token
      follow(info);
    }
  }
  setTimeout(poll, 2000);
}

connection.addEventListener("locked", () => $("locked").open || $("locked").showModal());
poll();

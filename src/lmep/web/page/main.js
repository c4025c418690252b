// Start every part of the page, and follow the index while it grows.

import { ask, connection } from "./api.js";
import { startCollection } from "./collection.js";
import { $ } from "./dom.js";
import { startHits } from "./hits.js";
import { startKeys } from "./keys.js";
import { startMarks } from "./marks.js";
import { offerFilters, startOptions } from "./options.js";
import { startStage } from "./stage.js";
import { startUploads } from "./uploads.js";
import { startWhy } from "./why.js";
import { count, dotted } from "./words.js";

let known = null;
let refreshCollection = null;

function start(info) {
  for (const part of [startStage, startOptions, startMarks, startHits, startWhy, startUploads, startKeys]) part(info);
  refreshCollection = startCollection(info);
}

function follow(info) {
  if (JSON.stringify(info) === known) return;
  if (known) refreshCollection();
  else start(info);
  known = JSON.stringify(info);
  offerFilters(info.filter_keys);
  $("summary").textContent = dotted(count(info.frames, "image"), info.descriptor, info.regions && "regions");
}

async function poll() {
  if (!known || !document.hidden) {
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

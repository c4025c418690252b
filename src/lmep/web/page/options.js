// The choices of a search, which are those of the command line.

import { ask } from "./api.js";
import { $, el } from "./dom.js";
import { go, state, toCondition, watch } from "./state.js";
import { capital } from "./words.js";

const CHOICES = ["exclude", "per", "distance", "k"];
const keyName = (key) => capital(key.replaceAll("_", " "));

async function suggestValues() {
  const groups = await ask("groups", { query: { by: $("filter-key").value, limit: 100 } }).catch(() => []);
  const names = groups.map(({ name }) => name).filter(Boolean);
  $("filter-values").replaceChildren(...names.map((value) => el("option", { value })));
}

function chip(condition) {
  const [key, value] = toCondition(condition);
  const onclick = () => go({ where: state.where.filter((other) => other !== condition) });
  return el("button.chip", { onclick, title: "Remove this filter" }, `${keyName(key)}: ${value}`);
}

/** Offer the keys that the index has now: a label table may have brought new ones. */
export function offerFilters(keys) {
  const chosen = $("filter-key").value || "label";
  $("filter-key").replaceChildren(
    ...keys.map((value) => el("option", { value, selected: value === chosen }, keyName(value))),
  );
}

export function startOptions(info) {
  const others = info.distances.filter((name) => name !== info.distance);
  $("distance").append(
    el("option", { value: "" }, info.distance),
    ...others.map((name) => el("option", {}, name)),
  );
  for (const key of CHOICES) $(key).onchange = () => go({ [key]: $(key).value });
  watch(CHOICES, () => CHOICES.forEach((key) => ($(key).value = state[key])));

  $("filter-value").onfocus = suggestValues;
  $("filter").onsubmit = (event) => {
    event.preventDefault();
    go({
      where: [...new Set([...state.where, `${$("filter-key").value}=${$("filter-value").value.trim()}`])],
    });
    $("filter-value").value = "";
    $("filter-value").blur();
  };
  watch(["where"], () => $("filters").replaceChildren(...state.where.map(chip)));
}

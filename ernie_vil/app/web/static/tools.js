// The tabs: what can be asked about the chosen photo.

import { carry, go, place, watch } from "./address.js";
import { arrowKeys, byId, make, say, unreadNote } from "./common.js";
import { latest } from "./requests.js";
import * as results from "./results.js";

const MOST_TOKENS = 2048;
const width = () => Math.max(200, Math.min(4000, byId("result").clientWidth || innerWidth - 32));
const TOOLS = {
  match: {
    tab: "Match", button: "Match", example: "a brown dog on a wooden bench", doing: "Matching",
    hint: "Write a caption, and see which of its objects, attributes and relations are found.",
    request: () => ({ photo_id: undefined, photo_ids: [place.photo] }), show: results.parts,
  },
  captions: {
    tab: "Captions", doing: "Finding captions", show: results.captions,
    hint: "The captions in the index that fit this photo best.",
  },
  ask: {
    tab: "Ask", button: "Ask", example: "What colour is the car?", doing: "Answering",
    hint: "Ask a simple question. The model picks from a fixed list of answers.", show: results.answers,
  },
  ground: {
    tab: "Find", button: "Find", example: "the man in the red shirt", doing: "Finding",
    hint: "Describe one thing in the photo.", show: results.boxes,
  },
  cloze: {
    tab: "Fill in", button: "Fill in", example: "a dog ___ a ball", doing: "Filling in",
    hint: "Write a caption with ___ for a missing word.", show: results.fillings,
  },
  attention: {
    tab: "Attention", button: "Show", example: "a dog chasing a ball", doing: "Drawing",
    hint: "Write a caption, and see which regions its objects attend to. To locate a thing, use Find.",
    path: "draw/attention", request: () => ({ width: width() }),
    show: (svg) => results.picture(svg, "The regions that each object of the caption attends to"),
  },
  table: {
    tab: "Chart table", button: "Read the table", doing: "Reading the chart",
    hint: "A model reads the table behind a chart. That can take half a minute.",
    path: "chart/table", onlyWhenAsked: true, show: showTable,
  },
  graph: {
    tab: "Scene graph", button: "Parse", example: "a brown dog sitting on a wooden bench",
    hint: "Write a caption, and see its objects, attributes and relations.", doing: "Parsing",
    path: "draw/graph", request: () => ({ width: width() }), needsNoPhoto: true,
    show: (svg) => results.picture(svg, "The caption's scene graph"),
  },
};

const asking = latest(byId("result"), complain);
const tables = new Map();
let models, offered;

const current = () => offered.includes(place.tool) ? place.tool : offered[0];
const text = () => place[current()] ?? (current() === "match" && place.q || "");
const able = () => models[current()] ?? [];
const model = () => place.model.find((name) => able().includes(name)) ?? able()[0];

export function startTools(status) {
  models = status.models;
  const hasPhotos = status.photos > 0 || status.uploads;
  const has = { captions: status.captions, table: status.charts };
  offered = Object.keys(TOOLS).filter((name) =>
    TOOLS[name].needsNoPhoto || (hasPhotos && (has[name] ?? models[name].length)));
  if (status.charts && !status.photos) offered = [...new Set(["table", ...offered])];
  byId("tabs").append(...offered.map((name) => make("button", {
    id: `tab-${name}`, type: "button", role: "tab", onclick: () => go({ tool: name, view: null }),
  }, TOOLS[name].tab)));
  arrowKeys(byId("tabs"), (tab) => tab.click());
  carry(() => byId("text").value === text() ? {} : { [current()]: byId("text").value });
  byId("tool").onsubmit = (event) => {
    event.preventDefault();
    if (!go({})) run(true);
    if (!place.photo && !TOOLS[current()].needsNoPhoto) complain("Choose a photo first.");
  };
  byId("model").onchange = ({ target }) =>
    go({ model: [...new Set([target.value, ...place.model])] });
  watch(() => [current(), text(), model(), TOOLS[current()].needsNoPhoto || place.photo], open);
}

function open() {
  const name = current(), tool = TOOLS[name];
  for (const tab of byId("tabs").children) {
    tab.ariaSelected = String(tab.id === `tab-${name}`);
    tab.tabIndex = tab.id === `tab-${name}` ? 0 : -1;
  }
  byId("panel").setAttribute("aria-labelledby", `tab-${name}`);
  byId("tool").hidden = !tool.button;
  byId("run").textContent = tool.button;
  Object.assign(byId("text"), {
    value: text(), placeholder: tool.example, ariaLabel: tool.hint,
    hidden: !tool.example, disabled: !tool.example,
  });
  byId("model").replaceChildren(...able().map((it) => new Option(it, it, false, it === model())));
  byId("model").hidden = able().length < 2;
  run(false);
}

function run(asked, more = {}) {
  const name = current(), tool = TOOLS[name], photo = place.photo;
  say("tool-note", tool.hint);
  byId("result").replaceChildren();
  byId("boxes").replaceChildren();
  const lacksInput = (!tool.needsNoPhoto && !photo) || (tool.example && !text().trim());
  if (lacksInput || (tool.onlyWhenAsked && !asked)) {
    asking();
    if (name === "table" && tables.has(photo)) byId("result").append(showTable(tables.get(photo)));
    return;
  }
  const request = {
    ...(tool.example && { text: text() }),
    ...(!tool.needsNoPhoto && { photo_id: photo }),
    model: model(), ...tool.request?.(), ...more,
  };
  asking(tool.doing, (call) => call(tool.path ?? name, request), (found) => {
    byId("result").append(tool.show(found));
    if (found.unread) complain(unreadNote(found.unread));
  });
}

function showTable(found) {
  tables.set(place.photo, found);
  const doubts = [
    !found.complete && "The table was cut short by the length limit, so its last row may be wrong.",
    found.uneven_rows.length && "Rows in red do not fit the header: their columns are unknown.",
  ].filter(Boolean);
  if (doubts.length) complain(doubts.join(" "));
  else say("tool-note", "Read by a model: check the numbers against the chart.");
  const canGoOn = !found.complete && found.tokens < MOST_TOKENS;
  return results.table(found, canGoOn && (() => run(true, { max_tokens: MOST_TOKENS })));
}

function complain(message) {
  say("tool-note", message, true);
  byId("tool-note").scrollIntoView({ block: "nearest" });
}

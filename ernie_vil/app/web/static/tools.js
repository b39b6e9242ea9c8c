// The tabs: what can be asked about the chosen photo, and how each answer is shown.

import { arrowKeys, byId, call, latest, make, say } from "./common.js";

const TOOLS = {
  captions: {
    tab: "Captions", hint: "The captions in the index that fit this photo best.",
    show: ({ captions }) => rows(captions.map(({ text, score }) => [text, score.toFixed(2)])),
  },
  ask: {
    tab: "Ask", button: "Ask", example: "What colour is the car?",
    hint: "Ask a question about the photo.",
    show: ({ answers }) => rows(answers.map(({ text, score }) => [text, score.toFixed(2), score])),
  },
  ground: {
    tab: "Find", button: "Find", example: "the man in the red shirt",
    hint: "Describe one thing in the photo.", show: showBoxes,
  },
  cloze: {
    tab: "Fill in", button: "Fill in", example: "a dog ___ a ball",
    hint: "Write a caption with ___ for a missing word.",
    show: ({ fillings }) => rows(fillings.map(({ words, probability }) => [
      words, `${(100 * probability).toFixed(1)}%`, probability,
    ])),
  },
  attention: {
    tab: "Attention", button: "Show", example: "a dog chasing a ball", path: "draw/attention",
    hint: "Write a caption, and see which regions its objects attend to.",
    show: (svg) => picture(svg, "The regions that each object of the caption attends to"),
  },
  table: {
    tab: "Chart table", path: "chart/table", show: showTable,
    hint: "The table behind this chart, as a model reads it. That takes a few seconds.",
  },
  graph: {
    tab: "Scene graph", button: "Parse", example: "a brown dog sitting on a wooden bench",
    path: "draw/graph", alone: true,
    hint: "Write a caption, and see its objects, attributes and relations.",
    show: (svg) => picture(svg, "The caption's scene graph"),
  },
};

const inTurn = latest("result", "tool-note");
const typed = {};
let models, current, photo, resultUrl;

export function startTools(status) {
  models = status.models;
  const hasPhotos = status.photos > 0 || status.uploads;
  const has = { captions: status.captions, table: status.charts };
  const offered = Object.keys(TOOLS).filter((name) =>
    TOOLS[name].alone || (hasPhotos && (has[name] ?? models[name].length)));
  byId("tabs").append(...offered.map((name) => make("button", {
    id: `tab-${name}`, type: "button", role: "tab", onclick: () => open(name),
  }, TOOLS[name].tab)));
  arrowKeys(byId("tabs"), (tab) => tab.click());
  byId("tool").onsubmit = (event) => {
    event.preventDefault();
    run(true);
  };
  byId("model").onchange = () => run();
  open(offered[0]);
}

export function usePhoto(chosen) {
  photo = chosen;
  if (!TOOLS[current].alone) run();
}

function open(name) {
  typed[current] = byId("text").value;
  current = name;
  const tool = TOOLS[name];
  for (const tab of byId("tabs").children) {
    tab.ariaSelected = String(tab.id === `tab-${name}`);
    tab.tabIndex = tab.id === `tab-${name}` ? 0 : -1;
  }
  byId("panel").setAttribute("aria-labelledby", `tab-${name}`);
  byId("tool").hidden = !tool.button;
  byId("run").textContent = tool.button;
  Object.assign(byId("text"), {
    value: typed[name] ?? "", placeholder: tool.example, ariaLabel: tool.hint,
  });
  byId("model").replaceChildren(...(models[name] ?? []).map((model) => new Option(model, model)));
  byId("model").hidden = byId("model").length < 2;
  run();
}

function run(asked = false) {
  const tool = TOOLS[current], text = byId("text").value;
  const lacksPhoto = !tool.alone && !photo;
  const ready = !lacksPhoto && (!tool.button || text.trim());
  say("tool-note", asked && lacksPhoto ? "Choose a photo first." : tool.hint, asked && lacksPhoto);
  byId("result").replaceChildren();
  byId("boxes").replaceChildren();
  inTurn(
    () => ready && call(tool.path ?? current, {
      ...(tool.button && { text }),
      ...(!tool.alone && { photo_id: photo.id }),
      ...(models[current] && { model: byId("model").value }),
    }),
    (found) => found && byId("result").append(tool.show(found)),
  );
}

function rows(found) {
  return make("ol", {}, ...found.map(([text, score, share = 0]) => {
    const row = make("li", {}, make("span", {}, text), make("span", { className: "score" }, score));
    row.style.setProperty("--share", `${100 * share}%`);
    return row;
  }));
}

function showBoxes({ boxes, width, height }) {
  const outline = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  byId("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("boxes").replaceChildren(outline);
  const list = rows(boxes.map(({ box, score }) => [
    `Box at ${box.map(Math.round).join(", ")}`, score.toFixed(2), score,
  ]));
  const point = (at) => {
    const [x, y, right, bottom] = boxes[at].box;
    const place = { x, y, width: right - x, height: bottom - y };
    for (const [name, value] of Object.entries(place)) outline.setAttribute(name, value);
    [...list.children].forEach((row, other) => { row.ariaCurrent = String(other === at); });
  };
  [...list.children].forEach((row, at) => {
    row.tabIndex = at ? -1 : 0;
    row.onfocus = row.onpointerenter = () => point(at);
  });
  arrowKeys(list);
  if (boxes.length) point(0);
  return list;
}

function showTable({ title, rows: [header = [], ...data], csv, complete }) {
  if (complete) say("tool-note", "Read by a model: check the numbers against the chart.");
  else say("tool-note", "The table was cut short by the length limit.", true);
  const line = (tag) => (cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const table = make("table", {}, make("caption", {}, title ?? ""),
    make("thead", {}, line("th")(header)), make("tbody", {}, ...data.map(line("td"))));
  const download = `${photo.name.replace(/\.\w+$/, "")}${complete ? "" : ".cut"}.csv`;
  const href = urlOf(new Blob([csv], { type: "text/csv" }));
  return make("div", { className: "table" }, table, make("a", { href, download }, "Download CSV"));
}

function picture(svg, alt) {
  return make("img", { src: urlOf(svg), alt });
}

function urlOf(blob) {
  URL.revokeObjectURL(resultUrl);
  resultUrl = URL.createObjectURL(blob);
  return resultUrl;
}

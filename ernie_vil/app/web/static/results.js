// How each tool's answer is shown.

import { arrowKeys, blobUrls, byId, fit, make, percent } from "./common.js";
import { openLarge } from "./large.js";
import { photoName } from "./viewer.js";

const urlOf = blobUrls();

/** Each row is a label, a figure and, from 0 to 1, the length of its bar. */
function rows(found) {
  return make("ol", {}, ...found.map(([label, figure, share]) => {
    const row = make("li", {}, make("span", {}, label), make("span", { className: "score" }, figure));
    row.style.setProperty("--share", percent(share ?? 0));
    return row;
  }));
}

export const captions = (found) =>
  rows(found.captions.map((it) => [it.text, fit(it), it.probability]));

export const answers = (found) => rows(found.answers.map((it) => [it.text, fit(it), it.probability ?? it.score]));

export const fillings = (found) => rows(found.fillings.map(({ words, probability }) => [
  words, `${(100 * probability).toFixed(1)}%`, probability,
]));

export function parts({ photos: [found] }) {
  // A part's probability is mostly that of its objects, so only the verdict is shown.
  const list = rows(found.map((it, at) => !at || it.found === null
    ? [it.text, fit(it), it.probability]
    : [it.text, it.found ? "✓ found" : "not found", Number(it.found)]));
  [...list.children].forEach((row, at) => {
    row.prepend(make("span", { className: `chip ${found[at].kind}` }, found[at].kind));
  });
  return list;
}

/** The pointer shows a box only while it is over its row. A click or the keyboard chooses one. */
export function boxes({ boxes: found, width, height }) {
  const [shade, outline] = ["path", "rect"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag));
  byId("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("boxes").replaceChildren(shade, outline);
  const list = rows(found.map((it, at) => [
    `${at ? `Choice ${at + 1}` : "Best box"}: ${it.box.map(Math.round).join(", ")}`,
    fit(it), it.probability ?? it.score,
  ]));
  let chosen = 0;
  const draw = (at) => {
    const [x, y, right, bottom] = found[at].box;
    const place = { x, y, width: right - x, height: bottom - y };
    for (const [name, value] of Object.entries(place)) outline.setAttribute(name, value);
    shade.setAttribute("d", `M0 0H${width}V${height}H0Z M${x} ${y}H${right}V${bottom}H${x}Z`);
    [...list.children].forEach((row, other) => { row.ariaCurrent = String(other === at); });
  };
  [...list.children].forEach((row, at) => {
    row.tabIndex = at ? -1 : 0;
    row.onfocus = row.onclick = () => draw(chosen = at);
    row.onpointermove = () => draw(at);
  });
  list.onpointerleave = () => draw(chosen);
  arrowKeys(list);
  if (found.length) draw(chosen);
  return list;
}

export function table({ title, rows: [header = [], ...data], uneven_rows, csv, complete }, readOn) {
  const line = (tag) => (cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const grid = make("table", {}, make("caption", {}, title ?? ""),
    make("thead", {}, line("th")(header)), make("tbody", {}, ...data.map(line("td"))));
  for (const row of uneven_rows) grid.rows[row].className = "error";
  const download = `${photoName().replace(/\.\w+$/, "")}${complete ? "" : ".cut"}.csv`;
  // Without the byte order mark, Excel garbles accents.
  const href = urlOf(new Blob(["\ufeff", csv], { type: "text/csv" }));
  const actions = make("p", { className: "row" }, make("a", { href, download }, "Download CSV"));
  if (readOn) {
    actions.append(make("button", { className: "quiet", onclick: readOn }, "Read with a higher limit"));
  }
  return make("div", { className: "table" }, actions, grid);
}

export function picture(svg, alt) {
  const onload = () => byId("panel").scrollIntoView({ block: "nearest" });
  const image = make("img", { src: urlOf(svg), alt, onload });
  return make("button", {
    type: "button", className: "picture", title: "Open large", onclick: () => openLarge(image),
  }, image);
}

// Text from users and from the server reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

/** A probability where the model is calibrated, and its raw score otherwise. */
export const fit = ({ probability, score }) =>
  (probability ?? null) === null ? score.toFixed(2) : percent(probability);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function say(id, text, isError = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle("error", isError);
}

export const unreadNote = (unread) =>
  `The text is too long. The model did not read from “${unread.trim().slice(0, 40)}…” on.`;

/** Gives URLs for blobs, of which only the latest is kept. */
export function blobUrls() {
  let url;
  return (blob) => {
    URL.revokeObjectURL(url);
    url = URL.createObjectURL(blob);
    return url;
  };
}

/** The group is one stop for Tab, and the arrow keys move within it. */
export function arrowKeys(group, onMove = () => {}) {
  group.addEventListener("focusin", ({ target }) => {
    for (const item of group.children) item.tabIndex = item === target ? 0 : -1;
  });
  group.addEventListener("keydown", (event) => {
    const items = [...group.children];
    const at = items.indexOf(event.target);
    const columns = items.filter((item) => item.offsetTop === items[0].offsetTop).length;
    const next = items[{
      ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns,
      Home: 0, End: items.length - 1,
    }[event.key]];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
    onMove(next);
  });
}

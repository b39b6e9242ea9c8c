// Text from users and from the server reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function say(id, text, isError = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle("error", isError);
}

/** GET without a body, else POST a file or JSON. Gives JSON or a blob, or throws a message. */
export async function call(path, body) {
  const options = body instanceof Blob ? { method: "POST", body } : body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (response.ok) return isJson ? response.json() : response.blob();
  const { error, remedy } = isJson ? await response.json() : { error: response.statusText };
  throw new Error(`${error.charAt(0).toUpperCase()}${error.slice(1)}. ${remedy ?? ""}`);
}

/** Runs work for one part of the page. An answer that a later request has overtaken is dropped. */
export function latest(areaId, noteId) {
  let turn = 0;
  return async (work, show) => {
    const own = ++turn;
    byId(areaId).ariaBusy = "true";
    try {
      const found = await work();
      if (own === turn) show(found);
    } catch (error) {
      if (own === turn) say(noteId, error.message, true);
    }
    if (own === turn) byId(areaId).ariaBusy = "false";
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

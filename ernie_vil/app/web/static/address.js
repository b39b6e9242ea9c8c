// All that the page shows follows from its address, so reload, Back and a shared link work.
//   q, like       the search's text, or the id of a photo that the results resemble
//   order, cut    how results are sorted, and the least probability that they must have
//   shown         how many of them are shown
//   photo, name   the chosen photo's id, and its name if it is an upload
//   tool          the open tab. Each tool's text is under the tool's own name
//   model         the models chosen in the menu, latest first
//   view          "results" or "tools": what a phone shows. By default, tools if one is in use

export let place = read();
const watchers = [];
let unsent = () => ({});

function read() {
  const fields = new URLSearchParams(location.search);
  return { ...Object.fromEntries(fields), model: fields.getAll("model") };
}

function arrive() {
  place = read();
  for (const watcher of watchers) watcher();
}

function written(fields) {
  const pairs = Object.entries(fields).flatMap(([key, all]) => [all].flat().map((it) => [key, it]));
  return new URLSearchParams(pairs.filter(([, value]) => value)).toString();
}

/** Change some fields; an empty one is dropped. Says whether the address changed. */
export function go(changes, { replace = false } = {}) {
  const query = written({ ...place, ...unsent(), ...changes });
  if (query === written(place)) return false;
  history[replace ? "replaceState" : "pushState"](null, "", query ? `?${query}` : location.pathname);
  arrive();
  return true;
}

/** `fields` gives what was typed but not sent, which goes along with the next change. */
export function carry(fields) {
  unsent = fields;
}

/** Call `show` now, and whenever what `depends` gives has changed. */
export function watch(depends, show) {
  let seen;
  const watcher = () => {
    const now = JSON.stringify(depends());
    if (now === seen) return;
    seen = now;
    show();
  };
  watchers.push(watcher);
  watcher();
}

addEventListener("popstate", arrive);

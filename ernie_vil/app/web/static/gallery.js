// The search, and the photos that it finds.

import { go, place, watch } from "./address.js";
import { arrowKeys, byId, counted, day, fit, make, say, unreadNote } from "./common.js";
import { latest } from "./requests.js";

const PAGE = 24, MOST_HITS = 100, MOST_LISTED = 1000, REMEMBERED = 20;
const ORDERS = ["newest", "oldest"];
const gallery = byId("gallery"), shelf = byId("shelf");
const listing = latest(gallery, (message) => {
  say("gallery-note", message, true);
  if (wanted() === PAGE) gallery.replaceChildren();
  byId("more").hidden = !gallery.children.length;
});
const matching = latest(null, (message) => say("gallery-note", message, true));
const lists = new Map();
const tiles = new WeakMap();
let status, shownList;

const isSearch = () => Boolean(place.q || place.like);
const order = () => ORDERS.includes(place.order) ? place.order : "";
const wanted = () => Math.max(PAGE, Number(place.shown) || 0);

export function startGallery(offered) {
  status = offered;
  byId("search").onsubmit = (event) => {
    event.preventDefault();
    search({ q: byId("query").value.trim() }) || showPhotos();
  };
  byId("query").oninput = ({ target }) => !target.value && place.q && search({});
  byId("all").onclick = () => search({});
  byId("order").onchange = ({ target }) => arrange({ order: target.value });
  byId("cut").onchange = ({ target }) => arrange({ cut: target.value });
  byId("order").hidden = !status.photo_files;
  byId("more").onclick = () => go({ shown: gallery.children.length + PAGE }, { replace: true });
  arrowKeys(gallery);
  watch(() => place.q, () => {
    byId("query").value = place.q ?? "";
    document.title = place.q ? `${place.q} · ernie-vil` : "ernie-vil";
  });
  watch(() => [place.q, place.like, order(), place.cut, wanted()], showPhotos);
  watch(() => [place.photo], markChosen);
}

/** Start a search with `q` or `like`, or show all photos. */
export function search(fields) {
  const none = { q: null, like: null, order: null, shown: null, match: null };
  return go({ ...none, ...fields, view: (place.photo || place.tool) && "results" });
}

function arrange(fields) {
  go({ ...fields, shown: null });
  shelf.scrollTop = 0;
}

/** A search is ranked once, so that showing more, sorting or cutting never asks again. */
async function fetchList(call) {
  const key = JSON.stringify(isSearch() ? [place.q, place.like] : order());
  let list = lists.get(key);
  if (place.q) {
    list ??= await call("search", { text: place.q, top: MOST_HITS });
  } else if (place.like) {
    list ??= await call("similar", { photo_id: place.like, top: MOST_HITS });
  } else {
    list ??= { photos: [] };
    while (list.photos.length < Math.min(wanted(), status.photos)) {
      const start = list.photos.length, count = Math.min(wanted() - start, MOST_LISTED);
      const { photos } = await call(`photos?start=${start}&count=${count}&order=${order() || "index"}`);
      list.photos.splice(start, count, ...photos);
    }
  }
  lists.set(key, list);
  if (lists.size > REMEMBERED) lists.delete(lists.keys().next().value);
  return list;
}

function showPhotos() {
  byId("order").options[0].text = isSearch() ? "Best first" : "As indexed";
  byId("order").value = order();
  byId("all").hidden = !isSearch();
  matching();
  listing(isSearch() ? "Searching" : "Listing the photos", fetchList, (list) => {
    const canCut = list.photos.some(({ probability }) => typeof probability === "number");
    const cut = canCut && Number(place.cut) || 0;
    const kept = list.photos.filter(({ probability }) => !cut || probability >= cut);
    const photos = (isSearch() && order() ? kept.sort(byDate) : kept).slice(0, wanted());
    const total = isSearch() ? kept.length : status.photos;
    const hadFocus = document.activeElement === byId("more"), before = gallery.children.length;
    if (shownList) shownList.scrollTop = shelf.scrollTop;
    gallery.replaceChildren(...photos.map(tileOf));
    shelf.scrollTop = list.scrollTop ?? 0;
    shownList = list;
    [...gallery.children].forEach((tile, at) => { tile.tabIndex = at ? -1 : 0; });
    if (hadFocus) gallery.children[before]?.focus();
    markChosen();
    byId("more").hidden = photos.length >= total;
    Object.assign(byId("cut"), { hidden: !canCut, value: cut || "" });
    const note = describe(photos, total, list.photos.length - kept.length);
    say("gallery-note", list.unread ? unreadNote(list.unread) : note, Boolean(list.unread));
    if (place.q && canCut) showParts(photos.filter(({ parts }) => !parts));
  });
}

/** Photos without a date come last either way. */
function byDate(one, other) {
  if (!one.taken || !other.taken) return !one.taken - !other.taken;
  return one.taken.localeCompare(other.taken) * (order() === "newest" ? -1 : 1);
}

function describe(photos, total, hidden) {
  const undated = order() && photos.length && !photos[0].taken ? " None has a date." : "";
  if (!isSearch()) return `${photos.length} of ${counted(total, "photo")}.${undated}`;
  const what = place.q ? `for “${place.q}”` : "similar photos";
  if (!total) return hidden ? `No photo is that good a match ${what}.` : "There is no other photo.";
  const cut = hidden ? ` ${counted(hidden, "poor one")} hidden.` : "";
  const which = photos.length < total ? `${photos.length} of the` : "The";
  return `${which} best ${total} ${what}.${cut}${undated}`;
}

function tileOf(photo) {
  if (tiles.has(photo)) return tiles.get(photo);
  const tile = make("button", {
    type: "button", role: "option", value: photo.id, title: photo.name,
    onclick: () => go({ photo: photo.id, name: null, view: null }),
  }, make("span", { className: "name" }, make("bdi", {}, photo.name)));
  const src = `api/photos/${photo.id}?side=320`;
  if (status.photo_files) tile.prepend(make("img", { loading: "lazy", alt: "", src }));
  const facts = [photo.taken && day(photo.taken), "score" in photo && fit(photo)].filter(Boolean);
  if (facts.length) tile.append(make("span", { className: "score" }, facts.join(" · ")));
  tiles.set(photo, tile);
  return tile;
}

function showParts(photos) {
  if (!photos.length || !status.models.match.length) return;
  const request = { text: place.q, photo_ids: photos.map(({ id }) => id) };
  matching("Looking for each part of the search", (call) => call("match", request), (found) => {
    photos.forEach((photo, at) => {
      photo.parts = found.photos[at].slice(1);
      tileOf(photo).append(make("span", { className: "parts" }, ...photo.parts.map(chip)));
    });
  });
}

function chip({ kind, name, text, found }) {
  const title = `${text}: ${found ? "found" : "not found"}`;
  return make(found ? "span" : "s", { className: `chip ${kind}`, title }, name);
}

function markChosen() {
  for (const tile of gallery.children) tile.ariaSelected = String(tile.value === place.photo);
}

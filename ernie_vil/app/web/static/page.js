// Finding, uploading and choosing photos.

import { arrowKeys, byId, call, latest, make, say } from "./common.js";
import { startTools, usePhoto } from "./tools.js";

const PAGE = 24, MOST_HITS = 100;
const galleryTurn = latest("gallery", "gallery-note");
const viewerTurn = latest("stage", "photo-note");
const gallery = byId("gallery");
let status, chosen, query = "";

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function choose(photo, hasPixels) {
  chosen = photo;
  byId("photo").hidden = !hasPixels;
  byId("empty").textContent = hasPixels ? "" : "The index has this photo's features, not its file.";
  if (hasPixels) Object.assign(byId("photo"), { src: `api/photos/${photo.id}`, alt: photo.name });
  say("photo-note", photo.name);
  for (const tile of gallery.children) tile.ariaSelected = String(tile.value === photo.id);
  usePhoto(photo);
}

function tile(photo) {
  const label = make("span", { className: "label" }, make("span", { className: "name" }, photo.name));
  if ("score" in photo) label.append(make("span", { className: "score" }, photo.score.toFixed(2)));
  const button = make("button", {
    type: "button", role: "option", value: photo.id, title: photo.name, tabIndex: -1,
    ariaSelected: String(photo.id === chosen?.id),
    onclick: () => viewerTurn(() => photo, () => {
      choose(photo, status.photo_files);
      byId("bench").scrollIntoView({ block: "nearest" });
    }),
  }, label);
  const src = `api/photos/${photo.id}?side=320`;
  if (status.photo_files) button.prepend(make("img", { loading: "lazy", alt: "", src }));
  return button;
}

/** Show the first `count` photos of the search or, without one, of the index. */
function showPhotos(count) {
  const text = query, start = text || count === PAGE ? 0 : gallery.children.length;
  const most = Math.min(status.photos, text ? MOST_HITS : Infinity);
  galleryTurn(
    () => text
      ? call("search", { text, top: Math.min(count, MOST_HITS) })
      : call(`photos?start=${start}&count=${PAGE}`),
    ({ photos }) => {
      if (!start) gallery.replaceChildren();
      gallery.append(...photos.map(tile));
      const shown = gallery.children.length;
      if (count > PAGE) gallery.children[count - PAGE]?.focus();
      else gallery.firstChild.tabIndex = 0;
      byId("more").hidden = shown >= most;
      const all = counted(status.photos, "photo");
      say("gallery-note", text ? `The best ${shown} of ${all} for “${text}”` : `${shown} of ${all}`);
    },
  );
}

function startGallery() {
  byId("search").onsubmit = (event) => {
    event.preventDefault();
    query = byId("query").value.trim();
    byId("more").hidden = true;
    scrollTo(0, 0);
    showPhotos(PAGE);
  };
  byId("more").onclick = () => showPhotos(gallery.children.length + PAGE);
  arrowKeys(gallery);
  showPhotos(PAGE);
  byId("query").focus();
}

function upload(file) {
  if (!file) return;
  viewerTurn(
    () => {
      const limit = status.limits.upload_bytes;
      if (file.size > limit) throw new Error(`Larger than the limit of ${limit >> 20} MiB.`);
      return call("uploads", file);
    },
    ({ id }) => choose({ id, name: file.name }, true),
  );
}

function startUploads() {
  byId("upload").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    upload(target.files[0]);
    target.value = "";
  };
  document.onpaste = (event) => upload(event.clipboardData.files[0]);
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") upload(event.dataTransfer.files[0]);
  };
}

try {
  status = await call("status");
  const counts = { photo: status.photos, caption: status.captions };
  const held = Object.entries(counts).filter(([, count]) => count);
  say("summary", held.map(([noun, count]) => counted(count, noun)).join(" · "));
  const own = status.photos ? "your own" : status.charts ? "an image" : "a photo";
  const ways = [status.photos && "Choose a photo.", status.uploads && `Drop or paste ${own} here.`];
  byId("empty").textContent = ways.filter(Boolean).join(" ");
  byId("collection").hidden = !status.photos;
  byId("viewer").hidden = !status.photos && !status.uploads;
  byId("upload").hidden = !status.uploads;
  byId("photo").onerror = () => say("photo-note", `${chosen.name} cannot be shown.`, true);
  document.querySelector("main").hidden = false;
  startTools(status);
  if (status.photos) startGallery();
  if (status.uploads) startUploads();
} catch (error) {
  say("summary", error.message, true);
}

// The chosen photo.

import { place, watch } from "./address.js";
import { blobUrls, byId, day, make, say } from "./common.js";
import { search } from "./gallery.js";
import { openLarge } from "./large.js";
import { latest } from "./requests.js";

const urlOf = blobUrls();
const loading = latest(byId("stage"), (message) => {
  say("empty", `${photoName()} cannot be shown. ${message}`, true);
});
let status, details;

export const photoName = () => place.name ?? details?.name ?? place.photo;

export function startViewer(offered) {
  status = offered;
  byId("similar").onclick = () => search({ like: place.photo });
  byId("enlarge").onclick = () =>
    openLarge(byId("photo"), `api/photos/${place.photo}?side=2048`, byId("boxes"));
  watch(() => [place.photo, place.name], showPhoto);
}

function showPhoto() {
  // The last photo goes at once, so that nothing about this one is ever drawn on it.
  details = undefined;
  byId("enlarge").replaceChildren();
  byId("enlarge").hidden = byId("similar").hidden = true;
  say("photo-note", "");
  say("empty", place.photo ? "" : invitation());
  if (!place.photo) return loading();
  const path = `photos/${encodeURIComponent(place.photo)}`;
  const hasPixels = status.photo_files || place.name;
  const work = (call) => Promise.all([call(`${path}/details`), hasPixels && call(path)]);
  loading("Loading the photo", work, ([found, jpeg]) => {
    details = found;
    say("photo-note", [photoName(), found.taken && day(found.taken)].filter(Boolean).join(" · "));
    byId("similar").hidden = !status.similar;
    if (!jpeg) return say("empty", "The index has this photo's features, but not its file.");
    byId("enlarge").append(make("img", { id: "photo", src: urlOf(jpeg), alt: photoName() }));
    byId("enlarge").hidden = false;
  });
}

function invitation() {
  if (!status.uploads) return "Choose a photo.";
  if (status.photos) return "Choose a photo, or upload, drop or paste your own.";
  return `Upload, drop or paste a photo${status.charts ? " or a chart" : ""}.`;
}

// A photo or a picture over the whole window.

import { byId, make } from "./common.js";

const dialog = byId("large"), view = byId("large-view");

/** `sharper` is the URL of a larger copy, and `overlay` is drawn on top. */
export function openLarge({ src, alt }, sharper, overlay) {
  const image = make("img", { src, alt }), frame = make("div", {}, image);
  if (sharper) make("img", { src: sharper, onload: () => { image.src = sharper; } });
  if (overlay) frame.append(Object.assign(overlay.cloneNode(true), { id: "" }));
  view.replaceChildren(frame);
  zoom(false);
  dialog.showModal();
}

/** Zoomed, it is at least its own size and half as large again as when it fits. */
function zoom(on) {
  const frame = view.firstChild, { naturalWidth: width, naturalHeight: height } = frame.firstChild;
  const fitting = Math.min(view.clientWidth / width, view.clientHeight / height);
  const scale = Math.max(1, 1.5 * fitting);
  frame.style.width = on ? `${scale * width}px` : "";
  frame.style.height = on ? `${scale * height}px` : "";
  view.classList.toggle("zoomed", on);
  byId("zoom").textContent = on ? "Fit" : "Zoom in";
}

view.onclick = byId("zoom").onclick = () => zoom(!view.classList.contains("zoomed"));
addEventListener("popstate", () => dialog.close());

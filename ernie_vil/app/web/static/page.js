// Starts the parts of the page that this server has a use for.

import { go, place, watch } from "./address.js";
import { byId, counted, say } from "./common.js";
import { startGallery } from "./gallery.js";
import { latest } from "./requests.js";
import { startTools } from "./tools.js";
import { startUploads } from "./uploads.js";
import { startViewer } from "./viewer.js";

/** A phone shows either the results or the chosen photo with its tools. */
function startViews() {
  const showsTools = () => place.view ? place.view === "tools" : Boolean(place.photo || place.tool);
  byId("to-tools").hidden = byId("to-results").hidden = false;
  byId("to-tools").onclick = () => go({ view: "tools" });
  byId("to-results").onclick = () => go({ view: "results" });
  watch(showsTools, () => {
    document.body.dataset.view = showsTools() ? "tools" : "results";
    byId("bench").scrollTop = 0;
  });
}

function start(status) {
  const counts = { photo: status.photos, caption: status.captions };
  const held = Object.entries(counts).filter(([, count]) => count);
  say("summary", held.map(([noun, count]) => counted(count, noun)).join(" · "));
  byId("collection").hidden = !status.photos;
  byId("viewer").hidden = !status.photos && !status.uploads;
  byId("upload").hidden = !status.uploads;
  byId("rest").hidden = Boolean(status.photos);
  byId("rest-charts").hidden = status.charts;
  document.querySelector("main").hidden = false;
  if (status.photos) {
    startViews();
    startGallery(status);
    if (matchMedia("(pointer: fine)").matches) byId("query").focus();
  }
  startViewer(status);
  startTools(status);
  startUploads(status);
}

latest(null, (message) => say("summary", message, true))("Starting", (call) => call("status"), start);

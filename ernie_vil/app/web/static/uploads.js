// Photos that are chosen from a disk, dropped or pasted.

import { go } from "./address.js";
import { byId } from "./common.js";
import { latest } from "./requests.js";

const sending = latest(null, warn);
let status;

export function startUploads(offered) {
  status = offered;
  byId("upload").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    upload([...target.files]);
    target.value = "";
  };
  byId("dismiss").onclick = () => warn("");
  document.onpaste = (event) => receive(event.clipboardData);
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") receive(event.dataTransfer);
  };
}

/** Over the page, since a file can be dropped or pasted wherever the user is. */
function warn(message) {
  byId("alert-text").textContent = message;
  byId("alert").hidden = !message;
}

function receive({ items, files }) {
  const folder = [...items].map((item) => item.webkitGetAsEntry()).find((it) => it?.isDirectory);
  if (!folder) return upload([...files]);
  warn(`${folder.name} is a folder. Drop one photo here. To search a folder, start the server with `
    + "its path: ernie-vil serve FOLDER");
}

function upload([file, ...others]) {
  if (!file) return;
  warn("");
  const work = (call) => send(file, call).catch((error) => {
    throw new Error(`${file.name} was not uploaded. ${error.message}`);
  });
  sending(`Uploading ${file.name}`, work, ({ id }) => {
    go({ photo: id, name: file.name || "upload", view: null });
    if (others.length) warn(`The page takes one photo at a time, and took ${file.name}.`);
  });
}

async function send(file, call) {
  if (!status.uploads) throw new Error("No model on this server can read a new photo.");
  const limit = status.limits.upload_bytes;
  if (file.size > limit) throw new Error(`It is larger than ${limit >> 20} MiB. Save a smaller copy.`);
  // Read here, so that a file that cannot be read does not look like a server that is down.
  const content = await file.arrayBuffer().catch(() => {
    throw new Error("The browser cannot read it. It may be a folder, or have been moved.");
  });
  return call("uploads", new Blob([content]));
}

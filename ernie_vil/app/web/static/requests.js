// Talking to the server, and showing that the page is waiting for it.

import { byId } from "./common.js";

const running = new Set();
let serverRun, activity, ticker;

/** GET without a body, else POST a file or JSON. Gives JSON or a blob, or throws a message. */
export async function call(path, body, signal) {
  const isUpload = body instanceof Blob;
  const options = isUpload ? { method: "POST", body } : body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(`api/${path}`, { ...options, signal }).catch(() => {
    throw new Error("The server does not answer. Check that it is still running.");
  });
  const run = response.headers.get("X-Server-Run");
  serverRun ??= run;
  // After a restart, what is on the page may be of an older index. An upload is not in the
  // address yet, so the request that follows it does the reloading.
  if (run && run !== serverRun && !isUpload) return new Promise(() => location.reload());
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (response.ok) return isJson ? response.json() : response.blob();
  const { error, remedy } = isJson ? await response.json()
    : { error: `the server failed (${response.status})`, remedy: "Its terminal may say why." };
  throw new Error(`${error.charAt(0).toUpperCase()}${error.slice(1)}. ${remedy ?? ""}`);
}

/**
 * Runs requests for one part of the page. A new one cancels the last, here and on the server.
 * `work` is given a `call` that is cancelled so. With no arguments, it only cancels.
 */
export function latest(area, fail) {
  let current;
  return async (label, work, show) => {
    current?.abort();
    const own = current = new AbortController(), job = { label, since: Date.now() };
    if (area) area.ariaBusy = String(Boolean(work));
    if (!work) return;
    running.add(job);
    showWorking();
    try {
      const found = await work((path, body) => call(path, body, own.signal));
      if (own === current) show(found);
    } catch (error) {
      if (own === current) fail(error.message);
    }
    if (area && own === current) area.ariaBusy = "false";
    running.delete(job);
    showWorking();
  };
}

function showWorking() {
  const job = [...running].at(-1);
  byId("working").hidden = !job;
  if (!job) {
    clearInterval(ticker);
    ticker = activity = undefined;
    return;
  }
  const seconds = Math.floor((Date.now() - job.since) / 1000);
  const clock = seconds < 2 ? "" : ` ${seconds} s`;
  byId("working").textContent = `${job.label}…${clock}${activity ? `\n${activity}` : ""}`;
  ticker ??= setInterval(async () => {
    ({ activity } = await call("activity").catch(() => ({})));
    showWorking();
  }, 1000);
}

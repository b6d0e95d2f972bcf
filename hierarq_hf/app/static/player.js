// The player. It gets a copy of a file that this browser can't play.

import { byId } from "./elements.js";
import { Task } from "./task.js";

const player = byId("player");

// Until the remote video's signal is aborted. Without its file, the server's copy is played.
export function play(remote) {
  const { record, file, signal } = remote;
  const source = file ? URL.createObjectURL(file) : remote.url("original");
  const preview = new Task(remote, "preview", byId("preview-status"), "Try again", (url) => {
    load(url);
    // Once it has played, another fault means that the copy has expired.
    on("playing", () => (preview.isDone = false), { once: true });
  });
  const on = (name, act, options) => player.addEventListener(name, act, { signal, ...options });
  function load(url) {
    player.src = url;
    player.currentTime = record.time;
  }

  on("error", () => preview.finish());
  // A browser that knows only the sound's codec plays that alone, and reports no error.
  on("loadedmetadata", () => record.upload.has_pictures && !player.videoWidth && preview.finish());
  on("timeupdate", () => player.readyState && (record.time = player.currentTime));
  signal.addEventListener("abort", () => {
    URL.revokeObjectURL(source);
    player.removeAttribute("src");
    player.load();
    byId("preview-status").replaceChildren();
  });
  player.classList.toggle("sound", !record.upload.has_pictures);
  player.hidden = false;
  byId("drop").hidden = true;
  load(source);
}

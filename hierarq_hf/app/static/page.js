// The page's events. There is one video, and one task for the model: a question, or the chapters.
// Each has an AbortController, and a new one begins by aborting the old. So the newest always
// runs, and nothing that is older can write to the page.

import * as draw from "./drawing.js";
import { RemoteVideo } from "./remote.js";

const EXAMPLE_QUESTION = "What is in the cup?";
const byId = (id) => document.getElementById(id);
const player = byId("player");
const welcome = byId("turns").firstElementChild;

let video = null; // {remote, source, controller, turns, wantsChapters, isPreviewing}
let task = null; // The running task's AbortController.

// The video

function closeVideo() {
  video?.controller.abort();
  URL.revokeObjectURL(video?.source);
  video = null;
  setTask(null);
  player.removeAttribute("src");
  player.load();
  player.hidden = byId("chapters").hidden = true;
  byId("drop").hidden = false;
  byId("turns").replaceChildren(welcome);
  const parts = ["name", "upload-status", "preview-status", "chapter-list", "memory"];
  for (const id of parts) byId(id).replaceChildren();
}

async function openVideo(name, source, file) {
  closeVideo();
  const controller = new AbortController();
  const remote = new RemoteVideo(name, file, controller.signal, (share) => {
    const shown = share === null ? [] : [draw.progress("Uploading", share)];
    if (!controller.signal.aborted) byId("upload-status").replaceChildren(...shown);
  });
  const mine = (video = { remote, source, controller, turns: [] });
  player.src = source;
  player.hidden = false;
  byId("drop").hidden = true;
  byId("name").textContent = name;
  try {
    mine.wantsChapters = (await remote.sent).has_chapters;
  } catch (error) {
    if (video !== mine) return;
    closeVideo();
    byId("upload-status").replaceChildren(draw.notice(error.message));
  }
  if (video === mine && !task) findChapters();
}

function openFile(file) {
  if (file) openVideo(file.name, URL.createObjectURL(file), Promise.resolve(file));
}

// For a video that this browser can't play, and again if the copy has expired since it played.
async function showPreview() {
  const mine = video;
  if (!mine || mine.isPreviewing) return;
  mine.isPreviewing = true;
  const [status, time] = [byId("preview-status"), player.currentTime];
  const onEvent = (kind, value) => showProgress(status, "Making a preview", kind, value);
  onEvent();
  try {
    player.src = await mine.remote.run("preview", {}, mine.controller.signal, onEvent);
    player.currentTime = time;
    player.addEventListener("playing", () => (mine.isPreviewing = false), { once: true });
    status.replaceChildren();
  } catch (error) {
    if (video === mine) status.replaceChildren(draw.notice(`No preview: ${error.message}`));
  }
}

// The model's tasks

function setTask(controller) {
  task?.abort();
  task = controller;
  byId("cancel").disabled = !task;
}

// Shows the task's progress in `status`. Returns its result, or null if it fails or is aborted.
async function runTask(action, body, status, onText, onAbort) {
  const controller = new AbortController();
  setTask(controller);
  controller.signal.onabort = onAbort;
  const onEvent = (kind, value) => {
    if (kind === "text") onText(value);
    else showProgress(status, "Reading", kind, value);
  };
  onEvent();
  let result = null;
  let shown = [];
  try {
    result = await video.remote.run(action, body, controller.signal, onEvent);
  } catch (error) {
    shown = [draw.notice(error.message)];
  }
  if (controller.signal.aborted) return null;
  controller.signal.onabort = null;
  setTask(null);
  status.replaceChildren(...shown);
  return result;
}

function showProgress(status, doing, kind, value) {
  let line = draw.progress(doing);
  if (kind === "waiting" && value > 0) {
    line = draw.progress(`Waiting for my turn: ${value} ahead`);
  } else if (kind === "progress") {
    line = draw.progress(value.text, value.share);
  }
  status.replaceChildren(line);
}

async function ask(question) {
  const mine = video;
  const [answer, status] = [draw.element("p", "answer"), draw.element("div", "status")];
  const turn = draw.element("div", "turn", draw.element("p", "question", question), answer, status);
  welcome.remove();
  byId("turns").append(turn);
  const onText = (piece) => {
    status.replaceChildren();
    answer.append(piece);
  };
  const onAbort = () => status.replaceChildren(draw.element("p", "hint", "Cancelled."));
  const body = { question, turns: mine.turns };
  const result = await runTask("ask", body, status, onText, onAbort);
  if (!result) return;
  mine.turns.push([question, result.answer]);
  answer.replaceChildren(...draw.withClickableTimes(result.answer, result.seconds));
  answer.classList.toggle("lines", result.answer.includes("\n"));
  if (!result.sure) answer.append(" ", draw.element("span", "unsure", "Not sure"));
  turn.append(draw.evidence(result.evidence));
  turn.classList.add("done");
  byId("memory").replaceChildren(...draw.memory(result));
  findChapters();
}

// A question interrupts this, and it goes on after the answer. No title is written twice.
async function findChapters() {
  const [mine, status, button] = [video, byId("chapter-status"), byId("find-chapters")];
  if (!mine.wantsChapters) return;
  byId("chapters").hidden = false;
  button.hidden = true;
  const onAbort = () => {
    status.replaceChildren();
    button.hidden = false;
  };
  const chapters = await runTask("chapters", {}, status, null, onAbort);
  if (!chapters) return;
  mine.wantsChapters = false;
  byId("chapter-list").replaceChildren(...chapters.map(draw.chapter));
}

// The controls

byId("choose").onclick = byId("drop").onclick = () => byId("file").click();
byId("file").onchange = (event) => {
  openFile(event.target.files[0]);
  event.target.value = ""; // So that the same file can be chosen again.
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  openFile(event.dataTransfer.files[0]);
};
byId("example").onclick = () => {
  const file = fetch("example.mp4").then((response) => response.blob());
  openVideo("example.mp4", "example.mp4", file);
  ask(EXAMPLE_QUESTION);
};
byId("form").onsubmit = (event) => {
  event.preventDefault();
  const question = byId("question").value.trim();
  if (!video) {
    byId("turns").replaceChildren(draw.notice("Choose a video first, or try the example."));
  } else if (question) {
    byId("question").value = "";
    ask(question);
  }
};
byId("cancel").onclick = () => setTask(null);
byId("find-chapters").onclick = findChapters;
player.onerror = showPreview;
// A browser that knows only the sound's codec plays that alone, and reports no error.
player.onloadedmetadata = () => player.videoWidth || showPreview();

const keepLatestInView = () => (byId("turns").scrollTop = byId("turns").scrollHeight);
new MutationObserver(keepLatestInView).observe(byId("turns"), { childList: true, subtree: true });

// Opening a video, and the page's own controls. One video is open at a time, and all that is done
// about it ends with its signal, so nothing that is older can write to the page.

import { Conversation } from "./conversation.js";
import { Details } from "./details.js";
import { ProgressLine, button, byId, keepAtItsEnd, notice } from "./elements.js";
import { play } from "./player.js";
import { latestRecords, recordOf, saveRecords } from "./records.js";
import { RemoteVideo, exampleFile, upload } from "./remote.js";

const EXAMPLE_QUESTION = "What is in the cup?";
const NOT_KEPT = "This browser can't keep the conversation through a reload. Download it first.";
const say = (id, text) => byId(id).replaceChildren(...(text ? [notice(text)] : []));

let video = null; // {remote, controller, conversation}
let choice = null; // The file that is being sent: {controller, isAccepted}
const files = new WeakMap(); // By record. A reload loses them.

// The open video stays until the server has accepted the new one. `file` may be a promise.
function choose(file) {
  choice?.controller.abort();
  const controller = new AbortController();
  const line = new ProgressLine(button("", () => controller.abort(), "Stop"));
  const show = (share) => line.show({ text: "Uploading", share });
  show();
  byId("upload-status").replaceChildren(line.element);
  say("form-status");

  async function send() {
    let fault;
    try {
      file = await file;
      const sent = await upload(file, controller.signal, show);
      open(recordOf(file), file, sent);
    } catch (error) {
      fault = error;
    }
    if (choice?.controller !== controller) return false;
    choice = null;
    say("upload-status", controller.signal.aborted ? "" : fault?.message);
    return !fault;
  }
  choice = { controller, isAccepted: send() };
  return choice.isAccepted;
}

// `sent` is a new copy on the server. Without one, the record's own is used.
function open(record, file, sent) {
  video?.controller.abort();
  // A copy that is replaced is deleted, unless it is the only way back to its video.
  if (video && (video.remote.file || video.remote.record === record)) video.remote.delete();
  record.upload = sent ?? record.upload;
  if (file) files.set(record, file);
  const controller = new AbortController();
  const remote = new RemoteVideo(record, file, controller.signal);
  play(remote);
  const conversation = new Conversation(remote, new Details(remote, save), save);
  video = { remote, controller, conversation };
  byId("name").textContent = record.name;
  offerTheWayBack();
  save();
}

function offerTheWayBack() {
  const earlier = latestRecords().find((x) => x !== video.remote.record && x.turns.length);
  byId("back").hidden = !earlier;
  byId("back").textContent = byId("back").title = `Back to ${earlier?.name}`;
  byId("back").onclick = () => {
    choice?.controller.abort();
    if (files.has(earlier)) choose(files.get(earlier));
    else reopen(recordOf(earlier));
  };
}

// Opens a video whose file the page has lost. The server may still have it.
function reopen(record) {
  say("upload-status");
  open(record, null);
}

function save() {
  if (!saveRecords() && video?.remote.record.turns.length) say("form-status", NOT_KEPT);
}

async function submit() {
  const field = byId("question");
  const question = field.value.trim();
  if (!question) return say("form-status", "Type a question first.");
  if (!video && !choice) return say("form-status", "Choose a video first, or try the example.");
  say("form-status");
  field.value = "";
  // A question that was meant for a file that is refused goes back into its field.
  if (choice && !(await choice.isAccepted)) field.value ||= question;
  else video.conversation.ask(question);
}

byId("form").onsubmit = (event) => {
  event.preventDefault();
  submit();
  byId("question").focus();
};
byId("question").oninput = () => say("form-status");
byId("choose").onclick = byId("drop").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) choose(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
byId("example").onclick = async () => {
  const isOpen = await choose(exampleFile());
  if (isOpen && !video.remote.record.turns.length) video.conversation.ask(EXAMPLE_QUESTION);
};
addEventListener("pagehide", () => {
  if (video) video.remote.record.draft = byId("question").value;
  saveRecords();
});

keepAtItsEnd(byId("turns"));
const [latest] = latestRecords();
if (latest) {
  byId("question").value = latest.draft ?? "";
  reopen(latest);
}

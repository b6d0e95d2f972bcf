// The tabs under the player: chapters, the transcript, the screens' text, notes and the memory.

import { byId, doubt, element, hint, notice, picture } from "./elements.js";
import { LineList, row } from "./lines.js";
import { memory } from "./memory.js";
import { copyButton, downloadButton } from "./saving.js";
import { Task } from "./task.js";
import { withLinkedTimes } from "./times.js";

const SENSES = {
  heard: { what: "transcript", none: "No speech was heard." },
  written: { what: "screen text", none: "No text was found on screen." },
};
const tabs = [...byId("tabs").children];
const idOf = (tab) => tab.getAttribute("aria-controls");

export class Details {
  constructor(remote, onChange) {
    Object.assign(this, { remote, record: remote.record, onChange, lists: {} });
    this.reading = this.task("read", "reading-status", "Go on reading", "reading", this.showWords);
    this.chapters = this.task(
      "chapters",
      "chapters",
      "Find the chapters",
      "chapters",
      this.showChapters,
    );
    this.notes = new Task(remote, "notes", byId("notes"), "Write the notes", (x) =>
      this.showNotes(x),
    );

    for (const id of ["chapters", "heard", "written", "notes"]) {
      byId(id).replaceChildren(hint("This comes once the video is read."));
    }
    this.showMemory();
    const offered = this.record.upload.tabs;
    for (const tab of tabs) {
      tab.hidden = !offered.includes(idOf(tab));
      tab.onclick = () => this.open(idOf(tab));
    }
    byId("details").hidden = false;
    this.open(offered[0]);
    // What the tab has kept is shown at once. The server may still have to read the video again.
    if (this.record.chapters) this.showChapters(this.record.chapters);
    if (this.record.reading) this.showWords(this.record.reading);
    this.reading.finish();
  }

  // Returns a task whose result is kept in the record, under `name`.
  task(action, statusId, again, name, show) {
    return new Task(this.remote, action, byId(statusId), again, (result) => {
      show.call(this, (this.record[name] = result));
      this.onChange();
      this.goOn();
    });
  }

  // Chapters follow the reading. Notes cost a summary, so they wait until they are looked at.
  goOn() {
    if (!this.reading.isDone || !this.record.upload.tabs.includes("chapters")) return;
    for (const task of this.openTab === "notes" ? [this.chapters, this.notes] : [this.chapters]) {
      if (!task.progress && !task.isDone) task.finish(); // One that was stopped waits for its button.
    }
  }

  open(id) {
    this.openTab = id;
    for (const tab of tabs) {
      tab.ariaSelected = String(idOf(tab) === id);
      byId(idOf(tab)).hidden = idOf(tab) !== id;
    }
    this.lists[id]?.follow(true);
    this.goOn();
  }

  list(id, lines, rowClass) {
    this.lists[id] = new LineList(lines, rowClass, this.remote.signal);
    this.lists[id].follow();
    return this.lists[id];
  }

  showChapters(chapters) {
    this.chapters.isDone = true;
    const lines = chapters.map(({ start, title }) => ({ start, text: title }));
    byId("chapters").replaceChildren(this.list("chapters", lines, "line chapter").element);
  }

  showWords(reading) {
    const shown = JSON.stringify(reading);
    if (shown === this.shownWords) return; // A search that has begun is left alone.
    this.shownWords = shown;
    for (const [sense, { what, none }] of Object.entries(SENSES)) {
      const { lines = [], has_gaps, files } = reading[sense] ?? {};
      const parts = has_gaps ? [notice("Some of it is missing. The server's log says why.")] : [];
      if (lines.length) {
        const list = this.list(sense, lines, "line");
        const downloads = Object.entries(files).map(([suffix, text]) =>
          downloadButton(what, this.record.name, suffix, () => text),
        );
        const tools = [
          ...list.searchField(`Search the ${what}`),
          copyButton(what, () => files[".txt"]),
        ];
        parts.push(element("div", "buttons", ...tools, ...downloads), list.element);
      }
      byId(sense).replaceChildren(...(parts.length ? parts : [hint(none)]));
    }
  }

  showNotes({ summary, sure, chapters, markdown, archive }) {
    const { name, upload } = this.record;
    const tools = [
      copyButton("notes", () => markdown),
      downloadButton("notes", name, ".md", () => markdown),
    ];
    if (upload.has_pictures) {
      const zip = downloadButton("notes", name, ".zip", () => Uint8Array.fromBase64(archive));
      zip.append(", with pictures");
      tools.push(zip);
    }
    const points = summary.map((point) =>
      element("p", "lines", ...withLinkedTimes(point, upload.seconds)),
    );
    const parts = [element("h2", "", "Summary"), ...points, ...(sure ? [] : [doubt()])];
    for (const { start, title, lines, picture: url } of chapters) {
      parts.push(row({ start, text: title }, "line heading"), ...(url ? [picture(url)] : []));
      parts.push(...lines.map((line) => row(line)));
    }
    byId("notes").replaceChildren(
      element("div", "buttons", ...tools),
      element("div", "list", ...parts),
    );
  }

  showMemory() {
    const drawn = this.record.memory;
    const parts = drawn
      ? memory(drawn)
      : [hint("After an answer, this shows where it was looked for.")];
    byId("memory").replaceChildren(element("div", "list", ...parts));
  }
}

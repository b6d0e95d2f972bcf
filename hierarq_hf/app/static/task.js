// Work that runs beside the conversation, with its progress and the buttons to stop and resume it.

import { ProgressLine, button, byId, element, hint, notice } from "./elements.js";
import { LostFile } from "./remote.js";

export class Task {
  // `status` is the element that shows it, and `again` is the text of the button that resumes it.
  constructor(remote, action, status, again, onDone) {
    Object.assign(this, { remote, action, status, again, onDone });
    this.watchers = new Set(); // Functions that get its progress too.
  }

  // Resolves to null once it is done, or else to why it is not. It never runs twice at once.
  finish() {
    if (this.isDone) return Promise.resolve(null);
    return (this.running ??= this.run().finally(() => (this.running = null)));
  }

  async run() {
    const controller = new AbortController();
    const line = new ProgressLine(button("", () => controller.abort(), "Stop"));
    const show = (progress) => {
      this.progress = progress;
      line.show(progress);
      for (const watcher of this.watchers) watcher(progress);
    };
    show({ text: "Starting" });
    this.status.replaceChildren(line.element);
    try {
      const result = await this.remote.run(this.action, {}, controller.signal, show);
      this.isDone = true;
      this.status.replaceChildren();
      this.onDone(result);
      return null;
    } catch (error) {
      if (this.remote.signal.aborted) return error.message; // Its elements are another video's now.
      const why = controller.signal.aborted ? "Stopped." : error.message;
      if (error instanceof LostFile) {
        this.status.replaceChildren(); // It is said once, however many tasks have failed.
        byId("upload-status").replaceChildren(notice(why));
      } else {
        const row = [
          (controller.signal.aborted ? hint : notice)(why),
          button("", () => this.finish(), this.again),
        ];
        this.status.replaceChildren(element("div", "ended", ...row));
      }
      return why;
    }
  }
}

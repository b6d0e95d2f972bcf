// The questions and answers about one video. One question runs at a time: the newest.

import { ProgressLine, button, byId, doubt, element, hint, notice, picture } from "./elements.js";
import { copyButton, downloadButton } from "./saving.js";
import { seeker, withLinkedTimes } from "./times.js";

const SENSES = { heard: "heard", written: "on screen" };
const [log, cancel, keep] = ["turns", "cancel", "keep-conversation"].map(byId);

export class Conversation {
  // A turn is {question}, and once it is answered {question, answer, sure, evidence}.
  constructor(remote, details, onChange) {
    Object.assign(this, { remote, record: remote.record, details, onChange });
    const turns = this.record.turns.map((turn) => this.drawn(turn, hint("Not answered.")));
    log.replaceChildren(...turns);
    log.scrollTop = log.scrollHeight;
    const text = () => asText(this.record);
    const download = downloadButton("conversation", this.record.name, ".txt", text);
    keep.replaceChildren(hint("This conversation:"), copyButton("conversation", text), download);
    keep.hidden = !this.record.turns.some(isAnswered);
    cancel.onclick = () => this.running?.abort();
    cancel.disabled = true;
  }

  async ask(question) {
    this.running?.abort();
    const controller = (this.running = new AbortController());
    const turn = { question };
    const [answer, line] = [element("p", "answer"), new ProgressLine()];
    const shown = element("div", "turn", this.bubble(question), answer, line.element);
    line.show({ text: "Starting" });
    this.record.turns.push(turn);
    this.onChange();
    log.append(shown);
    log.scrollTop = log.scrollHeight;
    cancel.disabled = false;

    let ending;
    try {
      const onText = (piece) => {
        line.element.remove();
        answer.append(piece);
      };
      const onProgress = (progress) => line.show(progress);
      const { memory, ...result } = await this.answer(
        question,
        controller.signal,
        onProgress,
        onText,
      );
      Object.assign(turn, result);
      this.record.memory = memory;
      this.details.showMemory();
      keep.hidden = false;
      this.onChange();
    } catch (error) {
      ending = controller.signal.aborted ? hint("Cancelled.") : notice(error.message);
    }
    shown.replaceWith(this.drawn(turn, ending));
    if (this.running === controller && !this.remote.signal.aborted) cancel.disabled = true;
  }

  // The reading is a task of its own, so that no other visitor's question waits for it.
  async answer(question, signal, onProgress, onText) {
    const reading = this.details.reading;
    const aborted = new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
    reading.watchers.add(onProgress);
    if (reading.running) onProgress(reading.progress);
    const why = await Promise.race([reading.finish(), aborted]);
    reading.watchers.delete(onProgress);
    if (why) throw new Error(why);
    const turns = this.record.turns.filter(isAnswered).map((x) => [x.question, x.answer]);
    return this.remote.run("ask", { question, turns }, signal, onProgress, onText);
  }

  bubble(question) {
    return element("p", "question", ...withLinkedTimes(question, this.record.upload.seconds));
  }

  // `ending` says why a turn has no answer.
  drawn(turn, ending) {
    const made = element("div", "turn", this.bubble(turn.question));
    if (!isAnswered(turn)) {
      const again = () => {
        made.remove();
        this.record.turns.splice(this.record.turns.indexOf(turn), 1);
        this.ask(turn.question);
      };
      made.append(element("div", "ended", ending, button("", again, "Ask again")));
      return made;
    }
    const answer = element(
      "p",
      "answer",
      ...withLinkedTimes(turn.answer, this.record.upload.seconds),
    );
    answer.classList.toggle("lines", turn.answer.includes("\n"));
    made.append(turn.sure ? answer : element("div", "doubted", answer, doubt()));
    made.append(element("div", "evidence", ...turn.evidence.map(evidence)));
    made.classList.add("done");
    return made;
  }
}

const isAnswered = (turn) => "answer" in turn;

function evidence({ time, label, picture: url, sense, words }) {
  const caption = [element("span", "time", label)];
  if (sense) caption.push(element("span", "hint", ` ${SENSES[sense]}`), element("q", "", words));
  const parts = [...(url ? [picture(url)] : []), element("span", "caption", ...caption)];
  return seeker(sense ? "worded" : "seen", time, ...parts);
}

function asText({ name, turns }) {
  const blocks = turns.filter(isAnswered).map(({ question, answer, sure, evidence }) => {
    const sources = evidence.map(({ label, sense, words }) =>
      sense ? `  ${label}, ${SENSES[sense]}: "${words}"` : `  ${label}, seen`,
    );
    return [`Q: ${question}`, `A: ${answer}${sure ? "" : " (Not sure.)"}`, ...sources].join("\n");
  });
  return `${[name, ...blocks].join("\n\n")}\n`;
}

// A list of timed lines, which can be searched and clicked, and which follows the player.

import { byId, element, hint } from "./elements.js";
import { clock, seek, seeker } from "./times.js";

const HALF_A_FRAME = 0.02; // Seconds. A player may land so much before the time that it was given.

export class LineList {
  // `lines` are {start, text}, in order.
  constructor(lines, rowClass, signal) {
    this.lines = lines;
    // An answer's links have whole seconds, so a line counts from the second that it begins in.
    this.starts = lines.map(({ start }, place) =>
      lines[place - 1]?.start >= Math.floor(start) ? start : Math.floor(start),
    );
    this.rows = lines.map((line) => row(line, rowClass));
    this.element = element("div", "list", ...this.rows);
    byId("player").addEventListener("timeupdate", () => this.follow(), { signal });
    byId("player").addEventListener("seeking", () => this.follow(true), { signal });
  }

  // Marks the present line. The list moves after a jump, or if its reader was at the last line.
  follow(hasJumped = false) {
    const time = byId("player").currentTime + HALF_A_FRAME;
    const present = this.rows[this.starts.findLastIndex((start) => start <= time)];
    const isFollowing = hasJumped || (present !== this.present && this.shows(this.present));
    this.present?.removeAttribute("aria-current");
    this.present = present;
    present?.setAttribute("aria-current", "true");
    if (!present || !isFollowing || this.isSearched || this.shows(present, true)) return;
    this.element.scrollTop = present.offsetTop - this.element.clientHeight / 4;
  }

  shows(row, wholly = false) {
    if (!row) return this.element.scrollTop === 0;
    const top = row.offsetTop - this.element.scrollTop;
    const slack = wholly ? 0 : row.offsetHeight;
    return top + slack >= 0 && top + row.offsetHeight - slack <= this.element.clientHeight;
  }

  // Returns a field that leaves only the lines with its words, and the count of those.
  searchField(label) {
    const [field, count] = [element("input", ""), hint("")];
    Object.assign(field, { type: "search", placeholder: "Search", ariaLabel: label });
    count.role = "status";
    field.oninput = () => {
      const found = this.search(field.value.trim());
      count.textContent = this.isSearched ? `${found || "None"} of ${this.lines.length}` : "";
    };
    return [field, count];
  }

  search(query) {
    this.isSearched = query !== "";
    const words = query.split(/\s+/).map((word) => RegExp.escape(word));
    const pattern = new RegExp(`(${words.join("\\s+")})`, "iu");
    for (const [place, { text }] of this.lines.entries()) {
      // Of a whole screen, only the rows that fit. The words may also run over two of them.
      const fitting = text.split("\n").filter((part) => pattern.test(part));
      const pieces = this.isSearched ? (fitting.join("\n") || text).split(pattern) : [text];
      const marked = pieces.map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
      this.rows[place].hidden = this.isSearched && pieces.length === 1;
      this.rows[place].lastChild.replaceChildren(...marked);
    }
    this.element.scrollTop = 0;
    this.follow(true);
    return this.rows.filter((row) => !row.hidden).length;
  }
}

// Not one button, since a button's words can't be selected.
export function row({ start, text }, className = "line") {
  const made = element(
    "div",
    className,
    seeker("time", start, clock(start)),
    element("p", "", text),
  );
  made.onclick = () => getSelection().isCollapsed && seek(start);
  return made;
}

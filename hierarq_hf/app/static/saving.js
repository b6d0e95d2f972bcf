// Buttons that copy and download. Nothing is sent anywhere.

import { button, element } from "./elements.js";

const SHOWN_MS = 2000;

// `what` names it for a screen reader, and `text` is called at each press.
export function copyButton(what, text) {
  const made = button("", copy, "Copy");
  made.ariaLabel = `Copy the ${what}`;
  async function copy() {
    made.textContent = (await toClipboard(text())) ? "Copied" : "Can't copy";
    setTimeout(() => (made.textContent = "Copy"), SHOWN_MS);
  }
  return made;
}

async function toClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served to other machines by plain HTTP has no `navigator.clipboard`.
    const field = document.body.appendChild(element("textarea", "unseen", text));
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    return isCopied;
  }
}

// The file is named after the video, as in "talk.notes.md".
export function downloadButton(what, videoName, suffix, content) {
  const made = button("", download, `↓ ${suffix}`);
  made.ariaLabel = made.title = `Download the ${what} as ${suffix}`;
  function download() {
    const link = element("a", "");
    link.href = URL.createObjectURL(new Blob([content()], { type: "application/octet-stream" }));
    link.download = `${videoName.replace(/\.[^.]+$/, "")}.${what.replaceAll(" ", "-")}${suffix}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  return made;
}

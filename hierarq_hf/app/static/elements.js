// The page's small parts. Whatever a visitor or the model wrote goes in as text, never as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

export function picture(src) {
  return Object.assign(new Image(), { src, alt: "" }); // The words beside it say what it is of.
}

export const hint = (text) => element("p", "hint", text);
export const notice = (text) => element("p", "notice", text);
export const doubt = () => element("p", "unsure", "Not sure. Check it in the video.");

// Says what is going on. It is changed in place, so that a button beside it can be pressed.
export class ProgressLine {
  constructor(...buttons) {
    [this.label, this.bar] = [element("span", "hint"), element("progress", "")];
    this.element = element("div", "progress", element("div", "", this.label, this.bar), ...buttons);
  }

  // Without `share`, the bar only shows that something is going on.
  show({ text, share }) {
    this.label.textContent = this.bar.ariaLabel = text;
    if (Number.isFinite(share)) this.bar.value = share;
    else this.bar.removeAttribute("value");
  }
}

// A box that scrolls. While its reader is at its end it stays there, and else it stays still.
export function keepAtItsEnd(box) {
  let height = 0;
  new MutationObserver(() => {
    const wasAtItsEnd = box.scrollTop + box.clientHeight >= Math.min(height, box.scrollHeight) - 8;
    height = box.scrollHeight;
    if (wasAtItsEnd) box.scrollTop = height;
  }).observe(box, { childList: true, subtree: true });
}

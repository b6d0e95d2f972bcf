// Times, and links that take the player to them.

import { button, byId } from "./elements.js";

// Not "3:15 pm", or a part of "1:2:30". A colon may follow, as before a quotation.
const TIME = /((?<!\d:?)\d+(?::[0-5]\d){1,2}(?!:?\d| ?[ap]\.?m\b))/i;

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

export function seek(seconds) {
  byId("player").currentTime = seconds;
  byId("player").scrollIntoView({ block: "nearest" });
}

export function seeker(className, seconds, ...children) {
  return button(className, () => seek(seconds), ...children);
}

// A time beyond the video's end is no place in it: it may be a time of day on a slide.
// An answer counts the last frame as a whole second.
export function withLinkedTimes(text, end) {
  return text.split(TIME).map((piece, index) => {
    const seconds = piece.split(":").reduce((total, part) => 60 * total + Number(part), 0);
    return index % 2 && seconds <= (end ?? Infinity) + 1 ? seeker("time", seconds, piece) : piece;
  });
}

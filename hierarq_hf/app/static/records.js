// What the tab keeps of each video, through a reload. It goes when the tab is closed.

const KEY = "hierarq 1"; // The number goes up when a record's shape changes.
// What is left out, in turn, if the browser has no room. The server can make the first ones again.
const DISPENSABLE = [[], ["reading", "memory"], ["reading", "memory", "picture"]];

// Each is {name, size, upload, turns, time, draft, reading, chapters, memory}, the latest first.
const records = read();

function read() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY)) ?? [];
  } catch {
    return []; // The browser allows no storage.
  }
}

export const latestRecords = () => records;

// Returns the video's earlier record if it has one, and makes it the latest.
export function recordOf({ name, size }) {
  const place = records.findIndex((record) => record.name === name && record.size === size);
  const [record] = place < 0 ? [{ name, size, turns: [], time: 0 }] : records.splice(place, 1);
  records.unshift(record);
  return record;
}

// Returns whether the conversations are kept.
export function saveRecords() {
  return DISPENSABLE.some((names) => {
    const without = (name, value) => (names.includes(name) ? undefined : value);
    try {
      sessionStorage.setItem(KEY, JSON.stringify(records, without));
      return true;
    } catch {
      return false;
    }
  });
}

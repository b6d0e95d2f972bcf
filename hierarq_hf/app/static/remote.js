// A video's copy on the server, and the work that is done on it there.

const UNREACHABLE = "The server does not answer. Is `hierarq app` still running?";
const EXPIRED = 410;

// Neither the server nor the page has the file any more.
export class LostFile extends Error {}

// Resolves to {id, seconds, has_pictures, tabs}. Not by `fetch`, which tells no upload's progress.
export function upload(file, signal, onShare = () => {}) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `videos?name=${encodeURIComponent(file.name)}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onShare(event.loaded / event.total);
    request.onloadend = () => {
      if (request.status === 200) resolve(request.response);
      else reject(new Error(request.response?.error.message ?? UNREACHABLE));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

export async function exampleFile() {
  const response = await fetch("example.mp4").catch(unreachable);
  return new File([await response.blob()], "example.mp4", { type: "video/mp4" });
}

export class RemoteVideo {
  // `file` is null after a reload. `signal` ends all work.
  constructor(record, file, signal) {
    Object.assign(this, { record, file, signal });
  }

  url(action = "") {
    return `videos/${this.record.upload.id}/${action}`.replace(/\/$/, "");
  }

  delete() {
    fetch(this.url(), { method: "DELETE" }).catch(() => {}); // It expires anyway.
  }

  // Returns the work's result. Once `signal` is aborted it only throws, and the server stops too.
  async run(action, body, signal, onProgress, onText) {
    signal = AbortSignal.any([signal, this.signal]);
    const options = { method: "POST", body: JSON.stringify(body), signal };
    const post = () => fetch(this.url(action), options).catch(unreachable);
    const sent = this.record.upload;
    let response = await post();
    if (response.status === EXPIRED) {
      await this.sendAgain(sent, onProgress);
      response = await post();
    }
    if (!response.ok) throw new Error((await response.json()).error.message);
    for await (const line of linesOf(response)) {
      signal.throwIfAborted();
      const { kind, value, error } = JSON.parse(line);
      if (error) throw new Error(error.message);
      if (kind === "done") return value;
      if (kind === "text") onText(value);
      else if (kind === "progress") onProgress(value);
      else onProgress({ text: value ? `Waiting for my turn: ${value} ahead` : "Starting" });
    }
    unreachable();
  }

  async sendAgain(expired, onProgress) {
    if (!this.file)
      throw new LostFile(`The server no longer has ${this.record.name}. Choose it again to go on.`);
    if (this.record.upload !== expired) return; // Other work has done so.
    const onShare = (share) => onProgress({ text: "Uploading", share });
    this.sending ??= upload(this.file, this.signal, onShare).finally(() => (this.sending = null));
    this.record.upload = await this.sending;
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines;
  }
}

function unreachable() {
  throw new Error(UNREACHABLE);
}

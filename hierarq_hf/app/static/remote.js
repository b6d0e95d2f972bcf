// A video's copy on the server, and the work that is done on it there.

const UNREACHABLE = "The server does not answer. Is `hierarq app` still running?";
const EXPIRED = 410;

export class RemoteVideo {
  // `file` is a promise. `signal` ends the upload, and deletes the copy.
  constructor(name, file, signal, onUpload) {
    Object.assign(this, { name, file, signal, onUpload });
    this.sent = this.send();
    signal.addEventListener("abort", () => this.delete());
  }

  // Resolves to {id, seconds, has_chapters}. Not by `fetch`, which tells no upload's progress.
  async send() {
    const file = await this.file;
    this.signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open("POST", `videos?name=${encodeURIComponent(this.name)}`);
      request.responseType = "json";
      request.upload.onprogress = (event) => this.onUpload(event.loaded / event.total);
      request.onloadend = () => {
        this.onUpload(null);
        if (request.status === 200) resolve(request.response);
        else reject(new Error(request.response?.error.message ?? UNREACHABLE));
      };
      this.signal.addEventListener("abort", () => request.abort());
      request.send(file);
    });
  }

  delete() {
    const remove = ({ id }) => fetch(`videos/${id}`, { method: "DELETE" });
    this.sent.then(remove).catch(() => {}); // It expires anyway.
  }

  // Returns the work's result. Once `signal` is aborted it only throws, and the server stops too.
  async run(action, body, signal, onEvent) {
    const sent = this.sent;
    let response = await this.post(action, body, signal);
    if (response.status === EXPIRED) {
      if (this.sent === sent) this.sent = this.send(); // Unless other work has done so.
      response = await this.post(action, body, signal);
    }
    if (!response.ok) throw new Error((await response.json()).error.message);
    for await (const line of linesOf(response)) {
      signal.throwIfAborted();
      const { kind, value, error } = JSON.parse(line);
      if (error) throw new Error(error.message);
      if (kind === "done") return value;
      onEvent(kind, value);
    }
    throw new Error(UNREACHABLE);
  }

  async post(action, body, signal) {
    const { id, seconds } = await this.sent;
    this.seconds = seconds;
    const options = { method: "POST", body: JSON.stringify(body), signal };
    return fetch(`videos/${id}/${action}`, options).catch(unreachable);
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

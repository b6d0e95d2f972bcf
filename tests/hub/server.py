"""A stand-in for the Hub on loopback, with enough of its API for the real client."""

import base64
import hashlib
import json
import math
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = r"(?P<repo>[\w-]+/[\w-]+)"
PART_BYTES = 50_000  # Larger files go up in parts, as those of 5 GB do on the Hub.


class Handler(BaseHTTPRequestHandler):
    def create(self):
        request = json.loads(self.body)
        repo = f"{request.get('organization') or 'user'}/{request['name']}"
        if repo not in self.server.repos:  # One that exists keeps its visibility.
            self.server.repos[repo] = {"main": {}}
            if request.get("private") or request.get("visibility") == "private":
                self.server.private.add(repo)
        return {"url": f"{self.server.url}/{repo}"}

    def branch(self, repo, revision):
        self.server.repos[repo].setdefault(revision, self.files(repo, "main"))
        return {}

    def preupload(self, repo, revision):
        files = json.loads(self.body)["files"]
        modes = ["lfs" if x["path"].endswith(".safetensors") else "regular" for x in files]
        return {
            "files": [
                {**x, "uploadMode": mode, "shouldIgnore": False}
                for x, mode in zip(files, modes, strict=True)
            ]
        }

    def lfs_batch(self, repo):
        objects = json.loads(self.body)["objects"]
        for item in objects:
            url = f"{self.server.url}/lfs/{item['oid']}"
            parts = {
                str(n): f"{url}/{n}" for n in range(1, math.ceil(item["size"] / PART_BYTES) + 1)
            }
            item["actions"] = {
                "upload": {"href": url, "header": {"chunk_size": str(PART_BYTES), **parts}}
            }
        return {"transfer": "multipart", "objects": objects}

    def lfs_part(self, oid, number):
        self.server.parts.setdefault(oid, {})[int(number)] = self.body
        return 200, {"ETag": number}, b""

    def lfs_done(self, oid):
        data = b"".join(part for _, part in sorted(self.server.parts.pop(oid).items()))
        self.server.large[hashlib.sha256(data).hexdigest()] = data
        return {}

    def commit(self, repo, revision):
        files = dict(self.files(repo, revision))
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                files[line["value"]["path"]] = self.server.large[line["value"]["oid"]]
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        self.server.repos[repo] |= {revision: files, sha(files): files}
        return {
            "commitOid": sha(files),
            "commitUrl": f"{self.server.url}/{repo}/commit/{sha(files)}",
        }

    def info(self, repo, revision):
        files = self.files(repo, revision or "main")
        return {
            "id": repo,
            "sha": sha(files),
            "private": repo in self.server.private,
            "siblings": [{"rfilename": x} for x in files],
        }

    def tree(self, repo, revision, folder):
        files = self.files(repo, revision).items()
        listed = [(path, data) for path, data in files if path.startswith(folder or "")]
        return [
            {"type": "file", "path": x, "size": len(data), "oid": sha(data)} for x, data in listed
        ]

    def resolve(self, repo, revision, path):
        files = self.files(repo, revision)
        if path not in files:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha(files)}, b""
        return 200, {"ETag": sha(files[path]), "X-Repo-Commit": sha(files)}, files[path]

    def files(self, repo, revision):
        return self.server.repos[repo][revision]

    ROUTES = {
        "/api/repos/create": create,
        "/api/validate-yaml": lambda self: {},
        rf"/api/models/{REPO}/branch/(?P<revision>\w+)": branch,
        rf"/api/models/{REPO}/preupload/(?P<revision>\w+)": preupload,
        rf"/api/models/{REPO}/commit/(?P<revision>\w+)": commit,
        rf"/api/models/{REPO}/tree/(?P<revision>\w+)(?:/(?P<folder>.+))?": tree,
        rf"/api/models/{REPO}(?:/revision/(?P<revision>\w+))?": info,
        rf"/{REPO}\.git/info/lfs/objects/batch": lfs_batch,
        r"/lfs/(?P<oid>\w+)/(?P<number>\d+)": lfs_part,
        r"/lfs/(?P<oid>\w+)": lfs_done,
        rf"/{REPO}/resolve/(?P<revision>\w+)/(?P<path>.+)": resolve,
    }

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        result = 404, {"X-Error-Code": "RepoNotFound"}, b""
        for pattern, route in self.ROUTES.items():
            match = re.fullmatch(pattern, unquote(urlsplit(self.path).path))
            if match and match.groupdict().get("repo", None) in (None, *self.server.repos):
                result = route(self, **match.groupdict())
                break
        if not isinstance(result, tuple):
            result = 200, {"Content-Type": "application/json"}, json.dumps(result).encode()
        status, headers, body = result
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def sha(value):
    return hashlib.sha1(repr(value).encode()).hexdigest()


@contextmanager
def serve():
    """Yield the server. `repos[repo][revision][path]` is a file's bytes; `large` came by LFS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.repos, server.parts, server.large = {}, {}, {}
        server.private = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()

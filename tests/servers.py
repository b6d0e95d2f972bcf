"""Servers on loopback, which stand in for network cameras."""

import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def served(*visits, size=None, certificate=None):
    """Each visit is the bytes to send, and whether to fall silent after them. Then come errors.

    In place of bytes, it may have an iterator of them. `size` is announced as the Content-Length.
    `certificate` is a pair from `self_signed`, and makes it HTTPS.
    """
    visits, over = list(visits), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not visits:
                return self.send_error(503)
            data, stalls = visits.pop(0)
            self.send_response(200)
            if size is not None:
                self.send_header("Content-Length", str(size))
            self.end_headers()
            with suppress(OSError):
                for part in [data] if isinstance(data, bytes) else data:
                    self.wfile.write(part)
            return stalls and over.wait(60)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheme = "https" if certificate else "http"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{scheme}://me:hunter2@127.0.0.1:{server.server_port}/live?password=hunter2"
        finally:
            over.set()
            server.shutdown()


def self_signed(folder, name):
    """Return the paths of a new certificate and its key. `name` is "IP:..." or "DNS:..."."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()  # noqa: SIM905
    command += ["-subj", "/CN=a test", "-addext", f"subjectAltName={name}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


@contextmanager
def rtsp_server(folder):
    """Run mediamtx, with nothing but RTSP over TCP, and yield the URL of a stream on it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
    (path := folder / "mediamtx.yml").write_text(json.dumps(settings | {"paths": {"camera": {}}}))
    with subprocess.Popen(["mediamtx", path], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(200):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"rtsp://127.0.0.1:{port}/camera"
        finally:
            process.terminate()

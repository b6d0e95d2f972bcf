"""Servers on loopback, which stand in for network cameras."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def served(*visits):
    """Each visit is the bytes to send, and whether to fall silent after them. Then come errors."""
    visits, over = list(visits), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not visits:
                return self.send_error(503)
            data, stalls = visits.pop(0)
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(data)
            return stalls and over.wait(60)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://me:hunter2@127.0.0.1:{server.server_port}/live?password=hunter2"
        finally:
            over.set()
            server.shutdown()

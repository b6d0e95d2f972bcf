"""Listening on a port, and deciding who may call. The page and the API both run on this."""

import errno
import hmac
import ipaddress
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ..runtime.signals import stops_as_ctrl_c
from .job_queue import Worker
from .refusals import Refusal, refusal_for

PORTS_TRIED = 100
SECONDS_TO_FINISH = 5  # For open requests, after Ctrl-C.


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach `host`."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. With port 0, the system picks a free one."""
    if not 0 <= port < 2**16:
        raise ValueError(f"There is no port {port}. Choose one from 1 to 65535.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortInUse(f"Port {port} is in use. Choose another with --port.") from None
        raise


class PortInUse(ValueError):
    pass


def listen_from(host: str, first_port: int) -> socket.socket:
    """Listen on the first port that is free."""
    for port in range(first_port, first_port + PORTS_TRIED):
        with suppress(PortInUse):
            return listen(host, port)
    return listen(host, first_port)


def url_of(port: socket.socket) -> str:
    host, number = port.getsockname()[:2]
    return f"http://[{host}]:{number}" if ":" in host else f"http://{host}:{number}"


class Guard:
    """Keeps out other web pages and callers without the key, and words every refusal."""

    def __init__(self, app: ASGIApp, is_local: bool, api_key: str | None) -> None:
        self.app, self.is_local, self.api_key = app, is_local, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(Headers(scope=scope))
            await self.app(scope, receive, send)
        except Exception as error:  # A stream reports its own, so no response has begun.
            await refusal_for(error).response()(scope, receive, send)

    def _check(self, headers: Headers) -> None:
        host = headers.get("host", "")
        # A browser names the page that makes it call. Other programs name none.
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            raise Refusal(403, "Other web pages can't call this server.", "forbidden_origin")
        if self.api_key:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(key.encode("latin-1"), self.api_key.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise Refusal(401, "The API key is missing or wrong.", "invalid_api_key")
        # A site can point its own name at 127.0.0.1, and would then count as the same origin.
        elif self.is_local and not is_loopback(urlsplit(f"//{host}").hostname or ""):
            raise Refusal(403, "Call this server as 127.0.0.1 or localhost.", "forbidden_host")


class Server(uvicorn.Server):
    def __init__(
        self,
        routes: Sequence[BaseRoute],
        workers: Sequence[Worker],
        port: socket.socket,
        api_key: str | None = None,
    ) -> None:
        self.workers, self.port = workers, port
        guard = Middleware(Guard, is_loopback(port.getsockname()[0]), api_key)
        handlers = {HTTPException: _leave_to_the_guard}
        app = Starlette(routes=routes, middleware=[guard], exception_handlers=handlers)
        config = uvicorn.Config(
            app,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        super().__init__(config)

    def run_until_stopped(self) -> None:
        """Serve until Ctrl-C, SIGTERM or SIGHUP."""
        # In a thread of its own. In this one, a request would swallow the `KeyboardInterrupt`.
        with stops_as_ctrl_c(), ThreadPoolExecutor(1) as thread:
            with suppress(KeyboardInterrupt):
                running = thread.submit(self.run, [self.port])
                while not running.done():
                    wait([running], timeout=1)  # On Windows, Ctrl-C ends no endless wait.
                running.result()
            self.should_exit = True
        for worker in self.workers:
            worker.close()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for worker in self.workers:  # First, so that open requests end at once, and are told why.
            worker.stop()
        await super().shutdown(sockets)


async def _leave_to_the_guard(_: Request, error: Exception) -> Response:
    raise error

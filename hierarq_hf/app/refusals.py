"""Saying no, in the shape of OpenAI's errors. The page reads the same shape."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..asking.display import json_line
from ..asking.listener import Stopped
from ..remote.faults import ServerError
from ..runtime.errors import describe
from ..video.errors import VideoError

logger = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def record(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self) -> Response:
        return json_response(self.record(), self.status)


def json_response(record: Any, status: int = 200) -> Response:
    return Response(json_line(record), status, media_type="application/json")


def refusal_for(error: Exception) -> Refusal:
    """Return what a client is told of an error. One that is not its fault is also logged."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, Stopped | ClientDisconnect):  # Only at a shutdown is anyone left to hear.
        return Refusal(503, "The server is stopping.")
    if isinstance(error, ServerError):  # The reader's server has failed, and not the client.
        return Refusal(502, str(error))
    if isinstance(error, ValueError):
        code = "invalid_video" if isinstance(error, VideoError) else None
        return Refusal(400, " ".join(describe(error)), code)
    logger.error("A request failed.", exc_info=error)
    if isinstance(error, OSError):  # Without the server's own paths.
        return Refusal(500, f"The server failed: {error.strerror or 'its log has the cause'}.")
    return Refusal(500, " ".join(describe(error)) or "The server failed: its log has the cause.")


@contextmanager
def known_as(name: str, path: Path) -> Iterator[None]:
    """Within the block, errors call a video by the client's name for it, not by its path."""
    try:
        yield
    except VideoError as error:
        raise VideoError(str(error).replace(str(path), name)) from None


async def limited_body(request: Request, most_bytes: int, remedy: str) -> AsyncIterator[bytes]:
    message = f"That is over the limit of {most_bytes / 10**6:,g} MB. {remedy}"
    too_large = Refusal(413, message, "request_too_large")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    size = 0
    async for piece in request.stream():
        size += len(piece)
        if size > most_bytes:
            raise too_large
        yield piece


async def parsed_body[Body: BaseModel](
    request: Request, shape: type[Body], most_bytes: int, remedy: str
) -> Body:
    """Return the request's JSON, or refuse it with the first field that is wrong."""
    body = b"".join([piece async for piece in limited_body(request, most_bytes, remedy)])
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        param = ".".join(map(str, fault["loc"]))
        message = f"{param or 'The request'}: {fault['msg']}."
        raise Refusal(400, message, param=param or None) from None

"""The only videos that the API opens: those sent with a request, and those in one folder."""

import base64
import hashlib
import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..asking.conversation import MOST_VIDEOS
from .refusals import Refusal

DATA_URL = re.compile(r"data:[^;]*;.*?\bbase64,", re.IGNORECASE)
SCHEME = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
HOW = "Send the video as a base64 data URL, or name a file in the folder given to --videos."


class Videos:
    """For one thread at a time, so that no file is deleted while it is read."""

    def __init__(self, scratch: Path, folder: Path | None) -> None:
        self.scratch = scratch
        self.folder = folder and Path(os.path.realpath(folder))
        self._sent: list[Path] = []  # The one used longest ago is first.

    def find(self, url: str) -> tuple[Path, str]:
        """Return the file, and what to call it in a message."""
        if url[:5].lower() == "data:":
            return self._keep(_decoded(url)), "The data URL's content"
        if url[:5].lower() == "file:" and urlsplit(url).netloc in ("", "localhost"):
            url = url2pathname(urlsplit(url).path)
        elif SCHEME.match(url):
            raise _refusal(f"This server opens no address. {HOW}")
        return self._in_folder(url), url

    def _in_folder(self, name: str) -> Path:
        if self.folder is None:
            raise _refusal(f"This server was started without --videos. {HOW}")
        # One refusal, which tells nothing about what lies outside, and quotes no address.
        missing = _refusal("There is no such file in the folder given to --videos.")
        if "\0" in name:
            raise missing
        path = Path(os.path.realpath(self.folder / name))
        if not (path.is_relative_to(self.folder) and os.path.isfile(path)):
            raise missing
        return path

    def _keep(self, content: bytes) -> Path:
        """A client sends its video again with each turn, and finds it already read."""
        path = self.scratch / hashlib.sha256(content).hexdigest()
        if path in self._sent:
            self._sent.remove(path)
        else:
            path.write_bytes(content)
        self._sent.append(path)
        if len(self._sent) > MOST_VIDEOS:
            self._sent.pop(0).unlink()
        return path


def _decoded(url: str) -> bytes:
    if not (heading := DATA_URL.match(url[:1000])):
        raise _refusal("A data URL must begin as in data:video/mp4;base64,")
    try:
        # The `base64` command breaks its lines.
        return base64.b64decode("".join(url[heading.end() :].split()), validate=True)
    except ValueError:
        raise _refusal("The data URL is not valid base64.") from None


def _refusal(message: str) -> Refusal:
    return Refusal(400, message, "invalid_video", "messages")

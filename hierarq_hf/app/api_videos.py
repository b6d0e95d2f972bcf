"""The only videos that the API opens: those sent with a request, and those in one folder."""

import base64
import hashlib
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..asking.conversation import MOST_VIDEOS
from ..storage.fingerprints import fingerprint
from ..video.folders import file_in
from .refusals import Refusal

DATA_URL = re.compile(r"data:[^;]*;.*?\bbase64,", re.IGNORECASE)
SCHEME = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
MOST_FRAMES = 10_000  # In one data URL.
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
        if (path := file_in(self.folder, name)) is None:
            # One refusal, which tells nothing about what lies outside, and quotes no address.
            raise _refusal("There is no such file in the folder given to --videos.")
        return path

    def _keep(self, files: list[bytes]) -> Path:
        """Return a video's file or, for several, a folder of its frames.

        A client sends its video again with each turn, and finds it already read.
        """
        path = self.scratch / fingerprint([hashlib.sha256(x).hexdigest() for x in files])
        if path in self._sent:
            self._sent.remove(path)
        elif len(files) == 1:
            path.write_bytes(files[0])
        else:
            path.mkdir(exist_ok=True)
            for number, frame in enumerate(files):
                (path / f"{number}.jpg").write_bytes(frame)
        self._sent.append(path)
        if len(self._sent) > MOST_VIDEOS:
            oldest = self._sent.pop(0)
            (shutil.rmtree if oldest.is_dir() else os.unlink)(oldest)
        return path


def _decoded(url: str) -> list[bytes]:
    """Return its content. vLLM's clients send a video as its frames, parted by commas."""
    if not (heading := DATA_URL.match(url[:1000])):
        raise _refusal("A data URL must begin as in data:video/mp4;base64,")
    try:
        # The `base64` command breaks its lines.
        parts = "".join(url[heading.end() :].split()).split(",", MOST_FRAMES)
        if len(parts) > MOST_FRAMES:
            raise _refusal(f"That is over the limit of {MOST_FRAMES:,} frames. Send a video file.")
        return [base64.b64decode(part, validate=True) for part in parts]
    except ValueError:
        raise _refusal("The data URL is not valid base64.") from None


def _refusal(message: str) -> Refusal:
    return Refusal(400, message, "invalid_video", "messages")

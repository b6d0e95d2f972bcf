"""The videos that the page's visitors have sent."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .refusals import Refusal

MOST_UPLOADED_BYTES = 2 * 10**9
SECONDS_KEPT = 3600  # After its last use.
MOST_KEPT = 16


@dataclass
class Upload:
    folder: Path
    name: str  # The visitor's name for it, which is only ever shown.
    seconds: float | None = None  # Its length, if its header gives one.
    used: float = field(default_factory=time.monotonic)
    users: int = 0  # The requests that are working on it now.

    @property
    def id(self) -> str:
        """Only the visitor who sent the video is told it."""
        return self.folder.name

    @property
    def video(self) -> Path:
        return self.folder / "video"

    @property
    def preview(self) -> Path:
        return self.folder / "preview.mp4"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.users += 1
        try:
            yield
        finally:
            self.users -= 1
            self.used = time.monotonic()


class Uploads:
    """For the event loop. A browser sends its video again if that has been deleted here."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_id: dict[str, Upload] = {}

    def new(self, name: str) -> Upload:
        self.tidy(room_for=1)
        upload = Upload(self.folder / secrets.token_hex(16), name)
        upload.folder.mkdir()
        self._by_id[upload.id] = upload
        return upload

    def get(self, id: str) -> Upload:
        if id not in self._by_id:
            raise Refusal(410, "The video has expired. Choose it again.", "expired")
        self._by_id[id].used = time.monotonic()
        return self._by_id[id]

    def delete(self, upload: Upload) -> None:
        self._by_id.pop(upload.id, None)
        shutil.rmtree(upload.folder, ignore_errors=True)

    def tidy(self, room_for: int = 0) -> None:
        """Delete those that are idle, if they have been for long or if there are too many."""
        for upload in sorted(self._by_id.values(), key=lambda upload: upload.used):
            is_old = time.monotonic() - upload.used > SECONDS_KEPT
            if not upload.users and (is_old or len(self._by_id) + room_for > MOST_KEPT):
                self.delete(upload)

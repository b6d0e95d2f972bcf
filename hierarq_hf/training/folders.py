"""A run's output folder. A user may keep files anywhere in it, and we touch only our own."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from transformers.utils import CONFIG_NAME

from ..storage.atomic_files import staged
from ..storage.cache_database import Database

EXPORT_DRAFT = ".export.partial-"
FEATURE_FILE = "[0-9a-f]" * 32 + ".safetensors"  # Up to 0.2.0, each clip's features had a file.
# What a killed process leaves in the folder of the state.
DRAFTS = (
    ".last.safetensors.partial-*",
    ".best.safetensors.partial-*",
    "..hierarq.partial-*",
    f"{EXPORT_DRAFT}*",
    f"features/.{FEATURE_FILE}.partial-*",
)


class OutputFolder:
    """Until a run is over, its state is in the subfolder `training`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "training.json"
        self.state = path / "training"
        self.last = self.state / "last.safetensors"
        self.best = self.state / "best.safetensors"
        self.features = self.state / "features"
        # It says that the state is ours, and lists the results that we have begun to move in.
        self.marker = self.state / ".hierarq"

    @property
    def has_results(self) -> bool:
        return self.report.exists() and (self.path / CONFIG_NAME).exists()

    @property
    def is_foreign(self) -> bool:
        """Whether it holds files, though no run was begun in it."""
        return not self.marker.exists() and any(x != self.state for x in self.path.rglob("*"))

    def claim(self) -> None:
        self.state.mkdir(parents=True, exist_ok=True)
        self.marker.touch()
        self._remove_drafts()

    def _remove_drafts(self) -> None:
        for pattern in DRAFTS:
            for draft in self.state.glob(pattern):
                shutil.rmtree(draft)

    def move_in(self, draft: Path) -> None:
        """Move the results from the folder `draft`, one by one and over no file of the user's."""
        names = list_files(draft)
        ours = json.loads(self.marker.read_text() or "[]")  # From an export that was killed.
        for name in names:
            if name not in ours and (self.path / name).exists():
                raise FileExistsError(
                    f"{self.path / name} is in the way of a result. Move it, and run the same "
                    "command again: the training is kept."
                )
        with staged(self.marker) as marker:
            marker.write_text(json.dumps(sorted({*ours, *names})))
        # The config goes last: without it the folder is no model, and the run is not finished.
        for name in sorted(names, key=lambda name: name == CONFIG_NAME):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(self.path / name)

    def remove_state(self, feature_cache: Path | None) -> None:
        """Delete what the run wrote for itself, but not a `feature_cache` that the user named."""
        if not self.marker.exists():  # Done before: what is there now is not ours.
            return
        self._remove_drafts()
        if not feature_cache or feature_cache.resolve() != self.features.resolve():
            Database(self.features).clear()
            for file in self.features.glob(FEATURE_FILE):
                file.unlink()
        for file in self.last, self.best, self.marker:
            file.unlink(missing_ok=True)
        for folder in self.features, self.state:
            with suppress(OSError):  # It stays if anything else is in it.
                folder.rmdir()


def list_files(folder: Path) -> list[str]:
    return sorted(x.relative_to(folder).as_posix() for x in folder.rglob("*") if x.is_file())

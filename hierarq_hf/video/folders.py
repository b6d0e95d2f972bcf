"""Finding the videos, or the frames, in a folder."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from .errors import VideoError

PICTURE_SUFFIXES = set(
    ".avif .bmp .jfif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = set(
    """
    .264 .265 .266 .3g2 .3gp .3gp2 .3gpp .amv .apng .asf .av1 .avc .avi .bik .dav .dif .divx .dv
    .dvr-ms .f4v .flv .gif .gxf .h261 .h263 .h264 .h265 .h266 .hevc .insv .ismv .ivf .m1v .m2p .m2t
    .m2ts .m2v .m4v .mj2 .mjpeg .mjpg .mk3d .mkv .mod .mov .mp2v .mp4 .mp4v .mpe .mpeg .mpg .mpv
    .mts .mxf .nsv .nut .obu .ogm .ogv .qt .rm .rmvb .tod .tp .trp .ts .vc1 .vob .vro .vvc .webm
    .wmv .wtv .xvid .y4m
    """.split()  # noqa: SIM905
)
# Where systems and NAS boxes keep previews, deleted files and old versions. In lower case.
SYSTEM_FOLDERS = {
    "#recycle",
    "#snapshot",
    "$recycle.bin",
    "@eadir",
    "@recently-snapshot",
    "@recycle",
    "@sharesnap",
    "@synoresource",
    "@tmp",
    "@transcode",
    "@__thumb",
    "__macosx",
    "lost+found",
    "network trash folder",
    "recycler",
    "system volume information",
}
MOST_SUFFIXES_NAMED = 5
logger = logging.getLogger(__name__)


def file_in(folder: Path, name: str | os.PathLike) -> Path | None:
    """Return where a name leads, if that is a file inside `folder`, whose own path has no links."""
    if "\0" in os.fspath(name):
        return None
    path = Path(os.path.realpath(folder / name))
    return path if path.is_relative_to(folder) and os.path.isfile(path) else None


def list_videos(path: str | os.PathLike, is_confined: bool = False) -> list[Path]:
    """Return the videos anywhere in a folder. A folder of frames, like a file, is one video.

    Whatever is passed over is counted in one logged line. If it `is_confined`, so is each link that
    leads out of the folder.
    """
    path = Path(path)
    if not os.path.isdir(path):
        return [path]
    skipped: Counter[str] = Counter()
    videos, others = [], []
    for file in _walk(path, skipped, is_confined):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(file)
        else:
            others.append(file)
    if not videos:  # Then its pictures are the video.
        others = [file for file in others if not (file.parent == path and _is_frame(file))]
    if others:
        skipped[f"not named as videos ({_commonest_suffixes(others)})"] = len(others)
    if skipped:
        counts = ", ".join(f"{count} {reason}" for reason, count in skipped.items())
        logger.warning(f"Skipped in {path}: {counts}.")
    return sorted(videos, key=_numeric) or [path]


def list_pictures(folder: str | os.PathLike) -> list[Path]:
    """Return the frames of a folder, in numeric order."""
    files = [file for file in Path(folder).glob("*") if _is_frame(file)]
    if not files:
        raise VideoError(f"{folder} is a folder with no pictures or videos in it.")
    return sorted(files, key=_numeric)


def _walk(root: Path, skipped: Counter[str], is_confined: bool) -> Iterator[Path]:
    """Yield the files under `root`, following links, and count in `skipped` what is left out."""
    top = root.resolve()
    seen = set(top.parents)  # A link to one of these is a loop too.
    folders = deque([root])
    while folders:
        folder = folders.popleft()
        if (place := folder.resolve()) in seen:
            skipped["linked in a loop or twice"] += 1
            continue
        seen.add(place)
        try:
            entries = sorted(folder.iterdir(), reverse=True)
        except OSError:
            skipped["unreadable"] += 1
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS:
                skipped["hidden or the system's"] += 1
            elif is_confined and not Path(os.path.realpath(entry)).is_relative_to(top):
                skipped["linked to a place outside"] += 1
            elif os.path.isfile(entry):
                yield entry
            elif not os.path.isdir(entry):
                skipped["neither file nor folder (pipes, devices, broken links)"] += 1
            elif entry.is_symlink():
                folders.append(entry)  # Last, so that a folder is found under its own name.
            else:
                folders.appendleft(entry)


def _is_frame(file: Path) -> bool:
    # Hidden files are no frames: macOS leaves a "._1.jpg" beside each picture that it copies.
    return file.suffix.lower() in PICTURE_SUFFIXES and not file.name.startswith(".")


def _commonest_suffixes(files: list[Path]) -> str:
    counts = Counter(file.suffix.lower() or "no suffix" for file in files)
    names = [suffix for suffix, _ in counts.most_common(MOST_SUFFIXES_NAMED)]
    # A file's name may hold a terminal's escapes.
    text = ", ".join(name if name.isprintable() else ascii(name) for name in names)
    return text if len(names) == len(counts) else f"{text}, ..."


def _numeric(file: Path) -> list[int | str]:
    parts = re.split(r"(\d+)", str(file).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]

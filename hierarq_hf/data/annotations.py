"""Reading a benchmark's annotation files. What is particular to each is in benchmarks.toml."""

import csv
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..tables.reading import NO_VIDEO_SUFFIXES, to_rows
from ..tables.rows import Row, TableError
from ..training_settings import Recipe
from ..video.folders import PICTURE_SUFFIXES
from ..video.reading import check_video

Record = dict[str, Any]
logger = logging.getLogger(__name__)


def read_annotations(path: Path, videos: Path, recipe: Recipe, training: bool) -> list[Row]:
    """Return the rows of a benchmark's split, from its files as published or in MA-LMM's layout."""
    spec, task = recipe.annotations, _task(path, recipe)
    records = _one_split(_records(path), spec["train_splits" if training else "eval_splits"], path)
    if name := spec.get("segments"):
        records = [record | part for record in records for part in record.get(name, [{}])]
    if task and path.suffix == ".json":  # One file holds the labels of every task.
        records = [record | {"task_value": record[task]} for record in records if task in record]
    files = _index_videos(videos, path)

    def fill(record: Record, name: str) -> list[str]:
        texts = []
        for template in spec.get(name, []):
            with suppress(KeyError):
                texts.append(template.format_map(record))
        return texts

    def cells(record: Record) -> Record:
        first = {
            x: next(iter(fill(record, x)), "")
            for x in ("question", "target", "type", "start", "end")
        }
        names, target = fill(record, "video"), first.pop("target")
        if spec["kind"] == "label":  # "MakeTea" and "husband_wife" become words.
            target = re.sub(r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", target)
        target = spec.get("rename", {}).get(target, target)
        if "type_names" in spec and first["type"].isdigit():
            first["type"] = spec["type_names"][int(first["type"])]
        prompt = (recipe.prompt or "{}").replace("{task}", task)
        return first | {
            "video": next((files[x] for x in names if x in files), names[0] if names else ""),
            "question": prompt.replace("{}", _clean(first["question"])),
            spec["kind"]: [_clean(target)] if spec["kind"] == "captions" else _clean(target),
            "as_published": {"question": first["question"], "answer": target},
        }

    left_out = set(spec.get("leave_out", []))
    kept = [
        (f"entry {record.get('key', number)}", record)
        for number, record in enumerate(records, 1)
        if left_out.isdisjoint(fill(record, "video"))
    ]
    if len(kept) < len(records):
        logger.warning(f"{path}: left out {len(records) - len(kept)} entries, as MA-LMM does.")
    rows = to_rows(path, ((place, cells(record)) for place, record in kept), videos)
    if "windows" not in spec:
        return rows
    pairs = zip(rows, (record for _, record in kept), strict=True)
    return [x for row, record in pairs for x in _windows(row, record.get("duration"), recipe)]


def _clean(text: str) -> str:
    """As the published recipes prepare text."""
    return " ".join(re.sub(r'[.!"()*#:;~]', "", text.lower()).split())


def _task(path: Path, recipe: Recipe) -> str:
    tasks, folder = recipe.annotations.get("tasks"), path.resolve().parent.name
    if not tasks:
        return ""
    if not recipe.task and folder not in tasks:
        raise ValueError(f"Say which task: --set task=NAME, with one of {', '.join(tasks)}.")
    if recipe.task and folder in tasks and folder != recipe.task:
        raise ValueError(f"The task is {recipe.task}, but {path} holds {folder}.")
    return recipe.task or folder


def _records(path: Path) -> list[Record]:
    """Return a file's entries as flat records, whichever of the known layouts it has."""
    if path.is_dir():  # MovieChat-1k: a file for each video.
        return [record for file in sorted(path.glob("*.json")) for record in _records(file)]
    text = path.read_text(encoding="utf-8-sig")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if path.suffix == ".csv":
        return list(csv.DictReader(lines, delimiter="," if "," in "".join(lines[:1]) else " "))
    if path.suffix == ".txt":  # MSVD's captions: a clip's name, then a sentence.
        return [{"video": x, "caption": y} for x, _, y in (line.partition(" ") for line in lines)]
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise TableError(f"{path}, line {error.lineno}: {error.msg}.") from error
    if path.name.endswith("_q.json"):  # ActivityNet-QA keeps its answers in a second file.
        answers = _records(path.with_name(path.name.replace("_q.json", "_a.json")))
        by_id = {answer["question_id"]: answer for answer in answers}
        return [item | by_id.get(item["question_id"], {}) for item in data]
    if isinstance(data, list):
        return data
    if "sentences" in data:  # MSR-VTT
        splits = {video["video_id"]: video["split"] for video in data["videos"]}
        return [item | {"subset": splits[item["video_id"]]} for item in data["sentences"]]
    if "global" in data:  # MovieChat-1k. A breakpoint's time is the number of a frame.
        info = data["info"]
        ends = [
            item | {"end": (item["time"] + 1) / info["fps"]} for item in data.get("breakpoint", [])
        ]
        modes = {"global": data["global"], "breakpoint": ends}
        return [info | item | {"mode": mode} for mode, items in modes.items() for item in items]
    return [{"key": key, **item} for key, item in data.get("database", data).items()]


def _one_split(records: list[Record], wanted: list[str], path: Path) -> list[Record]:
    """Of a file that holds several splits, keep the first of those wanted."""
    present = {record.get("subset") for record in records}
    if len(present) <= 1:
        return records
    if not (split := next((name for name in wanted if name in present), None)):
        raise TableError(f"{path} has no split called {' or '.join(wanted)}.")
    return [record for record in records if record.get("subset") == split]


def _index_videos(folder: Path, annotations: Path) -> dict[str, str]:
    """Return where each video or folder of frames lies, under each name that it may go by."""
    index: dict[str, str] = {}
    for parent, _, names in sorted(os.walk(folder, followlinks=True)):
        files = [Path(parent, x).relative_to(folder) for x in sorted(names) if x[0] != "."]
        clips = [x for x in files if x.suffix.lower() not in NO_VIDEO_SUFFIXES]
        found = {x: x.with_suffix("") for x in clips}
        if not clips and any(x.suffix.lower() in PICTURE_SUFFIXES for x in files):
            found = {files[0].parent: files[0].parent}
        for file, stem in found.items():
            for name in file.name, stem.name, "-".join(stem.parts[-3:]):  # Breakfast joins three.
                index.setdefault(name, file.as_posix())
    if (mapping := annotations.with_name("youtube_mapping.txt")).exists():  # MSVD's two names.
        for clip, number in map(str.split, mapping.read_text().strip().splitlines()):
            if file_name := index.get(clip, index.get(number)):
                index[clip] = index[number] = file_name
    return index


def _windows(row: Row, duration: float | None, recipe: Recipe) -> Iterator[Row]:
    """Cut a video into overlapping windows, each scored on its own. There is always one at 0."""
    seconds, stride, outro = map(recipe.annotations["windows"].get, ("seconds", "stride", "outro"))
    if duration is None:
        duration = 0
        with suppress(ValueError):  # A video that can't be read is reported with the others.
            duration = (check_video(row.video, fps=recipe.folder_fps) or 0) - outro
    length = recipe.annotations.get("last_frame_at", seconds)
    for start in range(0, max(int(duration) - seconds, 0) + 1, stride):
        span = {"start": start, "end": min(start + length, duration if duration > 0 else length)}
        yield replace(row, start=span["start"], end=span["end"], cells=row.cells | span)

import argparse
import json
import math
import signal
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ..asking.display import clock, one_line, span_records
from ..asking.live import LiveStream
from ..asking.live_sources import WAITING, LiveSource, kind_of
from ..storage.files import cache_folder
from ..storage.fingerprints import of_status
from ..video import Frame, check_video, read_frames
from .common import prompts_for, say
from .runtime import load_model, load_processor

SAVE_SECONDS = 60
REPORT_SECONDS = 10


def run(args: argparse.Namespace) -> None:
    if is_file := kind_of(args.source) == "file":
        check_video(args.source)
    processor, resumes = load_processor(args.model, args.fps), args.state and args.state.exists()
    prompts = prompts_for(processor, args.questions) if args.questions or not resumes else {}
    model = load_model(args.model, args.device, args.dtype, args.quantize)
    stream = (
        LiveStream.load(args.state, model, processor) if resumes else LiveStream(model, processor)
    )
    for prompt in prompts.values():
        stream.add_question(prompt)
    stream.notes["names"] = stream.notes.get("names", {}) | {v: k for k, v in prompts.items()}
    if args.state:
        stream.save(args.state)  # A path that can't be written fails now.

    fps = processor.fps or 1
    start = 0.0 if stream.time is None else stream.time + 1 / fps
    if is_file:
        source: Iterable[list[Frame]] = _from_file(Path(args.source), fps, start, stream)
    else:
        stream.notes.pop("file", None)
        source = LiveSource(args.source, fps, start, args.patience)
    # A service is stopped with SIGTERM, which then saves the state as Ctrl-C does.
    usual, path = signal.signal(signal.SIGTERM, signal.default_int_handler), args.state
    try:
        _follow(source, stream, args)
    except KeyboardInterrupt:
        path = path or cache_folder("streams") / time.strftime("%Y%m%d-%H%M%S.safetensors")
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)
        if path:
            stream.save(path)
            say(f"Saved. To go on from here, pass --state {path}")


def _from_file(path: Path, fps: float, start: float, stream: LiveStream) -> Iterator[list[Frame]]:
    """A file can wait, so nothing is dropped. The one that was being read goes on where it was."""
    name, began = stream.notes.get("file", (None, 0.0))
    if name != of_status(path):
        stream.notes["file"] = name, began = of_status(path), start
    # From the last frame that was read, since there may be none after it.
    again = min(done := round((start - began) * fps), 1)
    frames = islice(read_frames(path, fps, (done - again) / fps), again, None)
    while batch := [Frame(began + at, image) for at, image in islice(frames, WAITING)]:
        yield batch


def _follow(source: Iterable[list[Frame]], stream: LiveStream, args: argparse.Namespace) -> None:
    options = [stream.processor.labels_for(prompt) for prompt in stream.questions]
    printed: dict[str, str] = {}
    dropped, reported, saved = 0, -math.inf, time.monotonic()

    def print_changes(at: float) -> None:
        for prompt, (text, _, evidence) in stream.answers(options=options).items():
            if printed.get(prompt) != text:
                printed[prompt], question = text, stream.notes["names"].get(prompt, prompt)
                row = {"time": at, "question": question, "answer": text}
                record = json.dumps(row | {"evidence": span_records(evidence)})
                line = one_line(f"{clock(at)} {question} -> {text}")
                print(record if args.json else line, flush=True)

    if stream.time is not None:
        print_changes(stream.time)
    for frames in source:
        stream.add_frames(frames)
        print_changes(round(frames[-1].time, 3))
        now = time.monotonic()
        if getattr(source, "dropped", 0) > dropped and now - reported > REPORT_SECONDS:
            dropped, reported = getattr(source, "dropped", 0), now
            say(f"The source is faster than the model. Frames dropped so far: {dropped}.")
        if args.state and now - saved > SAVE_SECONDS:
            stream.save(args.state)
            saved = now
    dropped = getattr(source, "dropped", 0)
    say("The source has ended." + (f" Frames dropped: {dropped}." if dropped else ""))

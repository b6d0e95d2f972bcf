import argparse
import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..asking.display import json_line, span_records
from ..live.resuming_a_file import forget_file, unread_frames
from ..live.sources import LiveSource, kind_of
from ..live.stream import LiveStream
from ..live.stream_files import read_stream
from ..questions.tidying import checked_text
from ..runtime.addresses import check_exists, is_address, short_form
from ..runtime.loading import load_processor, model_folders
from ..shared.answers import check_answers
from ..storage.cache_location_and_size import cache_folder
from ..storage.output_checks import check_outputs
from ..text.escaping import one_line
from ..text.times import clock
from ..video.frames_at_times import Frame
from ..video.reading import check_video
from .saving_matches import check_folder
from .shared_steps import model_for, prompts_for, say
from .watch_alerts import Alerting

SAVE_SECONDS = 60
REPORT_SECONDS = 10


def run(args: argparse.Namespace) -> None:
    is_file = kind_of(args.source) == "file"
    if is_file and is_address(args.source):
        raise ValueError(
            f"{short_form(args.source)} does not exist on this machine. If it is a stream, begin "
            "it with its scheme, such as rtsp or http, and ://"
        )
    if is_file:
        check_exists(args.source)
        check_video(args.source)
    resumes = args.state and args.state.exists()
    str(args.state).encode()  # Safetensors can write a name that is not UTF-8, but not read it.
    if args.model is None:
        args.model = read_stream(args.state)[0]["family"] if resumes else "hierarq-chat"
    processor = load_processor(args.model, args.fps)
    check_outputs([args.state], [args.source, *model_folders(args.model)])
    _check_alerts(args, processor)
    has_a_task = resumes or args.descriptions
    prompts = prompts_for(processor, args.questions) if args.questions or not has_a_task else {}
    model = model_for(args, small_glances=False)
    stream = (
        LiveStream.load(args.state, model, processor) if resumes else LiveStream(model, processor)
    )
    for prompt in prompts.values():
        stream.add_question(prompt)
    stream.notes["names"] = stream.notes.get("names", {}) | {v: k for k, v in prompts.items()}
    alerts = args.descriptions or stream.notes.get("for")
    alerting = Alerting(model, processor, args, stream.notes) if alerts else None
    if args.pictures and not alerting:
        raise ValueError("--pictures saves arrivals. Say what to watch for, with --for.")
    if args.state:
        stream.notes["is_named"] = True  # So `cache --clear` leaves it, wherever it lies.
        stream.save(args.state)  # A path that can't be written fails now.

    fps = processor.fps or 1
    start = 0.0 if stream.time is None else stream.time + 1 / fps
    source: Iterable[list[Frame]]
    if is_file:  # A file can wait, so no frame is dropped, and each gets its own answers.
        source = ([frame] for frame in unread_frames(Path(args.source), fps, start, stream.notes))
    else:
        forget_file(stream.notes)
        source = LiveSource(args.source, fps, start, args.patience)
    path = args.state
    try:
        _follow(source, stream, alerting, args)
    except KeyboardInterrupt:
        if stream.questions:  # Alerts alone have no memory that is worth keeping.
            path = path or cache_folder("streams") / time.strftime("%Y%m%d-%H%M%S.safetensors")
        raise
    finally:
        if path:
            stream.save(path)
            if not args.state:
                say("The memory is saved with some pictures. `hierarq cache --clear` deletes it.")
            say(f"Saved. To go on from here, pass --state {path}")


def _check_alerts(args: argparse.Namespace, processor: Any) -> None:
    for description in args.descriptions:
        processor.check_prompt(checked_text(description))
    if args.pictures:
        check_folder(args.pictures, [args.source, *model_folders(args.model)])


def _follow(
    source: Iterable[list[Frame]],
    stream: LiveStream,
    alerting: Alerting | None,
    args: argparse.Namespace,
) -> None:
    options = [stream.processor.labels_for(prompt) for prompt in stream.questions]
    printed: dict[str, str] = {}
    dropped, reported, saved = 0, -math.inf, time.monotonic()

    def print_changes(at: float) -> None:
        answers = stream.answers(options=options)
        check_answers(answers.values())
        for prompt, (text, _, evidence) in answers.items():
            if printed.get(prompt) != text:
                printed[prompt], question = text, stream.notes["names"].get(prompt, prompt)
                row = {"time": at, "question": question, "answer": text}
                record = json_line(row | {"evidence": span_records(evidence)})
                line = one_line(f"{clock(at)} {question} -> {text}")
                print(record if args.json else line, flush=True)

    def count_dropped() -> int:
        return getattr(source, "dropped", 0) + (alerting.dropped if alerting else 0)

    if stream.time is not None:
        print_changes(stream.time)
    for frames in source:
        if alerting:
            alerting.add_frames(frames)
        if stream.questions or args.state:  # If not, nothing would ever read the stream.
            stream.add_frames(frames)
            print_changes(round(frames[-1].time, 3))
        now = time.monotonic()
        if count_dropped() > dropped and now - reported > REPORT_SECONDS:
            dropped, reported = count_dropped(), now
            say(f"The source is faster than the model. Frames dropped so far: {dropped}.")
        if args.state and now - saved > SAVE_SECONDS:
            stream.save(args.state)
            saved = now
    dropped = count_dropped()
    say("The source has ended." + (f" Frames dropped: {dropped}." if dropped else ""))

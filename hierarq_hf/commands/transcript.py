import argparse
from pathlib import Path

from tqdm.auto import tqdm

from ..asking.cue_files import TRANSCRIPT_FORMATS as FORMATS
from ..asking.cue_files import as_text
from ..asking.hearing import check_footage
from ..chat_ears import Ears
from ..data.tables import parse_seconds
from ..speech import may_have_speech
from ..speech_lines import Line
from ..speech_subtitles import files_with_speech, is_beside
from ..storage.database import Database
from ..storage.files import cache_folder, staged
from ..storage.outputs import check_outputs
from ..storage.transcripts import Transcripts
from ..video import Clip, Sampling
from .addresses import check_exists
from .common import load_chat_config, say
from .results import json_line
from .runtime import given_or_picked_dtype, model_folders, pick_device


def run(args: argparse.Namespace) -> None:
    check_exists(args.video)
    video = Path(args.video)
    if video.is_dir():
        raise ValueError("A transcript is of one file, not of a folder.")
    start, end = (x and parse_seconds(x) for x in (args.start, args.end))
    clip = Clip(video, Sampling(start=start, end=end))
    seconds = check_footage(video, start, 1, listening=True)
    if args.output:
        _check_output(args, video)
    database = Database(cache_folder(), args.cache_gb * 1e9) if args.cache_gb > 0 else None
    transcripts, lines = Transcripts(_ears(args), database), []
    if not may_have_speech(video):
        raise ValueError(f"{video} has no sound and no subtitles.")
    total = round(seconds) if seconds else None
    prints = args.json or not args.output  # The lines themselves then show the progress.
    with tqdm(desc="Listening", total=total, unit="s", leave=False, disable=prints) as bar:
        for line in transcripts.lines(clip):
            lines.append(line)
            bar.update(int(line.end) - bar.n)
            if prints:
                print(_json(line) if args.json else as_text([line]).rstrip(), flush=True)
    if not lines:
        say(f"There is no speech in {video}.")
    elif args.output:
        with staged(args.output) as draft:
            draft.write_bytes(FORMATS[args.output.suffix.lower()](lines).encode())


def _check_output(args: argparse.Namespace, video: Path) -> None:
    output = args.output
    if output.suffix.lower() not in FORMATS:
        raise ValueError(f"Can't write {output}. End its name in {', '.join(FORMATS)}.")
    subtitles = files_with_speech(video) if dict(args.set).get("subtitles", True) else []
    check_outputs([output], [video, *subtitles, *model_folders(args.model)])
    if (args.start or args.end) and is_beside(output, video):
        raise ValueError(
            f"{output} would be taken for all that is said in {video}. Choose another name."
        )


def _ears(args: argparse.Namespace) -> Ears:
    """Listen as `ask` would with this model, so that the two share the cache. It is not loaded."""
    if (config := load_chat_config(args)) is None:
        raise ValueError(f"{args.model} is of the paper's family, which does not listen.")
    device = pick_device(args.device)
    dtype = given_or_picked_dtype(args.dtype, config, device)
    return Ears(config, dtype, device)


def _json(line: Line) -> str:
    return json_line({"start": line.start, "end": line.end, "text": line.text})

import argparse
from pathlib import Path

from ..asking.display import json_line
from ..asking.senses import check_footage
from ..asking.writing_subtitles import TRANSCRIPT_FORMATS as FORMATS
from ..asking.writing_subtitles import as_text
from ..chat.record.sentences import Transcriber
from ..families.choosing import family_for
from ..runtime.addresses import check_exists
from ..runtime.devices import given_or_picked_dtype, pick_device
from ..runtime.loading import model_folders
from ..storage.atomic_files import staged
from ..storage.cache_database import open_cache
from ..storage.output_checks import check_outputs
from ..storage.transcript_cache import Transcripts
from ..text.lines import Line
from ..text.speech import may_have_speech
from ..text.subtitle_file_names import media_subtitled_by
from ..text.times import parse_seconds
from ..video.reading import Clip
from ..video.sampling import Sampling
from .shared_steps import config_for, say


def run(args: argparse.Namespace) -> None:
    check_exists(args.video)
    video = Path(args.video)
    if video.is_dir():
        raise ValueError("A transcript is of one file, not of a folder.")
    start, end = (x and parse_seconds(x) for x in (args.start, args.end))
    clip = Clip(video, Sampling(args.fps or 1, start, end))
    check_footage(video, start, 1, listening=not args.screen)
    if args.output:
        _check_output(args, video)
    database = open_cache(args.cache_gb)
    transcripts, lines = Transcripts(_transcriber(args), database), []
    if not (args.screen or may_have_speech(video)):
        raise ValueError(f"{video} has no sound and no subtitles.")
    for line in transcripts.screen_lines(clip) if args.screen else transcripts.lines(clip):
        lines.append(line)
        if args.json or not args.output:
            print(_json(line) if args.json else as_text([line]).rstrip(), flush=True)
    if not lines:
        say(f"There is no {'text on screen' if args.screen else 'speech'} in {video}.")
    elif args.output:
        with staged(args.output) as draft:
            draft.write_bytes(FORMATS[args.output.suffix.lower()](lines).encode())


def _check_output(args: argparse.Namespace, video: Path) -> None:
    output = args.output
    if output.suffix.lower() not in FORMATS:
        raise ValueError(f"Can't write {output}. End its name in {', '.join(FORMATS)}.")
    own = None if dict(args.set).get("subtitles", True) else video
    check_outputs([output], [video, *model_folders(args.model)], may_replace_subtitles_of=own)
    subtitled = media_subtitled_by(output)
    is_its_own = any(map(video.samefile, subtitled)) and not (args.start or args.end or args.screen)
    if subtitled and not is_its_own:
        raise ValueError(
            f"{output} would be taken for all that is said in {subtitled[0]}. Choose another name."
        )


def _transcriber(args: argparse.Namespace) -> Transcriber:
    """Listen as `ask` would with this model, so that the two share the cache. It is not loaded."""
    config = config_for(args)
    if not family_for(config).hears:
        raise ValueError(f"{args.model} is of the paper's family, which does not listen.")
    device = pick_device(args.device)
    dtype = given_or_picked_dtype(args.dtype, config, device)
    return Transcriber(config, dtype, device)


def _json(line: Line) -> str:
    speaker = {"speaker": line.speaker} if line.speaker else {}
    return json_line({"start": line.start, "end": line.end, "text": line.text} | speaker)

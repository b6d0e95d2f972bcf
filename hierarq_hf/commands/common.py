"""What the commands that read footage share."""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..asking.display import one_line
from ..data.tables import parse_seconds
from ..storage.cache import FeatureCache
from ..storage.outputs import check_outputs
from ..video import Clip, Sampling, VideoError, check_video, list_videos
from .addresses import check_exists
from .runtime import load_model, load_processor, model_folders


def say(text: str) -> None:
    print(f"hierarq: {one_line(text)}", file=sys.stderr)


def prompts_for(processor: Any, questions: Sequence[str]) -> dict[str, str]:
    """Return each question's prompt. Without any, a fine-tuned model asks its own."""
    if questions:
        return {question: processor.prompt_for(question) for question in questions}
    if not (task := processor.task_prompt) or "{}" in task:
        raise ValueError("Ask a question, in quotes, after the video.")
    return {task: task}


class Footage:
    """A video, or a folder of them. What can be checked is, before any weights load."""

    def __init__(self, args: argparse.Namespace) -> None:
        check_exists(args.video)
        self.args, self.videos = args, list_videos(args.video)
        self.is_folder = self.videos != [Path(args.video)]
        self.start, self.end = (x and parse_seconds(x) for x in (args.start, args.end))
        self.processor = load_processor(args.model, args.fps)
        self.sampling = Sampling(self.processor.fps, self.start, self.end)
        if not self.is_folder:
            check_video(args.video, self.start, self.processor.fps)

    def check_outputs(self, *outputs: Path | None) -> None:
        check_outputs(outputs, [*self.videos, *model_folders(self.args.model)])

    def clip(self, video: Path) -> Clip:
        return Clip(video, self.sampling)

    def each(self, handle: Callable[[Any, Path, Iterator[dict[str, Any]]], None]) -> None:
        """Load the model, and call `handle` with it, each video, and its inputs of `step`."""
        args, broken = self.args, 0
        model = load_model(args.model, args.device, args.dtype, args.quantize, **dict(args.set))
        cache = FeatureCache(model, self.processor, args.cache_gb)
        for video in self.videos:
            try:
                handle(model, video, self._chunks(cache, video))
            except VideoError as error:
                if not self.is_folder:
                    raise
                say(str(error))
                broken += 1
            sys.stdout.flush()
        if broken:
            raise VideoError(f"{broken} of {len(self.videos)} videos could not be read.")

    def _chunks(self, cache: FeatureCache, video: Path) -> Iterator[dict[str, Any]]:
        fps, total = self.processor.fps, None
        if (seconds := check_video(video, self.start, fps)) and fps:
            total = math.ceil((min(self.end or seconds, seconds) - (self.start or 0)) * fps)
        with tqdm(None, "Reading", total, leave=False, unit="frame") as bar:
            for chunk in cache.chunks(self.clip(video)):
                yield chunk
                bar.update(chunk["frame_times_ms"].shape[1])

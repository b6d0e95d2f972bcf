"""What the commands that read footage share."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..archive.glancer import Glancer
from ..asking.senses import check_footage, listens, recorded, with_speech
from ..families.choosing import FAMILIES_BY_ALIAS, family_for, family_named
from ..remote.processor import ServerProcessor
from ..runtime.addresses import check_exists
from ..runtime.devices import given_or_picked_dtype, pick_device
from ..runtime.downloads import from_disk_if_whole
from ..runtime.errors import reading_weights
from ..runtime.loading import (
    check_settings,
    load_config,
    load_model,
    load_processor,
    load_server_model,
    may_be_inexact,
    model_folders,
)
from ..storage.feature_cache import FeatureCache
from ..storage.output_checks import check_outputs
from ..text.escaping import one_line
from ..text.progress import working_on
from ..text.times import parse_seconds
from ..video.errors import VideoError
from ..video.folders import list_videos
from ..video.reading import Clip
from ..video.sampling import Sampling, check_fps


def say(text: str) -> None:
    print(f"hierarq: {one_line(text)}", file=sys.stderr)


def prompts_for(processor: Any, questions: Sequence[str]) -> dict[str, str]:
    """Return each question's prompt. Without any, a fine-tuned model asks its own."""
    if questions:
        return {question: processor.prompt_for(question) for question in questions}
    if not (task := processor.task_prompt) or "{}" in task:
        raise ValueError("Ask a question, in quotes, after the video.")
    return {task: task}


def processor_for(args: argparse.Namespace) -> Any:
    """Load the processor, which reads and listens as `--fps` and `--speech` say."""
    return with_speech(plain_processor_for(args, args.fps), args.speech)


def plain_processor_for(args: argparse.Namespace, fps: float | None) -> Any:
    check_fps(fps)
    return ServerProcessor(fps or 1.0) if args.server else load_processor(args.model, fps)


def settings_of(args: argparse.Namespace) -> dict[str, Any]:
    """Return the values of the model's config that `--set` and `--text` give."""
    return text_setting(args.model, getattr(args, "text", None)) | dict(args.set)


def text_setting(model: str, reads: bool | None) -> dict[str, Any]:
    if reads is None:
        return {}
    if (FAMILIES_BY_ALIAS.get(model) or family_named(model)).hears:
        return {"screen_text": reads}
    if reads:
        raise ValueError("--text needs a chat model, such as hierarq-chat.")
    return {}


def model_for(args: argparse.Namespace, device: str | None = None, **options: Any) -> Any:
    """Load the model that a command's arguments name. `options` are those of `load_model`."""
    return load_for(args, device, options | settings_of(args))


def load_for(args: argparse.Namespace, device: str | None, settings: dict[str, Any]) -> Any:
    if args.server:
        url, name = args.server
        return load_server_model(url, name, device or args.device, args.dtype, **settings)
    return load_model(args.model, device or args.device, args.dtype, args.quantize, **settings)


def models_read(args: argparse.Namespace) -> list[str]:
    """Return the folders that the model comes from, in which no output may be written."""
    return [] if args.server else model_folders(args.model)


def config_for(args: argparse.Namespace) -> Any:
    """Return the model's config with `--set` applied, for a command that needs no whole model."""
    config, settings = load_config(args.model), settings_of(args)
    check_settings(args.model, config, settings)
    config.update(settings)
    config.validate()
    return config


class Footage:
    """A video, or a folder of them. What can be checked is, before any weights load."""

    def __init__(self, args: argparse.Namespace) -> None:
        check_exists(args.video)
        self.args, self.videos = args, list_videos(args.video)
        self.is_folder = self.videos != [Path(args.video)]
        self.start, self.end = (x and parse_seconds(x) for x in (args.start, args.end))
        self.processor = processor_for(args)
        self.sampling = Sampling(self.processor.fps, self.start, self.end)
        if not self.is_folder:
            self.check(Path(args.video))

    def check(self, video: Path) -> None:
        check_footage(video, self.start, self.processor.fps, listens(self.processor))

    def check_outputs(self, *outputs: Path | None) -> None:
        check_outputs(outputs, [*self.videos, *models_read(self.args)])

    def clip(self, video: Path) -> Clip:
        return Clip(video, self.sampling)

    def each(
        self, handle: Callable[[Any, Path, Iterator[dict[str, Any]]], None], model: Any = None
    ) -> None:
        """Load the model, and call `handle` with it, each video, and its inputs of `step`."""
        args, broken = self.args, 0
        model = model_for(args) if model is None else model
        cache = FeatureCache(model, self.processor, args.cache_gb)
        for done, video in enumerate(self.videos):
            try:
                if self.is_folder:
                    self.check(video)
                with working_on("Video", done, len(self.videos)):
                    handle(model, video, recorded(cache, self.clip(video)))
            except VideoError as error:
                if not self.is_folder:
                    raise
                say(str(error))
                broken += 1
            sys.stdout.flush()
        refuse_broken(broken, len(self.videos))


def load_glancer(
    args: argparse.Namespace, device: str | None, small_glances: bool = False
) -> Glancer | None:
    """Load it in the whole model's precision, to share glances. The paper's family has none."""
    place = pick_device(device)
    config = config_for(args)
    if not (family := family_for(config)).has_glances:
        return None
    dtype = given_or_picked_dtype(args.dtype, config, place)
    shortcuts = family.loading_options(
        config,
        may_be_inexact=may_be_inexact(args.dtype),
        small_glances=small_glances,
        copy_scorer=False,
    )
    config.update(shortcuts | settings_of(args))
    with reading_weights(args.model), from_disk_if_whole(args.model, "glancer"):
        return Glancer.from_pretrained(args.model, dtype, place, config)


def refuse_broken(broken: int, videos: int) -> None:
    if broken:
        raise VideoError(f"{broken} of {videos} videos could not be read.")

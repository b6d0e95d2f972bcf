"""Answering a benchmark harness's requests as `hierarq eval` answers a table's rows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from ..asking.many_questions import answer_from_chunks
from ..asking.senses import recorded, with_speech
from ..families.choosing import family_for
from ..questions.lettered_options import choice_in
from ..runtime.loading import load_model, load_processor
from ..shared.processing import as_list
from ..storage.cache_location_and_size import GIGABYTES
from ..storage.feature_cache import FeatureCache
from ..video.file_objects import is_file, names_frames, path_of, picture_of
from ..video.frames_at_times import Frame
from ..video.reading import Clip, check_video, frames_of
from ..video.sampling import Sampling, middles
from .evaluation import QUESTIONS_PER_READ

# Where a task would have its frames go among its subtitles. Ours are chosen later, and go first.
FRAME_MARKS = re.compile(r"<(?:image|video)(?: ?\d+)?>\n?")
# Tasks have more, for other models' own use.
GENERATION = "max_new_tokens", "num_beams", "repetition_penalty", "length_penalty"
SAMPLING = "temperature", "top_p", "top_k"

Video = Clip | list[Frame]


class Request(NamedTuple):
    prompt: str
    visuals: Any  # A list of one video's file, or of frames.
    generation: Mapping[str, Any]  # A task's `generation_kwargs`.


@dataclass(frozen=True)
class Responder:
    model: Any
    processor: Any
    sampling: Sampling
    cache: FeatureCache

    @classmethod
    def load(
        cls,
        pretrained: str,
        device: str | None = None,
        *,
        dtype: str | None = None,
        quantize: str | None = None,
        fps: float | None = None,
        num_frames: int | None = None,
        speech: bool = False,
        read_options: bool = True,
        cache_gb: float = GIGABYTES,
        **settings: Any,
    ) -> Responder:
        """Load a model of either family. `settings` are its config's; a dict is given as JSON.

        It listens only if asked, since the scores of other models are of pictures alone.
        """
        for name, value in settings.items():
            if isinstance(value, str) and value.startswith("{"):
                settings[name] = json.loads(value)
        processor = with_speech(load_processor(pretrained, fps), speech)
        family_for(processor).set_reading_of_options(processor, read_options)
        sampling = Sampling(processor.fps, shares=middles(num_frames))
        model = load_model(pretrained, device, dtype, quantize, **settings)
        return cls(model, processor, sampling, FeatureCache(model, processor, cache_gb))

    def answers(self, requests: Iterable[Request], total: int, quiet: bool = False) -> list[str]:
        """Return the answer to each request. A file is read once, for all of its questions."""
        answers: dict[int, str] = {}
        with tqdm(desc="Answering", total=total, disable=quiet) as bar:
            for video, numbered in self._by_video(requests):
                texts = self._answers_about(video, list(numbered.values()))
                answers |= dict(zip(numbered, texts, strict=True))
                bar.update(len(texts))
        return [answers[number] for number in range(len(answers))]

    def _by_video(self, requests: Iterable[Request]) -> Iterator[tuple[Video, dict[int, Request]]]:
        """Yield requests that can be answered together, by their places in the whole."""
        waiting: dict[tuple[Clip, str], dict[int, Request]] = defaultdict(dict)
        for number, request in enumerate(requests):
            video = self._video(request.visuals)
            if isinstance(video, Clip):
                self._question(request.prompt)  # A fault shows now, and not hours later.
                waiting[video, repr(request.generation)][number] = request
            else:  # Answered at once, since a whole task's frames would not fit in memory.
                yield video, {number: request}
        for clip, _ in waiting:
            check_video(clip.path)
        for (clip, _), numbered in waiting.items():
            pairs = list(numbered.items())
            for first in range(0, len(pairs), QUESTIONS_PER_READ):
                yield clip, dict(pairs[first : first + QUESTIONS_PER_READ])

    def _answers_about(self, video: Video, requests: Sequence[Request]) -> list[str]:
        questions, generation = [self._question(x.prompt) for x in requests], requests[0].generation
        options: Any = _options(generation) | {"guess": True}
        answers = answer_from_chunks(
            self.model, self.processor, self._chunks(video), questions, **options
        )
        stops = as_list(generation.get("until") or [])
        return [_as_asked(x.text, y, stops) for x, y in zip(answers, questions, strict=True)]

    def _question(self, prompt: str) -> str:
        return self.processor.prompt_for(FRAME_MARKS.sub("", prompt))

    def _video(self, visuals: Any) -> Video:
        visuals = [] if visuals is None else as_list(visuals)
        if len(visuals) == 1 and isinstance(visuals[0], list):
            visuals = visuals[0]
        if not visuals:
            raise ValueError("This task gives no video or picture, and HierarQ needs one.")
        if len(visuals) == 1 and is_file(visuals[0]):
            return Clip(path_of(visuals[0]), self.sampling)
        if any(map(is_file, visuals)) and not names_frames(visuals):
            raise ValueError(f"This task gives {len(visuals)} files at once; HierarQ reads one.")
        return list(frames_of(map(picture_of, visuals), self.sampling.fps, None, None, None))

    def _chunks(self, video: Video) -> Iterable[Mapping[str, Any]]:
        if isinstance(video, Clip):
            return recorded(self.cache, video)
        return self.processor.chunks(video, self.model.config.chunk_frames)


def _options(generation: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `generate`. To the harness, a temperature of 0 means greedy."""
    temperature = generation.get("temperature")
    samples = bool(generation.get("do_sample", temperature)) and temperature != 0
    names = GENERATION + SAMPLING if samples else GENERATION
    given = {name: generation[name] for name in names if generation.get(name) is not None}
    return given | {"do_sample": samples}


def _as_asked(answer: str, question: str, stops: Sequence[str]) -> str:
    """Cut an answer at the task's stops, and give a letter the case that it has in the question."""
    for stop in filter(None, stops):
        answer = answer.partition(stop)[0]
    if choice := choice_in(question):  # BLIP writes only small letters.
        return next((x for x in choice.letters if x.lower() == answer.lower()), answer)
    return answer

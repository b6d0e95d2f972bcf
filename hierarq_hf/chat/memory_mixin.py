"""Taking a video into the memory: glances, speech and screens. It needs a SigLIP, and no reader."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ..configuration_hierarq_chat import HierarQChatConfig
from ..memory import Chunk
from ..questions.recognising import Question
from ..shared.state import times_after
from ..text.lines import SpeechError
from .recall.presence import subject_text
from .recall.state import HierarQChatState, Row, Subject, after_chunk, after_sentences
from .record.glances import (
    GLANCES_PER_STEP,
    as_one,
    device_of,
    embed_texts,
    glance_through,
    logits,
    sources_of,
    unwrapped,
    with_pictures,
)
from .record.pictures import is_held
from .record.screens import WatchedClip
from .record.sentences import LineSource, Transcriber

LINE_INPUTS = "speech_sources", "screen_sources"
FRAME_INPUTS = (
    "video_sources",
    "frame_features",
    "frame_times_ms",
    "frame_mask",
    "frame_pictures",
    "frame_scores",
    *LINE_INPUTS,
)


def has_footage(inputs: Mapping[str, Any]) -> bool:
    has_lines = any(inputs.get(name) for name in LINE_INPUTS)
    return bool(sources_of(inputs)) or has_lines or inputs.get("frame_features") is not None


class MemoryMixin:
    config: HierarQChatConfig
    glancer: Any
    glance_tokenizer: Any

    def begin(self, questions: Sequence[Question], prompts: Sequence[str]) -> HierarQChatState:
        """Return the state before any frame. Each prompt is what a reader will be asked."""
        embed = cache(lambda text: self.get_text_glances([text])[0])  # Questions share words.
        rows = [
            Row(prompt, x, tuple(Subject(subject_text(name, embed)) for name in x.sought))
            for prompt, x in zip(prompts, questions, strict=True)
        ]
        no_ids = torch.zeros(len(rows), 0, dtype=torch.long)
        return HierarQChatState(
            input_ids=no_ids,
            attention_mask=no_ids,
            focus=torch.stack([(embed(x.focus) + embed(x.statement)) / 2 for x in questions]),
            rows=tuple(rows),
            time_ms=torch.full((len(rows),), -1),
        )

    @torch.no_grad()
    def step(self, frames: Mapping[str, Any], state: HierarQChatState) -> HierarQChatState:
        """Return the state after more frames. The result is the same however a video is cut up.

        Args:
            frames: `processor(videos=...)`, or `with_features` of it: one video for each prompt, or
                one for them all. `frame_scores`, (prompts, frames), may go with features.
                Speech and screens come with a file, or alone, from `processor(speech=lines)`.
                Times that don't go on from the state's are moved to begin a second after it.
            state: From `begin`, `start` or an earlier `step`. It stays valid and unchanged.
        """
        frames, shift = self._with_screens(frames), None
        for chunk in self._chunks(frames):
            glances, prompts = chunk["frame_features"].float().cpu(), len(state.rows)
            videos, count = glances.shape[:2]
            _check_count(videos, prompts)
            own_times = chunk.get("frame_times_ms")
            times, mask = times_after(
                state.time_ms, own_times, chunk.get("frame_mask"), videos, count
            )
            if own_times is not None:  # Later chunks move as far as the first.
                shift = (times - own_times.cpu())[:, :1] if shift is None else shift
                times = own_times.cpu() + shift
            scores = chunk.get("frame_scores")
            scores = self.score_frames(glances, state) if scores is None else scores.float().cpu()
            seen = Chunk(glances, mask[..., None], times, scores.expand(prompts, -1))
            state = after_chunk(state, seen, chunk["frame_pictures"], self.config)
        for name in LINE_INPUTS:
            state = self._after_lines(unwrapped(frames.get(name) or []), state, shift)
        return state

    def _with_screens(self, frames: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return inputs whose files have their screens read as they are decoded."""
        is_known = frames.get("frame_features") is not None or frames.get("screen_sources")
        if is_known or not self.config.reads_screens:
            return frames
        watch, videos = cache(WatchedClip.of), sources_of(frames)  # Rows may name one file.
        screens = [None if is_held(x) else watch(x) for x in videos]
        if not any(screens):
            return frames
        watched = [clip or video for clip, video in zip(screens, videos, strict=True)]
        return {**frames, "video_sources": watched, "screen_sources": screens}

    def _after_lines(
        self, sources: Sequence[LineSource], state: HierarQChatState, shift_ms: Tensor | None
    ) -> HierarQChatState:
        """Return the state after each video's lines, which move as far as its frames did."""
        if not any(sources):
            return state
        _check_count(len(sources), len(state.rows))
        transcriber = Transcriber.of(self)
        query_of = cache(transcriber.query)  # Questions share words.
        for video, source in enumerate(sources):
            numbers = range(len(state.rows)) if len(sources) == 1 else [video]
            seconds = 0 if shift_ms is None else int(shift_ms[video]) / 1000
            for found in transcriber.sentences_in(source):
                found = found.later_by(seconds)
                try:
                    state = after_sentences(state, found, numbers, query_of, self.config)
                except SpeechError as error:  # They are from a cache, and there is no matcher.
                    missed = found.after_failure(error)
                    state = after_sentences(state, missed, numbers, query_of, self.config)
                    break
        return state

    def _chunks(self, inputs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield glances a few at a time. A file is read only now, and never held whole."""
        if not has_footage(inputs):
            raise ValueError("There are no frames. Use processor(videos=...).")
        if inputs.get("frame_features") is None:
            yield from glance_through(self.glancer, self.config, sources_of(inputs))
            return
        inputs = with_pictures(inputs)
        for first in range(0, inputs["frame_features"].shape[1], GLANCES_PER_STEP):
            part = slice(first, first + GLANCES_PER_STEP)
            chunk = {
                x: inputs[x][:, part] for x in FRAME_INPUTS if isinstance(inputs.get(x), Tensor)
            }
            yield chunk | {"frame_pictures": [row[part] for row in inputs["frame_pictures"]]}

    def with_features(self, frames: Mapping[str, Any]) -> dict[str, Any]:
        """Return `processor(videos=...)` with its glances and lines, for many states to share."""
        frames = self._with_screens(frames)
        if frames.get("frame_features") is not None:
            known = with_pictures(frames)
        else:
            chunks = list(self._chunks(frames))  # A file with only sound has none.
            known = (as_one(chunks) if chunks else {}) | dict(frames)
        for name in LINE_INPUTS:
            if sources := unwrapped(known.get(name) or []):
                known[name] = list(map(Transcriber.of(self).all_sentences_in, sources))
        return known

    def get_text_glances(self, texts: Sequence[str]) -> Tensor:
        """Return what glances are scored against: each text's scaled vector, and SigLIP's bias."""
        return embed_texts(self.glancer, self.glance_tokenizer, texts, device_of(self.glancer))

    def score_frames(self, features: Tensor, state: HierarQChatState, /) -> Tensor:
        """Return SigLIP's logit between each prompt and each glance, (prompts, frames)."""
        return logits(features[:, :, 0].float().cpu(), state.focus)


def _check_count(videos: int, prompts: int) -> None:
    if videos not in (1, prompts):
        raise ValueError(
            f"The state has {prompts} prompts, but there are {videos} videos. Give one video, or "
            "one for each prompt."
        )

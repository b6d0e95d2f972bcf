"""All that the tools must know of how the two families differ. The rest is written once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from typing import Any

import torch

from ..chat.read.chat_template import PICTURE, message
from ..chat.recall.state import HierarQChatState
from ..configuration_hierarq_chat import HierarQChatConfig
from ..qformer.relevance.probes import ANY_TIME, probe_from_description, probe_from_question
from ..qformer.state import HierarQState
from ..qformer.tokenizing import encode_prompts
from ..questions.follow_ups import Turn, in_context
from ..questions.recognising import looking_for
from ..questions.tidying import tidy
from ..shared.evidence import Span, slot_spans

Chunks = Iterable[Mapping[str, Any]]  # Inputs of `step`.
MOST_TURNS = 4  # That a VLM is shown before a follow-up.


@dataclass(frozen=True)
class PaperFamily:
    model: Any
    processor: Any

    name = "hierarq-base"  # The model that a stream of this family resumes with by default.
    scores_are_beliefs = True  # A frame's score is the logit of a yes.
    find_threshold = 0.8
    # With its gates open, hierarq-base works in about 200 MB a question, so a step takes few.
    questions_per_step = 16
    # A group's longest question has at most this many times the tokens of its shortest.
    padding = 1.3

    def groups(self, questions: Sequence[str]) -> list[list[str]]:
        """Return the distinct questions, in groups that go through the model together."""
        read, _ = self.processor.without_options(questions)
        rows = encode_prompts(self.processor.qformer_tokenizer, read)
        lengths = dict(zip(questions, map(len, rows), strict=True))
        groups: list[list[str]] = []
        for question in sorted(lengths, key=lengths.__getitem__):
            has_room = groups and len(groups[-1]) < self.questions_per_step
            if not has_room or lengths[question] > self.padding * lengths[groups[-1][0]]:
                groups.append([])
            groups[-1].append(question)
        return groups

    def start(self, questions: Sequence[str], probes: list[str] | None = None) -> HierarQState:
        entities: Any = None if self.model.reads_nouns else []  # The tagger takes seconds to load.
        inputs = self.processor(text=list(map(tidy, questions)), entities=entities, probes=probes)
        return self.model.start(inputs, differentiable=False)

    def start_turn(self, prompt: str, thread: Sequence[Turn], instructions: str) -> HierarQState:
        """It reads one question, so a follow-up takes over only which frames matter."""
        if thread and probe_from_question(prompt).lean == ANY_TIME:
            opening = probe_from_question(thread[0].question)
            if opening.scores_frames:
                return self.start([prompt], [opening.text])
        return self.start([prompt])

    def scored_rows(self, state: HierarQState) -> list[int]:
        """Return the prompts for which frames differ in relevance by what they show."""
        return state.probes.answer_ids.any(1).nonzero().flatten().tolist() if state.probes else []

    def find(self, chunks: Chunks, description: str, threshold: float) -> list[Span]:
        """A span goes on for as long as the model says yes, so that a flicker does not split it."""
        probe = probe_from_description(description)
        inputs = self.processor(text=description, probes=probe, entities=[])
        times, beliefs = [], []
        for chunk in map(self.model.with_features, chunks):
            times += [time / 1000 for time in chunk["frame_times_ms"][0].tolist()]
            scores = self.model.score_frames(chunk["frame_features"], inputs)[0]
            beliefs += scores.sigmoid().tolist()
        frames, spans = zip(times, times[1:] + times[-1:], beliefs, strict=True), []
        for _, run in groupby(frames, lambda frame: frame[2] >= min(threshold, 0.5)):
            starts, ends, run_beliefs = zip(*run, strict=True)
            if max(run_beliefs) >= threshold:
                spans.append(Span(starts[0], ends[-1], max(run_beliefs)))
        return sorted(spans, key=lambda span: -span.score)

    def slots(self, state: HierarQState) -> tuple[list[Span], list[Span]]:
        """Return what the first prompt's long-term and short-term slots hold, where they run."""
        long, short = (
            slot_spans(stream.memory.visual, 0, int(state.time_ms[0]))
            if stream and stream.memory
            else []
            for stream in (state.scene, state.entity)
        )
        return long, short


@dataclass(frozen=True)
class ChatFamily:
    model: Any
    processor: Any

    name = "hierarq-chat"
    scores_are_beliefs = False  # They rank frames, but mean little alone.
    find_threshold = 0.5

    def groups(self, questions: Sequence[str]) -> list[list[str]]:
        return [list(dict.fromkeys(questions))] if questions else []

    def start(self, questions: Sequence[str]) -> HierarQChatState:
        return self.model.start(self.processor(text=list(map(tidy, questions))))

    def start_turn(
        self, prompt: str, thread: Sequence[Turn], instructions: str
    ) -> HierarQChatState:
        """The VLM reads only the turns of this thread: others were about other pictures."""
        said = [text for turn in thread[-MOST_TURNS:] for text in turn]
        first, *rest = *said, prompt
        messages = [message("system", instructions)] if instructions else []
        messages.append(message("user", PICTURE, first))
        messages += map(message, cycle(["assistant", "user"]), rest)
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        return self.model.start(self.processor(text=text, questions=in_context(prompt, thread)))

    def scored_rows(self, state: HierarQChatState) -> list[int]:
        return list(range(len(state.rows)))

    @torch.no_grad()
    def find(self, chunks: Chunks, description: str, threshold: float) -> list[Span]:
        state = self.model.start(
            self.processor(text=description, questions=looking_for(description))
        )
        for chunk in chunks:
            state = self.model.step(chunk, state)
        return self.model.moments(state, threshold)

    def slots(self, state: HierarQChatState) -> tuple[list[Span], list[Span]]:
        now = int(state.time_ms[0])
        long, short = (
            slot_spans(bank, 0, now) if bank else [] for bank in (state.long, state.short)
        )
        return long, short


Family = PaperFamily | ChatFamily


def family_of(model: Any, processor: Any) -> Family:
    is_chat = model.config.model_type == HierarQChatConfig.model_type
    return ChatFamily(model, processor) if is_chat else PaperFamily(model, processor)

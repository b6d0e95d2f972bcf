"""A conversation about one video. `hierarq chat`, `hierarq serve` and the page all hold these."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..chat.computed.chapter_titles import Chapter
from ..families.choosing import family_of
from ..questions.follow_ups import Turn
from ..shared.answers import Answer
from ..storage.feature_cache import FeatureCache
from ..storage.transcript_cache import status_with_subtitles
from ..video.reading import Clip
from ..video.sampling import Sampling
from .chapters import chapters_in_chunks
from .many_questions import Group, Reading, Trace
from .progress import Listener, WordStreamer, stoppable
from .senses import progress_of, recorded, sentences_of

# Of features: nine hours of glances, or three minutes for the paper's family. A longer video's
# come from the cache at each question.
MOST_HELD_BYTES = 100 * 10**6
MOST_VIDEOS = 4


class Reply(NamedTuple):
    answer: Answer
    reading: Reading  # The memory that it came from, and each frame's relevance, to draw.
    trace: Trace


class Conversation:
    """Reads a video once, and answers questions about it in turn. For one thread at a time.

    A question shapes its own memory, so each has a pass over the frames' features.
    """

    def __init__(self, cache: FeatureCache, clip: Clip) -> None:
        self.cache, self.clip = cache, clip
        self.model, self.processor = cache.model, cache.processor
        self.family = family_of(self.model, self.processor)
        self.turns: list[Turn] = []
        self.instructions = ""  # A system message. The paper's family follows none.
        self._held: list[dict[str, Any]] = []  # The whole video as inputs of `step`, or nothing.

    def go_on_from(self, turns: Sequence[Turn], instructions: str = "") -> None:
        """Replace what has been said, for a client that keeps that itself."""
        self.turns, self.instructions = list(turns), instructions

    def read(self, listener: Listener | None = None) -> None:
        """Read the video now, and not at the first question."""
        for _ in self._chunks(listener or Listener()):
            pass

    def chapters(self, listener: Listener | None = None) -> list[Chapter]:
        listener = listener or Listener()
        with stoppable(self.model, listener):
            return chapters_in_chunks(self.model, self.processor, self._chunks(listener))

    def ask(self, question: str, listener: Listener | None = None, **generate_kwargs: Any) -> Reply:
        """Answer, and add the turn to `turns`. One that fails or is stopped leaves no turn."""
        listener, trace = listener or Listener(), Trace()
        prompt = self.processor.prompt_for(question)
        streamer = WordStreamer(self.processor.tokenizer, listener.on_text)
        # Beams have no answer until they end, and a word or two are not worth streaming.
        beams = generate_kwargs.get("num_beams", self.model.generation_config.num_beams) or 1
        if self.processor.answers_in_sentences and beams == 1:
            generate_kwargs["streamer"] = streamer
        with stoppable(self.model, listener):
            state = self.family.start_turn(question, self.turns, self.instructions)
            reading = Reading(self.family, (Group([prompt], state),))
            reading = reading.after_all(self._chunks(listener), trace)
            labels = self.processor.labels_for(prompt)
            (answer,) = reading.answers([prompt], [labels], **generate_kwargs)
        streamer.send_up_to(answer.text)
        self.turns.append(Turn(question, answer.text))
        return Reply(answer, reading, trace)

    def _chunks(self, listener: Listener) -> Iterator[dict[str, Any]]:
        """Yield the same chunks each time, so that the VLM's work on their pictures is reused."""
        for chunk in self._held or self._read_and_hold(listener):
            listener.check()
            yield chunk
        listener.on_read()

    def _read_and_hold(self, listener: Listener) -> Iterator[dict[str, Any]]:
        chunks, size, has_failed = [], 0, False
        for chunk in map(self.model.with_features, recorded(self.cache, self.clip)):
            listener.on_progress(progress_of(chunk)[1])
            size += chunk["frame_features"].nbytes if "frame_features" in chunk else 0
            has_failed |= any(found.has_failed for found in sentences_of(chunk))
            if size <= MOST_HELD_BYTES:
                chunks.append(chunk)
            yield chunk
        if size <= MOST_HELD_BYTES and not has_failed:  # Listening is tried again next time.
            self._held = chunks


class RecentConversations:
    """A server's conversations about the latest few videos. For one thread at a time."""

    def __init__(self, cache: FeatureCache, confined_to: Path | None = None) -> None:
        self.cache, self.confined_to = cache, confined_to
        self._by_file: dict[str, Conversation] = {}  # The one used longest ago is first.

    def about(self, video: Path) -> Conversation:
        """Return a conversation in which nothing is said yet, but the video may be read."""
        # A file that has changed is read anew, and so is one whose subtitles have.
        clip = Clip(video, Sampling(self.cache.processor.fps), self.confined_to)
        name = "".join(status_with_subtitles(clip))
        conversation = self._by_file.pop(name, None) or Conversation(self.cache, clip)
        conversation.go_on_from([])
        self._by_file[name] = conversation
        if len(self._by_file) > MOST_VIDEOS:
            del self._by_file[next(iter(self._by_file))]
        return conversation

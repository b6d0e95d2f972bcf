"""A conversation about one video. `hierarq chat`, `hierarq serve` and the page all hold these."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..chat.computed.chapter_titles import Chapter
from ..chat.record.sentences import Sentences
from ..families.choosing import family_of
from ..questions.follow_ups import Turn
from ..shared.answers import Answer
from ..storage.feature_cache import FeatureCache
from ..storage.transcript_cache import status_with_subtitles
from ..text.progress import Progress, report
from ..video.reading import Clip
from ..video.sampling import Sampling
from .chapters import chapters_in_chunks, state_for_chapters
from .listener import Listener, WordStreamer, followed_by
from .many_questions import Group, Reading, Trace
from .recording import Recording
from .senses import sentences_of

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
        self.recording = Recording(cache, clip, MOST_HELD_BYTES)

    def go_on_from(self, turns: Sequence[Turn], instructions: str = "") -> None:
        """Replace what has been said, for a client that keeps that itself."""
        self.turns, self.instructions = list(turns), instructions

    def read(self, listener: Listener | None = None) -> list[Sentences]:
        """Read the video now, and not at the first question. Return what is said and written."""
        with followed_by(listener or Listener()):
            return [found for chunk in self.recording for found in sentences_of(chunk)]

    def chapters(self, listener: Listener | None = None) -> list[Chapter]:
        with followed_by(listener or Listener(), self.model):
            return chapters_in_chunks(self.model, self.processor, self.recording)

    def notes(self, listener: Listener | None = None) -> tuple[Answer, list[Chapter]]:
        """Return a summary and the chapters."""
        with followed_by(listener or Listener(), self.model):
            state = state_for_chapters(self.model, self.processor, self.recording)
            chapters = self.model.chapters(state)
            report(Progress("Summing up"))
            return self.model.answer(state)[0], chapters

    def ask(self, question: str, listener: Listener | None = None, **generate_kwargs: Any) -> Reply:
        """Answer, and add the turn to `turns`. One that fails or is stopped leaves no turn."""
        listener, trace = listener or Listener(), Trace()
        prompt = self.processor.prompt_for(question)
        streamer = WordStreamer(self.processor.tokenizer, listener.on_text)
        # Beams have no answer until they end, and a word or two are not worth streaming.
        beams = generate_kwargs.get("num_beams", self.model.generation_config.num_beams) or 1
        if self.processor.answers_in_sentences and beams == 1:
            generate_kwargs["streamer"] = streamer
        with followed_by(listener, self.model):
            state = self.family.start_turn(question, self.turns, self.instructions)
            reading = Reading(self.family, (Group([prompt], state),))
            reading = reading.after_all(self.recording, trace)
            labels = self.processor.labels_for(prompt)
            (answer,) = reading.each_answer([prompt], [labels], **generate_kwargs)
        streamer.text.send_up_to(answer.text)
        self.turns.append(Turn(question, answer.text))
        return Reply(answer, reading, trace)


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

    def close(self) -> None:
        """Wait until no reading uses a file."""
        while self._by_file:
            self._by_file.popitem()[1].recording.close()

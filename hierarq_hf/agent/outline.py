"""A video's length, senses and parts, as rows of text."""

from ..chat.recall.chapter_cuts import Part, headings_of, parts_of, typical_lines
from ..chat.recall.state import Row
from ..questions.recognising import Question
from ..text.lines import Line
from .library import Video
from .wording import gaps_in, quoted, span

MOST_HEADINGS, HEADING_LETTERS, SENTENCE_LETTERS = 3, 80, 240  # Of a part.
ANY_QUESTION = "What happens?"  # A state needs one, though none shapes its outline.


def outline_of(video: Video) -> list[str]:
    glancer = video.recording.cache.model
    state = glancer.begin([Question(ANY_QUESTION)], [ANY_QUESTION])
    for chunk in video.chunks:
        state = glancer.step(chunk, state)
    (row,), end_ms = state.rows, state.end_ms(0)
    lines = [line for found in video.sentences for line in found.lines]
    if not (row.timeline or lines):
        raise ValueError("It has no pictures, and no speech was heard.")
    spoken, headings = [x for x in lines if not x.is_written], headings_of(row, end_ms)
    return [
        f"Length: {end_ms / 1000:.0f} s.",
        f"Speech: {_amount(len(spoken), glancer.speech)}.",
        f"On-screen text: {_amount(len(lines) - len(spoken), glancer.config.reads_screens)}.",
        *gaps_in(video.sentences),
        "Parts, each with its headings and a typical sentence, where it has any:",
        *(_described(x, row, headings, spoken) for x in parts_of(row, end_ms, glancer.config)),
    ]


def _amount(lines: int, is_read: bool) -> str:
    if not is_read:
        return "not read, as the server was started without it"
    return f"{lines} line{'s' * (lines > 1)}" if lines else "none found"


def _described(part: Part, row: Row, headings: list[Line], spoken: list[Line]) -> str:
    def inside(lines: list[Line]) -> list[Line]:
        return [x for x in lines if part.start <= 1000 * x.start < part.end]

    titles = [quoted(x.text, HEADING_LETTERS) for x in inside(headings)]
    if more := titles[MOST_HEADINGS:]:
        titles[MOST_HEADINGS:] = [f"and {len(more)} more (see `lines`)"]
    # Only a talk has typical sentences. Of a few words here and there, the longest says most.
    said = typical_lines(row.outline, part.speech, 1) or inside(spoken)
    pieces = [span(part.start / 1000, part.end / 1000)]
    if titles:
        pieces.append(f"written: {', '.join(titles)}")
    if sentence := max((x.with_speaker for x in said), key=len, default=""):
        pieces.append(f"heard: {quoted(sentence, SENTENCE_LETTERS)}")
    return " ".join(pieces)

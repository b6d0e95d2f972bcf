"""The cues in a subtitle file or track, without their styles. pysubs2 reads the files."""

import html
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import pysubs2
from pysubs2.formats.subrip import SubripFormat

from .times import seconds_on_clock

MOST_BYTES = 50 * 10**6  # A week of speech.
# It shows as nothing. Put inside what looks like markup, it keeps that text.
JOINER = "\N{WORD JOINER}"

# SRT and WebVTT are read alike, and as people type them: the hours and fractions may be missing.
TIME, ARROW = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?", r"[ \t]*[-–—]+ ?>[ \t]*"
TIMING = rf"[ \t]*{TIME}{ARROW}{TIME}(?![^ \t\n]).*"
CUE_NAME = re.compile(rf"(?<=\n\n)(?!{TIMING}$)(.+)\n(?={TIMING}$)", re.MULTILINE)
NO_CUE = re.compile(rf"(?<=\n\n)(?:NOTE|STYLE|REGION)\b.*(?:\n(?!{TIMING}$).+)*", re.MULTILINE)
# A block that begins, perhaps after its name, with something like times.
TIMES_AT_A_GUESS = r"[^\n]*\d:\d[^\n]*--+>|[^\n]*--+>[^\n]*\d:\d|[\d:.,]{8,}[^\w\n]+[\d:.,]{8,} *$"
MISTIMED_CUE = re.compile(
    rf"(?<=\n\n)(?!(?:.+\n)?{TIMING}$)(?:.+\n)?(?:{TIMES_AT_A_GUESS}).*(?:\n(?!(?:\d+\n)?{TIMING}$).+)*",
    re.MULTILINE,
)
NUMBER_AS_WORDS = re.compile(rf"^( *\d+ *)$(?!\n{TIMING}$)", re.MULTILINE)
# Only the tags that the formats have, so that "List<String>" and "x < 5" stay.
STYLE = re.compile(
    rf"</?(?:[bius]|c|ruby)(?:\.[^\s<>]*)?>|</?(?:font|span|lang)(?:[ .][^<>]*)?>|</v>|<{TIME}>"
    r"|<rt>.*?</rt>|\{\\[^{}]*}",
    re.IGNORECASE,
)
VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]+([^<>]*)>")
ENTITY = re.compile(r"&#?\w+;")


class Cue(NamedTuple):
    start: float  # Seconds, on its file's own clock.
    end: float
    rows: list[str]
    speaker: str
    as_written: str  # With its styles.


class Cues(NamedTuple):
    cues: list[Cue]
    are_chapters: bool = False  # WebVTT can say so, in the names of its cues.
    mistimed: Sequence[str] = ()  # The cues that were left out, since their times can't be read.


class _TypedTimes(SubripFormat):
    TIMESTAMP = re.compile(rf"(?:^(?={TIMING}$)[ \t]*|(?<=\d){ARROW})({TIME})")

    @staticmethod
    def timestamp_to_ms(groups: Any) -> int:
        clock = re.sub(r",|(?<=:\d\d):(?=\d{3}$)", ".", groups)
        return round(1000 * seconds_on_clock(clock))


def cues_of_file(file: Path) -> Cues:
    """Raises `OSError` or `ValueError` if it can't be read."""
    if not file.is_file():
        raise ValueError("is no plain file")
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(f"is larger than {MOST_BYTES // 10**6} MB")
    data = file.read_bytes()
    in_use = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=in_use, max_bytes=MOST_BYTES, prefer_superset=True)
    text = data.decode(found["encoding"] or "utf-8", "replace")
    rows = re.split(r"\r*\n|\r", re.sub("[\0\N{BYTE ORDER MARK}]", "", text))
    text = "\n".join(row.rstrip() for row in rows)
    if re.search(r"^\[Events]$", text, re.MULTILINE):
        return Cues(_cues_of_ass(text))
    return _cues_of_srt_or_webvtt(text)


def _cues_of_ass(text: str) -> list[Cue]:
    events = pysubs2.SSAFile.from_string(text, "ass").get_text_events()  # Less drawings.
    return [_cue_of_event(event, event.start / 1000, event.end / 1000) for event in events]


def _cue_of_event(event: pysubs2.SSAEvent, start: float, end: float) -> Cue:
    return Cue(start, end, event.plaintext.split("\n"), event.name.strip(), event.text)


def _cues_of_srt_or_webvtt(text: str) -> Cues:
    """pysubs2 takes all up to a cue's times for the words of the one before. So the rest goes."""
    text = NO_CUE.sub("", f"\n\n{text}") if text.lstrip().startswith("WEBVTT") else f"\n\n{text}"
    names, mistimed = CUE_NAME.findall(text), MISTIMED_CUE.findall(text)
    text = CUE_NAME.sub("", MISTIMED_CUE.sub("", text))
    # It would take a last row of digits for the next cue's number, and a backslash for a style.
    text = NUMBER_AS_WORDS.sub(rf"\1{JOINER}", text).replace("\\N", f"\\{JOINER}N")
    events = pysubs2.SSAFile()
    _TypedTimes.from_file(events, io.StringIO(text), "srt", keep_html_tags=True)
    cues = [
        cue
        for event in events
        for cue in _tagged_cues(
            event.start / 1000, event.end / 1000, event.text.replace("\\N", "\n")
        )
    ]
    chapters = [name for name in names if re.fullmatch(r"Chapter \d+", name, re.IGNORECASE)]
    return Cues(cues, 0 < len(events) == len(chapters), mistimed)


def _tagged_cues(start: float, end: float, as_written: str) -> Iterator[Cue]:
    """Yield a cue for each speaker in a text of SRT or WebVTT."""
    before_any, *speakers_and_words = VOICE.split(re.sub(r"<br */?>", "\n", as_written))
    speakers, texts = ["", *speakers_and_words[::2]], [before_any, *speakers_and_words[1::2]]
    for speaker, text in zip(speakers, texts, strict=True):
        words = ENTITY.sub(lambda entity: html.unescape(entity[0]), STYLE.sub("", text))
        yield Cue(start, end, words.split("\n"), html.unescape(speaker).strip(), as_written)


def cues_of_tracks(container: Any, tracks: Sequence[Any]) -> dict[int, list[Cue]]:
    """Read some subtitle tracks, by their indexes, in one pass over their file."""
    found: dict[int, list[Cue]] = {track.index: [] for track in tracks}
    for packet in container.demux(*tracks):
        if packet.pts is not None and packet.size:
            start = float(packet.pts * packet.time_base)
            end = start + float((packet.duration or 0) * packet.time_base)
            found[packet.stream.index].extend(_cues_of_packet(packet, start, end))
    return found


def _cues_of_packet(packet: Any, start: float, end: float) -> Iterator[Cue]:
    # FFmpeg would turn these into ASS, and lose what is markup there.
    codec, data = packet.stream.codec_context.codec.canonical_name, bytes(packet)
    if codec == "mov_text":  # The length of its text, the text, and then styles.
        data = data[2 : 2 + int.from_bytes(data[:2])]
    if codec in ("subrip", "webvtt", "text", "mov_text"):
        yield from _tagged_cues(start, end, data.decode(errors="replace").replace("\0", ""))
        return
    for part in packet.decode():
        _, _, _, speaker, _, _, _, _, text = part.ass.decode(errors="replace").split(",", 8)
        if not (event := pysubs2.SSAEvent(text=text, name=speaker)).is_drawing:
            yield _cue_of_event(event, start, end)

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
TIMING = re.compile(rf"[ \t]*{TIME}{ARROW}{TIME}(?:[ \t].*)?")
TWO_FULL_TIMES = re.compile(r"[\d:.,]{8,20}\W{1,9}[\d:.,]{8,20}")
NO_CUE = re.compile(r"(?:NOTE|STYLE|REGION)\b")  # Other blocks of WebVTT.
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
    TIMESTAMP = re.compile(rf"(?:^(?={TIMING.pattern}$)[ \t]*|(?<=\d){ARROW})({TIME})")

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
    words = re.sub(rb"(?m)^[\d:.,> -]+\r?\n", b"", data)  # Times say nothing of an encoding.
    in_use = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(words, encoding_era=in_use, max_bytes=MOST_BYTES, prefer_superset=True)
    text = data.decode(found["encoding"] or "utf-8", "replace")
    text = re.sub("[\0\N{BYTE ORDER MARK}]", "", text)
    rows = [row.rstrip() for row in re.split(r"\r?\r\n|\r|\n", text)]
    return Cues(_cues_of_ass("\n".join(rows))) if "[Events]" in rows else _cues_of_rows(rows)


def _cues_of_ass(text: str) -> list[Cue]:
    events = pysubs2.SSAFile.from_string(text, "ass").get_text_events()  # Less drawings.
    return [_cue_of_event(event, event.start / 1000, event.end / 1000) for event in events]


def _cue_of_event(event: pysubs2.SSAEvent, start: float, end: float) -> Cue:
    return Cue(start, end, event.plaintext.split("\n"), event.name.strip(), event.text)


def _cues_of_rows(rows: list[str]) -> Cues:
    """Read SRT or WebVTT."""
    kept, names, mistimed = _times_and_words(rows)
    events = pysubs2.SSAFile()
    _TypedTimes.from_file(events, io.StringIO("\n".join(kept)), "srt", keep_html_tags=True)
    cues: list[Cue] = []
    for event in events:
        cues += _tagged_cues(event.start / 1000, event.end / 1000, event.text.replace("\\N", "\n"))
    chapters = [name for name in names if re.fullmatch(r"Chapter \d+", name, re.IGNORECASE)]
    return Cues(cues, 0 < len(events) == len(chapters), mistimed)


def _times_and_words(rows: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the rows for pysubs2, the cues' names, and the rows with times that can't be read.

    It would take every other row, such as a comment, for words of the cue before.
    """
    kept, names, mistimed = [], [], []
    is_webvtt, is_in_a_cue = "".join(rows[:9]).lstrip().startswith("WEBVTT"), False
    for before, row, after in zip(["", *rows], rows, [*rows[1:], ""], strict=False):
        follows_times = bool(TIMING.fullmatch(before))
        if TIMING.fullmatch(row):
            kept.append(row)
            is_in_a_cue = True
        elif is_webvtt and not before and NO_CUE.match(row):
            is_in_a_cue = False
        elif _is_meant_as_times(after) and (not before or row.strip().isdecimal()):
            names.append(row)
        elif _is_meant_as_times(row) and not follows_times:
            mistimed.append(row)
            is_in_a_cue = False
        elif is_in_a_cue and row:
            # Else it would take digits for the next cue's number, and \N for the end of a row.
            row = row.replace("\\N", f"\\{JOINER}N")
            kept.append(row + JOINER if row.strip().isdecimal() else row)
    return kept, names, mistimed


def _is_meant_as_times(row: str) -> bool:
    has_arrow_and_clock = "-->" in row and re.search(r"\d:\d", row)
    return bool(has_arrow_and_clock or TIMING.fullmatch(row) or TWO_FULL_TIMES.fullmatch(row))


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

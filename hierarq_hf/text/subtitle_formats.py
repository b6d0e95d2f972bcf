"""The cues in a subtitle file or track, without their styles. pysubs2 reads the files."""

import html
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import pysubs2
from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.substation import parse_tags

from .malformed_subtitles import TIME, TIMES_MARK, sort_rows
from .times import seconds_on_clock

MOST_BYTES = 50 * 10**6  # A week of speech.

# With those of DOS and old Macs, an apostrophe of Windows would be read as a letter.
ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
LOOK_ALIKE = "iso8859-15"  # Of Windows-1252, which is far more common.
# chardet's confidence. An unsure guess is refused, but that of Windows-1252 is only named.
NO_IDEA, UNSURE = 0.01, 0.05
ASS_COMMAS = 9  # Before a cue's words.
FRAMES_A_SECOND = 30  # For an editor's timecodes, which don't say.
# Only the tags that the formats have, so that "List<String>" and "x < 5" stay.
STYLE = re.compile(
    r"</?(?:[bius]|c|em|strong|ruby)(?:\.[^\s<>]*)?>|</?(?:font|span|lang)(?:[ .][^<>]*)?>"
    rf"|</v>|<{TIME}>|<rt>.*?</rt>"
    r"|\{\\[^{}]*}|\{(?:/|y:)[biu]}|\{[biu]}(?=[^{]*\{/[biu]})",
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
    unreadable: Sequence[str] = ()  # The first row of each cue that was left out.
    guessed_encoding: str | None = None  # If it is unsure.


class _TypedTimes(SubripFormat):
    TIMESTAMP = re.compile(rf"(?<={TIMES_MARK}){TIME}")

    @staticmethod
    def timestamp_to_ms(groups: Any) -> int:
        """Read "1:02,5", "00:01:02:500", or an editor's timecode "00:01:02:15"."""
        if timecode := re.fullmatch(r"(\d+:\d+:\d+):(\d\d)", groups):
            seconds = seconds_on_clock(timecode[1]) + int(timecode[2]) / FRAMES_A_SECOND
        else:
            seconds = seconds_on_clock(re.sub(r",|(?<=:\d\d):(?=\d{3}$)", ".", groups))
        return round(1000 * seconds)


def cues_of_file(file: Path) -> Cues:
    """Raises `OSError` or `ValueError` if it can't be read."""
    if not file.is_file():
        raise ValueError("is no plain file")
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(f"is larger than {MOST_BYTES // 10**6} MB")
    data = file.read_bytes()
    # Times and padding say nothing of an encoding.
    words = re.sub(rb"(?m)^[\d:.,> -]+\r?\n|\0{8,}", b"", data)
    found = chardet.detect(
        words,
        encoding_era=ERAS,
        exclude_encodings=[LOOK_ALIKE],
        prefer_superset=True,
        max_bytes=MOST_BYTES,
    )
    if found["confidence"] < (NO_IDEA if found["encoding"] == "Windows-1252" else UNSURE):
        raise ValueError("has several encodings, or a rare one. Save it as UTF-8")
    text = data.decode(found["encoding"] or "utf-8", "replace")
    text = re.sub("[\0\N{SUBSTITUTE}\N{BYTE ORDER MARK}]", "", text)
    rows = [row.rstrip() for row in re.split(r"\r?\r\n|\r|\n", text)]
    is_ass = bool(re.match(r"\s*\[(?:script info|events)]", text, re.IGNORECASE))
    cues = _cues_of_ass(rows) if is_ass else _cues_of_rows(rows)
    return cues._replace(
        guessed_encoding=found["encoding"] if found["confidence"] < UNSURE else None
    )


def _cues_of_ass(rows: list[str]) -> Cues:
    """Read a row at a time, so that a slip in a style or in another cue costs no words."""
    by_row = [(row, _cue_of_row(row)) for row in rows if row.lstrip().startswith("Dialogue:")]
    unreadable = [row for row, cue in by_row if cue is None]
    return Cues([cue for _, cue in by_row if cue], unreadable=unreadable)


def _cue_of_row(row: str) -> Cue | None:
    if row.count(",") < ASS_COMMAS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # Of margins and layers.
            (event,) = pysubs2.SSAFile.from_string(row, "ass")
    except ValueError:
        return None
    return _ass_cue(event.start / 1000, event.end / 1000, event.text, event.name)


def _ass_cue(start: float, end: float, as_written: str, speaker: str) -> Cue:
    words = "".join(text for text, style in parse_tags(as_written) if not style.drawing)
    rows = pysubs2.SSAEvent(text=words).plaintext.split("\n")
    return Cue(start, end, rows, speaker.strip(), as_written)


def _cues_of_rows(rows: list[str]) -> Cues:
    """Read SRT or WebVTT."""
    kept, names, mistimed = sort_rows(rows)
    events = pysubs2.SSAFile()
    _TypedTimes.from_file(events, io.StringIO("\n".join(kept)), "srt", keep_html_tags=True)
    cues: list[Cue] = []
    for event in events:
        cues += _tagged_cues(event.start / 1000, event.end / 1000, event.text.replace("\\N", "\n"))
    chapters = [name for name in names if re.fullmatch(r"Chapter \d+", name, re.IGNORECASE)]
    return Cues(cues, 0 < len(events) == len(chapters), mistimed)


def _tagged_cues(start: float, end: float, as_written: str) -> Iterator[Cue]:
    """Yield a cue for each speaker in a text of SRT or WebVTT."""
    before_any, *speakers_and_words = VOICE.split(re.sub(r"(?i)<br */?>", "\n", as_written))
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
        yield _ass_cue(start, end, text, speaker)

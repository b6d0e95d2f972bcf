"""Reading what is said: the sound's clock, the voice detector, Whisper and subtitles."""

import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf import Line, SpeechError, read_speech
from hierarq_hf.archive.saving_clips import save_part
from hierarq_hf.text import whisper
from hierarq_hf.text.lines import MOST_LETTERS, sentences
from hierarq_hf.text.matching import embed, key_words, share_in
from hierarq_hf.text.sound_tracks import merged
from hierarq_hf.text.voice_detection import WINDOW, Window, voiced_windows
from hierarq_hf.text.whisper import WhisperSettings
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sound import RATE

from ..clips import write_clip
from ..sounds import (
    INTERLEAVED,
    script_detector,
    script_whisper,
    voices,
    write_sound,
    write_talk,
    write_whisper,
)

TWO_VOICES = voices(12, (2, 4), (8, 10))


@pytest.fixture
def windows(monkeypatch):
    script_detector(monkeypatch)
    return script_whisper(monkeypatch)


def times(path, *args, **options):
    found = [time for line in read_speech(path, *args, **options) for time in line[:2]]
    return pytest.approx(found, abs=0.35)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2, 4, 8, 10]),
        ({"begins": 13, "seconds": 26}, [15, 17, 21, 23]),
        ({"offset": 30}, [0, 1, 5, 7]),  # The pictures begin 3 seconds after the sound.
        ({"layout": "5.1", "channel": 2}, [2, 4, 8, 10]),
        ({"layout": "stereo", "channel": 1}, [2, 4, 8, 10]),
        ({"layout": "stereo", "is_cancelled": True}, [2, 4, 8, 10]),
    ],
    ids=["plain", "late sound", "late pictures", "centre of six", "right only", "cancelled"],
)
def test_speech_is_on_the_clock_of_the_pictures(tmp_path, windows, name, options, expected):
    assert expected == times(write_talk(tmp_path / name, TWO_VOICES, **options))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_part_keeps_its_times(tmp_path, windows, name):
    path = write_talk(tmp_path / name, TWO_VOICES)
    assert times(path, 6) == [8, 10]
    assert times(path, 3, 9) == [3, 4, 8, 9]


def test_every_one_of_six_channels_is_heard(tmp_path, windows):
    for channel in range(6):
        options = {"codec": "pcm_s16le", "layout": "5.1", "channel": channel}
        assert times(write_talk(tmp_path / "a.mov", TWO_VOICES, **options)) == [2, 4, 8, 10]


def test_joined_recordings_run_on(tmp_path, windows):
    one = write_talk(tmp_path / "one.ts", TWO_VOICES).read_bytes()
    (tmp_path / "two.ts").write_bytes(one + one)
    assert times(tmp_path / "two.ts") == [2, 4, 8, 10, 14, 16, 20, 22]


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.wav", "pcm_s16le")])
def test_the_real_detector_finds_a_faint_voice(tmp_path, monkeypatch, name, codec):
    script_whisper(monkeypatch)
    assert times(write_sound(tmp_path / name, TWO_VOICES / 100, codec)) == [2, 4, 8, 10]


def test_damaged_sound_is_silent_and_the_rest_keeps_its_times(tmp_path, windows, caplog):
    path = write_talk(tmp_path / "a.mp4", voices(12, (1, 3), (5, 7), (9, 11)))
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in container.demux(audio=0):
            if packet.pts is not None and 4 < packet.pts * packet.time_base < 8:
                content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(content)
    assert times(path) == [1, 3, 9, 11]
    assert "is damaged in places" in caplog.text


CLOCK = np.arange(40 * RATE) / RATE
NO_VOICES = {
    "silence": 0 * CLOCK,
    "noise": np.random.default_rng(0).normal(0, 0.1, len(CLOCK)),
    "tone": 0.3 * np.sin(2 * np.pi * 440 * CLOCK),
    "tune": 0.3 * np.sin(2 * np.pi * 220 * 2 ** (CLOCK // 0.3 * 5 % 12 / 12) * CLOCK),
}


@pytest.mark.parametrize("kind", NO_VOICES)
def test_without_a_voice_no_whisper_is_loaded(tmp_path, kind):
    path = write_sound(tmp_path / "a.wav", NO_VOICES[kind], "pcm_s16le")
    assert list(read_speech(path, whisper="no/such-model")) == []


def test_a_missing_whisper_is_named(tmp_path):
    with pytest.raises(SpeechError, match="no/such-model can't be loaded"):
        list(read_speech(write_talk(tmp_path / "a.mp4", TWO_VOICES), whisper="no/such-model"))


def test_windows_end_at_pauses_and_lose_no_speech(windows):
    spans = [(1, 12), (13, 26), (27, 35), (70, 105)]  # The last is longer than a window.
    found = list(voiced_windows(np.array_split(voices(110, *spans), 500)))
    assert all(len(window.samples) <= WINDOW for window in found)
    assert [round(window.start) for window in found[:3]] == [1, 27, 70]
    spoken = sum(last - first for window in found for first, last in window.voices)
    assert spoken == pytest.approx(sum(last - first for first, last in spans), abs=1.5)


def test_the_detector_leaves_pytorch_its_threads():
    code = (
        "import torch; torch.set_num_threads(3); from hierarq_hf.text import voice_detection as s; "
    )
    code += "s._detector(); print(torch.get_num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "3"


def test_a_real_whisper_class_gives_lines_within_the_voices(tmp_path, monkeypatch):
    script_detector(monkeypatch)
    path = write_sound(tmp_path / "a.wav", voices(50, (2, 6), (40, 44)), "pcm_s16le")
    # Whisper's own `generate` calls Transformers' in a way that it warns of.
    monkeypatch.setattr("transformers.generation.utils.logger.warning_once", lambda *_: None)
    name = write_whisper(tmp_path / "whisper")
    lines = list(read_speech(path, whisper=name, language="German"))
    assert [round(x.start) for x in lines] == [2, 40] and [round(x.end) for x in lines] == [6, 44]
    assert all(set(x.text) <= set("abcdef") and x.language == "german" for x in lines)
    assert {x.language for x in read_speech(path, whisper=name)} <= {"english", "german"}
    with pytest.raises(ValueError, match="language is 'klingon'"):
        list(read_speech(path, whisper=name, language="klingon"))


def test_what_whisper_leaves_of_a_window_is_heard_next(monkeypatch):
    class StopsEarly:
        encode = staticmethod(list)

        def languages(self, windows, given):
            return ["english"] * len(windows)

        def write(self, windows, languages):
            return [[Line(*window.voices[0], "Word.")] for window in windows]

    monkeypatch.setattr(whisper, "load_whisper", lambda *_: StopsEarly())
    window = Window(100, np.zeros(20 * RATE), [(0, 4), (6, 9), (15, 20)])
    lines = whisper.transcribe([window], WhisperSettings("", None, None, None))
    assert [line[:2] for line in lines] == [(100, 104), (106, 109), (115, 120)]


def test_a_loop_is_cut_and_a_number_is_not():
    assert whisper.without_loops("So " + "thank you. " * 30 + "Bye") == "So thank you. Bye"
    for text in (
        "It cost 1,000,000,000,000,000,000.",
        "Dial 00000000000000",
        "No, no, no.",
        "zero " * 9 + "one",
    ):
        assert whisper.without_loops(text) == text


def test_a_damaged_whisper_is_named(tmp_path):
    weights = Path(write_whisper(tmp_path / "whisper"), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:999])
    with pytest.raises(SpeechError, match="can't be loaded"):
        whisper.load_whisper(str(weights.parent), None, "cpu")


def test_sentences_are_joined_and_parted():
    cues = (
        (0, 2, "Dr. Li moved"),
        (2, 6, "it to May. Any ideas?"),
        (6, 7, "no"),
        (20, 22, "好。对。"),
    )
    found = list(sentences(Line(*cue) for cue in cues))
    assert [x.text for x in found] == [
        "Dr. Li moved it to May.",
        "Any ideas?",
        "no",
        "好。",
        "对。",
    ]
    assert [x.start for x in found] == [0, 4, 6, 20, 21]


@given(st.lists(st.text("ab .?A", min_size=1, max_size=500), max_size=6))
def test_sentences_lose_no_letter_and_are_bounded(texts):
    found = list(sentences(Line(time, time + 1, text) for time, text in enumerate(texts)))
    assert "".join(x.text for x in found).replace(" ", "") == "".join(texts).replace(" ", "")
    assert all(len(x.text) <= MOST_LETTERS for x in found)


@pytest.mark.parametrize(
    ("query", "text", "share"),
    [
        ("the budgets", "Our Budget is small.", 1),
        ("driving", "You must not drive.", 1),
        ("the red car", "The red team has a card.", 0.5),
        ("预算", "我们的预算很少。", 1),
        ("the policy", "The police came.", 0),
        ("policies planned", "We plan a policy.", 1),
        ("a plane", "We plan the news.", 0),
        ("drive", "Driving is fine.", 1),
        ("the US", "It is sold in the US.", 1),
        ("what is it", "What is it?", 0),
    ],
)
def test_shared_words(query, text, share):
    assert share_in(key_words(query), text) == share


def test_a_sentences_vector_does_not_depend_on_its_company(root):
    texts = ["a dog", "who is the red cat in the video"]
    together, alone = embed(texts, str(root / "bert")), embed(texts[:1], str(root / "bert"))
    assert together[0].tolist() == pytest.approx(alone[0].tolist(), abs=1e-3)
    assert together.float().norm(dim=1).tolist() == pytest.approx([1, 1], abs=1e-2)


def write_tracks(path, *tracks):
    """Each sound track is its samples and its language's tag."""

    def prepare(container, _):
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in tracks]
        for stream, (_, language) in zip(streams, tracks, strict=True):
            stream.metadata["language"] = language
        for stream, (samples, _) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode()])

    return write_clip(path, range(0, 120, 5), prepare=prepare, container_options=INTERLEAVED)


EARLY, LATE, NONE = voices(12, (2, 4)), voices(12, (8, 10)), voices(12)


@pytest.mark.parametrize(
    ("tracks", "language", "expected"),
    [
        ([(NONE, "und"), (TWO_VOICES, "und")], None, [2, 4, 8, 10]),
        ([(LATE, "eng"), (EARLY, "und")], None, [2, 4, 8, 10]),
        ([(TWO_VOICES, "eng"), (EARLY, "eng"), (LATE, "en")], None, [2, 4, 8, 10]),
        ([(EARLY, "eng"), (LATE, "ger")], None, [2, 4]),
        ([(EARLY, "eng"), (LATE, "ger")], "german", [8, 10]),
    ],
    ids=["second", "a speaker each", "a mix and its parts", "a dub", "the dub is asked for"],
)
def test_every_track_in_the_language_is_heard_once(tmp_path, windows, tracks, language, expected):
    assert expected == times(write_tracks(tmp_path / "a.mkv", *tracks), language=language)


@pytest.mark.parametrize(("heard", "expected"), [("english", [2, 4]), ("german", [2, 4, 8, 10])])
def test_whisper_tells_whether_a_tagged_track_dubs_an_untagged_one(
    tmp_path, windows, monkeypatch, heard, expected
):
    monkeypatch.setattr("hierarq_hf.text.speech.first_language", lambda *_: heard)
    assert times(write_tracks(tmp_path / "a.mkv", (EARLY, "und"), (LATE, "ger"))) == expected


def test_two_tracks_that_speak_at_once_both_keep_their_words():
    one, other = [Line(1, 4, "Is the report ready?")], [Line(2, 5, "Sorry, my line broke up.")]
    mix = [Line(1.2, 4, "is the report ready")]
    assert list(merged([iter(one), iter(other), iter(mix)])) == one + other


def test_a_reply_in_much_the_same_words_stays():
    one, other = (
        [Line(0, 3, "We meet on Monday at ten.")],
        [Line(3, 6, "We meet on Friday at ten.")],
    )
    assert list(merged([iter(one), iter(other)])) == one + other


def test_a_silent_track_says_nothing_of_the_language_and_a_clip_has_every_track(tmp_path, windows):
    path = write_tracks(tmp_path / "a.mkv", (0 * EARLY, "ger"), (EARLY, "eng"))
    assert times(path) == [2, 4]
    save_part(Clip(path), 1, 5, tmp_path / "part.mp4")
    assert times(tmp_path / "part.mp4") == [1, 3]


def test_a_track_that_cannot_be_decoded_gives_way(tmp_path, windows):
    path = write_tracks(tmp_path / "a.mkv", (LATE, "und"), (EARLY, "und"))
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_NONE", 1))
    assert times(path) == [2, 4]
    save_part(Clip(path), 1, 5, tmp_path / "part.mp4")
    assert times(tmp_path / "part.mp4") == [1, 3]
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_NONE"))
    with pytest.raises(SpeechError, match="can't decode"):
        list(read_speech(path))


def test_words_that_are_said_twice_stay_and_a_note_goes():
    said = [Line(0, 1, "Go!"), Line(1, 2, "Go!"), Line(2, 3, "[Music]"), Line(3, 4, "a[0] wins")]
    lines = whisper._lines(Window(0, np.zeros(1), [(0, 4)]), said, "english")
    assert [line.text for line in lines] == ["Go!", "Go!", "a[0] wins"]


def test_a_small_whisper_says_once_that_a_language_needs_a_larger(tmp_path, monkeypatch, caplog):
    script_detector(monkeypatch)
    monkeypatch.setattr("transformers.generation.utils.logger.warning_once", lambda *_: None)
    path = write_sound(tmp_path / "a.wav", voices(50, (2, 6), (40, 44)), "pcm_s16le")
    name = write_whisper(tmp_path / "whisper")
    assert len(list(read_speech(path, whisper=name, language="de"))) == 2 and not caplog.text
    monkeypatch.setattr(whisper, "FIT_FOR_SMALL", {"en"})
    assert len(list(read_speech(path, whisper=name, language="de"))) == 2
    assert caplog.text.count("writes German") == caplog.text.count("--set whisper=") == 1


def test_a_failed_load_is_not_repeated_for_each_video_but_is_later(tmp_path, monkeypatch):
    script_detector(monkeypatch)
    loads, load = [], whisper.load_whisper
    monkeypatch.setattr(whisper, "load_whisper", lambda *x: loads.append(1) or load(*x))
    path = write_talk(tmp_path / "a.mp4", TWO_VOICES)
    for retry_seconds, expected in (30, 1), (30, 1), (0, 2):
        monkeypatch.setattr(whisper, "RETRY_SECONDS", retry_seconds)
        with pytest.raises(SpeechError, match="can't be loaded"):
            list(read_speech(path, whisper=str(tmp_path)))
        assert len(loads) == expected

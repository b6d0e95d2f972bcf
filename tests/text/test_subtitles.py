"""Subtitles as people and programs save them: which are used, and that no word is lost."""

from contextlib import ExitStack

import av
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hierarq_hf import Chapter, Line, read_speech
from hierarq_hf.asking.writing_subtitles import as_srt, as_text, as_webvtt
from hierarq_hf.text import speech
from hierarq_hf.text.lines import sentences
from hierarq_hf.text.subtitle_formats import cues_of_file
from hierarq_hf.text.subtitle_lines import spoken_lines
from hierarq_hf.video.sound import RATE

from ..clips import write_clip
from ..sounds import INTERLEAVED, babble, script_detector, script_whisper, srt, voices, write_talk

TWO_VOICES = voices(12, (2, 4), (8, 10))
CUES = (1, 2.5, "Héllo there."), (4, 5, "Goodbye.")
LINES = [Line(*cue) for cue in CUES]
THREE = (1, 2, "One."), (3, 4, "Two."), (5, 6.5, "Three.")
VTT = as_webvtt([Line(*cue) for cue in THREE])


@pytest.fixture
def windows(monkeypatch):
    script_detector(monkeypatch)
    return script_whisper(monkeypatch)


@pytest.fixture
def silent(tmp_path):
    return write_clip(tmp_path / "talk.v2.mp4", range(0, 100, 5))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("talk.v2.srt", srt(*CUES).encode()),
        ("talk.v2.SRT", srt(*CUES).replace("\n", "\r\n").encode("utf-8-sig")),
        ("talk.v2.mp4.srt", srt(*CUES).encode("utf-16")),
        ("talk.v2.en-GB.vtt", as_webvtt(LINES).encode()),
        ("talk.v2.eng.sdh.srt", srt((0, 1, "[music] ♪"), *CUES[::-1], (6, 7, "(sighs)")).encode()),
        ("talk.v2.srt", srt((1, 2.5, "- <i>Héllo</i>\n{\\an8}there."), CUES[1]).encode()),
    ],
)
def test_subtitles_as_people_save_them(silent, name, content):
    silent.with_name(name).write_bytes(content)
    assert list(read_speech(silent)) == LINES
    assert list(read_speech(silent, 2, 3)) == [Line(2, 2.5, "Héllo there.")]
    assert list(read_speech(silent, subtitles=False)) == []


@pytest.mark.parametrize("name", ["talk.srt", "talk.v2.notes.srt", "talk.v2.en.forced.srt"])
def test_other_files_are_not_its_subtitles(silent, name):
    silent.with_name(name).write_text(srt(*CUES))
    assert list(read_speech(silent)) == []


def test_another_videos_subtitles_are_not_taken(silent):
    silent.with_name("talk.v2.qa.srt").write_text(srt(*CUES))
    silent.with_name("talk.v2.qa.mp4").touch()
    assert list(read_speech(silent)) == []


def test_rolling_captions_say_each_row_once(silent):
    cues = (
        (0, 2, "we meet"),
        (2, 2.01, "we meet"),
        (2.01, 4, "we meet\non friday"),
        (4, 5, "on friday"),
    )
    silent.with_suffix(".srt").write_text(srt(*cues))
    assert [line.text for line in read_speech(silent)] == ["we meet", "on friday"]


CHAPTERS = [Chapter(0, 4, "A road."), Chapter(4, 10, "A dog on a road.")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no cues"),
        (b"some notes", "has no cues"),
        (bytes(range(256)) * 9, "has no cues"),
        (srt((0, 1, "[music]")).encode(), "no lines of speech"),
        (srt(*CUES).replace("00:00:", "01:00:").encode(), "past the video's end"),
        (srt((0, 1, "F/2.8, SS 120, ISO 100, GPS (8.5417, 47.3769)")).encode(), "mostly numbers"),
        (as_webvtt(CHAPTERS[1:]).encode(), ""),
    ],
)
def test_what_is_no_subtitles_is_named_and_the_sound_is_used(
    tmp_path, windows, caplog, content, cause
):
    path = write_talk(tmp_path / "a.mp4", TWO_VOICES[: 10 * RATE], 10)
    path.with_suffix(".srt").write_bytes(content)
    assert [line.text for line in read_speech(path)] == ["Blah."] * 2
    assert cause in caplog.text and bool(caplog.text) == bool(cause)


def test_a_file_comes_before_a_track_and_a_track_before_the_sound(tmp_path, windows):
    (tmp_path / "cues.srt").write_text(srt(*CUES), "utf-8")
    talk, path = write_talk(tmp_path / "talk.mkv", babble(8)), tmp_path / "a.mkv"
    with av.open(str(talk)) as one, av.open(str(tmp_path / "cues.srt")) as two:  # noqa: SIM117
        with av.open(str(path), "w") as both:
            copies = {x: both.add_stream_from_template(x) for x in (*one.streams, *two.streams)}
            for packet in *two.demux(), *one.demux():
                if packet.size:
                    packet.stream = copies[packet.stream]
                    both.mux(packet)
    assert [line.text for line in read_speech(path)] == [line.text for line in LINES]
    assert [line[:2] for line in read_speech(path)] == [line[:2] for line in LINES]
    path.with_suffix(".srt").write_text(srt((1, 2, "From the file.")))
    assert [line.text for line in read_speech(path)] == ["From the file."] and not windows


def said(video, content, suffix=".srt"):
    video.with_suffix(suffix).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return list(read_speech(video))


SLIPS = {
    "a comma in a time": VTT.replace("03.000", "03,000"),
    "no blank line after the heading": VTT.replace("WEBVTT\n\n1", "WEBVTT"),
    "notes and styles": VTT.replace("\n\n2", "\n\nNOTE a\nb --> c\n\nSTYLE\n::cue {}\n\n2"),
    "named cues with settings": VTT.replace("\n\n2", "\n\nab-12/0").replace(
        "4.000", "4.000 line:0"
    ),
    "no hours": VTT.replace("00:00:", "00:"),
    "CR": srt(*THREE).replace("\n", "\r"),
    "CR CR LF": srt(*THREE).replace("\n", "\r\r\n"),
    "a NUL": srt(*THREE).replace("Two", "T\0wo"),
    "no numbers": srt(*THREE)[2:].replace("\n\n2", "\n").replace("\n\n3", "\n"),
    "no blank lines": srt(*THREE).replace("\n\n", "\n"),
    "spaces on blank lines": srt(*THREE).replace("\n\n", "\n \n\t\n"),
    "a blank line before the words": srt(*THREE).replace("\nTwo", "\n\nTwo"),
    "no milliseconds": srt(*THREE).replace(",000", "").replace(":00:", ":0:"),
    "short milliseconds": srt(*THREE).replace(",500", ",5"),
    "a colon before milliseconds": srt(*THREE).replace(",", ":"),
    "a tight arrow": srt(*THREE).replace(" --> ", "-->"),
    "a word processor's arrow": srt(*THREE).replace("-->", "—>"),
    "words beside the times": srt(*THREE).replace("\nTwo", " Two"),
    "double spacing": srt(*THREE).replace("\n", "\n\n"),
    "an editor's timecodes": srt(*THREE).replace(",000", ":00").replace(",500", ":15"),
    "a DOS end mark": srt(*THREE) + "\x1a",
    "segments of a stream": VTT.replace("\n\n2", "\n\nWEBVTT\nX-TIMESTAMP-MAP=MPEGTS:0\n\n2"),
    "other programs' styles": srt(*THREE).replace("Two.", r"\h\h{i}<em>Two.</em>{/i}<BR>\N"),
    "a title": f"My talk\nby me\n\n{srt(*THREE)}",
    "two files joined": f"\ufeff{srt(*THREE[:2])}\ufeff{srt(THREE[2])}",
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_costs_no_word(silent, slip, caplog):
    assert said(silent, SLIPS[slip]) == [Line(*cue) for cue in THREE] and not caplog.text


@pytest.mark.parametrize(
    "times",
    ["00:00:O3,000 --> 00:00:04,000", "00:00:03,000 00:00:04,000", "00:00:03,000 to 00:00:04,000"],
)
def test_times_that_cannot_be_read_cost_their_own_cue_and_are_named(silent, times, caplog):
    content = srt(*THREE).replace("00:00:03,000 --> 00:00:04,000", times)
    assert [line.text for line in said(silent, content)] == ["One.", "Three."]
    assert times in caplog.text


def test_a_cue_past_the_end_is_named(silent, caplog):
    lines = said(silent, srt(*THREE).replace("00:00:0", "00:10:0", 2))
    assert [line.text for line in lines] == ["Two.", "Three."] and "at 10:01" in caplog.text


def test_a_slip_in_ass_costs_its_own_cue(silent, caplog):
    rows = "0:00:01.00,0:00:02.00,A,,0,0,0,,One.", "0:00:O3.00,0:00:04.00,A,,0,0,0,,Two.", "0:00:0"
    events = "".join(f"Dialogue: 0,{row}\n" for row in rows)
    lines = said(silent, f"[Script Info]\nStyle: A,Arial,20px\n[events]\n{events}", ".ass")
    assert lines == [Line(1, 2, "One.")] and "2 of the cues" in caplog.text


def test_an_encoding_of_dos_is_refused(silent, caplog):
    text = "Wir müssen morgen früh los. Die Straße ist gesperrt. Schön, dass du da bist."
    assert not said(silent, srt((1, 2, text)).encode("cp850")) and "Save it" in caplog.text


def test_a_file_of_two_encodings_is_named(silent, caplog):
    content = srt(*[(1, 2, "Où est passé le garçon ? Il a déjà mangé.")] * 9).encode()
    assert not said(silent, content + srt((3, 4, "© Bo")).encode("cp1252"))
    assert "Save it as UTF-8" in caplog.text


@pytest.mark.parametrize(
    "form", ["$GPRMC,1200{0:02}.00,A,4807.038,N*{0:02X}", "4{0} km/h", "ch:1 time:{0} bat:16.{0}V"]
)
def test_a_log_is_no_speech(silent, caplog, form):
    assert not said(silent, srt(*[(n, n + 1, form.format(n)) for n in range(9)]))
    assert "camera's log" in caplog.text


def test_a_file_of_signs_gives_way_to_a_full_one(silent):
    silent.with_suffix(".en.srt").write_text(srt(*THREE))
    assert len(said(silent, srt((1, 1.5, "EXIT")))) == 3


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "It’s on Friday."),
        ("cp1252", "We meet in Lisbon. Don’t."),
        ("cp1252", "La réunion a lieu vendredi, près de la forêt. Ça vous va ?"),
        ("cp1251", "Встреча назначена на утро пятницы, принесите зелёную папку."),
        ("iso8859-2", "Gdzie się podziała książka? Muszę już iść do domu."),
        ("gbk", "下周五我们先去仓库点货再谈预算。"),
        ("shift_jis", "会議は金曜日の朝です。"),
        ("utf-16-le", "Héllo there."),
    ],
)
def test_older_encodings(silent, encoding, text):
    assert said(silent, srt((1, 2, text)).encode(encoding)) == [Line(1, 2, text)]


AS_SAID = [
    "-5 degrees",
    "Type rm -rf, or --help.",
    "If x < 5 or y > 2",
    "a[0] and b[index] are a List<String>",
    r"C:\new and D:\Notes",
    "{i} costs R&D&copy",
    "From 10:30:00.000 to 11:00:00.000",
    "Dial 555 0100",
    "42",
    "می\u200cخواهم",
]


@pytest.mark.parametrize("text", AS_SAID)
def test_words_stay_as_they_were_written(silent, text):
    assert [x.text for x in said(silent, srt((1, 2, text), (3, 4, "Yes.")))] == [text, "Yes."]
    assert text in as_text(list(read_speech(silent)))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        ([(1, 2, "Go!"), (2, 3, "Go!")], ["Go!", "Go!"]),
        ([(1, 2, "The answer is\n42")], ["The answer is 42"]),
        ([(1, 2, "One.\n\nAnd more."), (3, 4, "Two.")], ["One.", "And more.", "Two."]),
        ([(1, 2, "<u>We</u> meet\nnow"), (2, 3, "We <u>meet</u>\nnow")], ["We meet now"]),
        ([(1, 1.3, "We"), (1.3, 1.6, "We meet"), (1.6, 3, "We meet now.")], ["We meet now."]),
        ([(1, 2, "a\nb\nc"), (2, 3, "b\nc\nd.")], ["a b c d."]),
        ([(1, 3, "A."), (1, 3, "B."), (1, 3, "<b>A.</b>"), (1, 3, "<b>B.</b>")], ["A.", "B."]),
        ([(1, 1.3, "<u>We</u> meet"), (1.8, 3, "We <u>meet</u>")], ["We meet"]),
        ([(1, 2, "<i>Hello?</i>"), (2, 3, "Hello?")], ["Hello?", "Hello?"]),
        ([(1, 2, "- So?\n- Yes."), (2, 3, "- Yes.\n- Go.")], ["So?", "Yes.", "Yes.", "Go."]),
        ([(1, 1.8, "No"), (1.8, 3, "No one came.")], ["No No one came."]),
        ([(1, 1.4, "We"), (1.4, 3, "We go."), (3, 4, "We go. Now")], ["We go.", "Now"]),
        ([(1, 1.4, "我们"), (1.4, 2, "我们明天")], ["我们明天"]),
        ([(1, 2, "(SIGHS) Well.\n*laughs*\n（拍手）")], ["Well."]),
        ([(1, 2, "[SPEAKER_00]: Hi.")], ["SPEAKER_00: Hi."]),
        ([(1, 2, "It is 3.50 or 4.50.")], ["It is 3.50 or 4.50."]),
        ([(1, 2, "[a door\nslams] -Who?\n- Me &amp; you.")], ["Who?", "Me & you."]),
        ([(0, 4, "再谈预\n算然"), (4, 10, "后吃饭。")], ["再谈预算然后吃饭。"]),
        ([(0, 5, "A road."), (5, 10, "A dog.")], ["A road.", "A dog."]),
    ],
)
def test_each_sentence_comes_once(silent, cues, expected):
    assert [line.text for line in sentences(said(silent, srt(*cues)))] == expected


def test_ass_has_speakers_and_no_drawings(silent):
    rows = [r"Ann,0,0,0,,{\i1}One,{\i0}\Ntwo.", r",0,0,0,,{\p1}m 0 0 l 90 0{\p0}"]
    events = "".join(f"Dialogue: 0,0:00:01.00,0:00:02.00,Default,{row}\n" for row in rows)
    (line,) = said(silent, f"[Script Info]\n\n[Events]\n{events}", ".ass")
    assert line.with_speaker == "Ann: One, two."


def test_each_sentence_keeps_its_speaker(silent):
    lines = said(silent, srt((1, 3, "<v Ann Li>Ready? Good</v>\n<v.loud Bo>no.</v>")), ".vtt")
    expected = ["Ann Li: Ready?", "Ann Li: Good", "Bo: no."]
    assert [line.with_speaker for line in sentences(lines)] == expected
    assert [x.speaker for x in said(silent, as_webvtt(lines), ".vtt")] == ["Ann Li", "Bo"]


PIECES = [
    *"ab Z5-<>&;{}[]()\\:,./♪é好\u200c",
    "-->",
    "<i>",
    "{\\an8}",
    "&amp;",
    "\\N",
    "\\h",
    "{/b}",
    "*",
    "0:01",
    "music",
]
WORDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map(
    lambda pieces: " ".join("".join(pieces).replace("♪", "").split())
)


@pytest.mark.parametrize(("write", "suffix"), [(as_srt, ".srt"), (as_webvtt, ".vtt")])
@settings(max_examples=400)
@given(texts=st.lists(WORDS.filter(lambda x: any(map(str.isalnum, x))), min_size=1, max_size=4))
@example(texts=["no", "no", "no way", "0:01 --> 0:02"])
def test_any_words_that_we_write_come_back_unchanged(tmp_path_factory, write, suffix, texts):
    lines = [Line(number / 2, (number + 1) / 2, text) for number, text in enumerate(texts)]
    file = tmp_path_factory.getbasetemp() / f"written{suffix}"
    file.write_bytes(write(lines).encode())
    assert spoken_lines(cues_of_file(file).cues) == lines


@pytest.mark.parametrize(
    ("video", "name"),
    [
        ("GMT1_Recording_640x360.mp4", "GMT1_Recording.transcript.vtt"),
        ("GMT1_Recording_gallery_640x360.mp4", "GMT1_Recording.cc.vtt"),
        ("Weekly sync.mp4", "Weekly sync-en-US.vtt"),
        ("a [x1].mp4", "a [x1].en-orig.vtt"),
        ("film.mp4", "film.German.srt"),
        ("film.mp4", "film_eng.srt"),
        ("film.mp4", "film (English).srt"),
        ("film.mp4", "film.en (1).srt"),
        ("film.mp4", "film.en-aB3-dEfGh1j.vtt"),
    ],
)
def test_the_names_that_programs_give(tmp_path, video, name):
    (tmp_path / name).write_text(srt((1, 2, "Hi.")))
    assert len(list(read_speech(write_clip(tmp_path / video)))) == 1


def write_with_tracks(path, sound_language, *tracks):
    """Each subtitle track is its tags and its cues."""
    talk = write_talk(path.with_name("plain.mkv"), TWO_VOICES)
    files = [path.with_name(f"track{number}.srt") for number in range(len(tracks))]
    for file, (_, cues) in zip(files, tracks, strict=True):
        file.write_text(srt(*cues), "utf-8")
    with ExitStack() as stack:
        sources = [stack.enter_context(av.open(str(x))) for x in (*files, talk)]
        output = stack.enter_context(av.open(str(path), "w", container_options=INTERLEAVED))
        copies = {
            x: output.add_stream_from_template(x) for source in sources for x in source.streams
        }
        output.streams.audio[0].metadata["language"] = sound_language
        for stream, (tags, _) in zip(output.streams.subtitles, tracks, strict=True):
            stream.metadata.update(tags)
        for packet in (x for source in sources for x in source.demux() if x.size):
            packet.stream = copies[packet.stream]
            output.mux(packet)
    return path


FULL, SIGN = [(1, 9, r"All of a List<String> in C:\new.")], [(2, 3, "NORTH")]


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([({}, SIGN), ({}, FULL)], FULL[0][2]),
        ([({"title": "Signs & Songs"}, [(1, 9, "NORTH")])], "Blah."),
        ([({}, SIGN)], "Blah."),
        ([({"title": "Dialogue and songs"}, FULL)], FULL[0][2]),
        ([({"language": "ger"}, [(1, 9, "Alles.")]), ({"language": "eng"}, FULL)], FULL[0][2]),
    ],
)
def test_a_track_is_used_if_it_has_all_that_is_said(tmp_path, windows, tracks, expected):
    assert next(read_speech(write_with_tracks(tmp_path / "a.mkv", "eng", *tracks))).text == expected


@pytest.mark.parametrize(
    ("tag", "language", "files", "expected"),
    [
        ("eng", None, ["de", "en"], "en"),
        ("eng", "german", ["deu", "en"], "deu"),
        ("und", None, ["de", "fr"], "fr"),  # As Whisper hears it.
        ("eng", None, ["zh"], "zh"),
        ("nor", None, ["en", "nb"], "nb"),
        ("eng", "en", ["raw"], "raw"),
        ("eng", "en", ["de"], "Blah."),
    ],
)
def test_subtitles_fit_the_language(tmp_path, windows, monkeypatch, tag, language, files, expected):
    monkeypatch.setattr(speech, "first_language", lambda *_: "french")
    path = write_with_tracks(tmp_path / "a.mkv", tag)
    for name in files:
        path.with_suffix(f".{name}.srt").write_text(srt((1, 2, name)))
    assert next(read_speech(path, language=language)).text == expected


def test_a_demanded_language_comes_first_and_a_translation_is_named(tmp_path, caplog):
    path = write_with_tracks(tmp_path / "a.mkv", "eng")
    path.with_suffix(".de.srt").write_text(srt((1, 9, "de")))
    assert next(read_speech(path)).text == "de" and "seems to be en" in caplog.text
    assert said(path, srt((1, 9, "plain")))[0].text == "plain"
    assert next(read_speech(path, language="de")).text == "de"

"""Speech in the commands, with a scripted Whisper and matcher."""

import csv
import io
import json
import shutil

import pytest
from huggingface_hub import constants
from PIL import Image

from hierarq_hf import Line, SpeechError
from hierarq_hf.shared.answers import CANNOT_HEAR
from hierarq_hf.storage import transcript_cache
from hierarq_hf.text import speech
from hierarq_hf.video import tracks

from ..sounds import (
    script_detector,
    script_matcher,
    script_whisper,
    srt,
    voices,
    write_sound,
    write_talk,
)

WHEN = "When does she mention the budget?"
SOUND = voices(12, (2, 4), (8, 10))


@pytest.fixture
def hierarq(run_with_default_model):
    return run_with_default_model


@pytest.fixture(autouse=True)
def windows(monkeypatch, hierarq):
    assert hierarq("cache", "--clear")[0] == 0
    script_matcher(monkeypatch)
    script_detector(monkeypatch)
    return script_whisper(monkeypatch, ["=Hello <b>.", "Mind the budget."])


@pytest.fixture
def talk(tmp_path):
    (tmp_path / "talks").mkdir()
    return write_talk(tmp_path / "talks/talk.mp4", SOUND)


def test_a_transcript_is_printed_written_and_made_only_once(hierarq, talk, tmp_path, windows):
    assert hierarq("transcript", talk)[:2] == (0, "0:02 =Hello <b>.\n0:08 Mind the budget.\n")
    first = json.loads(hierarq("transcript", talk, "--json")[1].splitlines()[0])
    assert first.keys() == {"start", "end", "text"} and round(first["start"]) == 2
    for name, beginning in (
        ("a.txt", "0:02 "),
        ("a.srt", "1\n00:00:02,"),
        ("a.vtt", "WEBVTT\n\n1\n"),
    ):
        assert hierarq("transcript", talk, "--output", tmp_path / name)[:2] == (0, "")
        assert (tmp_path / name).read_text().startswith(beginning)
    assert "Mind the budget" in hierarq("ask", talk, WHEN)[1]
    assert len(windows) == 1


def test_the_cache_follows_subtitles_and_settings(hierarq, talk, windows):
    hierarq("ask", talk, WHEN)
    for word in "big", "low":
        talk.with_suffix(".srt").write_text(srt((5, 6, f"A {word} budget.")))
        assert hierarq("ask", talk, WHEN)[1] == f'At 0:05: "A {word} budget."\n'
    assert (
        "Mind" in hierarq("ask", talk, WHEN, "--set", "subtitles=false", "--set", "language=de")[1]
    )
    assert len(windows) == 2


def test_evidence_says_what_was_heard(hierarq, talk):
    assert hierarq("ask", talk, WHEN)[2].rstrip().endswith(" heard")
    (span,) = json.loads(hierarq("ask", talk, WHEN, "--json")[1])["evidence"]
    assert span["heard"] == "Mind the budget." and round(span["start"]) == 8
    assert hierarq("ask", talk, WHEN, "--no-speech")[1] == f"{CANNOT_HEAR}\n"


def test_no_output_passes_for_subtitles_that_it_is_not(hierarq, talk):
    assert (
        "would be taken for" in hierarq("chapters", talk, "--output", talk.with_suffix(".srt"))[2]
    )
    part = hierarq("transcript", talk, "--end", 5, "--output", talk.with_suffix(".srt"))
    assert "would be taken for" in part[2]
    for suffix in ".vtt", ".chapters.srt", ".chapters.srt":
        assert hierarq("chapters", talk, "--output", talk.with_suffix(suffix))[0] == 0
    assert "Mind the budget" in hierarq("transcript", talk)[1]


@pytest.mark.parametrize("command", ["chapters", "transcript"])
@pytest.mark.parametrize("name", ["talk.srt", "talk.de.vtt", "other.srt", "song.vtt"])
def test_no_output_replaces_any_videos_subtitles(hierarq, talk, command, name):
    shutil.copy(talk, talk.with_name("other.mov"))
    write_sound(talk.with_name("song.m4a"), SOUND)
    (file := talk.with_name(name)).write_text(typed := srt((0, 6, "One."), (6, 12, "Two.")))
    assert "would replace the subtitles" in hierarq(command, talk, "--output", file)[2]
    assert file.read_text() == typed
    if command == "transcript":
        status = hierarq(command, talk, "--output", file, "--set", "subtitles=false")[0]
        assert (status == 0) == name.startswith("talk") == (file.read_text() != typed)


@pytest.mark.parametrize("name", ["other.en.forced.srt", "OTHER.srt", "Subs/other.srt"])
def test_nor_those_that_only_players_would_take(hierarq, talk, name):
    talk.with_name("other.mp4").write_bytes(talk.read_bytes()[:99])  # Half downloaded.
    (talk.parent / "Subs").mkdir()
    (file := talk.parent / name).write_text("typed")
    assert "would replace the subtitles" in hierarq("transcript", talk, "--output", file)[2]
    assert file.read_text() == "typed"


@pytest.mark.parametrize("name", ["talk_chapters.vtt", "plot.vtt"])
def test_other_outputs_are_written_again(hierarq, talk, name):
    Image.new("RGB", (8, 8)).save(talk.with_name("plot.png"))
    talk.with_name(name).write_text("old")
    assert hierarq("chapters", talk, "--output", talk.with_name(name))[0] == 0


def test_a_warning_comes_with_each_use_of_its_result(hierarq, talk, caplog, windows):
    talk.with_suffix(".srt").write_text("some notes")
    for command in ["transcript"], ["transcript"], ["ask", WHEN], ["ask", WHEN], ["search", "a"]:
        caplog.clear()
        assert hierarq(command[0], talk, *command[1:])[0] == 0
        assert caplog.text.count("Not used as subtitles") == 1, command
    assert len(windows) == 1


def test_what_an_earlier_release_cached_is_not_served(hierarq, talk, windows, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(transcript_cache, "SPEECH_VERSION", 1)
        hierarq("ask", talk, WHEN)
    hierarq("ask", talk, WHEN)
    assert len(windows) == 2


DENIABLE = (
    "Does anyone mention a giraffe?",
    "What does she say about giraffes?",
    "What is said at 0:11?",
)


def test_nothing_is_denied_after_listening_has_failed_and_it_is_tried_again(
    hierarq, talk, monkeypatch
):
    transcribe, failures = speech.transcribe, iter([True] * 4)

    def failing(*arguments):
        yield from [Line(0, 0.1, "Well.", "english")] * 40
        if next(failures, False):
            raise SpeechError("It broke.")
        yield from transcribe(*arguments)

    monkeypatch.setattr(speech, "transcribe", failing)
    assert hierarq("ask", talk, *DENIABLE)[1].count("I can't tell") == len(DENIABLE)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{WHEN}\n" * 3))
    *deaf, hearing = hierarq("chat", talk)[1].splitlines()
    assert all(x.startswith("I can't tell") for x in deaf) and "Mind the budget" in hearing


def test_nothing_is_denied_if_a_cue_was_lost(hierarq, talk):
    talk.with_suffix(".srt").write_text(
        srt((1, 2, "Hello."), (3, 4, "A giraffe.")).replace("03,", "x,")
    )
    for _ in range(2):
        assert hierarq("ask", talk, DENIABLE[0])[1].startswith("I can't tell")


def test_speakers_reach_answers_and_transcripts(hierarq, talk):
    talk.with_suffix(".vtt").write_text(srt((1, 3, "<v Bo>Mind the budget.")))
    for _ in range(2):
        assert hierarq("ask", talk, WHEN)[1] == 'At 0:01: Bo: "Mind the budget."\n'
        assert json.loads(hierarq("transcript", talk, "--json")[1])["speaker"] == "Bo"


def test_a_sentence_after_the_last_picture_costs_only_its_own_clip(hierarq, talk, tmp_path):
    talk.with_suffix(".srt").write_text(srt((13, 14, "The budget."), (1, 2, "Our small budget.")))
    status, _, error = hierarq("search", talk, "budget", "--top", 4, "--clips", tmp_path / "clips")
    assert status == 0 and error.count("No clip of moment") == 1
    assert sorted(x.name[:2] for x in (tmp_path / "clips").iterdir())[0] == "02"


def test_a_transcript_needs_no_cache(hierarq, talk, monkeypatch, caplog):
    monkeypatch.setattr(constants, "HF_HOME", str(talk / "home"))
    assert "Mind the budget" in hierarq("transcript", talk)[1]
    assert caplog.text.count("The cache is not used") == 1


def test_without_speech_a_transcript_says_why(hierarq, clip, tmp_path):
    status, _, error = hierarq("transcript", clip)
    assert status == 1 and "has no sound and no subtitles" in error
    quiet = write_sound(tmp_path / "quiet.m4a", 0 * SOUND)
    status, out, error = hierarq("transcript", quiet)
    assert (status, out) == (0, "") and "no speech" in error
    assert hierarq("ask", quiet, "What is said?")[1] == "I hear no speech in this video.\n"
    status, _, error = hierarq("ask", quiet, "What is red?")
    assert status == 1 and "quiet.m4a has no video in it" in error


def test_a_file_with_only_sound(hierarq, tmp_path, monkeypatch):
    sound = write_sound(tmp_path / "a.m4a", SOUND)
    (tmp_path / "q.csv").write_text(f"video,question\na.m4a,{WHEN}\n")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{WHEN}\n"))
    for command in (
        ["ask", sound, WHEN],
        ["ask", sound, "Summarize it"],
        ["ask", "--table", tmp_path / "q.csv"],
        ["chat", sound],
        ["find", sound, "budget"],
        ["search", sound, "budget"],
    ):
        status, out, _ = hierarq(*command)
        assert status == 0 and "Mind the budget." in out, command
    assert hierarq("chapters", sound)[1].startswith("0:00 ")
    late = hierarq("ask", sound, "What is said at 0:03?", "--start", 6)
    assert late[1] == "I have listened only from 0:06.\n"
    assert "over before" in hierarq("ask", sound, WHEN, "--start", 50)[2]


def test_search_and_find_match_spoken_words(hierarq, talk, clip, tmp_path, windows):
    shutil.copy(clip, talk.parent)
    assert hierarq("index", talk.parent)[0] == 0 and len(windows) == 1
    table = tmp_path / "found.csv"
    out = hierarq("search", talk.parent, "hello", "--json", "--top", 2, "--output", table)[1]
    heard, seen = json.loads(out)["results"]
    assert (heard["video"], heard["heard"]) == (str(talk), "=Hello <b>.") and "heard" not in seen
    assert [row[-1] for row in csv.reader(table.open())] == ["heard", "'=Hello <b>.", ""]
    assert '"Mind the budget."' in hierarq("find", talk.parent, "the budget")[1]
    assert "heard" not in hierarq("search", talk.parent, "budget", "--no-speech")[1]
    assert len(windows) == 1


def test_a_recipe_listens_only_if_asked(hierarq, talk, tmp_path, windows):
    (table := talk.with_name("qa.csv")).write_text(
        "video,question,answer\ntalk.mp4,Is the budget mentioned?,yes\n"
    )
    (tmp_path / "r.toml").write_text("")
    recipe = "--model", "hierarq-chat", "--recipe", tmp_path / "r.toml", "--json"
    scores = hierarq("eval", table, *recipe, "--predictions", tmp_path / "p.jsonl")[1]
    assert json.loads(scores)["accuracy"] == 0 and not windows
    assert CANNOT_HEAR not in (tmp_path / "p.jsonl").read_text()  # It guesses, as others must.
    assert json.loads(hierarq("eval", table, *recipe, "--speech")[1])["accuracy"] > 0


def test_the_papers_model_says_that_it_cannot_hear_unless_it_is_scored(
    hierarq, talk, checkpoints, tmp_path
):
    base = "--model", checkpoints["base"]
    assert hierarq("ask", talk, WHEN, *base)[1] == f"{CANNOT_HEAR}\n"
    assert "needs a chat model" in hierarq("ask", talk, WHEN, *base, "--speech")[2]
    (table := talk.with_name("qa.csv")).write_text(f"video,question,answer\ntalk.mp4,{WHEN},now\n")
    assert CANNOT_HEAR in hierarq("ask", "--table", table, *base)[1]
    assert hierarq("eval", table, *base, "--predictions", tmp_path / "p.jsonl")[0] == 0
    assert CANNOT_HEAR not in (tmp_path / "p.jsonl").read_text()


def test_one_ask_opens_a_file_once_to_see_its_tracks(run_with_default_model, clip, monkeypatch):
    opened, open_tracks = [], tracks.open_tracks
    monkeypatch.setattr(tracks, "open_tracks", lambda x: opened.append(x) or open_tracks(x))
    status, _, _ = run_with_default_model("ask", shutil.copy(clip, "new.mp4"), "Who?")
    assert (status, opened) == (0, ["new.mp4"])

"""Every command with a chat model, which is their default."""

import csv
import json
import shutil

import av
import pytest
import transformers as tf
from huggingface_hub import ModelCard

from hierarq_hf import Chapter, HierarQChatModel, answer_questions, read_frames
from hierarq_hf.asking.writing_subtitles import CHAPTER_FORMATS as FORMATS
from hierarq_hf.chat.record import glances
from hierarq_hf.data.metrics import score
from hierarq_hf.tables.rows import Row
from hierarq_hf.training_settings import Recipe

from .. import scripted
from ..clips import write_clip

QUESTIONS = ["What is red?", "When does a dog appear?"]


@pytest.fixture
def hierarq(run_with_default_model):
    return run_with_default_model


@pytest.fixture
def story(tmp_path, monkeypatch):
    """A file of the scripted world: a road, a dog from 4 to 9 seconds, and a cat."""
    scripted.install(monkeypatch, HierarQChatModel)
    monkeypatch.setenv("HIERARQ_CACHE_GB", "0")  # Scripted glances are not the model's.
    return scripted.write_story(tmp_path / "story.mp4")


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


def test_ask_gives_pythons_answers_and_then_glances_no_more(hierarq, chat, tmp_path, monkeypatch):
    clip = write_clip(tmp_path / "a.ts", range(3, 93))  # It has no index to seek by.
    expected = [x.text for x in answer_questions(*chat, read_frames(clip), QUESTIONS)]
    for _ in range(2):
        assert [
            x["answer"] for x in lines(hierarq("ask", clip, *QUESTIONS, "--json")[1])
        ] == expected
        monkeypatch.setattr(glances, "glance_at", lambda *_: pytest.fail("It glanced again."))
    assert json.loads(hierarq("cache", "--json")[1])["glances"]["entries"]


def test_ask_says_when_and_shows_no_share_as_a_confidence(hierarq, story):
    status, out, err = hierarq("ask", story, QUESTIONS[1], "Is there a boat?", "--plot", "a.svg")
    assert status == 0 and out.endswith("No, I don't see a boat in this video.\n")
    assert "-> From 0:04 to 0:09." in out
    assert [x for x in err.splitlines() if "Evidence" in x] == [
        "hierarq: Evidence, best first: 0:04-0:09"
    ]


def test_options_and_settings(hierarq, clip):
    ranked = [
        lines(hierarq("ask", clip, "Who?", "--json", "--set", x, "--options", "a dog", "cat")[1])[0]
        for x in ("lettered_options=true", "lettered_options=false")
    ]
    assert all(x["probabilities"][x["answer"]] > 0.5 and x["evidence"] for x in ranked)
    assert ranked[0]["probabilities"] != ranked[1]["probabilities"]
    assert "no setting called fusion" in hierarq("ask", clip, "Who?", "--set", "fusion=concat")[2]


def test_find_and_watch(hierarq, story):
    assert hierarq("find", story, "a dog")[1].startswith("0:04-0:09 (")
    assert hierarq("find", story, "a boat")[1] == "No moment matches.\n"
    changes = lines(hierarq("watch", story, "Is there a dog now?", "--json", "--state", "s")[1])
    assert [(x["time"], x["answer"][:2]) for x in changes] == [(0, "No"), (4, "Ye"), (9, "No")]
    resumed = lines(hierarq("watch", story, QUESTIONS[1], "--json", "--state", "s")[1])
    assert [x["answer"] for x in resumed] == ["No, I don't see a dog now.", "From 0:04 to 0:09."]


def test_chapters(hierarq, story, checkpoints):
    assert hierarq("chapters", story)[1] == "0:00 A road.\n0:04 A dog.\n0:09 A cat.\n"
    assert lines(hierarq("chapters", story, "--json")[1])[1] == {
        "start": 4,
        "end": 9,
        "title": "A dog.",
    }
    for name in "a.vtt", "a.SRT":
        assert hierarq("chapters", story, "--output", name)[0] == 0
        with av.open(name) as file:  # As a player reads it.
            assert [(x.pts * x.time_base, bytes(x)) for x in file.demux() if x.size][1] == (
                4,
                b"A dog.",
            )
    assert "End its name" in hierarq("chapters", story, "--output", "a.txt")[2]
    assert "need a chat model" in hierarq("chapters", story, "--model", checkpoints["base"])[2]


def test_a_chapters_title_stays_text_in_each_format():
    chapters = [Chapter(3599.9996, 3661.5, "=1+1 <i>\n\n--> {x}")]
    vtt, srt, table = (write(chapters) for write in FORMATS.values())
    assert (
        vtt == "WEBVTT\n\nChapter 1\n01:00:00.000 --> 01:01:01.500\n=1+1 &lt;i&gt; --&gt; {x}\n\n"
    )
    assert srt.count("-->") == 1 and "<i>" not in srt and "01:01:01,500" in srt
    assert list(csv.reader(table.splitlines()))[1][2].startswith("'=1+1")


def test_eval_asks_for_a_word_and_gets_one(hierarq, story, tmp_path):
    rows = "story.mp4,is there a dog,yes", "story.mp4,Is there a boat?,no", "story.mp4,Any cat?,no"
    (tmp_path / "qa.csv").write_text("\n".join(["video,question,answer", *rows]))
    assert (
        json.loads(hierarq("eval", "qa.csv", "--model", "hierarq-chat", "--json")[1])["accuracy"]
        == 2 / 3
    )


def test_only_a_chat_models_article_is_ignored_and_never_under_a_recipe():
    rows = [Row("", None, "answer", "who?", ("man",))]
    cases = (Recipe(), True), (Recipe(), False), (Recipe(name="msvd-qa"), True)
    assert [score(rows, ["A man."], *case)["accuracy"] for case in cases] == [1, 0, 0]


def test_any_vlm_is_a_model_and_converts(hierarq, vlms, clip, tmp_path):
    shutil.copytree(vlms / "siglip", tmp_path / "google/siglip2-base-patch16-224")
    source = shutil.copytree(vlms / "qwen3_vl", tmp_path / "mine")
    (source / "README.md").write_text("---\nlicense: gemma\n---\n")
    assert (said := hierarq("ask", clip, "Who?", "--model", source, "--set", "pictures=2")[1])
    assert hierarq("convert", source, "out", "--set", "pictures=2")[0] == 0
    assert hierarq("ask", clip, "Who?", "--model", "out")[1] == said
    assert type(tf.AutoModel.from_pretrained("out")) is HierarQChatModel
    card = ModelCard.load(tmp_path / "out/README.md")
    assert (
        card.data.license == "other" and "`gemma`" in card.text and "not the paper's" in card.text
    )
    assert "already" in hierarq("convert", "out", "again")[2]
    assert "no value called image_size" in hierarq("convert", source, "b", "--image-size", 8)[2]


@pytest.mark.parametrize(
    "file",
    [
        "vlm_processor/tokenizer.json",
        "glance_tokenizer/tokenizer.json",
        "vlm_processor/chat_template.jinja",
    ],
)
def test_a_half_copied_checkpoint_is_refused(hierarq, clip, tmp_path, file):
    (tmp_path / "hierarq-chat" / file).unlink()
    status, out, err = hierarq("ask", clip, "Who?")
    assert (status, out, err.count("hierarq: ")) == (1, "", 1)

"""What the small VLM writes is checked against its evidence before it is shown."""

import re

import pytest
import torch
from transformers import TextIteratorStreamer

from hierarq_hf import Line, answer_questions
from hierarq_hf.chat.computed import checking
from hierarq_hf.chat.computed.checking import NOT_FOUND
from hierarq_hf.chat.read.vlm import VlmReader

from .. import scripted
from ..scripted import footage
from ..sounds import script_matcher
from ..tiny_chat import load

FRAMES = footage(("road", 20), ("dog", 20), ("slide", 10))
SAID = [Line(1, 3, "Welcome."), Line(30, 33, "The budget is nine euros.")]
PASSAGE = 'At 0:30: "The budget is nine euros."'


@pytest.fixture(scope="module")
def parts(vlms):
    return load(vlms, segments=24, long_slots=6, chunk_frames=16)


@pytest.fixture
def ask(parts, monkeypatch):
    """Ask a question, to which the VLM writes `words`."""
    scripted.install(monkeypatch, parts[0])
    script_matcher(monkeypatch)

    def ask(question, words, speech=SAID, ends=True, **settings):
        def generate(reader, *_, **options):
            ids = reader.tokenizer(words, add_special_tokens=False)["input_ids"]
            return torch.tensor([ids + [reader.tokenizer.eos_token_id] * ends]), 0

        monkeypatch.setattr(VlmReader, "generate", generate)
        return answer_questions(*parts, FRAMES, [question], speech=speech, **settings)[0]

    return ask


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("It is nine euros", f"It is nine euros. {PASSAGE}"),
        ("It is ten euros.", PASSAGE),
        ('She says, "the budget is huge".', PASSAGE),
        ("It is rather generous.", PASSAGE),
    ],
)
def test_an_answer_rests_on_its_passage_or_gives_way_to_it(ask, words, shown):
    answer = ask("What is the budget?", words)
    assert (answer.text, answer.sure, answer.evidence[0].heard) == (shown, True, SAID[1].text)


def test_among_several_figures_the_small_vlm_does_not_choose(ask):
    said = [Line(30, 33, "The budget is 100 for spam and 170 for ham.")]
    assert ask("What is the budget?", "100", said).text == f'At 0:30: "{said[0].text}"'


@pytest.mark.parametrize(
    ("question", "words", "shown"),
    [
        ("What is the dog doing?", "It runs.", "It runs."),
        ("What is the dog doing?", "It runs. Its name is Rex.", "It runs."),
        ("What is the dog doing?", 'It says "woof".', NOT_FOUND),
        ("What is the dog doing?", "It runs for 10 minutes.", NOT_FOUND),
        ("What is the dog doing?", "It digs two holes.", "It digs two holes."),
        ("How many legs has the dog?", "Four.", "Four."),
        ("What is on the slide?", "March 15", 'March 15. At 0:40, on screen: "Launch: March 15"'),
        (
            "What is on the slide?",
            "It is May 2.",
            f'{NOT_FOUND} The nearest is at 0:40, on screen: "Launch: March 15"',
        ),
    ],
)
def test_what_comes_from_pictures_is_sure_only_if_ocr_agrees_and_claims_nothing_unseen(
    ask, question, words, shown
):
    answer = ask(question, words, None)
    assert (answer.text, answer.sure) == (shown, words == "March 15")


def test_no_answer_loops_or_breaks_off_and_nothing_streamed_is_taken_back(ask, parts):
    streamer = TextIteratorStreamer(parts[1].tokenizer, skip_prompt=True, skip_special_tokens=True)
    words = "It runs. It digs. It runs. It runs. And then it"
    answer = ask("What is the dog doing?", words, ends=False, streamer=streamer)
    assert answer.text == "".join(streamer) == "It runs. It digs."


def test_a_guess_and_a_model_that_answers_for_itself_keep_their_own_words(ask, parts, monkeypatch):
    question, words = "What colour is the elephant?", 'It is "grey", like Dumbo.'
    assert ask(question, words).text == "I don't see an elephant in this video."
    assert ask(question, words, guess=True).text == words
    monkeypatch.setattr(parts[0].config, "computed_answers", False)
    assert ask(question, words).text == words


def test_the_quoted_line_leads_the_evidence(ask):
    said = [Line(30, 33, "Now to the budget."), Line(33, 35, "It is nine euros.")]
    answer = ask("What is the budget?", "Nine euros.", said)
    assert answer.text == 'Nine euros. At 0:33: "It is nine euros."'
    assert answer.evidence[0].heard == said[1].text
    assert sum(span.score for span in answer.evidence) <= 1 + 1e-6


@pytest.mark.parametrize(("logit", "quoted", "sure"), [(12, [40], True), (3, [40, 5], False)])
def test_of_rival_passages_the_one_that_answers_comes_first(ask, monkeypatch, logit, quoted, sure):
    said = [Line(5, 6, "The budget is a sore point."), Line(40, 41, "The budget is nine euros.")]
    monkeypatch.setattr(checking, "best_span", lambda _, text, name: ("", logit * ("nine" in text)))
    answer = ask("What is the budget?", "It is rather generous.", said)
    assert [int(x) for x in re.findall(r"At 0:(\d+)", answer.text)] == quoted
    assert answer.sure == sure


def test_a_thing_that_the_vlm_names_unasked_is_not_denied(ask, monkeypatch):
    question = "What colour is the collar?"
    assert ask(question, "Red.", None).text == "I don't see a collar in this video."
    monkeypatch.setattr(VlmReader, "say", lambda *_: "A dog with a collar.")
    assert ask(question, "Red.", None).text == "Red."


def test_words_without_a_number_answer_no_count(ask, monkeypatch):
    said = [Line(5, 6, "The budget is large."), Line(40, 41, "The budget is nine euros.")]
    monkeypatch.setattr(checking, "best_span", lambda _, text, name: (text, 99 - len(text)))
    assert ask("How many euros is the budget?", "Ten.", said).text.startswith("At 0:40")


def test_a_summary_leaves_out_a_description_that_the_glancer_rejects(ask, monkeypatch):
    def say(reader, pictures, *_):
        thing = scripted.thing_in(reader.fetch(pictures)[0])
        return "A boat." if thing == "dog" else f"A {thing}."

    assert "0:20 A dog." in ask("Summarize this.", "", None).text
    monkeypatch.setattr(VlmReader, "say", say)
    assert ask("Summarize this.", "", None).text == "0:00 A road.\n0:40 A slide."

"""What the small VLM writes is checked against its evidence before it is shown."""

import pytest
import torch
from transformers import TextIteratorStreamer

from hierarq_hf import Line, answer_questions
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
def test_what_comes_from_pictures_is_never_sure_and_claims_nothing_unseen(
    ask, question, words, shown
):
    answer = ask(question, words, None)
    assert (answer.text, answer.sure) == (shown, False)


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

"""What an answer claims, and mending one that loops or breaks off."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.text.claims import before_its_first_claim, unsupported_claims
from hierarq_hf.text.repairing import without_loops, without_the_unfinished

EVIDENCE = "Commands are of two types. Ask Anita by 12 March, for 1,000 euros."


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ('She says, "commands are of two types".', []),
        ('She says, "sudo is a command".', ["sudo is a command"]),
        ("It reads “open all", ["open all"]),
        ("The sign says 'no entry' and it's the man's.", ["no entry"]),
        ("There are 2 types, for 1000 euros.", []),
        ("There are three types.", ["3"]),
        ("It is at 350°F for 10 minutes, from 1:30.", ["350", "10", "1:30"]),
        ("They ask Anita in March. Then they watch TV.", []),
        ("They ask Bob at the ITT.", ["Bob", "ITT"]),
        ("1. Commands\n7. Types", []),
    ],
)
def test_a_claim_must_stand_in_the_evidence(answer, claims):
    assert unsupported_claims(answer, EVIDENCE) == claims


def test_a_question_bears_out_its_own_names_and_numbers_but_no_quotation():
    assert unsupported_claims('It is Bob in 1990: "Bob"', "", "Is Bob there in 1990?") == ["Bob"]


def test_a_description_ends_before_what_it_made_up():
    sentence = 'A man at a desk with a sign that says "Hello".'
    assert before_its_first_claim(sentence, "") == "A man at a desk with a sign."
    assert before_its_first_claim(sentence, "HELLO!") == sentence
    assert before_its_first_claim("A Persian cat.", "") == "A cat."
    assert before_its_first_claim("Two men for two hours.", "") == "Two men."


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("They are: short, small, plain, small, and small", "They are: short, small, plain."),
        ("It is a dog. It runs. It is a dog.", "It is a dog. It runs."),
        ("1. Fold it.\n2. Turn it.\n3. Fold it.", "1. Fold it.\n2. Turn it."),
        ("The cat is on the mat on the mat on the mat.", "The cat is on the mat."),
        ("It is very, very good.\n\nIt costs 1,000,000,000.", None),
    ],
)
def test_a_loop_is_cut(text, mended):
    assert without_loops(text) == (mended or text)


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("It is a dog. It runs to the", "It is a dog."),
        ("1. Fold it.\n2.", "1. Fold it."),
        ("A man in a hat, who is about to", "A man in a hat."),
        ("It is a dog.", "It is a dog."),
    ],
)
def test_an_unfinished_end_is_cut(text, mended):
    assert without_the_unfinished(text) == mended


@given(st.lists(st.sampled_from(["a", "Dog", "runs", ",", ".", "\n", " ", "1.", '"', "and "])))
def test_mending_adds_no_word(pieces):
    text = " ".join(pieces)
    mended = without_loops(without_the_unfinished(text))
    assert {x.strip(".,") for x in mended.split()} <= {x.strip(".,") for x in text.split()} | {""}

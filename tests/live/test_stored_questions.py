"""Questions as saved streams hold them, now and before they had forms."""

import json
from dataclasses import asdict

import pytest

from hierarq_hf.questions.forms import Form
from hierarq_hf.questions.recognising import Question, recognise
from hierarq_hf.questions.stored import restored_question

# The fields of a stream of version 3.
OLD = {"focus": "?", "subjects": [], "ordinal": None, "window": None, "part": None, "latest": ""}
OLD |= {"is_brief": False, "wants_a_letter": False, "topic": "", "is_follow_up": False}
ONE, TWO = ("a dog",), ("a dog", "a cat")


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [
        ("open", {}, {}),
        ("open", {"subjects": ONE}, {"premise": "a dog"}),
        ("open", {"window": [3, 5], "is_brief": True}, {"window": (3, 5), "is_brief": True}),
        ("open", {"topic": "Why?", "is_follow_up": True}, {"follow_up": "Why?"}),
        ("present", {"subjects": ONE}, {"form": Form.YES_NO, "subjects": ONE}),
        ("when", {"subjects": ONE}, {"form": Form.TIME, "subjects": ONE}),
        ("when or content", {"subjects": ONE}, {"form": Form.TIME, "subjects": ONE}),
        ("when gone", {"subjects": ONE}, {"form": Form.TIME, "subjects": ONE}),
        ("how long", {"subjects": ONE}, {"form": Form.LENGTH, "subjects": ONE}),
        ("how often", {"subjects": ONE}, {"form": Form.COUNT, "subjects": ONE}),
        ("which first", {"subjects": TWO}, {"form": Form.ORDER, "subjects": TWO}),
        ("which last", {"subjects": TWO}, {"form": Form.ORDER, "subjects": TWO, "ordinal": -1}),
        ("is after", {"subjects": TWO}, {"form": Form.YES_NO, "subjects": TWO, "anchor": "after"}),
        ("what before", {"subjects": ONE}, {"subjects": ONE, "anchor": "before"}),
        ("summary", {}, {"form": Form.OVERVIEW}),
        ("topic", {}, {"form": Form.OVERVIEW}),
        ("length", {}, {"form": Form.LENGTH}),
        ("when said", {"topic": "a dog"}, {"form": Form.TIME, "subjects": ONE}),
        ("is said", {"topic": "a dog"}, {"form": Form.YES_NO, "subjects": ONE}),
        ("how often said", {"topic": "a dog"}, {"form": Form.COUNT, "subjects": ONE}),
        ("language", {}, {}),
        ("noise", {}, {}),
    ],
)
def test_a_kind_becomes_a_form(kind, stored, expected):
    record = json.loads(json.dumps(OLD | stored | {"kind": kind}))
    assert restored_question(record) == Question("?", **expected)


@pytest.mark.parametrize(
    "text", ["What comes after the dog?", "Is there a cat in the second half?", "Who is at 0:05?"]
)
def test_a_question_of_today_comes_back_the_same(text):
    restored = restored_question(json.loads(json.dumps(asdict(recognise(text)))))
    assert restored == recognise(text) and isinstance(restored.form, Form)

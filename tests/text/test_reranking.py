"""Scoring passages anew, with a tiny random cross-encoder."""

from itertools import combinations_with_replacement

import pytest
import torch
import transformers as tf

from hierarq_hf import HierarQChatConfig, Line
from hierarq_hf.chat.recall import choosing_lines
from hierarq_hf.chat.recall.passages import Passage
from hierarq_hf.questions.recognising import recognise
from hierarq_hf.text.matching import as_spoken
from hierarq_hf.text.reranking import MOST_TOKENS, best_span, rerank

from .. import tiny

ASKED = "What is the dog doing?"
ENGLISH = Line(0, 1, "The dog has a ball."), Line(5, 6, "The man is red.")


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("reranker"), tiny.bert_tokenizer()
    sizes = {"hidden_size": 16, "max_position_embeddings": MOST_TOKENS, "num_labels": 1}
    config = tf.BertConfig(**tiny.LAYERS, **sizes, vocab_size=len(tokenizer))
    tiny.randomise(tf.BertForSequenceClassification(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def no_reranker():
    """It stands in for the fixture that turns reranking off in other tests."""


def ranked(lines, question, reranker):
    passages, config = [Passage(0.5, x) for x in lines], HierarQChatConfig(reranker=reranker)
    return choosing_lines.reranked(passages, question, recognise(question), config)


def test_english_passages_are_ranked_by_the_models_logit(reranker):
    model = tf.BertForSequenceClassification.from_pretrained(reranker)
    pairs = tiny.bert_tokenizer()([ASKED] * 2, [x.text for x in ENGLISH], padding=True)
    logits = model(**pairs.convert_to_tensors("pt")).logits[:, 0].detach()
    found = torch.tensor([rerank(ASKED, line.text, reranker) for line in ENGLISH])
    torch.testing.assert_close(found, logits)
    best_first = [ENGLISH[index] for index in logits.argsort(descending=True)]
    for lines in ENGLISH, ENGLISH[::-1]:
        assert [x.line for x in ranked(lines, ASKED, reranker)] == best_first
    assert rerank(ASKED, "dog " * 2 * MOST_TOKENS, reranker) is not None


@pytest.mark.parametrize(
    ("line", "question"),
    [
        (Line(0, 1, "El perro tiene una pelota."), ASKED),
        (Line(0, 1, "Das ist the end.", "german"), ASKED),
        (Line(0, 1, "狗有一个球", is_written=True), ASKED),
        (ENGLISH[0], "¿Qué hace el perro?"),
    ],
)
def test_other_languages_keep_the_matchers_score(reranker, line, question):
    assert ranked([line], question, reranker)[0].score == 0.5


def test_a_missing_model_only_warns_and_only_once(tmp_path, caplog):
    for name in None, str(tmp_path / "gone"):
        assert [x.score for x in ranked(ENGLISH, ASKED, name)] == [0.5, 0.5]
    (warning,) = [x for x in caplog.records if x.name.startswith("hierarq_hf")]
    assert warning.levelname == "WARNING" and "gone can't be loaded" in warning.getMessage()


def test_the_best_span_is_the_likeliest_within_the_passage(tmp_path):
    tokenizer = tiny.bert_tokenizer()
    config = tf.BertConfig(**tiny.LAYERS, hidden_size=16, vocab_size=len(tokenizer))
    model = tiny.randomise(tf.BertForQuestionAnswering(config)).eval()
    for part in model, tokenizer:
        part.save_pretrained(tmp_path)
    output = model(**tokenizer("what is red", "the dog is a ball", return_tensors="pt"))
    spans = combinations_with_replacement(range(5, 10), 2)  # After [CLS], 3 words and [SEP].
    starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
    logit, first, last = max((starts[a] + ends[b], a, b) for a, b in spans)
    words = " ".join(["the", "dog", "is", "a", "ball"][first - 5 : last - 4])
    found = best_span("what is red", "the dog is a ball", str(tmp_path))
    assert found == (words, pytest.approx(logit))


def test_names_from_code_are_matched_as_they_are_spoken():
    asked = "Is getUserName or user_name on YouTube or an iPhone?"
    assert as_spoken(asked) == "Is get user name or user name on YouTube or an iPhone?"

"""`model.answer` is the one way to an answer, in both families."""

import copy
import pickle

import pytest
import torch

from hierarq_hf import HierarQModel, HierarQProcessor
from hierarq_hf.chat import answering
from hierarq_hf.shared.answers import CANNOT_HEAR

from . import tiny, tiny_chat

QUESTIONS = ["what is the dog doing?", "who is red?"]


@pytest.fixture(scope="module", params=["chat", *tiny.KINDS])
def parts(request, chat, root):
    return chat if request.param == "chat" else tiny.load(root, request.param)


def state_of(model, processor, questions=QUESTIONS):
    inputs = processor(videos=tiny_chat.video(9), text=questions)
    return model.step(inputs, model.start(inputs))


def test_it_has_the_words_of_generate_and_the_spans_of_evidence(parts):
    model, processor = parts
    state = state_of(*parts)
    ids = model.generate(state=state, max_new_tokens=4)
    if processor.prompts_hold_answers:
        ids = ids[:, state.input_ids.shape[1] :]
    texts = [x.strip() for x in processor.batch_decode(ids, skip_special_tokens=True)]
    expected = [(text, {}, spans) for text, spans in zip(texts, model.evidence(state), strict=True)]
    assert model.answer(state, max_new_tokens=4, processor=processor) == expected


def test_a_prompt_may_be_answered_with_and_without_options(parts):
    model, processor = parts
    state, given = state_of(*parts), {"processor": processor, "max_new_tokens": 2}
    chosen, written = model.answer(state, [["red", "dog"], []], rows=[1, 1], **given)
    assert written == model.answer(state, **given)[1]
    assert set(chosen.probabilities) == {"red", "dog"} and not chosen.is_cut
    assert chosen.probabilities[chosen.text] >= 0.5
    assert pickle.loads(pickle.dumps(written)).is_cut == written.is_cut


def test_what_was_not_heard_is_guessed_only_when_asked(parts):
    model, processor = parts
    state = state_of(*parts, ["What does she say?"])
    given = {"processor": processor, "max_new_tokens": 60}
    assert model.answer(state, **given) == [(CANNOT_HEAR, {}, [])]
    (guessed,) = model.answer(state, guess=True, **given)
    assert guessed.text != CANNOT_HEAR and guessed.evidence


def test_the_papers_model_finds_its_own_tokenizer(checkpoints):
    model, processor = (
        x.from_pretrained(checkpoints["t5"]) for x in (HierarQModel, HierarQProcessor)
    )
    state = state_of(model, processor)
    assert model.answer(state) == model.answer(state, processor=processor)


def test_a_chat_answer_is_planned_once_and_leaves_the_state_as_it_was(chat, monkeypatch):
    state, plans, plan_for = state_of(*chat), [], answering.plan_for
    before = copy.deepcopy({time: vars(x) for time, x in state.pictures.items()})
    monkeypatch.setattr(answering, "plan_for", lambda *x: plans.append(1) or plan_for(*x))
    chat[0].answer(state)
    assert len(plans) == len(QUESTIONS)
    assert repr({time: vars(x) for time, x in state.pictures.items()}) == repr(before)


def test_a_prompt_is_decoded_only_if_its_ids_were_changed(chat, monkeypatch):
    model, processor = chat
    inputs = processor(text="Who?")
    longer = torch.cat([inputs["input_ids"], torch.tensor([processor.tokenizer.encode("ab")])], 1)
    changed = {**inputs, "input_ids": longer, "attention_mask": torch.ones_like(longer)}
    assert model.start(changed).rows[0].prompt == inputs["prompts"][0].text + "ab"
    monkeypatch.setattr(model.vlm_processor.tokenizer, "decode", None)
    assert model.start(inputs).rows[0].prompt == inputs["prompts"][0].text

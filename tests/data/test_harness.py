"""What lmms-eval's requests get, without lmms-eval."""

import pytest
from PIL import Image

from hierarq_hf import VideoError, answer_questions, read_frames
from hierarq_hf.asking.senses import listens
from hierarq_hf.data.lmms_eval_requests import Request, Responder
from hierarq_hf.storage.feature_cache import FeatureCache

from ..clips import write_clip

QUESTION, OPTIONS = "What is it?", ["a dog", "red", "no"]
PROMPT = f"{QUESTION}\nA. a dog\nB. red\nC. no\nAnswer with the letter."
GREEDY = {"max_new_tokens": 4, "temperature": 0.0, "top_p": 1.0, "image_aspect_ratio": "original"}


@pytest.fixture(scope="module", params=["chat", "base"])
def name(request, chat_checkpoint, checkpoints):
    return str(chat_checkpoint if request.param == "chat" else checkpoints["base"])


@pytest.fixture(scope="module")
def responder(name):
    return Responder.load(name, dtype="float32")


def answers(responder, *requests):
    return responder.answers(requests, len(requests), quiet=True)


def own_answer(responder, frames, question, options=(), **generation):
    parts = responder.model, responder.processor
    return answer_questions(*parts, frames, [question], [options], **generation)[0].text


def test_each_video_is_read_once_and_answers_keep_their_order(
    responder, clip, tmp_path, monkeypatch
):
    other, reads, chunks = (
        write_clip(tmp_path / "b.mp4", ticks=range(40, 70)),
        [],
        FeatureCache.chunks,
    )
    monkeypatch.setattr(FeatureCache, "chunks", lambda *x: reads.append(x[1]) or chunks(*x))
    asked = [(PROMPT, clip), (QUESTION, other), (QUESTION, clip), (PROMPT, other)]
    found = answers(responder, *(Request(text, [str(video)], GREEDY) for text, video in asked))
    assert len(reads) == 2
    for (text, video), answer in zip(asked, found, strict=True):
        if text == PROMPT:
            best = own_answer(responder, read_frames(video), QUESTION, OPTIONS)
            assert answer == "ABC"[OPTIONS.index(best)]
        else:
            assert answer == own_answer(responder, read_frames(video), text, max_new_tokens=4)


def test_frames_among_long_subtitles(responder, clip):
    frames = [Image.fromarray(frame.image) for frame in read_frames(clip)]
    subtitles = "Who said that?\n<image>\n" * 100
    assert answers(responder, Request(subtitles + PROMPT, frames, GREEDY))[0] in ("A", "B", "C")


def test_settings_and_stops_are_obeyed(name, clip):
    responder = Responder.load(name, dtype="float32", num_frames=2, chunk_frames=1)
    assert responder.model.config.chunk_frames == 1 and not listens(responder.processor)
    whole = own_answer(responder, read_frames(clip, num_frames=2), QUESTION, max_new_tokens=4)
    stopped = Request(QUESTION, [clip], GREEDY | {"until": [whole[-1]]})
    found = answers(responder, Request(QUESTION, [clip], GREEDY), stopped)
    assert found == [whole, whole.partition(whole[-1])[0]]
    with pytest.raises(ValueError, match="no setting called max_frames"):
        Responder.load(name, max_frames=3)


def test_a_question_about_speech_gets_a_letter_from_a_model_that_hears_nothing(responder, clip):
    request = Request(PROMPT.replace(QUESTION, "What does the man say?"), [clip], GREEDY)
    assert answers(responder, request)[0] in ("A", "B", "C")


def test_a_chat_model_listens_if_asked(chat_checkpoint):
    assert listens(Responder.load(str(chat_checkpoint), speech=True).processor)


def test_what_cannot_be_answered_is_refused_before_any_work(responder, clip, monkeypatch):
    monkeypatch.setattr(FeatureCache, "chunks", None)
    for visuals, cause in ([], "no video"), ([clip, clip], "2 files"), (["gone.mp4"], "not exist"):
        with pytest.raises((ValueError, VideoError), match=cause):
            answers(responder, Request(PROMPT, [clip], GREEDY), Request(PROMPT, visuals, GREEDY))

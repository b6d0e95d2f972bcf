"""Questions about the present moment."""

import pytest
import torch
from torch.testing import assert_close

from hierarq_hf.qformer.relevance.probes import NOW, probe_from_description, probe_from_question

from ..tiny import BASE, load, video

PLAIN, NOW_QUESTION = "is there a dog?", "is there a dog right now?"


@pytest.mark.parametrize(
    ("question", "plain"),
    [
        ("Is there a person now?", "Is there a person?"),
        ("WHO IS HERE RIGHT NOW", "WHO IS HERE"),
        ("What is he currently holding?", "What is he holding?"),
        ("At the moment, is it raining?", "is it raining?"),
        ("Who, at this moment, is speaking?", "Who is speaking?"),
        ("How is he now? A) still B) walking", "How is he? A) still B) walking"),
        ("Now what is she doing?", "what is she doing?"),
        ("Who is he talking to now?", "Who is he talking to?"),
        ("Anyone there now?", "Anyone there?"),
        ("Describe what is happening now.", "Describe what is happening."),
        ("Is the man still standing?", "Is the man standing?"),
        ("Are there still 2 cars?", "Are there 2 cars?"),
        ("Is he standing still now?", "Is he standing still?"),
        ("Is the light on anymore?", "Is the light on?"),
        ("What is the current score?", "What is the score?"),
        ("Question: who is here now? Short answer:", "Question: who is here? Short answer:"),
    ],
)
def test_a_question_about_now_is_asked_without_its_words_of_time(question, plain):
    assert probe_from_question(question) == (plain, NOW, True)


@pytest.mark.parametrize(
    "question",
    [
        "Who is there at the end?",
        "Is he still there at the end of the video?",
        "Is it tidier now than at the beginning?",
        "Is the man standing still?",
        "Is the water still?",
        "Is this a still image?",
        "Was he still there?",
        "Is the car still moving after the crash?",
        "Who is there at the moment of the crash?",
        "What does he hold at the moment he falls?",
        "Has a dog come by now?",
        "Who has been here until now?",
        "Are there any more people?",
        "Is the current strong?",
        'Does the sign say "buy now"?',
        "Now describe the video.",
        "You are now watching a video. Who is riding?",
        "Is there snow?",
    ],
)
def test_other_questions_are_not_about_now(question):
    assert probe_from_question(question).lean != NOW


def test_a_search_finds_what_a_question_about_now_names():
    assert probe_from_description("Who is singing now?") == "is this someone singing?"


def logits_of_picture(model, processor, picture):
    return model(**processor(videos=picture[None], text=PLAIN)).logits


@pytest.mark.parametrize("fps", [0.01, 1, 30])
@pytest.mark.parametrize("query_slots", [0, 2])
def test_only_the_latest_frame_counts_whatever_an_old_one_scored(root, fps, query_slots):
    banks = BASE | {"scene_query_slots": query_slots}
    model, processor = load(root, "blip", gates_open=False, chunk_frames=4, **banks)
    frames, state = video(16), model.start(processor(text=NOW_QUESTION))
    scores, times = torch.linspace(1000, -1000, 16), (torch.arange(16) * 1000 / fps).long()
    for first, stop in (0, 1), (1, 3), (3, 4), (4, 15), (15, 16):
        given = {
            "frame_times_ms": times[None, first:stop],
            "frame_scores": scores[None, first:stop],
        }
        state = model.step({**processor(videos=frames[first:stop]), **given}, state)
        expected = logits_of_picture(model, processor, frames[stop - 1])
        assert_close(model(state=state).logits, expected)
        now = times[stop - 1].item() / 1000
        assert model.evidence(state) == [[(now, now, 1)]]


@pytest.mark.parametrize("shared", [False, True])
def test_a_question_about_now_shares_a_batch_with_others(root, kind, shared):
    model, processor = load(root, kind, chunk_frames=4, scene_visual_rule="relevance")
    texts = [NOW_QUESTION, "who is holding the red ball?", "describe it", "who is it now?"]
    videos = [video(9)] * 4 if shared else [video(count, count) for count in (6, 11, 3, 1)]
    together = model(**processor(videos=videos[0] if shared else videos, text=texts)).logits
    for logits, frames, text in zip(together, videos, texts, strict=True):
        alone = model(**processor(videos=frames, text=text)).logits
        assert_close(logits[-1], alone[0, -1], atol=1e-4, rtol=0)


def test_the_papers_banks_read_the_prompt_as_it_is(root):
    model, processor = load(root, "blip")
    inputs = processor(videos=video(9), text=NOW_QUESTION)
    without_probe = processor(videos=video(9), text=NOW_QUESTION, probes="")
    assert torch.equal(model(**inputs).logits, model(**without_probe).logits)

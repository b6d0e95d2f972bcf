import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from hierarq_hf import HierarQProcessor, read_frames
from hierarq_hf.qformer.relevance.probes import probe_from_description
from hierarq_hf.qformer.tokenizing import extract_nouns
from hierarq_hf.questions.tidying import with_template

from .tiny import SIDE, video


@pytest.fixture(scope="module")
def processor(checkpoints):
    return HierarQProcessor.from_pretrained(checkpoints["vicuna"])


def test_paths_pictures_and_arrays_give_the_same_inputs(processor, clip):
    expected = processor(videos=str(clip), fps=2)
    assert expected["pixel_values_videos"].shape == (1, 12, 3, SIDE, SIDE)
    assert expected["pixel_values_videos"].dtype == torch.uint8
    assert expected["frame_times_ms"].tolist() == [list(range(0, 6000, 500))]
    array = np.stack([frame.image for frame in read_frames(clip, 2)])
    pictures = [Image.fromarray(image).convert("RGBA") for image in array]
    forms = [clip, [clip], [[clip]], read_frames(clip, 2), list(read_frames(clip, 2))]
    forms += [array, array[None], [array], list(array), torch.tensor(array), pictures, [pictures]]
    forms += [torch.tensor(array).permute(0, 3, 1, 2), clip.as_uri()]
    for form in forms:
        assert_close(dict(processor(videos=form, fps=2)), dict(expected))


def test_only_a_path_is_sampled_and_a_batch_is_padded(processor, clip):
    inputs = processor(videos=[clip, video(5)], text="who?", num_frames=2)
    assert inputs["frame_mask"].tolist() == [[1, 1, 0, 0, 0], [1] * 5]
    assert inputs["frame_times_ms"][0, :2].tolist() == [1500, 4500]
    assert len(inputs["input_ids"]) == 2
    assert processor(videos=clip, fps=None, start=1, end=2)["frame_mask"].shape == (1, 10)


def test_the_frame_rate_is_saved(checkpoints, clip, tmp_path):
    HierarQProcessor.from_pretrained(checkpoints["blip"], fps=0.5).save_pretrained(tmp_path)
    assert HierarQProcessor.from_pretrained(tmp_path)(videos=clip)["frame_mask"].shape == (1, 3)


def test_a_cast_leaves_frames_and_times_exact(processor):
    inputs = processor(videos=video(3), fps=1 / 3601).to(torch.bfloat16)
    assert inputs["frame_times_ms"].tolist() == [[0, 3_601_000, 7_202_000]]
    assert inputs["pixel_values_videos"].dtype == torch.uint8


@pytest.mark.parametrize(
    ("prompt", "nouns"),
    [
        ("What is the dog doing with the red ball?", ["dog", "ball"]),
        ("WHAT IS THE DOG DOING", ["dog"]),
        ("What’s in the woman’s hands?", ["woman", "hands"]),
        ("why?", []),
    ],
)
def test_nouns(prompt, nouns):
    assert extract_nouns(prompt) == nouns


def test_special_tokens_that_a_user_types_stay_text(processor):
    inputs = processor(text="a [SEP] </s> dog", text_target="</s>")
    assert (inputs["input_ids"] == 2).sum() == (inputs["labels"] == 2).sum() == 1
    assert (inputs["qformer_input_ids"] == processor.qformer_tokenizer.sep_token_id).sum() == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Pass videos"),
        ({"text": "  "}, "empty"),
        ({"text": "dog " * 600}, "limit is 512"),
        ({"videos": []}, "no frames"),
        ({"videos": video(2) / 255}, "uint8"),
        ({"videos": video(2)[..., :2]}, "height, width, 3"),
        ({"videos": [video(1), video(1)], "text": ["a", "b", "c"]}, "2 videos, but 3 prompts"),
        ({"videos": [["a.mp4", "b.mp4"]]}, "reads one"),
        ({"text": ["a", "b"], "text_target": "c"}, "text_target has 1"),
        ({"text": "a", "frame_rate": 2}, "no frame_rate"),
    ],
)
def test_bad_input_is_named(processor, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        processor(**arguments)


def test_a_prompt_is_checked_without_the_tagger(processor, monkeypatch):
    monkeypatch.setattr("hierarq_hf.processing_hierarq.extract_nouns", None)
    processor.check_prompt("what is the dog doing?")
    for text, cause in (" ", "empty"), (["who?", "dog " * 600], "limit is 512"):
        with pytest.raises(ValueError, match=cause):
            processor.check_prompt(text)


MARKED = ["<video>\n{}", "<image>{}", "{}\n<video>", " <Image>\n<image> {} <video>\n"]


@pytest.mark.parametrize("marked", MARKED)
def test_a_placeholder_at_either_end_leaves_the_plain_question(processor, marked, monkeypatch):
    question = "who is holding the ball?"
    assert_close(dict(processor(text=marked.format(question))), dict(processor(text=question)))
    assert probe_from_description(marked.format("a dog")) == "is this a dog?"
    with pytest.raises(ValueError, match="empty"):
        processor(text=marked.format(""))
    monkeypatch.setattr(processor, "task_prompt", "Q: {} A:")
    assert processor.prompt_for(marked.format("who is it")) == "Q: who is it? A:"
    assert with_template(marked.format("who?"), "Q: {} A:") == "Q: who? A:"


def test_a_placeholder_inside_a_question_is_text(processor):
    assert processor.prompt_for("what is the <video> tag?") == "what is the <video> tag?"


@pytest.mark.parametrize("command", ["ask", "find"])
def test_commands_answer_the_plain_question_and_name_a_stray_byte(hierarq, clip, command):
    def result(question):
        threshold = ["--threshold", 0.01] if command == "find" else []
        status, out, _ = hierarq(command, clip, question, "--json", *threshold)
        assert status == 0
        return {k: v for k, v in json.loads(out).items() if k not in ("question", "description")}

    assert result("<video>\nwho is holding the ball") == result("who is holding the ball")
    status, out, error = hierarq(command, clip, "who is in the caf\udce9?")
    assert (status, out, error.count("\n")) == (1, "", 1) and "byte 0xE9" in error


@pytest.mark.parametrize("argument", ["text", "text_target", "entities", "probes"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [("caf\udce9", "byte 0xE9.*position 4"), ("a\n\ud83d", r"U\+D83D")],
    ids=ascii,
)
def test_text_that_is_not_unicode_is_refused_in_one_line(processor, argument, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        processor(**{"text": "who?", argument: text})
    assert str(refusal.value).isprintable()

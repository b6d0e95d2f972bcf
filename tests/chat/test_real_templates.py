"""Tiny VLMs with the real chat templates of others, which TRL's package ships."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers as tf
import trl
from transformers.utils import requires_backends
from transformers.utils.chat_template_utils import render_jinja_template

from hierarq_hf import Line, answer_questions
from hierarq_hf.chat.read.chat_template import PICTURE, Markup, message, without_thinking
from hierarq_hf.chat.read.picture_options import picture_options
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.runtime.devices import pick_dtype
from hierarq_hf.runtime.errors import describe
from hierarq_hf.video.reading import frames_of

from ..sounds import script_matcher
from ..tiny_chat import load, video

FOLDER = Path(trl.__file__).parent / "chat_templates"
# By template: a picture's markup, how a prompt must end, and what ends an answer.
QWEN = "<|vision_start|><|image_pad|><|vision_end|>"
EXPECTED = {
    "smolvlm": ("<image>", "Assistant:", "<end_of_utterance>"),
    "llava_next": ("<image>\n", "[/INST]", "</s>"),
    "gemma3": ("<start_of_image>", "model\n", "<end_of_turn>"),
    "gemma4": ("<|image|>", "model\n", "<turn|>"),
    "gemma4_v10": ("<|image|>", "thought\n<channel|>", "<turn|>"),
    "qwen3_vl": (QWEN, "assistant\n", "<|im_end|>"),
    "qwen3_5_think": (QWEN, "<think>\n\n</think>\n\n", "<|im_end|>"),
    "qwen3_8": (QWEN, "<think>\n\n</think>\n\n", "<|im_end|>"),
    "glm5_3_flash": ("<|begin_of_image|><|image|><|end_of_image|>", "<think></think>", "<|user|>"),
    "mistral_large_4": ("[IMG]", "[/INST]", "</s>"),
    "lfm2_2_5_v3": ("<image>", "<think></think>", "<|im_end|>"),
    "minicpmv4_7": ("<|image_pad|>\n", "</think>\n\n", "<|im_end|>"),
    "muse_glimmer": ("<|patch|>", "assistant to=user<|message|>", "<|eot|>"),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_markup_that_is_learnt(name):
    template = (FOLDER / f"{name}.jinja").read_text("utf-8")

    def as_stock(messages, **options):
        tokens = {"bos_token": "<s>", "eos_token": "</s>"}
        return render_jinja_template([messages], chat_template=template, **tokens, **options)[0][0]

    render, (picture, ending, stop) = without_thinking(as_stock, template), EXPECTED[name]
    markup = Markup.of(render)
    assert (markup.picture, markup.answer_closes) == (picture, stop)
    turns = [message("user", PICTURE, "Who?"), message("assistant", "Bo."), message("user", "Why?")]
    for each in render, as_stock:  # A caller may have rendered it with thinking on.
        prompt = markup.ready_for_the_answer(each(turns, add_generation_prompt=True))
        assert prompt.endswith(ending) and markup.ready_for_the_answer(prompt) == prompt
        assert markup.is_rendered(prompt) and markup.user_messages(prompt) == ["Who?", "Why?"]
    assert '"high"' not in render(turns)
    with_speech = markup.with_words_after_the_video(render(turns), "Hi. ")
    assert with_speech == render([message("user", PICTURE, "Hi. Who?"), *turns[1:]])


def with_template(vlms, folder, name):
    shutil.copytree(vlms, folder, dirs_exist_ok=True)
    shutil.copy(FOLDER / f"{name}.jinja", folder / "qwen3_vl/chat_template.jinja")
    return load(folder, "qwen3_vl")


@pytest.mark.parametrize("name", ["qwen3_5_think", "qwen3_6", "qwen3_8"])
def test_no_path_reaches_the_vlm_inside_a_thought(vlms, tmp_path, monkeypatch, name):
    model, processor = with_template(vlms, tmp_path, name)
    script_matcher(monkeypatch)
    prompts, inputs = [], VlmReader.inputs
    monkeypatch.setattr(
        VlmReader, "inputs", lambda *x, **y: prompts.append(x[1]) or inputs(*x, **y)
    )
    questions = ["Why?", "Why?", "Is there a dog?", "What does she say about the budget?"]
    questions.append("Who?\nA. Bo\nB. Li\nAnswer with the option's letter.")
    options, said = [[], ["a", "b"], [], [], []], [Line(0, 1, "The budget is tight.")]
    answer_questions(
        model, processor, frames_of(video(3), 1, None, None, None), questions, options, speech=said
    )
    batch = processor(videos=video(3), text="Why?", text_target="So.")
    assert model(**batch).loss.isfinite()
    assert processor.decode(batch["labels"][batch["labels"] != -100]) == "So.<|im_end|>"
    assert len(prompts) >= 6 and any("The budget is tight." in prompt for prompt in prompts)
    for prompt in prompts:
        assert prompt.count("<|im_start|>user") == prompt.count("<think>") == 1
        assert re.search(r"<think>\n\n</think>\n\n(So.<\|im_end\|>)?$", prompt)


def test_a_vlm_that_samples_answers_greedily_unless_asked(vlms, tmp_path):
    shutil.copytree(vlms, tmp_path, dirs_exist_ok=True)
    file, sampling = (
        tmp_path / "gemma3/generation_config.json",
        {"do_sample": True, "temperature": 9.0},
    )
    file.write_text(json.dumps(json.loads(file.read_text()) | sampling))
    model, processor = load(tmp_path, "gemma3")
    inputs = processor(videos=video(3), text="Why?")
    assert torch.equal(model.generate(**inputs), model.generate(**inputs))
    model.generation_config.update(**sampling)  # As a checkpoint of an earlier release has it.

    def distinct_answers(**options):
        states = [model.step(inputs, model.start(inputs)) for _ in range(4)]
        return len({model.answer(state, **options)[0].text for state in states})

    assert distinct_answers() == 1 and distinct_answers(do_sample=True) > 1


@pytest.mark.parametrize("part", ["vlm.lm_head", "glancer.vision_model.post_layernorm"])
@pytest.mark.parametrize("question", ["Is there a dog?", "Why?"])
def test_nan_is_an_error_and_no_answer(vlms, part, question):
    model, processor = load(vlms)
    model.get_submodule(part).weight.data.fill_(torch.nan)
    with pytest.raises(ValueError, match="not numbers"):
        model.generate(**processor(videos=video(3), text=question))


def test_a_prompt_past_the_context_is_refused_before_any_frame_is_read(chat):
    model, processor = chat
    context = model.config.get_text_config().max_position_embeddings
    with pytest.raises(ValueError, match=f"context holds {context:,}"):
        model.start(processor(text="a" * context))
    spare = context - processor(text="a")["input_ids"].shape[1]
    inputs = processor(videos=video(3), text="a" * spare)
    model.start(inputs)
    with pytest.raises(ValueError, match="too long"):  # Its pictures take the rest.
        model.generate(**inputs)


@pytest.mark.parametrize(
    ("images", "expected"),
    [("MiniCPMV4_6", {"slice_mode": False}), ("Cohere2Vision", {"crop_to_patches": False})],
)
def test_any_processor_that_tiles_is_told_not_to(images, expected):
    processor = SimpleNamespace(image_processor=getattr(tf, f"{images}ImageProcessor")())
    assert picture_options(processor, "") == expected


@pytest.mark.parametrize(
    ("text", "expected"), [(tf.LlamaConfig, torch.float16), (tf.Gemma3TextConfig, torch.bfloat16)]
)
def test_only_a_llama_gets_float16_on_a_gpu_without_bfloat16(text, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert pick_dtype(text(), torch.device("cuda")) == expected


def test_a_package_that_a_vlm_needs_is_named_in_one_line():
    with pytest.raises(ImportError) as caught:
        requires_backends(tf.PreTrainedModel, ["detectron2"])
    (line,) = describe(caught.value)
    assert "detectron2" in line and "\n" not in line

"""The chat model against the stock VLM, and against itself, for each family of VLM."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from torch.testing import assert_close

from hierarq_hf import HierarQChatModel, HierarQChatProcessor, read_frames

from .tiny_chat import VLMS, load, video

QUESTIONS = [
    "What is red?",
    "When does the dog appear?",
    "Who is there now?",
    "Summarize this video.",
]
NO_TILES = {
    "internvl": {"crop_to_patches": False},
    "smolvlm": {"do_image_splitting": False, "size": {"longest_edge": 512}},
}
TOKENIZED = {
    "add_generation_prompt": True,
    "tokenize": True,
    "return_dict": True,
    "return_tensors": "pt",
}


@pytest.fixture(scope="module", params=VLMS)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def parts(vlms, family):
    return load(vlms, family)


@pytest.fixture(scope="module")
def stock(vlms, family):
    return [
        x.from_pretrained(vlms / family) for x in (tf.AutoModelForImageTextToText, tf.AutoProcessor)
    ]


def conversation(*media):
    def turn(role, *parts):
        return {
            "role": role,
            "content": [{"type": "text", "text": x} if isinstance(x, str) else x for x in parts],
        }

    return [
        turn("system", "Be kind."),
        turn("user", *media, "What is red?"),
        turn("assistant", "A ball."),
        turn("user", "What is blue?"),
    ]


def stock_inputs(stock, frames, **options):
    pictures = [{"type": "image", "image": Image.fromarray(x)} for x in frames]
    return stock[1].apply_chat_template(
        conversation(*pictures), **TOKENIZED, processor_kwargs=options
    )


def answers(parts, inputs=None, state=None, **options):
    prompt = state.input_ids if state else inputs["input_ids"]
    ids = parts[0].generate(**inputs or {}, state=state, **options)
    assert torch.equal(ids[:, : prompt.shape[1]], prompt)
    return parts[1].batch_decode(ids[:, prompt.shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3}, {"do_sample": True, "top_k": 9, "temperature": 5.0}], ids=str
)
def test_plain_gives_the_stock_vlms_tokens(vlms, family, stock, options):
    model, processor = load(vlms, family, plain=True)
    frames = video(7)  # More than the bank has slots.
    theirs = stock_inputs(stock, frames)
    ours = processor.apply_chat_template(
        conversation({"type": "video", "video": list(frames)}), **TOKENIZED
    )
    outputs = []
    for each, inputs in (stock[0], theirs), (model, ours):
        torch.manual_seed(0)
        output = each.generate(
            **inputs, **options, return_dict_in_generate=True, output_logits=True
        )
        outputs.append((output.sequences[:, inputs["input_ids"].shape[1] :], output.logits))
    assert_close(*outputs, atol=0, rtol=0)


@pytest.mark.parametrize("frames", [1, 23])
def test_the_vlm_is_shown_the_best_slots_frames_in_order(parts, stock, family, frames):
    model, processor = parts
    pictures = video(frames)
    inputs = processor.apply_chat_template(
        conversation({"type": "video", "video": pictures}), **TOKENIZED
    )
    state = model.step(inputs, model.start(inputs))
    scores = model.score_frames(model.with_features(inputs)["frame_features"], inputs)[0].tolist()
    slots = sorted(state.slots(0), key=lambda slot: -slot[1])
    assert [score for _, score in slots] == pytest.approx(
        [scores[time // 1000] for time, _ in slots]
    )
    assert slots[0][0] == 1000 * np.argmax(scores)
    shown = sorted(time // 1000 for time, score in slots[:3] if score >= slots[0][1] - 5)
    theirs = stock_inputs(stock, pictures[shown], **NO_TILES.get(family, {}))
    options = {"return_dict_in_generate": True, "output_logits": True}
    expected = stock[0].generate(**theirs, **options).logits
    for _ in range(2):  # The second time, from the pictures' kept encodings.
        assert_close(model.generate(state=state, **options).logits, expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("cuts", [[1], [3, 4, 17], list(range(1, 23))], ids=len)
def test_streamed_equals_offline(parts, cuts):
    model, processor = parts
    inputs = processor(videos=video(23), text=QUESTIONS)
    whole = model.step(inputs, state := model.start(inputs))
    for piece in np.split(video(23), cuts):
        state = model.step(processor(videos=piece), state)
    assert answers(parts, state=state) == answers(parts, state=whole) == answers(parts, inputs)
    assert_close(model.evidence(state), model.evidence(whole), atol=1e-3, rtol=0)


def test_a_batch_equals_its_rows(parts):
    clips, processor = [video(3 + 6 * n, n) for n in range(4)], parts[1]
    alone = [
        answers(parts, processor(videos=x, text=y))[0]
        for x, y in zip(clips, QUESTIONS, strict=True)
    ]
    assert answers(parts, processor(videos=clips, text=QUESTIONS)) == alone and len(set(alone)) > 1
    shared = [answers(parts, processor(videos=clips[3], text=x))[0] for x in QUESTIONS]
    assert answers(parts, processor(videos=clips[3], text=QUESTIONS)) == shared


def test_the_loss_is_the_stock_vlms_on_the_answer(parts, stock, family):
    model, processor = parts
    clips, said = [video(1), video(1, 1)], ["a dog", "the red ball"]
    inputs = processor(videos=clips, text=QUESTIONS[:2], text_target=said)
    output, total, count = model(**inputs), 0, 0
    assert output.logits.shape[:2] == inputs["input_ids"].shape == inputs["labels"].shape
    for row, (frames, question, answer) in enumerate(zip(clips, QUESTIONS, said, strict=False)):
        labels = inputs["labels"][row][inputs["labels"][row] != -100]
        assert processor.decode(labels).strip() == answer + processor.tokenizer.eos_token
        content = [{"type": "image"}, {"type": "text", "text": question}]
        text = stock[1].apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        options = {"return_tensors": "pt", **NO_TILES.get(family, {})}
        theirs = stock[1](text=[text + processor.decode(labels)], images=[list(frames)], **options)
        logits = stock[0](**theirs).logits[0, -len(labels) - 1 :]
        assert_close(output.logits[row, -len(labels) - 1 :], logits, atol=1e-4, rtol=0)
        total, count = (
            total + torch.nn.functional.cross_entropy(logits[:-1], labels, reduction="sum"),
            count + len(labels),
        )
        state = model.step(processor(videos=frames), model.start(processor(text=question)))
        likelihood = model.score_answers(state, processor.tokenize_answers([answer, "no"]))[0]
        assert_close(
            -likelihood,
            torch.nn.functional.cross_entropy(logits[:-1], labels, reduction="sum"),
            atol=1e-2,
            rtol=0,
        )
    assert_close(output.loss, total / count)
    whole = model(**{**inputs, "labels": inputs["input_ids"]}).loss
    assert whole.isfinite() and whole != output.loss


def test_saved_equals_reloaded(parts, tmp_path):
    for part in parts:
        part.save_pretrained(tmp_path)
    model, report = tf.AutoModelForImageTextToText.from_pretrained(
        tmp_path, output_loading_info=True
    )
    again = model, tf.AutoProcessor.from_pretrained(tmp_path)
    assert not any(report.values()) and type(again[1]) is HierarQChatProcessor
    first, second = (x[1](videos=video(9), text=QUESTIONS) for x in (parts, again))
    assert_close(model(**second).logits, parts[0](**first).logits, atol=0, rtol=0)
    assert answers(again, second) == answers(parts, first)
    assert not [x for x in tmp_path.rglob("*.json") if str(tmp_path.parent) in x.read_text()]


def test_the_two_step_script_and_typed_control_tokens(parts):
    model, processor = parts
    messages = conversation({"type": "video", "video": video(9)})
    at_once = processor.apply_chat_template(messages, **TOKENIZED)
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    in_two = processor(text=[text], videos=[video(9)], padding=True, return_tensors="pt")
    assert in_two["questions"] == at_once["questions"] and answers(parts, in_two) == answers(
        parts, at_once
    )
    typed = f"What is {model.reader().markup.picture} or {processor.tokenizer.eos_token} here?"
    assert len(answers(parts, processor(videos=video(3), text=typed))[0]) == 6


def test_threads_get_the_answers_that_they_would_alone(parts):
    def ask(n):
        return answers(parts, parts[1](videos=video(1 + n, n), text=f"What is {'red ' * n}?"))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(6))) == list(map(ask, range(6)))


def test_a_path_is_read_lazily_and_answers_as_its_frames_do(chat, clip):
    model, processor = chat
    inputs = processor(videos=clip, text=QUESTIONS, fps=3).to("cpu", dtype=torch.bfloat16)
    state = model.step(inputs, model.start(inputs))
    assert all(x.pixels is None for x in state.pictures.values())
    assert answers(chat, state=state) == answers(
        chat, processor(videos=read_frames(clip, 3), text=QUESTIONS)
    )
    later = model.step(inputs, state)  # Its times begin again, and are moved as one.
    assert [time for time, _ in later.latest(0)] == [11_667, 12_000, 12_334]


def test_the_state_is_bounded_and_never_changed(vlms):
    model, processor = load(vlms, picture_size=16)
    first = model.step(processor(videos=video(40)), model.start(processor(text=QUESTIONS)))
    before, state = {k: v.clone() for k, v in first.tensors().items()}, first
    for seed in range(1, 6):
        state = model.step(processor(videos=video(40, seed)), state)
    assert_close(first.tensors(), before, atol=0, rtol=0)
    assert {k: v.shape for k, v in state.tensors().items()} == {
        k: v.shape for k, v in before.items()
    }
    assert all(len(row.pictures) <= 5 + 3 + 6 + 6 for row in state.rows)
    assert {x.pixels.shape for x in state.pictures.values()} == {(11, 16, 3)}


def test_streamers_lengths_and_several_sequences(chat):
    model, processor = chat
    for question in (
        QUESTIONS[0],
        "How long is this video?",
    ):  # The VLM's answer, and a computed one.
        inputs = processor(videos=video(5), text=question)
        streamer = tf.TextIteratorStreamer(
            processor.tokenizer, skip_prompt=True, skip_special_tokens=True
        )
        assert answers(chat, inputs, streamer=streamer) == ["".join(streamer)]
        length = inputs["input_ids"].shape[1]
        assert model.generate(**inputs, max_length=length + 2).shape == (1, length + 2)
        options = {"num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 3}
        assert model.generate(**inputs, **options).shape == (2, length + 3)
    both = processor(videos=video(5), text=["What is red?", "Why?"])
    output = model.generate(**both, return_dict_in_generate=True, output_scores=True)
    assert torch.equal(torch.stack(output.scores, 1).argmax(2), output.sequences[:, -6:])


def test_a_conversation_without_a_video_is_the_stock_vlms(chat, vlms):
    stock = [
        x.from_pretrained(vlms / "smolvlm")
        for x in (tf.AutoModelForImageTextToText, tf.AutoProcessor)
    ]
    ours, theirs = (
        x.generate(**y.apply_chat_template(conversation(), **TOKENIZED)) for x, y in (chat, stock)
    )
    assert torch.equal(ours, theirs)
    with pytest.raises(ValueError, match="No frame has been read"):
        chat[0].generate(**chat[1](text="What is red?"))


@pytest.mark.parametrize("batch_size", [1, 2])
def test_the_pipeline(chat, chat_checkpoint, clip, batch_size):
    chats = [conversation({"type": "video", "path": str(clip), "fps": fps}) for fps in (1, 5)]
    pipe = tf.pipeline("image-text-to-text", str(chat_checkpoint))
    said = pipe(text=chats, return_full_text=False, max_new_tokens=6, batch_size=batch_size)
    expected = answers(chat, chat[1].apply_chat_template(chats, **TOKENIZED))
    assert [x[0]["generated_text"] for x in said] == expected


@pytest.mark.parametrize("saved", [False, True])
def test_quantising_and_offloading(chat, vlms, chat_checkpoint, tmp_path, saved):
    def loaded(**options):
        if saved:
            return HierarQChatModel.from_pretrained(chat_checkpoint, **options)
        return load(vlms, **options)[0]

    inputs = chat[1](videos=video(9), text=QUESTIONS)
    small = loaded(quantization_config=tf.BitsAndBytesConfig(load_in_4bit=True), device_map="cpu")
    quantised = [name for name, x in small.named_modules() if "4bit" in type(x).__name__]
    assert len(quantised) == 2 * 7 and all(
        "text_model.layers" in x and "vlm" in x for x in quantised
    )
    assert len(answers((small, chat[1]), inputs)) == 4
    offloaded = loaded(device_map="auto", max_memory={"cpu": "340KB"}, offload_folder=tmp_path)
    assert "disk" in offloaded.hf_device_map.values()
    assert answers((offloaded, chat[1]), inputs) == answers(chat, inputs)


def test_what_cannot_work_is_refused_with_the_reason(vlms, root, checkpoints, tmp_path):
    processor = tf.AutoProcessor.from_pretrained(vlms / "gemma3")
    tf.AutoConfig.from_pretrained(vlms / "gemma3").save_pretrained(tmp_path)
    processor.chat_template = "<start_of_image>{{ messages[-1].content[-1].text }}"
    processor.save_pretrained(tmp_path)
    reasons = {
        root / "bert": "takes no pictures",
        checkpoints["base"]: "HierarQModel",
        root / "vicuna": "no chat template",
        tmp_path: "several pictures",
    }
    for folder, reason in reasons.items():
        with pytest.raises(ValueError, match=reason):
            HierarQChatModel.from_pretrained(folder, glancer=vlms / "siglip")


def test_the_vlm_is_not_run_again_until_its_pictures_change(chat, monkeypatch):
    model, processor = chat
    calls, real = [], model.vlm.generate
    monkeypatch.setattr(model.vlm, "generate", lambda **x: calls.append(1) or real(**x))
    state = model.step(processor(videos=video(1)), model.start(processor(text="What is red now?")))
    assert answers(chat, state=state) == answers(chat, state=state) and len(calls) == 1
    answers(chat, state=state, do_sample=True)
    answers(chat, state=model.step(processor(videos=video(1, 1)), state))
    assert len(calls) == 3


def test_what_a_state_has_noted_is_not_used_with_other_weights(vlms):
    model, processor = load(vlms)
    inputs = processor(videos=video(3), text="What is red?")
    state = model.step(inputs, model.start(inputs))
    before = model.generate(state=state)
    with torch.no_grad():
        model.vlm.lm_head.weight.neg_()
    assert model.generate(state=state).equal(model.generate(**inputs))
    assert not model.generate(state=state).equal(before)


def test_the_habits_of_a_stock_script(chat, clip):
    model, processor = chat
    rendered = processor.apply_chat_template(
        conversation({"type": "image"}, {"type": "image"}), add_generation_prompt=True
    )
    inputs = processor(
        text=[rendered], images=list(map(Image.fromarray, video(2))), fps=[2.0], do_resize=False
    )
    assert [x.time for x in inputs["video_sources"][0].frames()] == [0, 0.5]
    length = inputs.input_ids.shape[1]

    def after_four(ids, scores):
        return torch.tensor([ids.shape[1] >= length + 4])

    assert model.generate(
        inputs=inputs.pop("input_ids"), **inputs, stopping_criteria=[after_four]
    ).shape == (1, length + 4)
    asked = processor(videos=clip, images=[], text="How long is this video?", num_frames=1)
    assert answers(chat, asked) == ["6 seconds."] and answers(
        chat, asked, stop_strings=["sec"]
    ) == ["6 sec"]
    both = processor(videos=video(5), text=["What is red?", "Why?"])
    beams = model.generate(**both, num_beams=2, return_dict_in_generate=True, output_scores=True)
    assert beams.sequences_scores.shape == (2,)


def test_a_follow_up_keeps_its_subject_and_a_begun_answer_is_the_vlms(chat):
    def asked(*texts, **options):
        turns = [{"role": ("user", "assistant")[n % 2], "content": x} for n, x in enumerate(texts)]
        return chat[1].apply_chat_template(turns, tokenize=True, return_dict=True, **options)[
            "questions"
        ][0]

    thread = "Is there a bicycle?", "Yes.", "What colour is it?", "Red.", "When does it leave?"
    assert "bicycle" in asked(*thread[:3]).focus and asked(*thread).subjects == ("a bicycle",)
    assert "bicycle" not in asked(*thread[:2], "Who is singing?").focus
    assert asked("How long is this video?", "It is", continue_final_message=True).form == "other"

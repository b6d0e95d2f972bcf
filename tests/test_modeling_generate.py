"""`generate`, and the other habits of Transformers."""

import pytest
import torch
import transformers as tf
from PIL import Image
from torch.testing import assert_close

from hierarq_hf import read_frames
from hierarq_hf.asking.many_questions import answer_questions

from .tiny import load, video

PROMPTS = ["what is the dog doing?", "who?"]
SHORT = {"max_new_tokens": 4}


def chat(clip, text):
    content = [{"type": "video", "path": str(clip)}, {"type": "text", "text": text}]
    return [{"role": "user", "content": content}]


def answer(model, processor, clip, text):
    ids = model.generate(**processor(videos=clip, text=text), **SHORT)
    return processor.batch_decode(ids, skip_special_tokens=True)[0]


def test_greedy_answers_are_what_forward_scores_highest(loaded):
    model, processor = loaded
    inputs = processor(videos=video(7), text=PROMPTS[0])
    output = model.generate(**inputs, **SHORT, return_dict_in_generate=True, output_logits=True)
    forced = model(**inputs, labels=output.sequences).logits[:, -output.sequences.shape[1] :]
    assert_close(torch.stack(output.logits, 1), forced.float(), atol=1e-4, rtol=0)
    state = model.step(inputs, model.start(inputs))
    assert torch.equal(model.generate(state=state, **SHORT, use_cache=False), output.sequences)


@pytest.mark.parametrize("options", [{"num_beams": 3}, {"do_sample": True, "top_k": 1}], ids=str)
def test_beams_and_sampling_in_a_batch(loaded, options):
    model, processor = loaded
    videos, options = [video(7), video(2, 1)], {**options, **SHORT, "num_return_sequences": 2}
    together = model.generate(**processor(videos=videos, text=PROMPTS), **options)
    alone = [
        model.generate(**processor(videos=x, text=y), **options)
        for x, y in zip(videos, PROMPTS, strict=True)
    ]
    texts = [processor.batch_decode(x, skip_special_tokens=True) for x in (together, *alone)]
    assert texts[0] == texts[1] + texts[2]


def test_rows_that_end_at_different_steps_are_padded(loaded):
    model, processor = loaded
    inputs = processor(videos=[video(7), video(2, 1)], text=PROMPTS)
    ids = model.generate(
        **inputs,
        **SHORT,
        min_new_tokens=4,
        stopping_criteria=[lambda *_, **__: torch.tensor([True, False])],
    )
    assert ids[0, 1:].tolist() == [processor.tokenizer.pad_token_id] * 3
    assert len(processor.batch_decode(ids)) == 2


@pytest.mark.parametrize("skip_prompt", [False, True])
def test_a_streamer_gets_the_answer(loaded, skip_prompt):
    model, processor = loaded
    streamer = tf.TextIteratorStreamer(processor.tokenizer, skip_prompt, skip_special_tokens=True)
    ids = model.generate(
        **processor(videos=video(3), text=PROMPTS[0]), **SHORT, min_new_tokens=4, streamer=streamer
    )
    assert "".join(streamer) == processor.decode(ids[0], skip_special_tokens=True) != ""


def test_the_generation_config_is_saved_and_obeyed(root, kind, tmp_path):
    model, processor = load(root, kind)
    model.generation_config.update(max_new_tokens=2, min_new_tokens=2)
    model.save_pretrained(tmp_path)
    model, inputs = tf.AutoModel.from_pretrained(tmp_path), processor(videos=video(3), text="who?")
    endless = {"suppress_tokens": [0, 1, 2, 3]}
    assert model.generate(**inputs).shape == (1, 2)
    assert model.generate(**inputs, **endless, max_new_tokens=5).shape == (1, 5)
    assert model.generate(**inputs, **endless, max_length=30).shape[1] > 5
    assert model.generate(
        **inputs, generation_config=tf.GenerationConfig(**SHORT, **endless)
    ).shape == (1, 4)


def test_attentions_and_hidden_states(root, kind):
    model, processor = load(root, kind, attn_implementation="eager")
    inputs = processor(videos=video(3), text="who?", text_target="a dog")
    del inputs["answer_ids"]  # With them, there are only the answer's logits.
    output = model(**inputs, output_attentions=True, output_hidden_states=True)
    assert len(output.hidden_states) == len(output.attentions) + 1 > 2
    assert (
        output.attentions[0].shape[2] == output.hidden_states[0].shape[1] == output.logits.shape[1]
    )
    assert model(**inputs).hidden_states is None
    assert torch.equal(model(**inputs, return_dict=False)[0], output.loss)


def test_decoder_input_ids(loaded, kind):
    model, processor = loaded
    inputs, text = processor(videos=video(3), text="who?"), model.config.text_config
    if kind == "vicuna":
        with pytest.raises(ValueError, match="Pass labels"):
            model(**inputs, decoder_input_ids=torch.tensor([[2]]))
        return
    ids = torch.tensor([[text.bos_token_id if kind == "blip" else 0, 7, 8]])
    expected = model(**inputs, labels=torch.tensor([[7, 8, 9]])).logits
    assert torch.equal(model(**inputs, decoder_input_ids=ids).logits, expected)


def test_resize_token_embeddings(root, kind, tmp_path):
    model, processor = load(root, kind)
    inputs, size = processor(videos=video(3), text="who?"), model.config.text_config.vocab_size
    before = model(**inputs).logits
    model.resize_token_embeddings(size + 3)
    model.save_pretrained(tmp_path)
    after = tf.AutoModel.from_pretrained(tmp_path)(**inputs).logits
    assert after.shape[2] == size + 3
    assert_close(after[..., :size], before)


def test_a_chat_message_gives_the_same_inputs(loaded, clip):
    _, processor = loaded
    options = {
        "tokenize": True,
        "return_dict": True,
        "return_tensors": "pt",
        "add_generation_prompt": True,
    }
    chats = [chat(clip, text) for text in PROMPTS]
    inputs = processor.apply_chat_template(chats, processor_kwargs={"num_frames": 3}, **options)
    assert_close(dict(inputs), dict(processor(videos=[clip, clip], text=PROMPTS, num_frames=3)))
    with pytest.raises(Exception, match="one user message"):
        processor.apply_chat_template(
            [*chats[0], {"role": "assistant", "content": "a"}, {"role": "user", "content": "And?"}]
        )


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_pipeline(checkpoints, kind, clip, side):
    pipe = tf.pipeline("image-text-to-text", str(checkpoints[kind]))
    pipe.tokenizer.padding_side = side
    picture = clip.with_name("picture.png")
    Image.fromarray(video(1)[0]).save(picture)
    cases = list(zip([clip, picture], PROMPTS, strict=True))
    expected = [answer(pipe.model, pipe.processor, *case) for case in cases]
    options = {**SHORT, "return_full_text": False}
    results = pipe(text=[chat(*case) for case in cases], batch_size=2, **options)
    assert [x[0]["generated_text"] for x in results] == expected
    assert pipe(str(picture), text=PROMPTS[1], **options)[0]["generated_text"] == expected[1]


def test_many_questions_share_one_lazy_reading(root, clip):
    model, processor = load(root, "vicuna", chunk_frames=4)
    questions = [f"what is {'a dog ' * (n % 17)}doing?" for n in range(20, 0, -1)]
    expected = [answer(model, processor, clip, text).strip() for text in questions]
    events = []
    model.vision_model.register_forward_hook(lambda _, x, __: events.append(len(x[0])))
    frames = (events.append("read") or frame for frame in read_frames(clip))
    answers = answer_questions(model, processor, frames, questions, **SHORT)
    assert [answer.text for answer in answers] == expected
    assert len(set(expected)) > 1
    assert events == ["read"] * 4 + [4] + ["read"] * 2 + [2]


def test_options_are_ranked_by_their_likelihood(loaded, clip):
    model, processor = loaded
    choices = [
        "a red ball",
        "dog",
        *(f"cat {'a' * n}" for n in range(1, 40)),
    ]  # More than one pass.
    options = [choices, [], choices[:2]]
    many, free, few = answer_questions(
        model, processor, read_frames(clip), [*PROMPTS, "who?"], options, **SHORT
    )
    inputs = [processor(videos=clip, text="who?", text_target=x) for x in choices[:2]]
    totals = torch.stack([-model(**x).loss * x["labels"].shape[1] for x in inputs])
    assert [few.probabilities[x] for x in choices[:2]] == pytest.approx(
        totals.softmax(0).tolist(), rel=1e-3
    )
    assert free[:2] == (answer(model, processor, clip, "who?").strip(), {})
    assert many.text == max(choices, key=many.probabilities.get) == next(iter(many.probabilities))
    assert sum(many.probabilities.values()) == pytest.approx(1)

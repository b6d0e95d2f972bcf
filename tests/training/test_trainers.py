"""Transformers', peft's and TRL's own trainers, on each kind of model."""

import shutil

import datasets
import peft
import pytest
import torch
import transformers as tf
import trl
from PIL import Image
from torch.testing import assert_close

from examples import trainer as example
from hierarq_hf import VideoCollator

from .. import tiny, tiny_chat
from ..test_docs import python_in

QUESTIONS, ANSWERS = ["What is it?", "Who is in the car?"], ["a red cup", "no"]
ONE_STEP = {
    "max_steps": 1,
    "per_device_train_batch_size": 2,
    "per_device_eval_batch_size": 2,
    "learning_rate": 0.01,
    "remove_unused_columns": False,
    "use_cpu": True,
    "bf16": False,
    "save_strategy": "no",
    "report_to": [],
}
UNPREPARED = {"dataset_kwargs": {"skip_prepare_dataset": True}}


@pytest.fixture(params=[*tiny.KINDS, "chat"])
def parts(request, root, vlms):
    """A model of its own, without dropout, so that losses can be compared; and its processor."""
    if request.param == "chat":
        model, processor = tiny_chat.load(vlms, computed_answers=False)
    else:
        model, processor = tiny.load(root, request.param, dtype=torch.float32)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        for name in "dropout", "attention_dropout":
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, 0.0)
    return model, processor


@pytest.fixture
def rows(clip):
    pairs = zip(QUESTIONS, ANSWERS, strict=True)
    return [{"video": str(clip), "question": x, "answer": y} for x, y in pairs]


@pytest.fixture
def batch(parts, clip):
    return parts[1](videos=[clip, clip], text=QUESTIONS, text_target=ANSWERS)


def conversation(row):
    content = [{"type": "video", "path": row["video"]}, {"type": "text", "text": row["question"]}]
    answer = [{"type": "text", "text": row["answer"]}]
    return [{"role": "user", "content": content}, {"role": "assistant", "content": answer}]


def lora(task_type):
    targets = r"(language_model|vlm\.model\.text_model)\..*\.(v_proj|v|value)"
    return peft.LoraConfig(r=2, target_modules=targets, task_type=task_type)


def has_learnt(model):
    return all(x.any() for name, x in model.named_parameters() if "lora_B" in name)


def test_every_form_of_row_gives_the_processors_batch(parts, rows, batch, clip):
    model, processor = parts
    chats = [conversation(row) for row in rows]
    bare = [
        [{"role": "user", "content": row["question"]}, chat[1]]
        for row, chat in zip(rows, chats, strict=True)
    ]
    forms = [
        rows,
        [row | {"video": clip.read_bytes(), "answer": [row["answer"], "other"]} for row in rows],
        datasets.Dataset.from_list([{"messages": chat} for chat in chats]).to_list(),
        [{"messages": chat, "videos": [clip]} for chat in bare],
        [{"prompt": chat[:1], "completion": chat[1:]} for chat in chats],
    ]
    for form in forms:
        assert model(**VideoCollator(processor)(form)).loss == model(**batch).loss
    part = processor(videos=clip, text=QUESTIONS[0], text_target=ANSWERS[0], start=2, num_frames=2)
    collated = VideoCollator(processor, num_frames=2)([rows[0] | {"start": 2}])
    assert model(**collated).loss == model(**part).loss


def test_rows_that_cannot_be_learnt_from_are_refused(chat, rows):
    for wrong, cause in [
        ([{}], "remove_unused_columns=False"),
        ([{"question": "Why?", "answer": "So."}], "has no video"),
        ([rows[0], rows[1] | {"answer": None}], "others have none"),
    ]:
        with pytest.raises(ValueError, match=cause):
            VideoCollator(chat[1])(wrong)


@pytest.mark.parametrize("task_type", ["CAUSAL_LM", "SEQ_2_SEQ_LM", None])
def test_lora_with_any_task_type_keeps_the_loss_and_the_answers(parts, batch, clip, task_type):
    model, processor = parts
    asked = processor(videos=clip, text=QUESTIONS)
    loss, answers = model(**batch).loss, model.generate(**asked)
    tuned = peft.get_peft_model(model, lora(task_type))
    assert tuned(**batch).loss == loss
    assert torch.equal(tuned.generate(**asked), answers)


def test_label_smoothing_is_of_the_answers_tokens(parts, rows, batch, tmp_path):
    model, processor = parts
    logits, labels = model(**batch).logits, batch["labels"]
    if processor.answers_in_sentences:
        logits, labels = logits[:, :-1], labels[:, 1:]
    expected = torch.nn.functional.cross_entropy(logits.mT, labels, label_smoothing=0.1).item()
    tuned = peft.get_peft_model(model, lora("CAUSAL_LM"))
    settings = tf.TrainingArguments(tmp_path, label_smoothing_factor=0.1, **ONE_STEP)
    trainer = tf.Trainer(tuned, settings, VideoCollator(processor), rows)
    assert trainer.evaluate(rows)["eval_loss"] == pytest.approx(expected, rel=1e-4)
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-4)
    assert has_learnt(tuned)


def test_predictions_are_generated_without_sight_of_the_answers(parts, rows, clip, tmp_path):
    model, processor = parts
    asked = processor(videos=clip, text=QUESTIONS)
    expected = model.generate(**asked, max_new_tokens=3)[:, -3:]
    settings = tf.Seq2SeqTrainingArguments(
        tmp_path, predict_with_generate=True, generation_max_length=3, **ONE_STEP
    )
    trainer = tf.Seq2SeqTrainer(model, settings, VideoCollator(processor))
    predicted = trainer.predict(rows).predictions
    assert processor.batch_decode(predicted, skip_special_tokens=True) == processor.batch_decode(
        expected, skip_special_tokens=True
    )
    trainer.save_model()


def test_trl_learns_the_answers(parts, rows, batch, tmp_path):
    model, processor = parts
    expected = model(**batch).loss.item()
    dataset = datasets.Dataset.from_list([{"messages": conversation(row)} for row in rows])
    trainer = trl.SFTTrainer(
        model,
        trl.SFTConfig(tmp_path, **ONE_STEP, **UNPREPARED),
        VideoCollator(processor),
        dataset,
        processing_class=processor,
        peft_config=lora("CAUSAL_LM"),
    )
    assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(expected, rel=1e-4)
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-4)
    assert has_learnt(trainer.model)


def test_trls_own_collator_works_if_it_keeps_the_video(parts, rows, batch, tmp_path):
    model, processor = parts
    expected = model(**batch).loss.item()

    def train(**more):
        dataset = datasets.Dataset.from_list([{"messages": conversation(x), **more} for x in rows])
        settings = trl.SFTConfig(tmp_path, **ONE_STEP)
        return trl.SFTTrainer(model, settings, None, dataset, processing_class=processor).train()

    loss = train(images=[]).training_loss
    if not processor.answers_in_sentences:  # A causal model learns the prompt too, as TRL means.
        assert loss == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="VideoCollator"):
        train()


def test_trls_own_collator_is_refused_where_it_joins_two_prompts(parts, rows, tmp_path):
    model, processor = parts
    picture = Image.fromarray(tiny.video(1)[0])
    turns = [{"role": "user", "content": "Who?"}], [{"role": "assistant", "content": "me"}]
    row = {"prompt": turns[0], "completion": turns[1], "images": [picture]}
    dataset, settings = datasets.Dataset.from_list([row]), trl.SFTConfig(tmp_path, **ONE_STEP)
    with pytest.raises(ValueError, match="VideoCollator"):
        trl.SFTTrainer(model, settings, None, dataset, processing_class=processor).train()


def test_labels_that_are_copied_from_input_ids(loaded, rows, clip):
    model, processor = loaded
    expected = model(**processor(videos=[clip, clip], text=QUESTIONS, text_target=ANSWERS)).loss
    chats = [conversation(row) for row in rows]
    inputs = processor.apply_chat_template(chats, tokenize=True, return_dict=True)
    rendered = processor(videos=clip, text=processor.apply_chat_template(chats))
    for hides_padding in False, True:

        def copied(batch, hides_padding=hides_padding):
            return batch["input_ids"].masked_fill(
                (batch["attention_mask"] == 0) & hides_padding, -100
            )

        assert_close(model(**inputs, labels=copied(inputs)).loss, expected)
        with pytest.raises(ValueError, match="copy of input_ids"):
            model(**rendered, labels=copied(rendered))


def test_the_assistants_mask_marks_what_is_learnt(parts, rows, batch):
    model, processor = parts
    inputs = processor.apply_chat_template(
        [conversation(row) for row in rows],
        tokenize=True,
        return_dict=True,
        return_assistant_tokens_mask=True,
    )
    labels = inputs["input_ids"].masked_fill(inputs.pop("assistant_masks") == 0, -100)
    assert model(**inputs, labels=labels).loss == model(**batch).loss


@pytest.mark.filterwarnings("ignore:`label_smoothing_factor` is deprecated")
def test_trls_smoothing_is_refused_where_it_would_shift_the_answer(root, rows, tmp_path):
    model, processor = tiny.load(root, "vicuna", dtype=torch.float32)
    settings = trl.SFTConfig(tmp_path, label_smoothing_factor=0.1, **ONE_STEP, **UNPREPARED)
    dataset, collator = datasets.Dataset.from_list(rows), VideoCollator(processor)
    trainer = trl.SFTTrainer(model, settings, collator, dataset, processing_class=processor)
    with pytest.raises(ValueError, match="Transformers' Trainer"):
        trainer.train()


def test_embeddings_of_the_callers_are_refused(parts, batch):
    with pytest.raises(ValueError, match="its own inputs_embeds"):
        parts[0](**batch, inputs_embeds=torch.zeros(2, 3, 4))


def test_the_example_writes_a_model_that_has_learnt(chat_checkpoint, rows, tmp_path):
    datasets.Dataset.from_list(rows).to_json(tmp_path / "rows.jsonl")
    example.main(str(tmp_path / "rows.jsonl"), str(tmp_path / "tuned"), str(chat_checkpoint))
    batch = VideoCollator(tf.AutoProcessor.from_pretrained(tmp_path / "tuned"), num_frames=16)(rows)
    before, after = (tf.AutoModel.from_pretrained(x) for x in (chat_checkpoint, tmp_path / "tuned"))
    assert after(**batch).loss < before(**batch).loss


def test_the_manuals_python(chat_checkpoint, clip, tmp_path, monkeypatch):
    shutil.copytree(chat_checkpoint, tmp_path / "hierarq-chat")
    shutil.copy(clip, tmp_path / "clip.mp4")
    monkeypatch.chdir(tmp_path)
    exec(python_in("docs/integrations.md"), scope := {})
    assert has_learnt(scope["model"])

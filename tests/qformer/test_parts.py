"""The paper's model from any image encoder and any causal language model."""

import json
import shutil

import pytest
import torch
import transformers as tf
from torch.testing import assert_close

import hierarq_cli
from examples import finetune
from hierarq_hf import HierarQModel, HierarQProcessor, answer_questions, read_frames, training
from hierarq_hf.hub.model_cards import make_card
from hierarq_hf.qformer import parts
from hierarq_hf.qformer.alignment import word_ids_of
from hierarq_hf.qformer.layers import Gate
from hierarq_hf.runtime.errors import run_command
from hierarq_hf.shared.answers import UNTRAINED
from hierarq_hf.training.trainable_model import add_adapter
from hierarq_hf.training_settings import FOR_NEW_WEIGHTS

from .. import tiny, tiny_parts
from ..clips import write_clip
from ..test_modeling_step import PROMPT, PROMPTS, assert_equals_reference, close
from ..tiny import video
from ..tiny_parts import ENCODERS, LANGUAGE_MODELS, as_if_trained, load


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    tiny.write_bert(folder / "bert")
    tiny_parts.write_parts(folder)
    return folder


@pytest.fixture
def alias(folder, monkeypatch):
    """Tiny parts stand in for those that "hierarq-small" names."""
    for part, name in ("vision", "siglip"), ("language", "llama"), ("prompt_encoder", "bert"):
        monkeypatch.setitem(parts.DEFAULT_PARTS, part, str(folder / name))


@pytest.mark.parametrize("vision", ENCODERS)
def test_a_frame_is_its_encoders_summary_and_its_pooled_patches(folder, vision):
    model, processor = load(folder, vision, dtype=torch.float32)
    whole = tf.AutoModel.from_pretrained(folder / vision)
    images = ENCODERS[vision]()[1]
    as_they_are = {"do_resize": False, "do_center_crop": False}
    pixels = images(list(video(2)), **as_they_are, return_tensors="pt")["pixel_values"]
    own = getattr(whole, "vision_model", whole)(pixels)
    summary = own.pooler_output if vision == "siglip" else own.last_hidden_state[:, 0]
    top_right = own.last_hidden_state[:, -16:].unflatten(1, (4, 4))[:, :2, 2:].mean((1, 2))

    frames = processor(videos=video(2))["pixel_values_videos"]
    found = model.get_frame_features(frames)[0]
    assert found.shape == (2, 5, 12)
    expected = torch.nn.functional.layer_norm(torch.stack([summary, top_right], 1), [12])
    assert_close(found[:, [0, 2]], expected, atol=1e-4, rtol=0)
    model.config.patch_grid = None
    assert_close(model.get_frame_features(frames)[0], own.last_hidden_state, atol=1e-4, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"patch_grid": 0}, {"learned_relevance": True}], ids=str)
def test_streamed_it_equals_the_reference_with_its_gates_open(folder, settings):
    model, processor = load(folder, chunk_frames=4, **settings)
    as_if_trained(model)
    gates = {name: x.weight.any() for name, x in model.named_modules() if isinstance(x, Gate)}
    assert all(is_open != ("relevance" in name) for name, is_open in gates.items())
    frames, state = video(11), model.start(processor(text=PROMPT))
    for part in frames[:1], frames[1:8], frames[8:]:
        state = model.step(processor(videos=part), state)
    inputs = processor(videos=frames, text=PROMPT)
    assert_equals_reference(model, inputs, state)
    close(model(state=state).logits, model(**inputs).logits)


@pytest.mark.parametrize("language", LANGUAGE_MODELS)
def test_a_batch_equals_its_rows_and_options_score_as_their_losses(folder, language):
    model, processor = load(folder, language=language)
    as_if_trained(model)
    videos, answers = [video(13, 1), video(1, 2), video(6, 3)], ["a", "the red ball", "dog"]
    batch = processor(videos=videos, text=PROMPTS, text_target=answers)
    logits, ids = model(**batch).logits, model.generate(**batch, max_new_tokens=5)
    state = model.step(batch, model.start(batch))
    for row, (frames, text, answer) in enumerate(zip(videos, PROMPTS, answers, strict=True)):
        inputs = processor(videos=frames, text=text, text_target=answer)
        alone, count = model(**inputs), inputs["labels"].shape[1]
        assert_close(logits[row, :count], alone.logits[0], atol=1e-4, rtol=0)
        assert ids[row].tolist() == model.generate(**inputs, max_new_tokens=5)[0].tolist()
        scores = model.score_answers(state, batch["labels"], row)
        assert scores[row].item() == pytest.approx(-count * alone.loss.item(), abs=1e-3)


@pytest.mark.parametrize(("vision", "language"), [*zip(ENCODERS, LANGUAGE_MODELS, strict=False)])
def test_it_converts_says_that_it_is_untrained_trains_a_step_and_generates(
    folder, vision, language, tmp_path
):
    where = {"vision": vision, "language": language, "prompt-encoder": "bert"}
    options = [f"--{option}={folder / name}" for option, name in where.items()]
    options += ["--set", f"qformer_config={json.dumps(tiny_parts.QFORMER)}"]
    assert hierarq_cli.main(["convert", "hierarq-small", str(tmp_path / "out"), *options]) == 0
    model, report = tf.AutoModel.from_pretrained(tmp_path / "out", output_loading_info=True)
    processor = tf.AutoProcessor.from_pretrained(tmp_path / "out")
    assert not any(report.values()) and model.config.qformer_config.hidden_size == 16
    on_the_fly, _ = load(folder, vision, language, torch.float32, num_query_tokens=32)
    assert_close(model.state_dict(), on_the_fly.state_dict(), atol=0, rtol=0)
    assert str(folder) not in (tmp_path / "out/config.json").read_text()

    def said():
        ids = model.generate(**processor(videos=video(5), text=PROMPTS), max_new_tokens=99)
        return processor.batch_decode(ids, skip_special_tokens=True)

    assert said() == [UNTRAINED] * 3
    tuned = add_adapter(model, 4).train()
    assert model.is_untrained
    tuned(**processor(videos=video(5), text=PROMPT, text_target="dog")).loss.backward()
    assert [
        name for name, x in model.named_parameters() if x.requires_grad and x.grad is None
    ] == []
    torch.optim.SGD(model.parameters(), 0.01).step()
    tuned.eval()
    assert not model.is_untrained and UNTRAINED not in said()


def test_untrained_it_chooses_no_option_and_finds_nothing(alias, clip, capsys, tmp_path):
    model = HierarQModel.from_pretrained("hierarq-small")
    processor = HierarQProcessor.from_pretrained("hierarq-small")
    (answer,) = answer_questions(model, processor, read_frames(clip), [PROMPT], [["dog", "cat"]])
    assert (*answer, answer.sure) == (UNTRAINED, {}, [], False)
    assert hierarq_cli.main(["ask", str(clip), PROMPT, "--model", "hierarq-small"]) == 0
    assert UNTRAINED in capsys.readouterr().out
    assert hierarq_cli.main(["find", str(clip), "a dog", "--model", "hierarq-small"]) != 0
    assert UNTRAINED in capsys.readouterr().err
    (table := tmp_path / "labels.csv").write_text(f"video,label\n{clip},dog\n{clip},cat")
    assert hierarq_cli.main(["eval", str(table), "--model", "hierarq-small"]) != 0
    assert UNTRAINED in capsys.readouterr().err


def test_the_trainer_takes_the_alias_with_defaults_for_new_weights(
    alias, tmp_path, capsys, monkeypatch
):
    aligned, backward = [], finetune.backward
    monkeypatch.setattr(
        finetune, "backward", lambda *x: aligned.append("align_with" in x[2][0][0]) or backward(*x)
    )
    for n in range(4):
        write_clip(tmp_path / f"{n}.mp4", range(50 * n, 50 * n + 20))
    table, out = tmp_path / "labels.csv", tmp_path / "out"
    table.write_text("\n".join(["video,label", *(f"{n}.mp4,{'ab'[n % 2]}" for n in range(4))]))
    words = f"--model hierarq-small --train {table} --output {out} --max-steps 4 --eval {table}"
    assert run_command(finetune.main, training.parse_arguments(words.split())) == 0
    report = json.loads((out / "training.json").read_text())
    assert report["recipe"].items() >= FOR_NEW_WEIGHTS.items()
    assert aligned == [True, True, True, False]
    assert [entry["step"] for entry in report["history"]] == [4]
    again = f"--model {out} --train {table} --output {tmp_path / 'again'}"
    assert training.load_task(training.parse_arguments(again.split())).recipe.alignment_share == 0

    inputs = tf.AutoProcessor.from_pretrained(out)(videos=video(3), text=PROMPT)
    merged, adapted = (
        tf.AutoModel.from_pretrained(out),
        HierarQModel.from_pretrained(out / "adapter"),
    )
    assert not merged.is_untrained and not adapted.is_untrained
    assert_close(merged(**inputs).logits, adapted(**inputs).logits, atol=1e-3, rtol=0)
    capsys.readouterr()
    assert hierarq_cli.main(["ask", str(tmp_path / "0.mp4"), "--model", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["answer"] in ("a", "b")
    assert hierarq_cli.main(["eval", str(table), "--model", str(out)]) == 0


@pytest.mark.parametrize(
    ("part", "config", "reason"),
    [
        ("vision", tf.ResNetConfig, "resnet model, and no plain vision transformer"),
        ("vision", tf.SwinConfig, "swin model, and no plain vision transformer"),
        ("vision", tf.LlamaConfig, "llama model, and no plain vision transformer"),
        ("vision", tf.Siglip2Config, "whole pictures of one size"),
        ("vision", tf.ViTMAEConfig, "hides most patches"),
        ("vision", tf.VideoMAEConfig, "whole pictures of one size"),
        ("language", tf.BertConfig, "bert model, and no causal one"),
        ("language", tf.T5Config, "t5 model, and no causal one"),
        ("language", tf.Gemma3Config, "senses of its own"),
        ("language", tf.MambaConfig, "no embeddings with positions"),
        ("language", lambda: tf.OPTConfig(word_embed_proj_dim=8), "narrower than its layers"),
        ("prompt_encoder", tf.RobertaConfig, "roberta model, and no BERT"),
    ],
)
def test_a_part_that_cannot_work_is_refused_before_its_weights_are_needed(
    alias, tmp_path, part, config, reason
):
    config().save_pretrained(tmp_path)
    tiny_parts.byte_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"{tmp_path} can't be the .*{reason}"):
        HierarQModel.from_pretrained("hierarq-small", **{part: tmp_path})


def test_no_other_source_takes_parts(root, folder):
    with pytest.raises(ValueError, match="Only hierarq-small"):
        HierarQModel.from_pretrained(root / "blip", language=folder / "llama")


def test_the_card_names_each_parts_licence(folder, tmp_path):
    for name, licence in ("siglip", "apache-2.0"), ("gemma", "gemma"), ("bert", None):
        shutil.copytree(folder / name, tmp_path / name)
        if licence:
            (tmp_path / name / "README.md").write_text(f"---\nlicense: {licence}\n---\n")
    card = make_card(load(tmp_path, language="gemma")[0].config)
    assert "siglip gives its licence as `apache-2.0`" in card.text
    assert "gemma gives its licence as `gemma`" in card.text
    assert "bert's own licence applies" in card.text
    assert card.data.license == "other" and "research use" not in card.text


def test_aligning_teaches_the_video_tokens_the_answers_words_without_the_language_model(folder):
    model, processor = load(folder, dtype=torch.float32)
    model.language_model.forward = None
    answers, videos = ["a", "b", "c"], [video(1, seed) for seed in range(3)]
    word_ids = word_ids_of(processor.tokenizer, answers)
    batch = model.with_features(processor(videos=videos, text=PROMPT, text_target=answers))
    rows = [{name: x[row : row + 1] for name, x in batch.items()} for row in range(3)]
    alone = torch.stack([model(**row, align_with=word_ids).loss for row in rows])
    assert_close(model(**batch, align_with=word_ids).loss, alone.mean())

    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(40):
        model(**batch, align_with=word_ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    tokens = model._video_tokens(model.step(batch, model.start(batch))).values.mean(1)
    nearest = (tokens @ model.get_input_embeddings()(word_ids).T).argmax(1)
    assert processor.batch_decode(word_ids[nearest, None]) == answers


def test_the_start_token_comes_once_and_before_the_video(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    tokenizer = tiny.vicuna_tokenizer()
    tokenizer.add_bos_token = True
    tokenizer.save_pretrained(tmp_path / "llama")
    assert tokenizer.bos_token_id in tokenizer.encode(PROMPT)
    model, processor = load(tmp_path)
    processor.save_pretrained(tmp_path / "saved")
    inputs = HierarQProcessor.from_pretrained(tmp_path / "saved")(videos=video(2), text=PROMPT)
    assert tokenizer.bos_token_id not in inputs["input_ids"]
    given = model._context(model.step(inputs, model.start(inputs)))["inputs_embeds"][0]
    assert len(given) == 1 + 4 + inputs["input_ids"].shape[1]
    close(given[0], model.get_input_embeddings().weight[tokenizer.bos_token_id])

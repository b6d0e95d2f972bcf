import json
import shutil

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor
from hierarq_hf.families import paper
from hierarq_hf.qformer import writing_shards
from hierarq_hf.runtime.converting import convert

from .tiny import load, video

PROMPT = "what is the dog doing?"


def source_model(root, kind):
    model = (
        tf.BlipForQuestionAnswering if kind == "blip" else tf.InstructBlipForConditionalGeneration
    )
    return model.from_pretrained(root / kind)


def source_inputs(root, kind, frame):
    processor = tf.AutoProcessor.from_pretrained(root / kind)
    # The sources were trained on PIL's resizing. Torchvision's, the default, rounds otherwise.
    processor.image_processor = tf.BlipImageProcessorPil.from_pretrained(root / kind)
    inputs = processor(images=frame, text=PROMPT, return_tensors="pt")
    if kind == "vicuna":
        inputs["input_ids"][0, 4] = 2  # After the placeholders comes </s>, as in its training.
    return inputs


@pytest.mark.parametrize(
    "config",
    [{}, {"use_entity_stream": False, "extra_qformer_layers": 2}, {"use_scene_stream": False}],
    ids=str,
)
@pytest.mark.parametrize("whole", [False, True], ids=["closed parts skipped", "all parts run"])
def test_on_one_frame_the_logits_are_the_sources(root, kind, config, whole):
    model, processor = load(root, kind, gates_open=False, dtype=torch.float32, **config)
    frame = video(1).repeat(2, 1).repeat(3, 2)  # Both processors must resize it alike.
    ours = processor(videos=frame, text=PROMPT, text_target="a red ball")
    source, inputs, answer = (
        source_model(root, kind),
        source_inputs(root, kind, frame[0]),
        ours["labels"],
    )
    if kind == "blip":
        image = source.vision_model(inputs["pixel_values"])[0]
        question = source.text_encoder(inputs["input_ids"], encoder_hidden_states=image)[0]
        ids = torch.cat([torch.tensor([[source.decoder_start_token_id]]), answer], 1)
        expected = source.text_decoder(ids, encoder_hidden_states=question).logits[:, :-1]
    elif kind == "vicuna":
        inputs["input_ids"] = torch.cat([inputs["input_ids"], answer], 1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        expected = source(**inputs).logits[:, :-1]
    else:
        expected = source(**inputs, labels=answer).logits
    del ours["answer_ids"]  # With them, there are only the answer's logits.
    with torch.set_grad_enabled(whole):
        output = model(**ours)
    assert_close(output.logits, expected, atol=1e-4, rtol=0)
    loss = torch.nn.functional.cross_entropy(expected[0, -answer.shape[1] :], answer[0])
    assert_close(output.loss, loss, atol=1e-4, rtol=0)


@pytest.mark.parametrize("beams", [1, 3])
def test_on_one_frame_the_answer_is_the_sources_without_its_prompt(root, kind, beams):
    model, processor = load(root, kind, gates_open=False, dtype=torch.float32)
    inputs, options = (
        source_inputs(root, kind, video(1)[0]),
        {"num_beams": beams, "max_new_tokens": 6},
    )
    ours = model.generate(**processor(videos=video(1), text=PROMPT), **options)
    if kind == "vicuna":
        options |= {"eos_token_id": [2, 0], "pad_token_id": processor.tokenizer.pad_token_id}
    expected = source_model(root, kind).generate(**inputs, **options)
    assert (
        ours.tolist()
        == expected[:, inputs["input_ids"].shape[1] if kind == "vicuna" else 1 :].tolist()
    )


def test_a_converted_folder_equals_conversion_on_the_fly(root, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(writing_shards, "SHARD_BYTES", 100_000)
    random_state = torch.get_rng_state()
    convert(root / kind, tmp_path / "out", prompt_encoder=root / "bert")
    assert torch.equal(torch.get_rng_state(), random_state)
    saved, report = tf.AutoModel.from_pretrained(tmp_path / "out", output_loading_info=True)
    direct = HierarQModel.from_pretrained(root / kind, prompt_encoder=root / "bert")
    assert not any(report.values())
    assert len(list((tmp_path / "out").glob("*.safetensors"))) > 1
    assert_close(saved.state_dict(), direct.state_dict(), atol=0, rtol=0)
    assert saved.generation_config.to_diff_dict() == direct.generation_config.to_diff_dict()
    assert isinstance(tf.AutoProcessor.from_pretrained(tmp_path / "out"), HierarQProcessor)
    assert not [x for x in (tmp_path / "out").rglob("*.json") if str(root) in x.read_text()]


def test_the_two_qformers_start_alike_but_apart(root):
    model, _ = load(root, "blip", gates_open=False, dtype=torch.float32)
    entity, scene = (
        x.embeddings.words.weight.data for x in (model.entity_qformer, model.scene_qformer)
    )
    assert torch.equal(entity, scene)
    entity += 1
    assert not torch.equal(entity, scene)


def test_vicunas_ids_come_from_its_tokenizer(root):
    model, processor = load(root, "vicuna")
    text, generation = model.config.text_config, model.generation_config
    assert processor(text="a")["input_ids"].tolist() == [[2, 3, 4]]
    assert processor(text="a", text_target="b")["labels"].tolist() == [[3, 5, 2]]
    assert text.pad_token_id == generation.pad_token_id == processor.tokenizer.pad_token_id > 0
    assert (text.bos_token_id, text.eos_token_id, generation.eos_token_id) == (2, 2, [2, 0])


def test_flan_t5_keeps_its_own_head(root):
    model, _ = load(root, "t5", dtype=torch.float32)
    model.tie_weights()
    head = source_model(root, "t5").language_model.lm_head.weight
    assert torch.equal(model.language_model.lm_head.weight, head)
    assert not torch.equal(model.get_input_embeddings().weight, head)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("blip", "text_encoder.encoder.layer.1.crossattention.self.key.bias"),
        ("blip", "text_decoder.bert.encoder.layer.0.output.dense.weight"),
        ("blip", "vision_model.post_layernorm.weight"),
        ("bert", "bert.embeddings.token_type_embeddings.weight"),
    ],
)
@pytest.mark.parametrize("fault", ["missing", "unused", "of the wrong shape"])
def test_every_source_tensor_is_accounted_for(root, tmp_path, name, key, fault):
    for folder in "blip", "bert":
        shutil.copytree(root / folder, tmp_path / folder)
    tensors = load_file(root / name / "model.safetensors")
    tensor = tensors.pop(key)
    tensors |= {
        "missing": {},
        "unused": {key: tensor, f"{key}_stray": tensor.clone()},
        "of the wrong shape": {key: torch.cat([tensor, tensor])},
    }[fault]
    save_file(tensors, tmp_path / name / "model.safetensors")
    with pytest.raises(ValueError, match=rf"\d {fault}"):
        load(tmp_path, "blip")
    with pytest.raises(ValueError, match=rf"\d {fault}"):
        convert(tmp_path / "blip", tmp_path / "out", prompt_encoder=tmp_path / "bert")
    assert not (tmp_path / "out").exists()


def test_old_pickled_shards_and_configs_convert_too(root, tmp_path):
    old = shutil.copytree(
        root / "vicuna", tmp_path / "vicuna", ignore=shutil.ignore_patterns("model*")
    )
    tensors = source_model(root, "vicuna").state_dict()
    tensors["qformer.embeddings.position_ids"] = torch.arange(512)[None]
    tensors["language_model.model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(16)
    torch.save(tensors, old / "pytorch_model-00001-of-00001.bin")
    index = {"weight_map": dict.fromkeys(tensors, "pytorch_model-00001-of-00001.bin")}
    (old / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    config = json.loads((old / "config.json").read_text())
    del config["image_token_index"]
    (old / "config.json").write_text(json.dumps(config))
    # The Hub's copy names the processor class of another model.
    images = {"size": {"height": 16, "width": 16}, "processor_class": "InstructBlipVideoProcessor"}
    (old / "preprocessor_config.json").write_text(json.dumps(images))
    (old / "processor_config.json").write_text('{"processor_class": "InstructBlipVideoProcessor"}')
    convert(old, tmp_path / "out", prompt_encoder=root / "bert")
    converted = [x.from_pretrained(tmp_path / "out") for x in (tf.AutoModel, tf.AutoProcessor)]
    models = converted, load(root, "vicuna", gates_open=False, dtype=torch.float32)
    assert_close(*(m(**p(videos=video(2), text=PROMPT)).logits for m, p in models))


def test_an_interrupted_conversion_leaves_what_was_there(root, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    arguments = {"name": root / "blip", "prompt_encoder": root / "bert"}
    convert(folder=tmp_path / "old", **arguments)
    before = {x: x.read_bytes() for x in tmp_path.rglob("*.*")}
    monkeypatch.setattr(paper, "write_card", interrupt)
    for folder in "new", "old":
        with pytest.raises(KeyboardInterrupt):
            convert(folder=tmp_path / folder, overwrite=True, **arguments)
    assert {x: x.read_bytes() for x in tmp_path.rglob("*.*")} == before


def test_only_a_checkpoint_is_overwritten_and_only_when_asked(root, tmp_path):
    arguments = {"name": root / "blip", "prompt_encoder": root / "bert"}
    convert(folder=tmp_path / "out", **arguments)
    with pytest.raises(FileExistsError, match="--overwrite"):
        convert(folder=tmp_path / "out", **arguments)
    with pytest.raises(FileExistsError, match="no HierarQ checkpoint"):
        convert(folder=tmp_path, overwrite=True, **arguments)
    convert(folder=tmp_path / "out", overwrite=True, fusion="concat", image_size=32, **arguments)
    assert HierarQConfig.from_pretrained(tmp_path / "out").fusion == "concat"
    inputs = HierarQProcessor.from_pretrained(tmp_path / "out")(videos=video(2), text=PROMPT)
    assert inputs["pixel_values_videos"].shape == (1, 2, 3, 32, 32)
    assert HierarQModel.from_pretrained(tmp_path / "out")(**inputs).logits.isfinite().all()


def test_a_local_folder_wins_over_an_alias(checkpoints, tmp_path, monkeypatch):
    shutil.copytree(checkpoints["t5"], tmp_path / "hierarq-base")
    monkeypatch.chdir(tmp_path)
    assert HierarQModel.from_pretrained("hierarq-base").config.text_config.model_type == "t5"
    with pytest.raises(OSError, match="Salesforce/instructblip-vicuna-7b"):
        HierarQModel.from_pretrained("hierarq-7b", cache_dir=tmp_path)


def test_other_models_and_bad_settings_are_refused(root):
    with pytest.raises(ValueError, match="BertForPreTraining"):
        HierarQModel.from_pretrained(root / "bert")
    for bad in {"scene_visual_rule": "x"}, {"scene_query_slots": -1}, {"fusion": "sum"}:
        with pytest.raises(Exception, match=next(iter(bad))):
            load(root, "blip", **bad)

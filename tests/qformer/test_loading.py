"""The options of `from_pretrained`, each by running it."""

import json
import shutil

import pytest
import torch
import transformers as tf
from torch.testing import assert_close
from transformers.integrations.bitsandbytes import dequantize_bnb_weight

from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor
from hierarq_hf.qformer import loading
from hierarq_hf.runtime.devices import pick_dtype
from hierarq_hf.runtime.loading import load_model

from ..tiny import load, video


@pytest.fixture
def folder(checkpoints, kind):
    return checkpoints[kind]


@pytest.fixture
def inputs(folder):
    processor = tf.AutoProcessor.from_pretrained(folder)
    return processor(videos=[video(9), video(3, 1)], text=["what is the dog doing?", "who?"])


@torch.no_grad()
def logits(model, inputs):
    assert model.generate(**inputs, max_new_tokens=3).shape[0] == 2
    return model(**inputs).logits[:, -1].float()


@pytest.fixture
def expected(folder, inputs):
    return logits(tf.AutoModel.from_pretrained(folder), inputs)


@pytest.mark.parametrize("auto", [tf.AutoModel, tf.AutoModelForImageTextToText])
def test_saved_equals_reloaded(root, kind, folder, inputs, auto):
    original, _ = load(root, kind, dtype=torch.float32)
    model, report = auto.from_pretrained(folder, output_loading_info=True)
    assert type(model) is HierarQModel and not any(report.values())
    assert torch.equal(logits(model, inputs), logits(original, inputs))
    assert model.num_parameters(only_trainable=True) == original.num_parameters(only_trainable=True)


def test_a_model_from_its_config_alone_starts_with_closed_gates(folder, inputs):
    model = tf.AutoModel.from_config(HierarQConfig.from_pretrained(folder)).eval()
    assert model.start(inputs).entity is None
    assert logits(model, inputs).isfinite().all()


def test_parts_that_a_checkpoint_lacks_start_closed(folder, inputs):
    plain = {"use_entity_stream": False}
    models = (tf.AutoModel.from_pretrained(folder, **plain, extra_qformer_layers=n) for n in (0, 2))
    assert_close(*(logits(model, inputs) for model in models))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision(folder, inputs, expected, dtype):
    model = tf.AutoModel.from_pretrained(folder, dtype=dtype)
    assert model.dtype == dtype
    assert torch.cosine_similarity(logits(model, inputs.to(dtype)), expected).min() > 0.98
    assert model.step(inputs, model.start(inputs)).scene.memory.visual.tokens.dtype == torch.float32


@pytest.mark.parametrize("share", [0.01, 0.4, 0.7])
def test_offloading_to_disk(folder, inputs, expected, tmp_path, share):
    room = {"cpu": int(share * (folder / "model.safetensors").stat().st_size)}
    options = {"device_map": "auto", "max_memory": room, "offload_folder": tmp_path}
    model = tf.AutoModel.from_pretrained(folder, **options)
    assert "disk" in model.hf_device_map.values()
    assert_close(logits(model, inputs), expected)


def test_offloading_while_converting(root, kind, inputs, tmp_path):
    options = {"device_map": "auto", "max_memory": {"cpu": 150_000}, "offload_folder": tmp_path}
    model, plain = (load(root, kind, False, torch.float32, **x)[0] for x in (options, {}))
    assert "disk" in model.hf_device_map.values()
    assert_close(logits(model, inputs), logits(plain, inputs))


@pytest.mark.parametrize(
    "attention", ["eager", "sdpa", {"text_config": "eager", "vision_config": "sdpa"}], ids=str
)
def test_attn_implementation(folder, inputs, expected, attention):
    model = tf.AutoModel.from_pretrained(folder, attn_implementation=attention)
    chosen = model.language_model.config._attn_implementation
    assert chosen == ("sdpa" if attention == "sdpa" else "eager")
    assert_close(logits(model, inputs), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_only_the_language_model_is_quantised(checkpoints, root, bits, tmp_path):
    folder = checkpoints["vicuna"]
    inputs = tf.AutoProcessor.from_pretrained(folder)(videos=video(9), text=["what is it?", "who?"])
    model, exact = (load_model(folder, quantize=x, exact=True) for x in (bits, None))
    config = tf.BitsAndBytesConfig(**{f"load_in_{bits}": True})
    converted, _ = load(root, "vicuna", False, torch.float32, quantization_config=config)
    model.save_pretrained(tmp_path)
    reloaded = tf.AutoModel.from_pretrained(tmp_path)
    for each in model, converted, reloaded:
        names = quantised(each)
        assert len(names) == 14 and all(x.startswith("language_model.model.layers") for x in names)
    assert config.llm_int8_skip_modules is None
    assert_close(*(x._read(x.step(inputs, x.start(inputs)))[0] for x in (model, exact)))

    # A random model magnifies rounding, so compare with one that has the same rounded weights.
    # They are read before the model has run, which on some CPUs repacks them.
    for name in names:
        layer = model.get_submodule(name)
        weight = dequantize_bnb_weight(layer.weight, getattr(layer, "state", None)).float()
        assert_close(weight, exact.get_submodule(name).weight, atol=0.2, rtol=0)
        exact.get_submodule(name).weight.data = weight
    # Their kernels round the activations too. Rounding the weights to 4 bits moves logits by 5.
    tolerance = {"4bit": 0.3, "8bit": 1.0}[bits]
    assert_close(logits(model, inputs), logits(exact, inputs), atol=tolerance, rtol=0)
    assert_close(logits(reloaded, inputs), logits(model, inputs))


def quantised(model):
    return {name for name, x in model.named_modules() if "bitsandbytes" in type(x).__module__}


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_quantising_spares_what_the_stock_model_spares(root, bits):
    options = {"quantization_config": tf.BitsAndBytesConfig(**{f"load_in_{bits}": True})}
    stock = tf.InstructBlipForConditionalGeneration.from_pretrained(root / "t5", **options)
    model, _ = load(root, "t5", False, torch.float16, **options)
    assert quantised(model.language_model) == quantised(stock.language_model) - {"lm_head"} != set()
    spared = [x for name, x in model.named_parameters() if name.endswith(".wo.weight")]
    assert {x.dtype for x in spared} == {torch.float32}


def test_a_model_that_was_saved_with_more_quantised_loads_as_it_was(root, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loading, "UNQUANTISED", loading.UNQUANTISED[:-1])
        bits = tf.BitsAndBytesConfig(load_in_4bit=True)
        model, _ = load(root, "t5", False, torch.float32, quantization_config=bits)
    model.save_pretrained(tmp_path)
    reloaded = HierarQModel.from_pretrained(tmp_path)
    assert any(name.endswith(".wo") for name in quantised(reloaded))
    assert_close(reloaded.state_dict(), model.state_dict())


@pytest.mark.parametrize("native", [False, True])
def test_half_precision_is_for_a_large_model_or_a_cpu_that_has_it(native, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    cpu, small = torch.device("cpu"), HierarQConfig(text_config=tf.BertConfig())
    assert pick_dtype(HierarQConfig(), cpu, exact=True) == torch.bfloat16
    assert pick_dtype(small, cpu) == (torch.bfloat16 if native else torch.float32)
    assert pick_dtype(small, cpu, exact=True) == torch.float32
    assert pick_dtype(small, torch.device("mps")) == torch.float32


def test_a_newer_format_is_refused(checkpoints, tmp_path):
    file = shutil.copytree(checkpoints["blip"], tmp_path / "new") / "config.json"
    config = json.loads(file.read_text())
    assert config["format_version"] == 4
    file.write_text(json.dumps(config | {"format_version": 5, "fusion": "not known yet"}))
    for loader in tf.AutoModel, HierarQModel:
        with pytest.raises(ValueError, match="format version 5.*Upgrade"):
            loader.from_pretrained(file.parent)


def test_a_lost_tokenizer_folder_is_noticed(checkpoints, tmp_path, monkeypatch):
    # Transformers warns that it takes another tokenizer in its place, which is what we refuse.
    monkeypatch.setattr("transformers.processing_utils.logger.warning", lambda *_: None)
    ignore = shutil.ignore_patterns("qformer_tokenizer")
    folder = shutil.copytree(checkpoints["vicuna"], tmp_path / "copy", ignore=ignore)
    with pytest.raises(OSError, match="qformer_tokenizer"):
        HierarQProcessor.from_pretrained(folder)

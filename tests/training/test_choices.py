"""The parts that a run trains when the user has not said, and what older runs keep."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers as tf
from safetensors.torch import save_file
from torch.testing import assert_close

from examples import finetune
from hierarq_hf import HierarQModel, HierarQProcessor, training
from hierarq_hf.runtime import devices
from hierarq_hf.training import checkpoints as saving
from hierarq_hf.training import task, trainable_model
from hierarq_hf.training.chosen_settings import choose_settings

from .. import tiny
from ..clips import write_clip
from .test_finetune import report, run, stop_before_the_export, weights

LONG = "--fps", 3  # 12 frames, for 3 slots.
LEARNING = *LONG, "--set", "learned_relevance=true"
NO_ENTITY_STREAM = {"use_entity_stream": False}
NO_MARGIN = {"short_video_margin": 0}


@pytest.fixture(scope="module")
def folder(root, checkpoints, tmp_path_factory):
    """Clips of 4 seconds, and models: "base" and "vicuna" as converted, and "tuned"."""
    folder = tmp_path_factory.mktemp("choices")
    for name, kind, banks in ("base", "blip", tiny.BASE), ("vicuna", "vicuna", {}):
        for part in tiny.load(root, kind, False, torch.float32, copy_scorer=False, **banks):
            part.save_pretrained(folder / name)
    (folder / "tuned").symlink_to(checkpoints["base"])
    for n in range(4):
        write_clip(folder / f"{n}.mp4", range(50 * n, 50 * n + 40))
    lines = [f"{n}.mp4,{['dog', 'cat'][n % 2]}" for n in range(4)]
    (folder / "labels.csv").write_text("\n".join(["video,label", *lines]))
    lines = [f"{line},what is the man doing?" for line in lines]
    (folder / "questions.csv").write_text("\n".join(["video,answer,question", *lines]))
    return folder


@pytest.fixture
def command(folder, tmp_path):
    def command(model, *more, table="labels.csv", output="out"):
        words = ["--model", folder / model, "--train", folder / table, "--max-steps", 3]
        words += ["--output", tmp_path / output, "--learning-rate", 1e-3, *more]
        return list(map(str, words))

    return command


@pytest.fixture
def models_trained(monkeypatch):
    models, load = [], training.load_for_training

    def load_and_note(*arguments):
        models.append(load(*arguments))
        return models[-1]

    monkeypatch.setattr(training, "load_for_training", load_and_note)
    return models


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("base", [], NO_ENTITY_STREAM),
        ("vicuna", [], {}),
        ("tuned", [], {}),
        ("base", ["--set", "use_entity_stream=true"], {}),
        ("base", ["--set", "entity_visual_slots=5"], {}),
        ("base", ["--set", "fusion=concat"], {}),
        ("base", ["--set", "use_scene_stream=false"], {}),
        ("base", ["--ablation", "full"], {}),
        ("base", LONG, {}),
        ("tuned", LONG, {}),
        ("vicuna", LONG, {}),
        ("base", [*LONG, "--set", "scene_visual_slots=12"], NO_ENTITY_STREAM),
        ("base", [*LONG, "--set", "learned_relevance=false"], {}),
        ("base", [*LONG, "--set", "learned_relevance=true"], NO_MARGIN),
        ("base", [*LEARNING, "--set", "short_video_margin=2"], {}),
        ("base", [*LONG, "--set", "use_scene_modulator=false"], {}),
        ("base", [*LONG, "--ablation", "full"], {}),
    ],
    ids=str,
)
def test_what_is_chosen(command, model, options, expected):
    args = training.parse_arguments(command(model, *options))
    assert choose_settings(args, training.load_task(args)) == expected


def test_a_benchmarks_recipe_trains_the_papers_model(command, folder, tmp_path):
    (table := tmp_path / "split.csv").write_text("file_name,action\n0,tea\n1,milk")
    options = "--recipe", "breakfast", "--videos", folder
    args = training.parse_arguments(command("vicuna", *options, table=table))
    assert choose_settings(args, training.load_task(args)) == {}


@pytest.mark.parametrize("table", ["labels.csv", "questions.csv"])
@pytest.mark.parametrize(
    ("model", "options"), [("base", []), ("base", LEARNING), ("vicuna", LEARNING)]
)
def test_the_checkpoint_and_its_adapter_are_the_model_that_was_trained(
    command, folder, tmp_path, models_trained, model, options, table
):
    assert run(command(model, *options, table=table)) == 0
    (trained,) = models_trained
    assert (trained.scorer is not None) == ((model, table) == ("base", "questions.csv"))

    out, base = tmp_path / "out", HierarQModel.from_pretrained(folder / model)
    processor = HierarQProcessor.from_pretrained(out)
    inputs = processor(videos=tiny.video(9), text=processor.task_prompt or "what is the man doing?")
    probed = base.with_features(processor(videos=tiny.video(2), text="who is red?"))
    for saved in map(tf.AutoModel.from_pretrained, (out, out / "adapter")):
        assert_close(saved(**inputs).logits, trained.eval()(**inputs).logits, atol=1e-4, rtol=0)
        assert (saved.entity_qformer is None) == (not options)
        assert saved.config.learned_relevance == bool(options)
        if model == "base":  # Even where training did without the scorer's copy.
            assert_close(*(x.score_frames(probed["frame_features"], probed) for x in (saved, base)))
    if options:
        assert weights(out)["scene_modulator.relevance.looks_for.weight"].any()


@pytest.mark.parametrize(
    ("options", "version", "expected"),
    [
        ([], 4, torch.bfloat16),
        (["--dtype", "float32"], 4, torch.float32),
        (["--ablation", "full"], 4, torch.float32),
        ([], 3, torch.float32),
    ],
)
def test_only_the_frozen_vit_takes_a_cpus_faster_precision(
    command, tmp_path, monkeypatch, models_trained, options, version, expected
):
    monkeypatch.delenv("HIERARQ_DTYPE")
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: True)
    monkeypatch.setattr(saving, "STATE_VERSION", version)
    assert run(command("base", *options)) == 0
    (model,) = models_trained
    assert (model.vision_model.dtype, model.language_model.dtype) == (expected, torch.float32)
    assert {x.dtype for x in weights(tmp_path / "out").values()} == {torch.float32}


@pytest.mark.parametrize("options", [[], LEARNING])
def test_a_choice_hides_no_tensor_that_the_checkpoint_lacks(
    command, folder, tmp_path, capsys, options
):
    damaged = shutil.copytree(folder / "base", tmp_path / "damaged")
    tensors = weights(folder / "base")
    del tensors["scene_qformer.embeddings.words.weight"]
    save_file(tensors, damaged / "model.safetensors")
    assert run(command(damaged, *options)) == 1
    assert "lacks 1 tensors" in capsys.readouterr().err


def stop_in_the_last_step(command, monkeypatch):
    steps, backward = [], finetune.backward

    def counted(*inputs):
        steps.append(1)
        if len(steps) == 3:
            raise KeyboardInterrupt
        return backward(*inputs)

    with monkeypatch.context() as patch:
        patch.setattr(finetune, "backward", counted)
        assert run(command) == 130


def test_a_run_keeps_what_was_chosen_when_it_began(command, tmp_path, monkeypatch, capsys):
    options = "--set", "save_steps=1"
    assert run(command("base", *options, output="unbroken")) == 0
    assert "The entity stream is left out" in capsys.readouterr().err
    stop_in_the_last_step(command("base", *options), monkeypatch)
    monkeypatch.setattr(trainable_model, "choose_settings", lambda *_: {})
    assert run(command("base", *options)) == 0
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_a_benchmark_run_of_an_older_release_keeps_its_videos_and_its_scoring(
    command, tmp_path, monkeypatch
):
    for name in "P28-cam01-P28_cereals", "other":
        write_clip(tmp_path / f"{name}.mp4")
    (table := tmp_path / "split.csv").write_text(
        "file_name,action\nP28-cam01-P28_cereals,cereals\nother,tea"
    )
    options = "--recipe", "breakfast", "--eval", table, "--set", "num_frames=2"
    options += "--set", "workers=0", "--set", "generation.max_new_tokens=1", "--max-steps", 1
    recipe_from = task.recipe_from

    def former_recipe(args, defaults):
        spec = dict((recipe := recipe_from(args, defaults)).annotations)
        del spec["leave_out"], spec["strict"]
        return replace(recipe, annotations=spec)

    with monkeypatch.context() as patch:
        patch.setattr(saving, "STATE_VERSION", 3)
        patch.setattr(task, "recipe_from", former_recipe)
        stop_before_the_export(command("base", *options, table=table), patch)
    for output in "out", "out", "new":  # Unfinished, finished, and begun today.
        assert run(command("base", *options, table=table, output=output)) == 0
    for output, is_former in ("out", True), ("new", False):
        found = report(tmp_path / output)
        assert found["examples"] == (2 if is_former else 1)
        assert ("lenient_accuracy" not in json.dumps(found["history"])) == is_former

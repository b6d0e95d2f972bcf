import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import accelerate
import datasets
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file
from torch.testing import assert_close

import hierarq_cli as cli
from examples import finetune
from hierarq_hf import HierarQModel, training
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.families import paper
from hierarq_hf.runtime.errors import run_command
from hierarq_hf.storage import tensor_files
from hierarq_hf.storage.cache_database import Database
from hierarq_hf.training import checkpoints as saving
from hierarq_hf.training import folders, identity, trainable_model

from ..clips import write_clip
from ..tiny import video

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Seven rows, which no batch or number of processes divides, of unequal lengths."""
    folder = tmp_path_factory.mktemp("data")
    lines = ["video,label"]
    for n in range(7):
        write_clip(folder / f"{n}.mp4", range(20 * n, 20 * n + 10 + 9 * n))
        lines.append(f"{n}.mp4,{['Dog', 'a red ball', 'dog'][n % 3]}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture
def arguments(data, checkpoints, tmp_path):
    def arguments(*more, kind="blip", output="out"):
        table = data / "labels.csv"
        usual = ["--model", checkpoints[kind], "--train", table, "--eval", table, "--epochs", 2]
        usual += ["--output", tmp_path / output, "--batch-size", 3, "--learning-rate", 1e-3]
        return list(map(str, [*usual, *more]))

    return arguments


def run(arguments):
    return run_command(finetune.main, training.parse_arguments(arguments))


def weights(folder):
    return load_file(folder / "model.safetensors")


def report(folder):
    return json.loads((folder / "training.json").read_text())


def test_the_output_stands_alone_and_remembers_its_task(
    arguments, checkpoints, kind, data, tmp_path, capsys
):
    base = shutil.copytree(checkpoints[kind], tmp_path / "base")
    assert run(arguments("--model", base)) == 0
    out = (tmp_path / "out").rename(tmp_path / "moved")
    with_adapter = tf.AutoModel.from_pretrained(out / "adapter")
    shutil.rmtree(base)
    model, processor = tf.AutoModel.from_pretrained(out), tf.AutoProcessor.from_pretrained(out)
    inputs = processor(videos=video(5), text="who?")
    assert_close(model(**inputs).logits, with_adapter(**inputs).logits, atol=1e-4, rtol=0)
    assert (processor.task_prompt, processor.task_labels) == (
        "what is the video about?",
        ["Dog", "a red ball"],
    )
    assert processor.fps == pytest.approx(3 / 3.7)  # Three frames of the median clip.

    before, after = weights(checkpoints[kind]), weights(out)
    for name, tensor in after.items():
        lora = name.startswith("language_model") and name.split(".")[-2:] in [
            [x, "weight"] for x in ("q", "v", "q_proj", "v_proj", "query", "value")
        ]
        trained = (
            not name.startswith(("vision", "prompt", "language_model"))
            and "2.text_feed" not in name
        )
        assert "key.bias" in name or torch.equal(tensor, before[name]) != (lora or trained), name

    best = max(entry["scores"]["accuracy"] for entry in report(out)["history"])
    assert (
        f"accuracy {best:.1%}" in (out / "README.md").read_text()
        and not (out / "training").exists()
    )
    capsys.readouterr()
    assert cli.main(["eval", str(data / "labels.csv"), "--model", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == best
    assert cli.main(["ask", str(data / "0.mp4"), "--model", str(out)]) == 0
    assert capsys.readouterr().out.strip() in processor.task_labels


def test_the_best_weights_are_kept_not_the_last(arguments, tmp_path, monkeypatch, capsys):
    results = iter([0.9, 0.1, 0.9])
    monkeypatch.setattr(
        training, "evaluate", lambda *_: {"accuracy": next(results), "interval": [0, 1], "count": 7}
    )
    assert run(arguments("--set", "schedule=constant")) == 0
    assert "Best, and kept: step 3" in capsys.readouterr().out
    assert run(arguments("--set", "schedule=constant", "--epochs", 1, output="first")) == 0
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "first"), atol=0, rtol=0)


@pytest.mark.parametrize(
    "recipe",
    [[], ["--set", "augment=true", "--set", "num_frames=4", "--set", "jitter=true"]],
    ids=["cached", "augmented"],
)
def test_a_run_stopped_at_every_write_ends_like_an_unbroken_one(
    arguments, tmp_path, monkeypatch, recipe
):
    options = *recipe, "--set", "save_steps=2"
    assert run(arguments(*options, kind="vicuna", output="unbroken")) == 0  # It has dropout.
    real, broken = tensor_files.save_file, set()

    def die_halfway_once(tensors, path, metadata):
        real(tensors, path, metadata)
        if (write := (len(tensors), json.loads(metadata["record"])["step"])) not in broken:
            broken.add(write)
            os.truncate(path, 1000)
            raise KeyboardInterrupt

    monkeypatch.setattr(tensor_files, "save_file", die_halfway_once)
    statuses = [run(arguments(*options, kind="vicuna")) for _ in range(8)]
    assert statuses.count(130) >= 5 and statuses[-2:] == [0, 0]
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
    assert report(tmp_path / "out") == report(tmp_path / "unbroken")


def test_a_run_begun_in_format_1_ends_with_the_banks_that_it_began_with(
    arguments, root, tmp_path, monkeypatch
):
    (tmp_path / "google-bert").mkdir()
    (tmp_path / "google-bert/bert-base-uncased").symlink_to(root / "bert")
    monkeypatch.chdir(tmp_path)
    options, real = ("--model", root / "blip", "--set", "save_steps=2"), tensor_files.save_file
    by_name = training.load_task(training.parse_arguments(arguments(*options))).identity.by_name()

    def stop_in_format_1(tensors, path, metadata):
        record = json.loads(metadata["record"]) | {"version": 1, "identity": by_name}
        del record["format_version"], record["chosen"]
        if record["step"] > 2:
            raise KeyboardInterrupt
        real(tensors, path, {"record": json.dumps(record)})

    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT_VERSION", 1)
        patch.setattr(trainable_model, "choose_settings", lambda *_: {})
        assert run(arguments(*options, output="unbroken")) == 0
        patch.setattr(tensor_files, "save_file", stop_in_format_1)
        assert run(arguments(*options)) == 130
    assert run(arguments(*options)) == run(arguments(*options, output="new")) == 0
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
    for name, rule in ("out", "merge"), ("new", "relevance"):
        for folder in tmp_path / name, tmp_path / name / "adapter":
            assert HierarQModel.from_pretrained(folder).config.scene_visual_rule == rule


def interrupt(*_):
    raise KeyboardInterrupt


def stop_before_the_export(arguments, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(training, "export", interrupt)
        assert run(arguments) == 130


def test_a_run_stopped_in_every_evaluation_repeats_no_step(arguments, tmp_path, monkeypatch):
    options = "--set", "rank=false", "--set", "generation.do_sample=true"
    options += "--set", "generation.max_new_tokens=2"
    real_evaluate, real_backward, draws, steps = training.evaluate, finetune.backward, [], []

    def evaluate(*inputs):
        return real_evaluate(*inputs) | {"draw": torch.rand(()).item()}

    def fail_every_other_time(*inputs):
        draws.append(evaluate(*inputs))
        return interrupt() if len(draws) % 2 else draws[-1]

    monkeypatch.setattr(training, "evaluate", evaluate)
    assert run(arguments(*options, output="unbroken")) == 0
    monkeypatch.setattr(training, "evaluate", fail_every_other_time)
    monkeypatch.setattr(finetune, "backward", lambda *x: steps.append(1) or real_backward(*x))
    assert [run(arguments(*options)) for _ in range(3)] == [130, 130, 0]
    assert len(steps) == 6
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
    assert report(tmp_path / "out") == report(tmp_path / "unbroken")


def test_a_tensor_without_a_gradient_so_far_resumes_without_moments(tmp_path):
    def start():
        model = torch.nn.Linear(2, 2)
        state = training.Run(
            tmp_path, identity.Identity("a", lambda: "b"), accelerate.Accelerator()
        )
        return model, torch.optim.AdamW(model.parameters()), state

    model, optimizer, state = start()
    model.weight.sum().backward()
    optimizer.step()
    state.save(model, optimizer, 1)
    resumed, resumed_optimizer, state = start()
    assert state.resume(resumed, resumed_optimizer) == 1
    assert_close(resumed_optimizer.state_dict()["state"], optimizer.state_dict()["state"])


def test_a_damaged_state_is_refused_by_name(arguments, tmp_path, monkeypatch, capsys):
    stop_before_the_export(arguments(), monkeypatch)
    for file in (tmp_path / "out/training").glob("*.safetensors"):
        whole = file.read_bytes()
        for damaged in (
            whole[:-5000] + bytes(4096) + whole[-904:],
            bytes(4096) + whole[4096:],
            whole[:-1],
            whole.replace(b'version\\": 4', b'version\\": 2'),
            whole.replace(b'count\\": 7', b'count\\": 8'),
        ):
            file.write_bytes(damaged)
            assert run(arguments()) == 1
            assert f"{file} is missing or damaged" in capsys.readouterr().err
        file.write_bytes(whole)
    (tmp_path / "out/training/best.safetensors").unlink()
    assert run(arguments()) == 1
    assert "best.safetensors is missing" in capsys.readouterr().err


def test_only_what_the_run_wrote_is_deleted_or_replaced(arguments, tmp_path, monkeypatch, capsys):
    def write(*names):
        for name in names:
            (out / name).parent.mkdir(exist_ok=True)
            (out / name).write_text("mine")
        return list(names)

    out, options = tmp_path / "out", arguments("--max-steps", 1)
    stop_before_the_export(options, monkeypatch)
    write("README.md", f"training/features/{'a' * 32}.safetensors")  # The second as 0.2.0 did.
    mine = write("training/a.txt", "training/features/a.safetensors", "adapter/a.txt")
    mine += write("training/.notes.partial-1/a.txt")
    assert run(options) == 1
    assert "README.md is in the way" in capsys.readouterr().err
    (out / "README.md").rename(out / "notes.md")
    assert run(options) == 0
    mine += ["notes.md", *write("training/best.safetensors", "training/features/cache.sqlite")]
    assert run(options) == 0
    assert set(folders.list_files(out)) == {*mine, *report(out)["files"]}
    assert {(out / name).read_text() for name in mine} == {"mine"}


def test_videos_and_weights_are_identified_by_content(
    arguments, data, checkpoints, tmp_path, monkeypatch, capsys
):
    base = shutil.copytree(checkpoints["blip"], tmp_path / "base")
    moved, other = (shutil.copytree(data, tmp_path / name) for name in ("moved", "other"))
    write_clip(other / "0.mp4", range(100, 110))  # The same name and length.
    options, hashed, real = arguments("--max-steps", 1, "--model", base), [], identity.of_video
    monkeypatch.setattr(identity, "of_video", lambda path: hashed.append(path) or real(path))
    stop_before_the_export(options, monkeypatch)
    assert len(hashed) == 7 + 1  # Each video is in both tables.
    for _ in "unfinished", "finished":
        assert run([*options, "--videos", str(other)]) == 1
        assert "other data or settings" in capsys.readouterr().err
        assert run([*options, "--videos", str(moved)]) == 0
    shutil.copy(tmp_path / "out/model.safetensors", base)
    assert run(options) == 1


def script(setup, arguments, processes=1):
    """Run the example in fresh processes, after the code `setup`."""
    code = f"{setup}\nimport runpy; runpy.run_path('examples/finetune.py', run_name='__main__')"
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launcher += [
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
        "--no-python",
        sys.executable,
    ]
    command = [sys.executable, *(launcher if processes == 2 else []), "-c", code, *arguments]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)


KILL = """
import os, pathlib
replace = pathlib.Path.replace
def die_at(self, target):
    if target.name == {!r} and ({!r} != "last.safetensors" or target.exists()):
        os._exit(9)
    return replace(self, target)
pathlib.Path.replace = die_at
"""


def test_a_process_killed_while_saving_or_exporting_resumes(arguments, tmp_path):
    assert run(arguments(output="unbroken")) == 0
    for file in "last.safetensors", "config.json":
        assert script(KILL.format(file, file), arguments()).returncode == 9
        assert not (tmp_path / "out" / "config.json").exists()
    assert run(arguments()) == 0
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
    assert not list((tmp_path / "out").rglob(".*"))


TWO = "import accelerate; assert accelerate.PartialState(cpu=True).num_processes == 2"
# On a CPU, Accelerate turns FSDP into DDP. This calls what it would on GPUs, with our config.
FSDP = f"""{TWO}
import types, yaml
from accelerate.utils import fsdp_utils
def prepare(self, model, optimizer):
    config = yaml.safe_load(open("examples/accelerate/fsdp.yaml"))["fsdp_config"]
    plugin = accelerate.FullyShardedDataParallelPlugin(
        fsdp_version=config["fsdp_version"],
        auto_wrap_policy=config["fsdp_auto_wrap_policy"],
        transformer_cls_names_to_wrap=[config["fsdp_transformer_layer_cls_to_wrap"]],
        ignored_modules=config["fsdp_ignored_modules"],
    )
    names = {{id(x): name for name, x in model.named_parameters()}}
    state = types.SimpleNamespace(fsdp_plugin=plugin)
    on_gpus = types.SimpleNamespace(state=state, mixed_precision="no", device=self.device)
    fsdp_utils.fsdp2_prepare_model(on_gpus, model)
    for group in optimizer.param_groups:
        group["params"] = [model.get_parameter(names[id(x)]) for x in group["params"]]
        assert all(hasattr(x, "placements") for x in group["params"])
    return model, optimizer
accelerate.Accelerator.prepare = prepare
"""
NO_DROPOUT = 'qformer_config={"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}'


@pytest.mark.parametrize("setup", [TWO, FSDP], ids=["DDP", "FSDP"])
def test_two_processes_with_accumulation_and_a_restart_give_one_process_result(
    arguments, tmp_path, setup
):
    options, kind = (["--set", NO_DROPOUT], "vicuna") if setup == FSDP else ([], "blip")
    assert run(arguments(*options, kind=kind, output="one")) == 0
    both = arguments(*options, "--set", "micro_batch_size=1", kind=kind)
    assert script(setup + KILL.format("best.safetensors", "best.safetensors"), both, 2).returncode
    assert (tmp_path / "out" / "training" / "last.safetensors").exists()
    result = script(setup, both, 2)
    assert result.returncode == 0, result.stderr[-9000:]
    # Adam turns the rounding noise in a key's bias, which has no true gradient, into steps.
    one, two = (
        {k: v for k, v in weights(tmp_path / x).items() if "key.bias" not in k}
        for x in ("one", "out")
    )
    assert_close(one, two, atol=1e-4, rtol=0)
    assert report(tmp_path / "one")["history"] == report(tmp_path / "out")["history"]


def test_two_processes_evaluate_each_row_once(data, checkpoints, tmp_path, capsys):
    command = ["eval", str(data / "labels.csv"), "--model", str(checkpoints["blip"]), "--json"]
    command += ["--set", "rank=false", "--predictions"]
    assert cli.main([*command, str(tmp_path / "one")]) == 0
    setup = f"{TWO}\nfrom hierarq_cli import main; raise SystemExit(main())"
    result = script(setup, [*command, str(tmp_path / "two")], 2)
    assert result.stdout == capsys.readouterr().out, result.stderr[-3000:]
    assert (tmp_path / "one").read_text() == (tmp_path / "two").read_text()


def test_workers_a_tracker_and_mixed_precision_under_accelerate_launch(arguments, tmp_path):
    options = arguments("--set", "workers=1", "--report-to", "tensorboard", "--dtype", "bfloat16")
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--mixed_precision", "bf16"]
    result = subprocess.run(
        [*launch, ROOT / "examples/finetune.py", *options], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    (events,) = (tmp_path / "out" / "logs").rglob("events.*")
    assert b"eval/accuracy" in events.read_bytes()
    adapter = load_file(tmp_path / "out/adapter/adapter_model.safetensors")
    assert {x.dtype for x in (*adapter.values(), *weights(tmp_path / "out").values())} == {
        torch.float32
    }


def test_qlora_is_merged_into_the_unquantised_base(arguments, checkpoints, tmp_path):
    assert run(arguments("--quantize", "4bit", "--max-steps", 2, kind="vicuna")) == 0
    before, after = weights(checkpoints["vicuna"]), weights(tmp_path / "out")
    name = "language_model.model.layers.0.self_attn.{}_proj.weight".format
    assert torch.equal(before[name("k")], after[name("k")])
    assert 0 < (before[name("q")] - after[name("q")]).abs().max() < 0.01


def test_a_question_template_is_remembered_and_a_far_longer_clip_thinned(
    arguments, data, tmp_path, monkeypatch
):
    write_clip(tmp_path / "long.mp4", range(200))
    lines = ["video,question,answer", *[f"{data}/0.mp4,who?,a dog"] * 2, "long.mp4,who?,a cat"]
    (table := tmp_path / "qa.csv").write_text("\n".join(lines))
    options = arguments("--train", table, "--eval", table, "--prompt", "why {} the")
    task = training.load_task(training.parse_arguments(options))
    assert [(x.question, x.num_frames) for x in task.train][1:] == [
        ("why who? the", None),
        ("why who? the", 30),
    ]
    assert run(options) == 0
    asked = []
    monkeypatch.setattr(paper, "tidy", lambda prompt: asked.append(prompt) or prompt)
    assert cli.main(["ask", str(data / "0.mp4"), "what?", "--model", str(tmp_path / "out")]) == 0
    assert asked == ["why what? the"]


def test_labels_that_the_model_cannot_tell_apart_are_refused(arguments, data, tmp_path, capsys):
    (tmp_path / "a.csv").write_text(
        f"video,label\n{data}/0.mp4,👍\n{data}/1.mp4,👎", encoding="utf-8"
    )
    assert run(arguments("--train", tmp_path / "a.csv")) == 1
    assert "are the same" in capsys.readouterr().err


def test_an_ablation_is_part_of_the_output(arguments, checkpoints, tmp_path):
    assert run(arguments("--ablation", "one-qformer", "--max-steps", 2)) == 0
    before, after = weights(checkpoints["blip"]), weights(tmp_path / "out")
    for loader, folder in (
        (tf.AutoModel, "out"),
        (tf.AutoModel, "out/adapter"),
        (HierarQModel, "out/adapter"),
    ):
        assert loader.from_pretrained(tmp_path / folder).entity_qformer is None
    assert all(
        torch.equal(v, before[k]) for k, v in after.items() if k.startswith("language_model")
    )


def test_cached_features_are_reused_and_never_stale(arguments, data, checkpoints, tmp_path):
    mine = shutil.copytree(data, tmp_path / "data")
    other = shutil.copytree(checkpoints["blip"], tmp_path / "other")
    (
        model := tf.AutoModel.from_pretrained(checkpoints["blip"])
    ).vision_model.post_layernorm.bias.data += 1
    model.save_pretrained(other)

    def added(*more):
        cache, table = tmp_path / "cache", mine / "labels.csv"
        before = Database(cache).totals()["features"][0]
        options = "--train", table, "--eval", table, "--feature-cache", cache, "--max-steps", 1
        assert run(arguments(*options, "--fps", 1, *more)) == 0
        shutil.rmtree(tmp_path / "out")
        return Database(cache).totals()["features"][0] - before

    assert [added(), added("--seed", 1), added("--fps", 2), added("--model", other)] == [7, 0, 7, 7]
    stat = (mine / "1.mp4").stat()
    write_clip(mine / "1.mp4", range(99, 118))
    os.utime(mine / "1.mp4", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert added() == 1


def test_a_dataset_trains_like_its_table(arguments, data, tmp_path):
    columns = {"video": [str(data / f"{n}.mp4") for n in range(7)], "label": [0, 1, 0, 0, 1, 0, 0]}
    kinds = {
        "video": datasets.Video(decode=False),
        "label": datasets.ClassLabel(names=["Dog", "a red ball"]),
    }
    datasets.Dataset.from_dict(columns, datasets.Features(kinds)).save_to_disk(tmp_path / "dataset")
    assert run(arguments("--train", tmp_path / "dataset")) == run(arguments(output="table")) == 0
    assert_close(weights(tmp_path / "out"), weights(tmp_path / "table"), atol=0, rtol=0)


def test_captions_and_a_benchmarks_recipe(arguments, data, tmp_path):
    rows = [
        {"video": str(data / f"{n}.mp4"), "captions": ["a dog", "the red ball"]} for n in range(3)
    ]
    (table := tmp_path / "captions.json").write_text(json.dumps(rows))
    assert run(arguments("--train", table, "--eval", table)) == 0
    assert report(tmp_path / "out")["examples"] == 6
    assert "cider" in report(tmp_path / "out")["history"][0]["scores"]
    (table := tmp_path / "split.csv").write_text("file_name,action\n0,tea\n1,milk")
    options = "--train", table, "--eval", table, "--videos", data, "--recipe", "breakfast"
    assert run(arguments(*options, "--set", "num_frames=5", "--set", "workers=0", output="b")) == 0
    assert tf.GenerationConfig.from_pretrained(tmp_path / "b").num_beams == 5


def test_every_bad_row_is_listed_before_weights_load(
    arguments, data, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(
        training, "load_for_training", lambda *_: pytest.fail("Weights were loaded.")
    )
    os.truncate(cut := write_clip(tmp_path / "cut.mkv", range(200)), cut.stat().st_size // 2)
    (tmp_path / "a.csv").write_text(
        f"video,label\ngone.mp4,a\n{data}/0.mp4,b\ncut.mkv,c\n{data}/0.mp4,"
    )
    (tmp_path / "b.csv").write_text(
        f"video,question,label\nb.csv,,a\n{data}/0.mp4,{'dog ' * 600},a"
    )
    assert run(arguments("--train", tmp_path / "a.csv", "--eval", tmp_path / "b.csv")) == 1
    places = [
        line.split(": ")[1].removeprefix(f"{tmp_path}/")
        for line in capsys.readouterr().err.splitlines()
    ]
    assert sorted(places) == [
        "a.csv, row 2",
        "a.csv, row 4",
        "a.csv, row 5",
        "b.csv, row 2",
        "b.csv, row 3",
    ]
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten_and_a_diverging_run_stops(arguments, tmp_path, capsys):
    assert run(arguments("--max-steps", 1)) == 0
    assert run(arguments("--max-steps", 2)) == 1
    assert "other data or settings" in capsys.readouterr().err
    (tmp_path / "mine" / "training").mkdir(parents=True)
    (tmp_path / "mine" / "training" / "clip.mp4").touch()
    assert run(arguments(output="mine")) == 1
    assert "holds other files" in capsys.readouterr().err
    assert run(arguments("--learning-rate", 1e30, output="diverged")) == 1
    assert "The loss is nan" in capsys.readouterr().err


def test_the_published_schedule_cuts_its_warm_up_short_and_then_falls_by_epoch():
    task = SimpleNamespace(train=range(640), recipe=load_recipe("breakfast"), processor=None)
    factors = map(training.Batches(task, None).rate_factor, [0, 9, 10, 19, 100])
    assert list(factors) == pytest.approx([0.001, 0.01, 0.99384, 0.99384, 0.5], abs=1e-5)

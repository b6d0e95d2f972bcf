import json

import pytest
import transformers as tf
from safetensors.torch import load_file
from torch.testing import assert_close

import hierarq_cli
from examples import finetune
from hierarq_hf import HierarQChatModel, training

from ..clips import write_clip


@pytest.fixture
def run(chat_checkpoint, tmp_path):
    for n in range(4):
        write_clip(tmp_path / f"{n}.mp4", range(40 * n, 40 * n + 10 + 25 * n))
    rows = [f"{n}.mp4,{['dog', 'ball'][n % 2]}" for n in range(4)]
    (table := tmp_path / "labels.csv").write_text("\n".join(["video,label", *rows]))

    def run(*more, output="out"):
        usual = [
            "--model",
            chat_checkpoint,
            "--train",
            table,
            "--eval",
            table,
            "--output",
            tmp_path / output,
        ]
        arguments = training.parse_arguments(list(map(str, [*usual, "--batch-size", 2, *more])))
        return training.run_command(finetune.main, arguments)

    return run


def test_lora_lowers_the_loss_and_changes_nothing_else(
    run, chat, chat_checkpoint, tmp_path, capsys
):
    assert run("--epochs", 4, "--set", "lora_learning_rate=0.01") == 0
    before, after = (
        load_file(x / "model.safetensors") for x in (chat_checkpoint, tmp_path / "out")
    )
    changed = {name for name in before if not before[name].equal(after[name])}
    assert len(changed) == 4 and all("text_model" in x and x.startswith("vlm") for x in changed)

    processor = tf.AutoProcessor.from_pretrained(tmp_path / "out")
    assert (processor.fps, processor.task_labels) == (1, ["ball", "dog"])
    inputs = processor(videos=tmp_path / "3.mp4", text=processor.task_prompt, text_target="ball")
    merged = tf.AutoModel.from_pretrained(tmp_path / "out")
    assert merged(**inputs).loss < chat[0](**inputs).loss - 0.5
    for loader in tf.AutoModel, HierarQChatModel:
        adapted = loader.from_pretrained(tmp_path / "out/adapter")
        assert_close(adapted(**inputs).logits, merged(**inputs).logits, atol=1e-3, rtol=0)
        assert not adapted.config.computed_answers and not merged.config.computed_answers
    assert "Fine-tuning" in (tmp_path / "out/README.md").read_text()
    capsys.readouterr()
    assert hierarq_cli.main(["ask", str(tmp_path / "0.mp4"), "--model", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().out.strip() in processor.task_labels


@pytest.mark.parametrize(
    "options",
    [("--set", "augment=true"), ("--quantize", "4bit"), ("--set", "num_frames=3")],
    ids=str,
)
def test_other_ways_of_training(run, tmp_path, options):
    assert run("--max-steps", 2, *options) == 0
    assert json.loads((tmp_path / "out/training.json").read_text())["step"] == 2
    adapter = load_file(tmp_path / "out/adapter/adapter_model.safetensors")
    assert all(x.any() and x.isfinite().all() for x in adapter.values())


def test_a_stopped_run_ends_like_an_unbroken_one(run, tmp_path, monkeypatch):
    assert run("--epochs", 2, output="unbroken") == 0

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training, "evaluate", stop)
        assert run("--epochs", 2) == 130
    assert run("--epochs", 2) == 0
    assert_close(
        *(load_file(tmp_path / x / "model.safetensors") for x in ("out", "unbroken")),
        atol=0,
        rtol=0,
    )

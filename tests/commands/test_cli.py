import json
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
import transformers as tf

from hierarq_hf import answer_questions, read_frames
from hierarq_hf.asking.display import span_records
from hierarq_hf.commands import evaluate, shared_steps
from hierarq_hf.commands.arguments import parse_command
from hierarq_hf.data import evaluation
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.modeling_hierarq import HierarQModel
from hierarq_hf.runtime import devices, loading

QUESTIONS = ["what is the dog doing?", "who?"]
LABELS = ["a dog", "a cat"]


@pytest.fixture(scope="module")
def answer(checkpoints, clip):
    model, processor = (
        x.from_pretrained(checkpoints["base"]) for x in (tf.AutoModel, tf.AutoProcessor)
    )

    def answer(question, **options):
        ids = model.generate(**processor(videos=clip, text=question, **options))
        assert (text := processor.decode(ids[0], skip_special_tokens=True).strip())
        return text

    return answer


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(shared_steps, "load_model", lambda *_, **__: pytest.fail("Weights loaded."))


def test_ask_gives_the_answers_that_python_gives(hierarq, clip, answer):
    status, out, err = hierarq("ask", clip, *QUESTIONS, "--json", "--fps", "2", "--start", "0:01")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and "Watching: 0:00 of 0:05" in err
    assert [(x["question"], x["answer"]) for x in rows] == [
        (x, answer(x, fps=2, start=1)) for x in QUESTIONS
    ]
    assert hierarq("ask", clip, QUESTIONS[0])[1] == answer(QUESTIONS[0]) + "\n"
    assert "\x1b" not in hierarq("ask", clip, "who\x1b[2J?", "why?")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.mp4", "who?"], "gone.mp4 does not exist"),
        (["empty.mp4", "who?"], "empty.mp4 is empty"),
        (["note.mp4", "who?"], "note.mp4 is not a video"),
        (["clip.mp4", "who?", " "], "question is empty"),
        (["clip.mp4", "dog " * 600], "limit is 512"),
        (["clip.mp4", "who?", "--fps", "0"], "fps is 0"),
        (["clip.mp4", "who?", "--start", "9"], "over before 9 s"),
        (["clip.mp4", "who?", "--model", "hierarq-tiny"], "model 'hierarq-tiny'"),
        (["clip.mp4", "who?", "--model", "."], "Unknown model '.'"),
    ],
)
def test_a_mistake_gets_one_line_before_weights_load(
    hierarq, clip, tmp_path, monkeypatch, no_weights, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, "clip.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "note.mp4").write_text("Not a video.")
    status, out, err = hierarq("ask", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_a_missing_device_or_damaged_weights_get_one_line(hierarq, clip, checkpoints, tmp_path):
    assert "no device 'cuda:99'" in hierarq("ask", clip, "who?", "--device", "cuda:99")[2]
    folder = shutil.copytree(checkpoints["base"], tmp_path / "half")
    os.truncate(folder / "model.safetensors", 99_999)
    status, _, err = hierarq("ask", clip, "who?", "--model", folder)
    assert (status, err.count("\n")) == (1, 1) and "damaged" in err


def test_eval_scores_rows_and_keeps_their_order(hierarq, clip, answer, tmp_path):
    rows = [
        {"video": clip.name, "question": QUESTIONS[0], "answer": answer(QUESTIONS[0]), "id": 7},
        {
            "video": clip.name,
            "question": QUESTIONS[1],
            "answer": answer(QUESTIONS[1], end=2),
            "end": 2,
        },
        {"video": clip.name, "question": QUESTIONS[1], "answer": "nobody at all"},
    ]
    (table := tmp_path / "qa.json").write_text(json.dumps(rows))
    arguments = "eval", table, "--videos", clip.parent, "--json", "--predictions"
    status, out, _ = hierarq(*arguments, tmp_path / "out.jsonl")
    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert (status, json.loads(out)["accuracy"], json.loads(out)["count"]) == (0, 2 / 3, 3)
    assert [x["prediction"] for x in written] == [
        rows[0]["answer"],
        rows[1]["answer"],
        answer("who?"),
    ]
    assert all(row.items() <= line.items() for row, line in zip(rows, written, strict=True))
    assert hierarq(*arguments, table)[0] == 1 and json.loads(table.read_text()) == rows


def assert_eval_ranks_as(model, hierarq, clip, folder, *arguments):
    """The label that `model` prefers is in two rows of three, so any other answer scores 1/3."""
    processor = loading.load_processor(model.name_or_path)
    (expected,) = answer_questions(model, processor, read_frames(clip), ["who?"], [LABELS])
    lines = [f"{clip},who?,{label}" for label in (*LABELS, expected.text)]
    (folder / "a.csv").write_text("\n".join(["video,question,label", *lines]))
    arguments = *arguments, "--json", "--predictions", folder / "out.jsonl"
    assert json.loads(hierarq("eval", folder / "a.csv", *arguments)[1])["accuracy"] == 2 / 3
    first = json.loads((folder / "out.jsonl").read_text().splitlines()[0])
    assert first["evidence"] == span_records(expected.evidence)


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_eval_with_a_quantised_model(hierarq, clip, checkpoints, tmp_path, monkeypatch, bits):
    monkeypatch.setattr(evaluate, "predict", spy := Mock(wraps=evaluate.predict))
    folder = str(checkpoints["vicuna"])
    model = loading.load_model(folder, dtype="float32", quantize=bits)
    assert_eval_ranks_as(model, hierarq, clip, tmp_path, "--model", folder, "--quantize", bits)
    layers = {type(x).__name__ for x in spy.call_args[0][0].language_model.modules()}
    assert {"4bit": "Linear4bit", "8bit": "Linear8bitLt"}[bits] in layers


@pytest.mark.parametrize("ablation", [(), ("--ablation", "full")])
def test_only_the_papers_settings_stay_exact_on_a_cpu_with_bfloat16(
    hierarq, clip, checkpoints, tmp_path, monkeypatch, ablation
):
    monkeypatch.delenv("HIERARQ_DTYPE")
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: True)
    monkeypatch.setattr(evaluate, "predict", spy := Mock(wraps=evaluate.predict))
    dtype = "float32" if ablation else "bfloat16"
    settings = load_recipe(None, *ablation[1:]).config
    model = loading.load_model(str(checkpoints["base"]), dtype=dtype, **settings)
    assert_eval_ranks_as(model, hierarq, clip, tmp_path, *ablation)
    assert str(spy.call_args[0][0].dtype) == f"torch.{dtype}"


def test_eval_lists_every_unreadable_row_first(hierarq, clip, tmp_path, no_weights):
    lines = ["video,question,answer,start", "a.mp4,b,c,", f"{clip},b,c,", f"{clip},b,c,60"]
    (tmp_path / "qa.csv").write_text("\n".join(lines))
    status, out, err = hierarq("eval", tmp_path / "qa.csv")
    first, second = err.splitlines()
    assert (status, out) == (1, "")
    assert "row 2" in first and "does not exist" in first
    assert "row 4" in second and "over before" in second


def test_convert_then_ask_in_a_process_of_its_own(hierarq, root, clip, tmp_path):
    arguments = "convert", root / "t5", tmp_path / "out", "--prompt-encoder", root / "bert"
    assert "no value called slots" in hierarq(*arguments, "--set", "slots=3")[2]
    assert hierarq(*arguments, "--dtype", "bfloat16", "--set", "scene_visual_slots=3")[0] == 0
    config = tf.AutoConfig.from_pretrained(tmp_path / "out")
    assert (str(config.dtype), config.scene_visual_slots) == ("torch.bfloat16", 3)
    command = [
        sys.executable,
        "-m",
        "hierarq_hf",
        "ask",
        clip,
        "视频?",
        "who?",
        "--model",
        tmp_path / "out",
    ]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}  # As when output is redirected on Windows.
    result = subprocess.run(command, capture_output=True, env=env)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(b" -> ") == 2


def test_ask_ranks_options_and_takes_questions_after_other_arguments(hierarq, clip):
    row = json.loads(hierarq("ask", clip, "--json", "who?", "--options", "a dog", "A cat")[1])
    assert set(row["probabilities"]) == {"a dog", "A cat"}
    assert row["probabilities"][row["answer"]] > 0.5


def test_an_interrupted_eval_goes_on_where_it_stopped(hierarq, clip, tmp_path, monkeypatch):
    lines = [
        "video,label,end",
        *(f"{clip},{'dog' if end % 2 else 'cat'},{end}" for end in range(1, 6)),
    ]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    arguments = "eval", tmp_path / "labels.csv", "--predictions", tmp_path / "out.jsonl"
    expected, written = hierarq(*arguments)[1], (tmp_path / "out.jsonl").read_text()
    real, calls = evaluation.answer_from_chunks, []

    def interrupt_the_fourth(*args, **options):
        calls.append(args)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*args, **options)

    monkeypatch.setattr(evaluation, "answer_from_chunks", interrupt_the_fourth)
    assert hierarq(*arguments)[0] == 130
    assert (tmp_path / "out.jsonl").read_text() == written
    assert (
        hierarq(*arguments, "--set", "scene_visual_slots=1")[0] == 0
    )  # Another model starts anew.
    assert len(calls) == 4 + 5
    assert hierarq(*arguments)[1] == expected
    assert len(calls) == 4 + 5 + 2
    assert "95% interval" in expected and "  dog: " in expected


def test_ask_and_eval_give_the_same_evidence(hierarq, clip, tmp_path):
    evidence = json.loads(hierarq("ask", clip, QUESTIONS[0], "--json")[1])["evidence"]
    assert evidence and all(0 <= x["start"] <= x["end"] <= 5 and x["score"] > 0 for x in evidence)
    (tmp_path / "qa.csv").write_text(f"video,question,answer\n{clip},{QUESTIONS[0]},a")
    hierarq("eval", tmp_path / "qa.csv", "--predictions", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["evidence"] == evidence
    careless = hierarq("ask", clip, " WHAT  is the Dog doing", "--json")[1]
    assert json.loads(careless)["evidence"] == evidence


def test_a_folder_of_videos_goes_on_past_a_broken_one(hierarq, clip, answer, tmp_path):
    (tmp_path / "day 2").mkdir()
    good = [shutil.copy(clip, tmp_path / name) for name in ("2.MP4", "10.mp4", "day 2/a.mov")]
    for name in "3.mp4", "._2.MP4", "cover.jpg", "notes.txt":
        (tmp_path / name).write_text("Not a video.")
    for command, text in ("ask", QUESTIONS[0]), ("find", "a dog"):
        status, out, err = hierarq(command, tmp_path, text, "--json")
        assert [json.loads(line)["video"] for line in out.splitlines()] == list(map(str, good))
        assert status == 1 and "3.mp4 is not a video" in err and "1 of 4 videos" in err
    (tmp_path / "day 2/evening").mkdir()
    (tmp_path / "cover.jpg").rename(tmp_path / "day 2/cover.jpg")
    good[2] = shutil.move(good[2], tmp_path / "day 2/evening")
    assert hierarq("ask", tmp_path / "day 2", "who?")[1] == f"{good[2]}: {answer('who?')}\n"


def test_find_lists_moments_or_says_that_there_are_none(hierarq, clip):
    assert hierarq("find", clip, "a dog", "--threshold", 1e-6)[1].startswith("0:00-0:05 (")
    assert hierarq("find", clip, "a dog", "--threshold", 0.999999)[:2] == (
        0,
        "No moment matches.\n",
    )


def test_a_plot_shows_questions_as_text(hierarq, clip, tmp_path):
    questions = r"what is $\frac{ 视频 $ doing?", "describe"
    assert hierarq("ask", clip, *questions, "--plot", tmp_path / "plot.svg")[0] == 0
    svg = (tmp_path / "plot.svg").read_text("utf-8")
    assert questions[0] in svg and "Relevance" in svg and "Weight" in svg and "<image" in svg
    assert "End its name" in hierarq("ask", clip, "who?", "--plot", tmp_path / "plot.txt")[2]


def test_help_imports_no_torch():
    code = "import atexit, sys, hierarq_cli; atexit.register(lambda: print(*sys.modules))"
    code += "; hierarq_cli.main(['--help'])"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("command", ["ask", "watch"])
@pytest.mark.parametrize("typo", ["-fps", "-fps=2", "--fsp", "-t0:10", "\u2013fps", "--fps 2"])
def test_an_unknown_option_is_no_question(command, typo, capsys):
    for words in ["who?", typo, "2"], [typo, "2", "who?"], ["--json", "who?", typo, "2"]:
        with pytest.raises(SystemExit, match="2"):
            parse_command([command, "v.mp4", *words])
        assert f"unrecognized arguments: {typo}" in capsys.readouterr().err


def test_a_question_may_begin_with_a_hyphen():
    questions = ["- who is it?", "-5 degrees?", "-fps"]
    args = parse_command(["ask", "v.mp4", questions[0], "--json", questions[1], "--", questions[2]])
    assert args.questions == questions


def test_predictions_keep_the_tables_own_columns(hierarq, clip, answer, tmp_path):
    row = {"video": str(clip), "question": "who?", "answer": "a"}
    own = {"evidence": "p. 3", "prediction": "b", "hierarq_evidence": "c"}
    (tmp_path / "qa.json").write_text(json.dumps([row | own, row | {"weight": float("nan")}]))
    assert hierarq("eval", tmp_path / "qa.json", "--predictions", tmp_path / "out.jsonl")[0] == 0
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert own.items() <= first.items() and second["weight"] is None
    for line in first, second:
        assert line["hierarq_prediction"] == answer("who?")
        assert line["hierarq_hierarq_evidence"][0]["score"] > 0


@pytest.mark.parametrize(
    ("shares", "quantize", "expected"),
    [
        ([1.1, 1.1], None, "cuda:0"),
        ([0.9, 1.1], None, "cuda:1"),
        ([0.9, 0.9], None, "auto"),
        ([0.999, 0.999], "4bit", "cuda:0"),
    ],
)
def test_a_model_that_fits_one_gpu_stays_on_one(
    checkpoints, monkeypatch, shares, quantize, expected
):
    folder = str(checkpoints["vicuna"])
    size = sum(x.nbytes for x in loading.load_model(folder, dtype="float32").parameters())
    free = [devices.WORKING_BYTES + share * size for share in shares]
    monkeypatch.setattr(loading, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (free[index], 10**11))
    load = Mock(return_value=(None, {"missing_keys": []}))
    monkeypatch.setattr(HierarQModel, "from_pretrained", load)
    loading.load_model(folder, dtype="float32", quantize=quantize)
    assert str(load.call_args.kwargs["device_map"]) == expected


def test_the_command_ends_with_its_status_and_lets_libraries_clean_up():
    code = """if True:
        import atexit, hierarq_cli, os
        class Leftover:
            __del__ = lambda self, write=os.write: write(1, b"taken apart")
        leftover = Leftover()
        hierarq_cli.main = lambda: atexit.register(print, "cleaned up", end="") and 3
        hierarq_cli.run()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "cleaned up")

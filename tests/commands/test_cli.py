import json
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
import transformers as tf

from hierarq_hf.commands import common, evaluate, runtime
from hierarq_hf.data import evaluation

QUESTIONS = ["what is the dog doing?", "who?"]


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
    for module in common, evaluate:
        monkeypatch.setattr(module, "load_model", lambda *_, **__: pytest.fail("Weights loaded."))


def test_ask_gives_the_answers_that_python_gives(hierarq, clip, answer):
    status, out, err = hierarq("ask", clip, *QUESTIONS, "--json", "--fps", "2", "--start", "0:01")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and "Reading" in err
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


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_eval_with_a_quantised_model(hierarq, clip, checkpoints, tmp_path, bits):
    (tmp_path / "a.csv").write_text(f"video,label\n{clip},a dog\n{clip},a cat")
    model = "--model", checkpoints["vicuna"], "--quantize", bits
    assert json.loads(hierarq("eval", tmp_path / "a.csv", *model, "--json")[1])["accuracy"] == 0.5


@pytest.mark.parametrize("ablation", [(), ("--ablation", "full")])
def test_only_the_papers_settings_stay_exact_on_a_cpu_with_bfloat16(
    hierarq, clip, tmp_path, monkeypatch, ablation
):
    monkeypatch.delenv("HIERARQ_DTYPE")
    monkeypatch.setattr(runtime, "has_native_bfloat16", lambda: True)
    monkeypatch.setattr(evaluate, "predict", spy := Mock(wraps=evaluate.predict))
    (tmp_path / "a.csv").write_text(f"video,label\n{clip},a dog\n{clip},a cat")
    assert (
        json.loads(hierarq("eval", tmp_path / "a.csv", *ablation, "--json")[1])["accuracy"] == 0.5
    )
    assert str(spy.call_args[0][0].dtype) == ("torch.float32" if ablation else "torch.bfloat16")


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

    def interrupt_the_fourth(*args):
        calls.append(args)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*args)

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

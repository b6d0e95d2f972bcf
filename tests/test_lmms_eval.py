"""The real harness, where it is installed: its own tasks' prompts and scoring, on made-up rows."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

lmms_eval = pytest.importorskip("lmms_eval")

TASKS = Path(lmms_eval.__file__).parent / "tasks"
QUESTION, OPTIONS = "What is on the table?", ["A cup.", "A dog.", "A key.", "A hat."]
VIDEO_MME = {
    "videoID": "v",
    "question_id": "1-1",
    "question": QUESTION,
    "options": [f"{x}. {y}" for x, y in zip("ABCD", OPTIONS, strict=True)],
    "answer": "A",
    "duration": "short",
    "domain": "Knowledge",
    "sub_category": "Geography",
    "task_type": "Object Recognition",
}
MLVU = {
    "video_name": "v.mp4",
    "question": QUESTION + "".join(f"\n({x}) {y}" for x, y in zip("ABCD", OPTIONS, strict=True)),
    "answer": "A",
    "task_type": "needle",
}
LONG_VIDEO_BENCH = {
    "id": "1",
    "video_path": "v.mp4",
    "subtitle_path": "v.json",
    "starting_timestamp_for_subtitles": 0,
    "duration": 6.0,
    "duration_group": 15,
    "question_category": "S2O",
    "question": QUESTION,
    "correct_choice": 0,
    **{f"option{index}": text for index, text in enumerate([*OPTIONS, "N/A"])},
}
ROWS = {
    "videomme/videomme": VIDEO_MME,
    "videomme/videomme_w_subtitle": VIDEO_MME,
    "mlvu/mlvu_dev": MLVU,
    "longvideobench/longvideobench_val_v": LONG_VIDEO_BENCH,
    "longvideobench/longvideobench_val_i": LONG_VIDEO_BENCH,
}
SUBTITLE = "Is it there now?"
FILES = {
    "videomme/subtitle/v.srt": (
        f'1\n00:00:01,000 --> 00:00:04,000\n<font color="white" size=".72c">{SUBTITLE}</font>\n\n'
    ),
    "datasets/longvideobench/subtitles/v.json": json.dumps(
        [{"timestamp": [1.0, 4.0], "text": SUBTITLE}]
    ),
}


def write_tasks(home, clip):
    """Write each public task again, with one local row in place of its dataset."""
    for folder in "videomme/data", "mlvu", "datasets/longvideobench/videos":
        (home / folder).mkdir(parents=True)
        shutil.copy(clip, home / folder / "v.mp4")
    for name, text in FILES.items():
        (home / name).parent.mkdir()
        (home / name).write_text(text)
    for task, row in ROWS.items():
        table = home / f"{Path(task).name}.jsonl"
        table.write_text(json.dumps(row))
        own = {
            "include": str(TASKS / f"{task}.yaml"),
            "task": f"own_{table.stem}",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(table)}},
            "test_split": "test",
        }
        table.with_suffix(".yaml").write_text(json.dumps(own))
    return [f"own_{Path(task).name}" for task in ROWS]


@pytest.mark.parametrize("family", ["chat", "paper"])
def test_the_public_tasks_get_letters(family, chat_checkpoint, checkpoints, clip, tmp_path):
    pytest.importorskip("decord")  # LongVideoBench's task imports it.
    tasks = write_tasks(tmp_path, clip)
    model = chat_checkpoint if family == "chat" else checkpoints["base"]
    command = [sys.executable, "-m", "lmms_eval", "--model", "hierarq", "--log_samples"]
    command += ["--model_args", f"pretrained={model}", "--tasks", ",".join(tasks)]
    command += ["--include_path", tmp_path, "--output_path", tmp_path / "results"]
    environment = os.environ | {"HF_HOME": str(tmp_path)}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    for task in tasks:
        samples = list(tmp_path.glob(f"results/**/*_samples_{task}.jsonl"))
        assert samples, run.stdout + run.stderr
        sample = json.loads(samples[0].read_text())
        assert sample["filtered_resps"] in list("ABCD")
        assert (SUBTITLE in sample["input"]) == task.endswith(("_subtitle", "_i"))

"""Turn a table of questions with short answers into a multiple-choice task.

    python -m benchmarks.chat.choice_task TABLE.jsonl VIDEOS OUTPUT

It writes the same questions twice: OUTPUT/choices.jsonl for `hierarq eval`, and the task
`local_choices` for `lmms-eval --include_path OUTPUT`. TABLE has `video`, `question`, `answer`, and
`clip`, which names the part of the video that the question is about.
"""

import argparse
import json
import random
from pathlib import Path

LETTERS = "ABCD"
NEVER_WRONG = {"person", "someone", "somebody", "people"}
# Instructions stand before and after, as in the public benchmarks.
PROMPT = (
    "Select the option that answers this question about the video. Respond with only its letter.\n"
    "{question}\n{options}\nThe best answer is:"
)


def kind_of(question: str) -> str:
    """Wrong options answer questions of the same kind, or their grammar would give them away."""
    return "action" if "doing" in question else question.split()[0]


def wrong_options(row: dict, rows: list[dict], rng: random.Random) -> list[str]:
    """Return answers about other clips, from the same video where it has enough."""
    of_its_clip = {x["answer"] for x in rows if x["clip"] == row["clip"]}
    others = [x for x in rows if x["answer"] not in of_its_clip | NEVER_WRONG]
    rng.shuffle(others)
    kind = kind_of(row["question"])
    others.sort(key=lambda x: (kind_of(x["question"]) != kind, x["video"] != row["video"]))
    return list(dict.fromkeys(x["answer"] for x in others))[: len(LETTERS) - 1]


def write_task(table: Path, videos: Path, output: Path) -> None:
    rows = [json.loads(line) for line in table.read_text("utf-8").splitlines()]
    rng, for_eval, for_harness = random.Random(0), [], []
    for number, row in enumerate(rows):
        place = number % len(LETTERS)  # Each letter is right equally often.
        options = wrong_options(row, rows, rng)
        options.insert(place, row["answer"])
        video, question = str((videos / row["video"]).resolve()), row["question"]
        lines = "\n".join(f"{x}. {option}" for x, option in zip(LETTERS, options, strict=True))
        prompt = PROMPT.format(question=question, options=lines)
        for_eval.append(
            {"video": video, "question": question, "options": options, "answer": row["answer"]}
        )
        for_harness.append({"video": video, "prompt": prompt, "letter": LETTERS[place]})

    output.mkdir(parents=True, exist_ok=True)
    for name, records in ("choices.jsonl", for_eval), ("prompts.jsonl", for_harness):
        (output / name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    task = {
        "task": "local_choices",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str((output / "prompts.jsonl").resolve())}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_visual": "video",
        "doc_to_text": "prompt",
        "doc_to_target": "letter",
        "generation_kwargs": {"max_new_tokens": 16, "temperature": 0, "do_sample": False},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (output / "local_choices.yaml").write_text(json.dumps(task, indent=1))  # JSON is YAML too.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in "table", "videos", "output":
        parser.add_argument(argument, type=Path)
    write_task(**vars(parser.parse_args()))

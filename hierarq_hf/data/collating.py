"""Rows of a dataset as a batch, for Transformers' and TRL's trainers."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..shared.chat_messages import Messages, split_answer

Row = Mapping[str, Any]
SPAN = {"start": "video_start", "end": "video_end"}  # A row's names, and a message's.
FORMS = 'A row needs "video", "question" and "answer"; or "messages"; or "prompt" and "completion".'


class VideoCollator:
    """Makes batches in which only the answers are learnt, for a model of either family.

    A row has `video`, `question` and `answer`, and may have `start` and `end` in seconds. Or it has
    `messages` that end with the answer, or TRL's `prompt` and `completion`; its video is then in
    a message or in `video`. Rows without answers give a batch to predict.

    Args:
        processor: The model's.
        sampling: `fps` or `num_frames`, as for the processor.
    """

    def __init__(self, processor: Any, **sampling: Any) -> None:
        self.processor, self.sampling = processor, sampling

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        prompts, answers = zip(*(split_answer(_conversation(row)) for row in rows), strict=True)
        options = dict(self.sampling)
        if None not in answers:
            options["text_target"] = list(answers)
        elif any(answer is not None for answer in answers):
            raise ValueError("Some rows of the batch have an answer, and others have none.")
        batch = self.processor.apply_chat_template(
            list(prompts),
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            processor_kwargs=options,
        )
        return dict(batch)


def _conversation(row: Row) -> Messages:
    if row.get("messages"):
        messages = list(row["messages"])
    elif row.get("prompt"):
        messages = _turns("user", row["prompt"]) + _turns("assistant", row.get("completion"))
    elif row.get("question"):
        messages = _turns("user", row["question"]) + _turns("assistant", row.get("answer"))
    else:
        raise ValueError(
            f"{FORMS} This one has {', '.join(row) or 'nothing'}. A trainer takes those away "
            "unless remove_unused_columns=False, and TRL's also needs "
            'dataset_kwargs={"skip_prepare_dataset": True}.'
        )
    return _with_video(messages, row)


def _turns(role: str, value: Any) -> Messages:
    """Return a cell as messages. It has some already, or is one's text, or a list of answers."""
    if value is None:
        return []
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return value
    first = value[0] if isinstance(value, list) and value else value
    return [{"role": role, "content": str(first)}]


def _with_video(messages: Messages, row: Row) -> Messages:
    """Put the row's video, if it has one, into the first message of the user's."""
    video = row.get("video")
    if video is None and row.get("videos"):
        if len(row["videos"]) > 1:
            raise ValueError(f"A row has {len(row['videos'])} videos; HierarQ reads one.")
        video = row["videos"][0]
    if video is None:
        video = row.get("images") or None  # They are its frames.
    if video is None:
        if all(part["type"] == "text" for turn in messages for part in _parts(turn)):
            raise ValueError(f"A row has no video, in a message or beside them. {FORMS}")
        return messages

    span = {theirs: row[ours] for ours, theirs in SPAN.items() if row.get(ours) is not None}
    place = next(index for index, turn in enumerate(messages) if turn["role"] == "user")
    parts = _parts(messages[place])
    marker = next((part for part in parts if part["type"] == "video"), {})  # It may give the fps.
    words = [part for part in parts if part["type"] == "text"]
    content = [{**marker, "type": "video", "video": video, **span}, *words]
    return [*messages[:place], {"role": "user", "content": content}, *messages[place + 1 :]]


def _parts(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content

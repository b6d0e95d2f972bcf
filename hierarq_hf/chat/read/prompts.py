"""What we ask the VLM ourselves, and how speech is put to it."""

from collections.abc import Sequence

from ...text.lines import Line, turns

CAPTION = "Write a very brief caption."
DESCRIBE = "Describe this picture in one short sentence."  # It names more than a caption does.
DESCRIBE_SCENE = "Describe this video in one short sentence."
SUBJECT = "What is the speaker talking about? Give a very brief answer."
TITLE = (
    "This is one part of a video. Title it as its chapter, in at most eight words of the video's "
    "language: name what is taught or done. Reply with the title alone."
)
DOES_IT_SHOW = "Does this picture show {}?"
YES_OR_NO = "{} Answer yes or no."
IS_THERE = "Is there {} in this picture?"


def told(lines: Sequence[Line]) -> str:
    """Return what stands between the pictures and the question. Times would be copied wrongly."""
    spoken = turns(line for line in lines if not line.is_written)
    clauses = [f'{speaker or "someone"} says: "{words}"' for speaker, words in spoken]
    if written := " | ".join(line.text for line in lines if line.is_written):
        clauses.append(f'the screen reads: "{written}"')
    return f"\nIn the video, {' '.join(clauses)}\n"

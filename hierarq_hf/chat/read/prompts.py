"""What we ask the VLM ourselves, and how speech is put to it."""

from collections.abc import Sequence

from ...text.lines import Line, turns

CAPTION = "Write a very brief caption."
DESCRIBE = "Describe this picture in one short sentence."  # It names more than a caption does.
DESCRIBE_SCENE = "Describe this video in one short sentence."
SUBJECT = "What is the speaker talking about? Give a very brief answer."
IS_THERE = "Is there {} in this picture?"
# Asked to read a picture without text, a VLM describes it. So it is first asked if there is any.
HAS_TEXT = "Is there any written text in this picture?"
READ = "OCR: write only the exact words that appear in the image."


def told(lines: Sequence[Line]) -> str:
    """Return what stands between the pictures and the question. Times would be copied wrongly."""
    said = [f'{speaker or "someone"} says: "{words}"' for speaker, words in turns(lines)]
    return f"\nIn the video, {' '.join(said)}\n"

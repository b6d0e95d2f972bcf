"""A picture of when each question's answer was seen."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ..shared.answers import Answer
from ..shared.evidence import Span, words_of
from ..storage.atomic_files import staged
from ..text.escaping import one_line
from ..text.times import clock
from ..video.reading import Clip
from .display import span_text, thumbnail
from .many_questions import Reading, Trace

THUMBNAILS = 4
BLUE, ORANGE = "#2b6cb0", "#dd6b20"
COLOURS_OF_WORDS = {"heard": "#2f855a", "written": "#805ad5"}


def draw_relevance(
    axes: Axes, times: list[float], scores: list[float], evidence: Sequence[Span]
) -> None:
    """Draw the frames' relevance or, for a question without scores, the spans' shares."""
    if scores:
        axes.plot(
            times,
            scores,
            color=BLUE,
            label="seen",
            drawstyle="steps-post",
            marker="." if len(times) < 30 else "",
        )
    for rank, (start, end, share) in enumerate(evidence[:THUMBNAILS], 1):
        axes.axvspan(
            start, end, ymax=1 if scores else share / 1.15, color=ORANGE, alpha=0.45 / rank**0.7
        )
        axes.text((start + end) / 2, 1.04, str(rank), ha="center", color=ORANGE, weight="bold")
    axes.set(ylim=(0, 1.15), yticks=[0, 0.5, 1], ylabel="Relevance" if scores else "Weight")
    axes.set_xlim(times[0], max(times[-1], times[0] + 1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: clock(seconds)))
    axes.spines[["top", "right"]].set_visible(False)


def draw_lines(axes: Axes, lines: Sequence[Span]) -> None:
    """Draw the relevance of what is heard and written, as a stroke for each line."""
    for sense, colour in COLOURS_OF_WORDS.items():
        if own := [line for line in lines if sense in words_of(line)]:
            starts, ends, scores = zip(*own, strict=True)
            axes.hlines(scores, starts, ends, colour, linewidth=3, label=sense)
    if lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg", ".webp"):
        raise ValueError(f"Can't draw {path}. End its name in .png, .jpg, .pdf, .svg or .webp.")


def plot_answers(
    path: Path,
    questions: Sequence[str],
    answers: Sequence[Answer],
    reading: Reading,
    trace: Trace,
    clip: Clip,
) -> None:
    """Write, for each question, its relevance over time above thumbnails of its evidence."""
    figure = Figure((10, 4 * len(answers)), layout="constrained")
    grid = figure.add_gridspec(2 * len(answers), THUMBNAILS)
    for row, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        axes = figure.add_subplot(grid[2 * row, :])
        draw_relevance(axes, trace.times, trace.beliefs(question), answer.evidence)
        draw_lines(axes, reading.scored_lines(question))
        title = " → ".join(textwrap.shorten(one_line(x), 140) for x in (question, answer.text))
        axes.set_title(textwrap.fill(title, 100), loc="left", parse_math=False)
        for rank, span in enumerate(answer.evidence[:THUMBNAILS]):
            axes = figure.add_subplot(grid[2 * row + 1, rank])
            axes.imshow(thumbnail(clip, trace.best_time(question, span)))
            axes.set_title(f"{rank + 1}: {span_text(span)}", size="medium")
            axes.set_axis_off()
    with staged(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A letter that the font lacks shows as a box.
        figure.savefig(draft, format=path.suffix[1:].lower())

"""The page's controls, and what they call. A visitor's state lasts only as long as a question."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ..asking.answering import Reading, Trace
from ..asking.demo import QUESTIONS, write_demo_clip
from ..asking.display import one_line, thumbnail
from ..commands.errors import describe
from ..commands.results import check_answers
from ..storage.cache import FeatureCache
from ..storage.files import scratch_folder
from ..video import Clip, Sampling, check_video
from . import report

MOST_UPLOADED = "2gb"
CACHE_GIGABYTES = 3
HOUR = 3600
INTRODUCTION = """# Ask a video
HierarQ reads a video frame by frame into two small memories, so any length fits."""


def ask(cache: FeatureCache, video: str | None, question: str) -> Iterator[str]:
    """Yield the report as HTML: progress, then the answer, or else what is wrong."""
    model, processor = cache.model, cache.processor
    try:
        if not video:
            raise ValueError("Drop in a video first, or try the example.")
        prompt, fps = processor.prompt_for(question), processor.fps
        seconds = check_video(video, fps=fps)
        clip, trace = Clip(video, Sampling(fps)), Trace()
        reading = Reading.begin(model, processor, [prompt])
        yield report.progress(0, seconds)
        for latest in reading.follow(cache.chunks(clip), trace):
            reading = latest
            yield report.progress(trace.times[-1], seconds)
        (answer,) = reading.answers([prompt], [processor.labels_for(prompt)])
        check_answers([answer])
        times = [trace.best_time(prompt, span) for span in answer.evidence]
        pictures = [(at, thumbnail(clip, at)) for at in times[: report.THUMBNAILS]]
        yield report.result(question, answer, pictures, trace, reading)
    except Exception as error:
        if not (message := " ".join(describe(error))):
            raise
        if video:
            message = message.replace(video, Path(video).name)
        yield report.notice(one_line(message))


def settled(html: str) -> str:
    time.sleep(0.5)  # A cancelled reading's last report may still be on its way to the page.
    return html


def build_page(cache: FeatureCache, example: Path) -> gr.Blocks:
    def answer(video: str | None, question: str) -> Iterator[str]:
        yield from ask(cache, video, question)

    with gr.Blocks(title="HierarQ", analytics_enabled=False, delete_cache=(HOUR, HOUR)) as page:
        gr.Markdown(INTRODUCTION)
        with gr.Row():
            with gr.Column(scale=4):
                video = gr.Video(label="Video", sources=["upload"], elem_id="player", height=300)
                question = gr.Textbox(
                    label="Question", placeholder="What is the dog doing?", max_lines=1
                )
                with gr.Row():
                    go = gr.Button("Ask", variant="primary", min_width=70)
                    cancel = gr.Button("Cancel", min_width=70)
                    sample = gr.Button("Example", min_width=70)
            with gr.Column(scale=5):
                output = gr.HTML(report.WELCOME, elem_id="report")
        how: dict[str, Any] = {
            "show_progress": "hidden",
            "concurrency_id": "model",
            "concurrency_limit": 2,
        }
        asked = gr.on(
            [go.click, question.submit], answer, [video, question], output, api_name="answer", **how
        )
        filled = sample.click(
            lambda: (example, QUESTIONS[1]), None, [video, question], cancels=asked
        )
        shown = filled.success(answer, [video, question], output, **how)
        # An answer must not outlast its video, which is cleared before another can be uploaded.
        for event, html in (
            (cancel.click, report.notice("Cancelled.")),
            (video.clear, report.WELCOME),
        ):
            # In two steps, because Gradio cancels only once the event's own function has returned.
            stopped = event(lambda: None, cancels=[asked, shown], queue=False)
            stopped.then(partial(settled, html), None, output, queue=False)
    return page


def serve(model: Any, processor: Any, port: int | None = None, host: str = "127.0.0.1") -> None:
    """Serve the page until Ctrl-C. Uploads and features are then deleted."""
    with scratch_folder(Path(tempfile.gettempdir()), "hierarq-app") as folder:
        # Gradio's own is open to the machine's other users.
        os.environ["GRADIO_TEMP_DIR"] = str(folder)
        features = Path(folder, "features")
        cache = FeatureCache(model, processor, CACHE_GIGABYTES, features)
        build_page(cache, write_demo_clip(Path(folder, "example.mp4"))).launch(
            server_name=host,
            server_port=port,
            share=False,
            max_file_size=MOST_UPLOADED,
            blocked_paths=[str(features)],
            ssr_mode=False,
            enable_monitoring=False,
            footer_links=[],
            css=Path(__file__).with_name("page.css").read_text(encoding="utf-8"),
            # The system's fonts, so that the page asks no other site for any.
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        )

"""The arguments of the commands that answer questions about a video."""

import os
from pathlib import Path
from typing import Any

from ..runtime.shared_arguments import (
    QUESTIONS_HELP,
    VIDEO_HELP,
    add_asking_arguments,
    add_cache_argument,
    add_footage_arguments,
    add_reading_arguments,
    new_command,
)


def add_asking_commands(commands: Any) -> None:
    command = new_command(commands, "ask", "answer questions about a video")
    add = command.add_argument
    footage = command.add_mutually_exclusive_group(required=True)
    footage.add_argument("video", metavar="VIDEO", nargs="?", help=VIDEO_HELP)
    footage.add_argument("--table", metavar="FILE", help="with the columns video and question")
    add("--output", metavar="FILE", type=Path, help="the table with its answers: .csv or .xlsx")
    add("--videos", metavar="DIR", help="where the table's videos are (default: beside it)")
    add_reading_arguments(command)
    add("questions", metavar="QUESTION", nargs="*", help=QUESTIONS_HELP)
    add("--options", metavar="ANSWER", nargs="+", default=[], help="answer with one of these")
    add("--plot", metavar="FILE", type=Path, help="draw relevance over time, and the evidence")
    add("--evidence", metavar="DIR", type=Path, help="save what a reader would get; load none")
    add("--json", action="store_true", help="print a line of JSON for each question")
    add_asking_arguments(command)

    command = new_command(commands, "chat", "hold a conversation about a video")
    add_footage_arguments(command)
    command.add_argument("--json", action="store_true", help="print a line of JSON for each answer")
    add_asking_arguments(command)

    command = new_command(commands, "chapters", "cut a video into parts, and title each")
    add = command.add_argument
    add_footage_arguments(command)
    add("--output", metavar="FILE", type=Path, help="also write .vtt, .srt, .csv, or notes as .md")
    add("--json", action="store_true", help="print a line of JSON for each chapter")
    add_asking_arguments(command)

    command = new_command(commands, "transcript", "write down what is said, or shown as text")
    add = command.add_argument
    add("video", metavar="VIDEO", help="a video, or a file with only sound")
    add_reading_arguments(command)
    add("--screen", action="store_true", help="the text on screen, in place of the speech")
    add("--output", metavar="FILE", type=Path, help="write it as .txt, .srt or .vtt")
    add("--json", action="store_true", help="print a line of JSON for each line")
    add_asking_arguments(command, may_listen=False)

    command = new_command(commands, "app", "serve the web page on 127.0.0.1")
    add = command.add_argument
    add("--port", type=int, metavar="N", help="default: the first free one from 7860")
    add_asking_arguments(command)

    command = new_command(commands, "serve", "answer chat completions, for any OpenAI client")
    add = command.add_argument
    add("--port", type=int, default=8000, metavar="N", help="default: %(default)s")
    add("--host", default="127.0.0.1", help="another than %(default)s needs an API key")
    key = os.environ.get("HIERARQ_API_KEY")
    add("--api-key", default=key, metavar="KEY", help="better given as HIERARQ_API_KEY")
    add("--videos", metavar="DIR", type=Path, help="the folder whose files a request may name")
    add_cache_argument(command)
    add_asking_arguments(command)

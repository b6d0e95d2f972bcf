"""The arguments of the commands that find things in footage, or watch for them."""

import math
from pathlib import Path
from typing import Any

from .arguments_shared import (
    QUESTIONS_HELP,
    add_asking_arguments,
    add_footage_arguments,
    new_command,
)


def add_finding_commands(commands: Any) -> None:
    command = new_command(commands, "find", "list the moments that match a description")
    add = command.add_argument
    add_footage_arguments(command)
    add("description", metavar="DESCRIPTION", help='such as "a dog on a skateboard"')
    add("--threshold", type=float, metavar="P", help="the least score to list, from 0 to 1")
    add("--json", action="store_true", help="print a line of JSON for each video")
    add_asking_arguments(command)

    command = new_command(commands, "watch", "keep answering as a live source plays")
    add = command.add_argument
    add("source", metavar="SOURCE", help="a camera's number, a URL, a file, or - for a pipe")
    add("questions", metavar="QUESTION", nargs="*", help=QUESTIONS_HELP)
    add("--state", metavar="FILE", type=Path, help="save to this file, and resume from it")
    add("--patience", type=float, default=math.inf, metavar="SECONDS", help="to keep reconnecting")
    add("--json", action="store_true", help="print a line of JSON for each changed answer")
    add_asking_arguments(command)
    command.set_defaults(model=None)  # A saved stream knows its family.

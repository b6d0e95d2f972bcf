"""The arguments of the commands that find things in footage, or watch for them."""

import math
from pathlib import Path
from typing import Any

from ..runtime.shared_arguments import (
    QUESTIONS_HELP,
    add_asking_arguments,
    add_cache_argument,
    add_footage_arguments,
    new_command,
)


def add_finding_commands(commands: Any) -> None:
    command = new_command(commands, "index", "read a folder of videos into the cache")
    _add_archive_arguments(command)

    command = new_command(commands, "search", "rank a folder's moments by how well they fit")
    add = command.add_argument
    _add_archive_arguments(command)
    add("queries", metavar="QUERY", nargs="*", help="in quotes, in any language")
    add("--like", metavar="FILE", type=Path, action="append", default=[], help="an example picture")
    add("--top", type=int, default=10, metavar="N", help="moments to list (default: %(default)s)")
    add("--json", action="store_true", help="print a line of JSON for each query")
    _add_saving_arguments(command)

    command = new_command(commands, "find", "list the moments that match a description")
    add = command.add_argument
    add_footage_arguments(command)
    add("description", metavar="DESCRIPTION", help='such as "a dog on a skateboard"')
    add("--threshold", type=float, metavar="P", help="the least score to list, from 0 to 1")
    add("--top", type=int, metavar="N", help="stop at so many moments (default: list all)")
    add("--json", action="store_true", help="print a line of JSON for each video")
    _add_saving_arguments(command)
    add_asking_arguments(command)

    command = new_command(commands, "mcp", "let an agent search, read and look at videos, by MCP")
    text = "the folder of videos; no file outside it is opened"
    command.add_argument("--videos", metavar="DIR", type=Path, required=True, help=text)
    add_cache_argument(command)
    add_asking_arguments(command)

    command = new_command(commands, "watch", "keep answering, or alerting, as a live source plays")
    add = command.add_argument
    add("source", metavar="SOURCE", help="a camera's number, a URL, a file, or - for a pipe")
    add("questions", metavar="QUESTION", nargs="*", help=QUESTIONS_HELP)
    text = 'tell when this, such as "a person", arrives and leaves; may be repeated'
    add("--for", dest="descriptions", metavar="DESCRIPTION", action="append", default=[], help=text)
    add("--pictures", metavar="DIR", type=Path, help="save a picture of each arrival here")
    add("--state", metavar="FILE", type=Path, help="save to this file, and resume from it")
    add("--patience", type=float, default=math.inf, metavar="SECONDS", help="to keep reconnecting")
    add("--json", action="store_true", help="print a line of JSON for each alert or changed answer")
    add_asking_arguments(command, may_listen=False)
    command.set_defaults(model=None)  # A saved stream knows its family.


def _add_archive_arguments(command: Any) -> None:
    command.add_argument("folder", metavar="FOLDER", help="of videos, with its subfolders")
    add_cache_argument(command)
    add_asking_arguments(command)


def _add_saving_arguments(command: Any) -> None:
    add = command.add_argument
    add("--clips", metavar="DIR", type=Path, help="save each moment here as an MP4 file")
    add("--output", metavar="FILE", type=Path, help="write the moments to a .csv file")

"""Keeping addresses out of messages: a password or a token may be in any part but the host.

Like `arguments.py`, this file imports only the standard library.
"""

import argparse
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any, TextIO

SCHEMES = "https?|rt[sm]?ps?|srt|tcp|udp|s?ftp|s3"
# Any scheme; or a usual one that is mistyped, or that has lost a slash by becoming a path.
SCHEME = re.compile(rf"\w\w://|^({SCHEMES})(:|//)", re.IGNORECASE)
NUMBERS = r"\d+(\.\d+){3}|\[[\da-f:]+\]"
HOST_AND_PORT = rf"({NUMBERS}|[a-z][\w.-]*):\d+"
HOST = rf"{HOST_AND_PORT}|{NUMBERS}|localhost|([\w-]+\.)+[a-z]{{2,}}(:\d+)?"
HOST_AND_MORE = re.compile(rf"(\w+://|//)?([^/@]+@)?(?P<host>{HOST})[/?#;]", re.IGNORECASE)
LOGIN = re.compile(r"[^/\\:]+:(?![/\\]).*@")  # "user:password@", but not "C:/a@b".
QUERY = re.compile(r"\?[\w.-]+=")
# A URL that was no argument, in a library's message. The Hub's errors name pages to visit.
HUB_PAGE = r"https://huggingface\.co/[^\s?]*(\s|$)"
IN_TEXT = re.compile(rf"(?!{HUB_PAGE})\b(\w\w+://|({SCHEMES}):/)\S+", re.IGNORECASE)
HIDDEN = "ADDRESS"
# Arguments that name something to read on this machine, and those that name something to write.
INPUTS = "video", "folder", "table", "videos", "recipe", "train", "eval"
OUTPUTS = "predictions", "plot", "state", "out_dir", "output", "clips", "pictures", "evidence"


def is_address(text: str) -> bool:
    """Whether `text` looks more like an address, with or without its scheme, than like a file."""
    if os.path.exists(text):
        return False
    if SCHEME.search(text):
        return True
    if os.path.isdir(text.split("/")[0]):  # Such as "me@example.com/gone.mp4".
        return False
    if HOST_AND_MORE.match(text.strip()) or QUERY.search(text):
        return True
    is_clip = "/" not in text and (mimetypes.guess_type(f"./{text}")[0] or "").startswith("video")
    return bool(LOGIN.match(text)) and not is_clip  # "12:30@home.mp4" is a file.


def short_form(address: str) -> str:
    """Return what may be printed. With an "@" in it, what looks like the host may be a login."""
    found = HOST_AND_MORE.match(address)
    return f"{found['host']}/..." if found and "@" not in address else HIDDEN


def addresses_among(values: Iterable[Any]) -> Iterator[str]:
    """Yield the addresses in a command line, or among the values that were parsed from one."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from addresses_among(value)
        elif isinstance(value, str | PurePath):
            after_option = re.sub(r"^[\w.-]+=", "", str(value))  # As in --model=ADDRESS.
            yield from filter(is_address, {str(value), after_option})


def hide_addresses(text: str, addresses: Iterable[str]) -> str:
    spellings = {}
    for address in addresses:
        for plain in address, str(PurePath(address)):
            quoted = repr(plain)[1:-1]
            spellings[plain] = spellings[quoted] = short_form(address)
    for spelling in sorted(spellings, key=len, reverse=True):
        # A message may have been put on one line, which changes its spaces and control characters.
        words = "".join(x if x.isprintable() else " " for x in spelling).split()
        pattern = r"[\W_]+".join(map(re.escape, words))
        text = re.sub(pattern, spellings[spelling], text)
    return IN_TEXT.sub(HIDDEN, text)


def check_exists(video: str) -> None:
    """Name a missing video in full. The reader, which sees only a path, may take it for a URL."""
    if not os.path.exists(video):
        raise FileNotFoundError(f"{video} does not exist.")


def refuse_addresses(args: argparse.Namespace) -> None:
    """Refuse an address in a file's place now, before any library can quote a part of it."""
    for name, value in vars(args).items():
        if name in INPUTS and isinstance(value, str | PurePath) and is_address(str(value)):
            raise ValueError(
                f"{short_form(str(value))} does not exist on this machine. If it is a stream or a "
                "download, only `hierarq watch` reads those."
            )
        if name in OUTPUTS and SCHEME.match(str(value)):
            raise ValueError("An address can't be written to. Name a file on this machine.")


class Discreet:
    """Stands in for standard error, so that logs and warnings show no address either."""

    def __init__(self, stream: TextIO, addresses: Iterable[str]) -> None:
        self.stream, self.addresses = stream, list(addresses)

    def write(self, text: str) -> int:
        with suppress(OSError):  # The terminal has hung up. What is left to save still must be.
            self.stream.write(hide_addresses(text, self.addresses))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

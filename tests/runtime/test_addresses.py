"""No message shows what follows an address's host. None of these addresses is ever opened."""

import json
import logging
from argparse import Namespace
from pathlib import Path

import pytest

from hierarq_hf.commands.arguments import parse_command
from hierarq_hf.runtime.errors import run_command

WITH_SCHEME = [
    "http://127.0.0.1:9/live/SECRET",
    "rtsp://me:SECRET and  SECRET@127.0.0.1:9/a b/SECRET",
    "rtsp://me:12/SECRET@127.0.0.1:9/",
    "https://127.0.0.1:9/a.mp4?key=SECRET\tSECRET'\\SECRET:test",
]
WITHOUT_SCHEME = [
    "127.0.0.1:9/x?password=SECRET SECRET",
    "localhost:9/live//SECRET/",
    "me:SECRET SECRET@127.0.0.1:9/SECRET",
]
ONLY_AS_ARGUMENTS = [
    "camera.invalid/SECRET",
    "127.0.0.1/live/SECRET.mp4",
    "[::1]:9/SECRET",
    "camera/x?key=SECRET",
    "me:SECRET@localhost",
    "rtsp//localhost/SECRET",
    "//localhost/SECRET",
]
ADDRESSES = WITH_SCHEME + WITHOUT_SCHEME + ONLY_AS_ARGUMENTS


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_command_hides_an_address(hierarq, clip, address, monkeypatch):
    monkeypatch.setattr("sys.argv", ["hierarq", address])
    commands = [
        ["ask", address, "who?"],
        ["find", address, "a dog"],
        ["eval", address],
        ["eval", "a.csv", "--recipe", address],
        ["ask", clip, "who?", "--model", address],
        ["ask", clip, "who?", "--start", address],
        ["ask", clip, "who?", "--plot", address],
        ["convert", address, "out"],
    ]
    if address not in WITH_SCHEME:
        commands.append(["watch", address, "who?"])
    for command in commands:
        status, out, err = hierarq(*command)
        assert (status, out, err.count("\n")) == (1, "", 1) and "SECRET" not in err, command


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_usage_error_hides_an_address(address, capsys):
    for words in (
        [address],
        ["cache", address],
        ["cache", *address.split(" ")],
        ["watch", "0", "--fps", address],
        ["watch", "0", f"--dtype={address}"],
        ["watch", "0", f"--url={address}"],
        ["watch", "0", f"--d={address}"],
    ):
        with pytest.raises(SystemExit):
            parse_command(words)
        assert "SECRET" not in capsys.readouterr().err, words


@pytest.mark.parametrize("address", WITH_SCHEME + WITHOUT_SCHEME)
def test_an_address_in_a_table_is_hidden(hierarq, address):
    Path("qa.json").write_text(json.dumps([{"video": address, "question": "a", "answer": "b"}]))
    status, _, err = hierarq("eval", "qa.json")
    assert status == 1 and "item 1" in err and "SECRET" not in err


def test_logs_and_a_bugs_traceback_hide_an_address(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # As outside the tests.

    def command(args):
        logging.getLogger("library").warning("Trying %s", args.source)
        raise KeyError(args.source)

    assert run_command(command, Namespace(source=WITHOUT_SCHEME[0])) == 1
    err = capsys.readouterr().err
    assert "Trying 127.0.0.1:9/..." in err and "KeyError" in err and "SECRET" not in err


@pytest.mark.parametrize(
    "name",
    [
        "clip@2x.mp4",
        "fps=2/take=1.mp4",
        "12:30@home.mp4",
        "12:30/clip.mp4",
        "C:/a@b/c=d.mp4",
        "/gone/me@example.com/clip.mp4",
        "me@example.com/clip.mp4",
        "data.v2/what? a.mp4",
    ],
)
def test_a_files_name_is_printed_whole(hierarq, name):
    Path("me@example.com").mkdir()
    for command in "ask", "watch":
        assert f"hierarq: {name} does not exist." in hierarq(command, name, "who?")[2]

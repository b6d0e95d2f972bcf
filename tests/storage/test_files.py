"""A killed run's scratch folders are cleared by a later one, which touches nothing else."""

import errno
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
from filelock import FileLock

from hierarq_hf.storage import atomic_files
from hierarq_hf.storage.atomic_files import staged
from hierarq_hf.storage.new_files import add_file
from hierarq_hf.storage.output_checks import check_outputs

# It runs the file alone, which spares it the seconds that importing the package takes.
WRITER = """
import pathlib, runpy, sys
with runpy.run_path(sys.argv[1])["staged"](pathlib.Path(sys.argv[2])) as draft:
    draft.write_text("half")
    print(draft.parent, flush=True)
    sys.stdin.read()
"""


def write(target, text="whole"):
    with staged(target) as draft:
        draft.write_text(text)


def test_leftovers_are_cleared_once_their_process_is_gone(tmp_path):
    command = [sys.executable, "-c", WRITER, atomic_files.__file__, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        stage = tmp_path / writer.stdout.readline().decode().strip()
        write(tmp_path / "out")
        assert (stage / "new").read_text() == "half"
        writer.kill()
    shutil.copytree(stage, tmp_path / ".out.partial-rescued")
    (tmp_path / ".out.partial-mine").mkdir()
    (tmp_path / ".out.partial-note").write_text("mine")
    write(tmp_path / "another")
    mine = {".out.partial-rescued", ".out.partial-mine", ".out.partial-note"}
    assert {x.name for x in tmp_path.iterdir()} == {"out", "another", *mine}


def test_a_process_spares_its_own_drafts(tmp_path):
    with staged(tmp_path / "out") as draft:
        draft.write_text("outer")
        write(tmp_path / "out", "inner")
    assert [x.read_text() for x in tmp_path.iterdir()] == ["outer"]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    write(target := tmp_path / ("long" * 63))
    with pytest.raises(KeyboardInterrupt), staged(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [x.read_text() for x in tmp_path.iterdir()] == ["whole"]


def test_a_file_system_without_locks_can_be_written_to(tmp_path, monkeypatch):
    monkeypatch.setattr(FileLock, "acquire", Mock(side_effect=OSError(errno.ENOLCK, "No locks")))
    write(tmp_path / "out")
    assert [x.read_text() for x in tmp_path.iterdir()] == ["whole"]


def test_a_file_that_is_replaced_keeps_its_mode_and_a_read_only_one_is_refused(tmp_path):
    (file := tmp_path / "out").touch(0o600)
    with atomic_files.staged(file) as draft:
        draft.write_text("new")
    assert (file.stat().st_mode & 0o777, file.read_text()) == (0o600, "new")
    file.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        check_outputs([file], [])
    with pytest.raises(PermissionError, match="read-only"), atomic_files.staged(file):
        pass


def test_an_added_file_has_no_name_until_it_is_whole(tmp_path):
    def write(draft):
        draft.write_text("all")
        assert not list(tmp_path.glob("*.mp4"))  # What a kill would leave.

    assert add_file(tmp_path, "a b", ".mp4", write).read_text() == "all"
    assert [file.name for file in tmp_path.iterdir()] == ["a-b.mp4"]
